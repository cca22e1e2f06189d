import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from concilium.console.typed import as_typed, read_codes, read_number, read_percent, read_result
from concilium.console.wording import figure
from concilium.errors import InvalidInput


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[(" ", None), ("0", 0), (" 38 ", 38), ("1,5", 1.5), (",5", 0.5), ("0,125", 0.125)],
        *[("1234,567", 1234.567), ("1.234", 1.234), ("\N{MINUS SIGN}2,5", -2.5), ("1e-05", 1e-5)],
    ],
)
def test_either_decimal_mark_is_read(text, number):
    assert read_number(text) == number


@pytest.mark.parametrize(
    "text", ["1,234", "1.234,5", "1,234.5", "1 234", "1_0", "<3", "5 mg", "nan", "10³", "9" * 5000]
)
def test_anything_doubtful_is_refused_and_not_quoted(text):
    with pytest.raises(InvalidInput) as refusal:
        read_number(text)
    assert text not in refusal.value.message


@settings(max_examples=50, derandomize=True, database=None)
@given(st.floats(-1e300, 1e300))
def test_a_shown_number_can_be_typed_back(number):
    assert read_number(as_typed(number)) == pytest.approx(number, rel=1e-11)


@pytest.mark.parametrize(
    ("text", "sent"), [(">700", ">700"), ("< 0,5", "<0.5"), ("≥3", ">=3"), ("4", 4), ("", None)]
)
def test_a_bound_is_sent_as_the_api_takes_it(text, sent):
    assert read_result(text) == sent


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        *[(text, ["999", "-1"]) for text in ("999, -1", "999,-1", "999; -1", "999 -1")],
        *[("0,5;", ["0,5"]), ("not done, n/a", ["not done", "n/a"]), ("not done", ["not done"])],
    ],
)
def test_codes_are_split_as_they_were_meant(text, codes):
    assert read_codes(text) == codes


@pytest.mark.parametrize(
    ("reader", "text"),
    [
        *[(read_percent, text) for text in ("0.1", "1", "0", "100", "-3")],
        *[(read_result, text) for text in (">", ">1,250", "><3")],
        (read_codes, "999,99"),
    ],
)
def test_what_could_mean_two_things_is_refused(reader, text):
    with pytest.raises(InvalidInput):
        reader(text)


def test_a_small_percentage_is_taken_with_its_sign():
    assert list(map(read_percent, ("0.1%", "10", "2,5 %"))) == [0.001, 0.1, 0.025]


def test_figures_have_no_exponent():
    shown = list(map(figure, (1225300.0, 0.00001234, 2.4549999999, 38, -0.0)))
    assert shown == ["1,225,300", "0.00001234", "2.455", "38", "0"]
