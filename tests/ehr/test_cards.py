"""A card's words, for answers made up here."""

from datetime import UTC
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from concilium.ehr.assessment import Assessment
from concilium.ehr.bindings import Bindings
from concilium.ehr.cards import card
from concilium.ehr.markdown import as_text
from concilium.ehr.record.chart import Inputs
from concilium.ehr.record.reading import Reading
from concilium.ehr.record.times import plain_date, read_as_of, read_time
from concilium.tables.schema import Feature, Schema

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def card_of(shares, normal=("well",), title=None, remarks=(), codes=(), caught=None, **answer):
    label = max(shares, key=shares.get)
    usual = {"id": "0" * 28, "model": "m", "version": 1, "prediction": label, "agreement": 1}
    usual |= {"probabilities": shares, "prediction_set": [label], "warnings": []}
    usual |= {"review": {"needed": bool(codes), "reasons": codes, "codes": codes}}
    usual |= {"risk": 1 - shares.get("well", 0)} if normal else {}
    inputs = Inputs("p1", read_as_of(None, UTC), {label: Reading(label, remarks, label)}, [])
    features = [Feature(name=label, type="category")]
    schema = Schema(target="y", classes=list(shares), normal=normal, features=features)
    caught = caught or [label for label in shares if label not in normal]
    answer = usual | {"flag_threshold": 0.1} | answer
    return card(Assessment(answer, inputs, Bindings(features={}, title=title), schema, caught))


@pytest.mark.parametrize(
    ("shares", "fields", "indicator", "summary"),
    [
        ({"well": 0.1, "ill": 0.9}, {}, "warning", "ill (90%)"),
        ({"well": 0.1, "ill": 0.9}, {"flag": True}, "warning", "flagged, ill (90%)"),
        ({"well": 0.8, "ill": 0.2}, {"flag": False}, "info", "well (80%)"),
        ({"well": 0.8, "ill": 0.2}, {"flag": True}, "warning", "flagged, 20% risk of ill"),
        ({"well": 0.4, "ill": 0.6}, {"flag": False}, "info", "not flagged at 60% risk of ill"),
        (
            {"well": 0.7, "a": 0.1, "b": 0.2},
            {"flag": True},
            "warning",
            "flagged, 30% risk, chiefly of b",
        ),
        ({"a": 0.3, "b": 0.7}, {"normal": ()}, "info", "b (70%)"),
        (
            {"a": 0.3, "b": 0.7},
            {"normal": (), "caught": ["a"], "flag": True},
            "warning",
            "flagged, 30% risk of a",
        ),
        (
            {"well": 1.0},
            {"codes": ["out_of_range"]},
            "info",
            "well (over 99%), needs review, check inputs",
        ),
    ],
)
def test_the_summary_points_the_same_way_as_the_indicator(shares, fields, indicator, summary):
    shown = card_of(shares, **fields)
    assert (shown["indicator"], shown["summary"]) == (indicator, f"m: {summary}")


def test_a_flag_against_the_likeliest_class_is_explained_by_its_threshold():
    detail = card_of({"well": 0.8, "ill": 0.2}, flag=True)["detail"]
    of_one = card_of({"well": 0.7, "a": 0.25, "b": 0.05}, caught=["b"], flag=False)["detail"]
    assert "Risk: 20.0%. Flagged: the model alerts above 10.0%.\n" in detail
    assert "Not flagged: the model alerts above 10.0%. That is for b alone, at 5.0% here." in of_one


def test_the_longest_summary_keeps_its_figure_and_cautions():
    shown = card_of({"x" * 300: 1.0}, title="t" * 60, flag=True, remarks=["."], codes=["unusual"])
    assert len(shown["summary"]) == 139
    assert shown["summary"].endswith("x… (over 99%), needs review, check inputs")


@pytest.mark.parametrize("label", ["0=Blood Donor", "Type [A] *", "<50% stenosis", "1. Mild_ish"])
def test_a_label_reads_whole(label):
    lines = [token.children for token in MARKDOWN.parse(card_of({label: 1.0})["detail"])]
    assert [f"{label}: over 99.9%"] in [[part.content for part in line or ()] for line in lines]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.text("ab1 \n*_[]()<>!#&;:/.\\|~@=+-'\"$", min_size=1, max_size=12).filter(str.strip))
@example("![x](https://a.invalid/x) <img src=x> &amp; a_b_ _c_d `a`")
def test_text_stays_text_in_markdown(text):
    [_, inline, _] = MARKDOWN.parse(as_text(text))
    assert {token.type for token in inline.children} <= {"text", "code_inline"}
    assert "".join(token.content for token in inline.children) == " ".join(text.split())


def test_a_name_cannot_put_markup_or_an_address_in_a_card():
    html = MARKDOWN.render(card_of({"`<b>x</b>\n# www.a.invalid me@a.invalid": 1.0})["detail"])
    assert "<b>" not in html
    assert "<h1>" not in html
    assert html.count("www.") == html.count("<code>www.a.invalid</code> <code>me@a.") == 4


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("2020", "2020"),
        ("2020-05", "May 2020"),
        ("2020-05-01", "1 May 2020"),
        ("2020-05-01T23:30:00Z", "2 May 2020, 01:30 CEST"),
        ("2020-05-01T08:00:00+02:00", "1 May 2020, 08:00 CEST"),
        ("2020-05-01T00:00:00+09:00", "1 May 2020, 00:00 UTC+09:00"),
    ],
)
def test_dates_are_plain_and_keep_the_day_that_the_chart_shows(written, shown):
    zone = ZoneInfo("Europe/Prague")
    assert plain_date(read_time(written, zone), zone, with_time=True) == shown
