"""Each site's figures, and what they lead one to expect at a new one."""

import numpy as np

from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.report.subgroups import class_counts, group_figures
from concilium.evaluation.results import Site, Spread
from concilium.evaluation.statistics.bootstrap import Bootstrap, Figure, estimates
from concilium.evaluation.statistics.meta_analysis import FEWEST_SITES, SCALES, spread

# With fewer rows on either side, a site's figures are far from normal and would mislead the pool.
FEWEST_EVENTS = 5


def site_figures(sample: Bootstrap, held_out: HeldOut) -> tuple[list[Site], dict[str, Spread]]:
    """The sites, largest first, and each metric's spread between them."""
    dataset = held_out.dataset
    if dataset.schema.site is None:
        return [], {}
    column, codes = dataset.column(dataset.schema.site)
    sites: list[Site] = []
    pooled: list[dict[str, Figure]] = []
    for code, name in enumerate(column.categories or ()):
        if (rows := codes == code).any():
            figures = group_figures(sample, held_out, rows)
            counts, metrics = class_counts(held_out, rows), estimates(figures)
            sites.append(Site(site=name, rows=rows.sum(), classes=counts, metrics=metrics))
            if np.bincount(held_out.events[rows], minlength=2).min() >= FEWEST_EVENTS:
                pooled.append(figures)
    spreads = {
        metric: spread(found, scale)
        for metric, scale in SCALES.items()
        if len(found := [each[metric] for each in pooled if metric in each]) >= FEWEST_SITES
    }
    return sorted(sites, key=lambda site: -site.rows), spreads
