import re
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from html.parser import HTMLParser

import numpy as np
import pytest
from jinja2 import DictLoader
from scipy.special import softmax

from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import train
from concilium.evaluation.comparison import compare
from concilium.evaluation.report.building import build_report
from concilium.evaluation.results import Estimate
from concilium.reports import plots
from concilium.reports.card import CardText, Change, Validation, VersionFacts
from concilium.reports.document import render_for_notebook, render_report, stylesheet
from concilium.reports.environment import make_environment
from concilium.tables.schema import Feature, Notice, Schema
from tests.evaluation.samples import complete, held_out
from tests.evidence.worlds import clinic, logistic

NASTY = "<script>\"'></svg>{{7*7}}&amp;_<b> onload=x"
PLAIN = re.sub("[^_]", "z", NASTY)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)
        self.text = re.sub(r"\s+", " ", self.text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


def facts_of(given, name="liver", **more):
    return VersionFacts(
        model=name,
        version=3,
        recipe=Recipe(operating_point={"sensitivity": 0.9}, params={"n_members": 7}),
        dataset=name,
        dataset_version=1,
        dataset_digest="ab" * 32,
        dataset_schema=given.dataset.schema,
        dataset_warnings=[Notice(code="any", message=name)],
        created_at=datetime(2026, 1, 2, tzinfo=UTC),
        created_by=name,
        **more,
    )


def render(given, text=None, subgroups=(), **about):
    facts = facts_of(given, **about)
    return render_report(build_report(given, subgroups=subgroups), facts, text or CardText())


def named(word):
    """A page on which every name and every written answer holds `word`."""
    given = complete((100, 60, 40))
    features = [
        Feature(name=f"age {word}", type="number", min=0, max=1, unit=word),
        Feature(name=word, type="category", categories=[word, "m"], informative_missing=True),
        Feature(name="ALT", type="number"),
    ]
    classes = [f"{word}{at}" for at in range(3)]
    schema = Schema(target=word, classes=classes, normal=classes[:1], features=features)
    given = replace(given, dataset=replace(given.dataset, schema=schema), notes=[word])
    text = CardText(**dict.fromkeys(CardText.model_fields, word))
    return Page(render(given, text, [word], name=word, evaluated_on=word))


def test_names_stay_text():
    hostile, plain = named(NASTY), named(PLAIN)
    assert hostile.tags == plain.tags
    assert [name for name, _ in hostile.attributes] == [name for name, _ in plain.attributes]
    assert hostile.text == plain.text.replace(PLAIN, NASTY)


@pytest.fixture(scope="module")
def full():
    """A report with every section that training gives, in which `NASTY` names all it can."""
    dataset = clinic(240, site=np.arange(240) % 3, tests={0: NASTY})
    features = [f.model_copy(update={"name": NASTY + f.name}) for f in dataset.schema.features]
    site = dataset.schema.context[0].model_copy(update={"categories": [NASTY, "b", "c"]})
    changes = {"features": features, "context": [site], "classes": ["well", NASTY]}
    dataset = replace(dataset, schema=dataset.schema.model_copy(update=changes))
    recipe = logistic(scores=[f"{NASTY}x1"], operating_point={"sensitivity": 0.9})
    return train(dataset, recipe)


def test_a_versions_whole_story_is_on_the_first_page_and_in_the_card(full):
    report, when = full.report, {"at": datetime(2026, 3, 4, tzinfo=UTC), "by": NASTY}
    change = Change(kind="imported", model=NASTY, version=2, **when)
    validation = Validation.of(report, dataset=NASTY, dataset_version=1, **when)
    facts = facts_of(full.held_out, provenance=[change], validations=[validation])
    html = render_report(report, facts, CardText())
    first, card = (
        Page(part).text for part in (html.split('id="overall"')[0], html.split('id="card"')[1])
    )
    for told in (change, validation, *report.verdicts):
        assert told.sentence in first
        assert told.sentence in card
    page = Page(html)
    sections = {value for name, value in page.attributes if name == "id"}
    assert {
        "transport",
        "sites",
        "validations",
        "scores",
        "tests",
        "withheld",
        "effects",
    } <= sections
    assert {v[1:] for name, v in page.attributes if name == "href" and v[0] == "#"} <= sections
    assert "script" not in page.tags
    assert "onload" not in dict(page.attributes)


def test_a_failed_validation_is_not_hidden_by_a_later_sound_one():
    sound, about = held_out((600, 400)), {"dataset_version": 1, "at": datetime.now(UTC), "by": "a"}
    failed = replace(sound, probabilities=softmax(3 * np.log(sound.probabilities), axis=1))
    validations = [
        Validation.of(build_report(given), dataset=name, **about)
        for name, given in (("north", failed), ("south", sound))
    ]
    first_page = Page(render(complete(), validations=validations).split('id="overall"')[0]).text
    assert [found.answer for found in validations] == ["no", "yes"]
    assert "No On 1,000 rows of north" in first_page
    assert "too extreme" in first_page


def test_a_notebook_shows_the_report(full):
    report = full.report
    assert repr(report).startswith("<Report: site, 240 rows, auroc=0.")
    frame = dict(Page(render_for_notebook(report)).attributes)
    for page in (Page(report._repr_html_()), Page(frame["srcdoc"])):
        assert all(found.sentence in page.text for found in report.verdicts)
        assert "script" not in page.tags


def test_the_file_needs_nothing_else():
    html = render(complete())
    page = Page(html)
    assert not {"script", "img", "iframe", "object"} & set(page.tags)
    assert not [name for name, _ in page.attributes if name in ("style", "src")]
    anchors = {f"#{value}" for name, value in page.attributes if name == "id"}
    assert {value for name, value in page.attributes if name == "href"} <= {"data:,", *anchors}
    assert stylesheet() in html
    assert not re.search(r"url\(|@import|https?:", html)


def test_the_page_shows_the_reports_figures():
    given = complete()
    report, text = build_report(given), Page(render(given)).text
    area = report.metrics["auroc"]
    assert f"{area.value:.3f} {area.low:.3f}\N{EN DASH}{area.high:.3f}" in text
    assert all(sentence in text for sentence in report.summary)
    assert "sensitivity of 90.0%" in text
    assert "no regulatory approval" in text


def test_the_card_shows_what_is_not_yet_written():
    fields = len(CardText.model_fields)
    text = Page(render(held_out(), CardText(intended_use="Triage of referrals", limits=" "))).text
    assert "Triage of referrals" in text
    assert text.count("Not yet written.") == fields - 1
    assert f"{fields - 1} of {fields} answers" in text
    assert "not yet written" not in named("done").text.lower()


@pytest.mark.parametrize("counts", [(1, 0), (30, 0, 2, 1), (10,) * 22])
@pytest.mark.parametrize("skill", [0, 40])
def test_awkward_reports_render(counts, skill):
    given = replace(complete(counts, skill), folds=None, importance=np.zeros((1, 3)))
    html = render(given, evaluated_on="north site")
    assert "north site" in Page(html).text
    assert not re.search(r"\b(nan|inf|None)\b(?! is named)", html)


def test_a_plot_puts_the_corners_of_its_axes_on_its_frame():
    plot = plots.Plot("", plots.Axis("x"), plots.Axis("y", -0.1, 0.4, "g"), [])
    corners = f"{plots.LEFT}.0,{plots.BOTTOM}.0 {plots.RIGHT}.0,{plots.TOP}.0"
    assert plot.path([(0, -0.1), (1, 0.4)]) == corners
    assert [label for _, label in plot.y.ticks] == ["-0.1", "0", "0.1", "0.2", "0.3", "0.4"]


@pytest.mark.parametrize(
    ("low", "high", "shown"),
    [
        (0.5, 0.9, "50.0\N{EN DASH}90.0%"),
        (0.992, 0.9999, "99.2 to >99.9%"),
        (-0.1, 0.1, " to 10.0%"),
    ],
)
def test_an_interval_has_a_dash_only_between_bare_figures(low, high, shown):
    pieces = make_environment().get_template("report/pieces.html").module
    assert shown in Page(str(pieces.cell(Estimate(value=high, low=low, high=high), True))).text


def test_other_pages_can_use_the_pieces():
    given = complete()
    comparison = compare(given.dataset, {NASTY: given.baseline, "ours": given.probabilities})
    source = """{% import "report/pieces.html" as show %}
        {{ show.comparison_table(comparison) }}{{ show.bar(-0.25, -0.5, 0.5) }}
        {% include "report/body.html" %}"""
    template = make_environment(DictLoader({"page": source})).get_template("page")
    html = template.render(comparison=comparison, report=build_report(given))
    assert 'x="25.0%" y="4" width="25.0%"' in html
    assert all(part in Page(html).text for part in (NASTY, "Better", "Overall figures"))
    assert "script" not in Page(html).tags


def test_rendering_loads_no_training_library():
    heavy = "{'sklearn', 'lightgbm', 'scipy.stats', 'polars'}"
    code = f"import sys, concilium.reports.document; assert not {heavy} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
