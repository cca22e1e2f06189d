"""Making a model a site's own, without touching its members: by local patients, or a prevalence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from concilium.arrays import Bools
from concilium.diagnosis.fitting.calibrating import adjust_cutoffs, fit_adjustment, then
from concilium.diagnosis.fitting.fitter import N_FOLDS, Fitted
from concilium.diagnosis.fitting.outer_loop import judge, pool
from concilium.diagnosis.fitting.progress import Progress, ignore_progress
from concilium.diagnosis.fitting.withholding import pooled, try_withholding
from concilium.diagnosis.model import Model
from concilium.diagnosis.scoring.calibration import Calibration
from concilium.diagnosis.scoring.cutoffs import Cutoffs, flag_notes
from concilium.diagnosis.training import Trained
from concilium.diagnosis.validation import report_for, unseen_rows
from concilium.ensembles.splits import stratified_folds
from concilium.errors import InvalidInput
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.report.wording import percent, quoted
from concilium.evaluation.results import Caution, Report
from concilium.tables.checks.sample_size import patients_by_class
from concilium.tables.dataset import Dataset

_NOT_RESTATED = "not_restated"


def recalibrate(
    model: Model,
    local: Dataset,
    training: Dataset | None,
    progress: Progress = ignore_progress,
    also_seen: Sequence[Dataset] = (),
) -> Trained:
    """The model with its probabilities, sets and flag fitted to local rows; and their report.

    Rows and patients of `training` and `also_seen` are left out. Each of the others is judged by a
    recalibration that had not seen it. A stated prevalence is the starting point, and is dropped.
    """
    progress(0, "Recalibrating")
    rows, about = unseen_rows(model, local, training, also_seen)
    if np.count_nonzero(patients_by_class(rows) > 1) < 2:
        raise InvalidInput(
            "Recalibration needs at least two classes with two patients each, whom the model "
            "was not trained on.",
            field="dataset",
        )
    with threadpool_limits(1):
        site, tested = _Site(model, rows), []
        for fold in range(site.n_folds):
            held = site.folds == fold
            tested.append(judge(site.fit(~held), rows, held, site.recipe, held.mean(), fold))
            progress(0.9 * (fold + 1) / site.n_folds, "Recalibrating")
        predictor, cutoffs, _ = site.fit(np.ones(len(rows.y), dtype=bool))
        fitted = replace(model, recipe=site.recipe, predictor=predictor, cutoffs=cutoffs)
        about["notes"] += flag_notes(rows, site.recipe)
        held_out = replace(pool(rows, site.recipe, tested), original=site.served, **about)
        report = report_for(fitted, held_out)
    progress(1, "Done")
    return Trained(fitted, report, held_out)


def restate(
    model: Model, shares: dict[str, float], report: Report, held_out: HeldOut | None
) -> tuple[Model, Report]:
    """The model at another prevalence. Without `held_out`, its old report is kept, and says so."""
    restated = model.with_prevalence(shares)
    if held_out is not None:
        return restated, report_for(restated, held_out)
    stated = ", ".join(
        f"{percent(share, 1)} for {quoted([name])}" for name, share in shares.items()
    )
    warning = Caution(
        code=_NOT_RESTATED,
        message=f"This version answers for a prevalence of {stated}, but these figures are from "
        "before that change, since the rows behind them are not at hand. AUROC and each class's "
        "coverage still hold. For the rest, validate it on local patients.",
    )
    stale = {found.message for found in report.warnings if found.code == _NOT_RESTATED}
    changes = {
        "warnings": [warning, *(found for found in report.warnings if found.message not in stale)],
        "summary": [warning.message, *(said for said in report.summary if said not in stale)],
    }
    return restated, report.model_copy(update=changes)


class _Site:
    """What the model says of the local rows, whole and with gaps, worked out once for all folds."""

    def __init__(self, model: Model, rows: Dataset) -> None:
        self._model, self._rows = model, rows
        self.recipe = model.recipe.model_copy(update={"prevalence": None})
        self.folds = stratified_folds(rows.y, rows.groups, N_FOLDS, self.recipe.seed)
        self.n_folds = int(self.folds.max()) + 1
        self.served = model.predict_proba(rows.X)
        stated = model.recipe.stated_shares(model.schema) or model.cutoffs.shares
        self._shift = Calibration.for_prevalence(model.cutoffs.shares, np.array(stated))
        voter, mixture = model.voter, model.predictor.mixture
        self._trials = [
            try_withholding(voter, mixture, rows, np.flatnonzero(held), held.mean(), fold)
            for fold, held in enumerate(self.folds == np.arange(self.n_folds)[:, None])
        ]

    def fit(self, chosen: Bools) -> Fitted:
        """`chosen` are whole folds."""
        predictor, rows = self._model.predictor, self._rows.take(chosen)
        change = fit_adjustment(self.served[chosen], rows)
        step, probabilities = then(self._shift, change), change.apply(self.served[chosen])
        adjustment = then(predictor.adjustment, step)
        trials = [trial for fold in np.unique(self.folds[chosen]) for trial in self._trials[fold]]
        partial = pooled(trials, predictor.calibration)
        partial = partial._replace(probabilities=adjustment.apply(partial.probabilities))
        local = Cutoffs.fit(probabilities, partial, rows, self.recipe)
        # A later prevalence starts from the one that the probabilities now imply.
        local = replace(local, shares=probabilities.mean(axis=0))
        cutoffs = adjust_cutoffs(self._model.cutoffs, step, local, rows, self.recipe)
        features = {feature.name for feature in rows.schema.features}
        return Fitted(replace(predictor, adjustment=adjustment), cutoffs, features)
