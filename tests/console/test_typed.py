import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from concilium.console.typed import as_typed, read_number
from concilium.errors import InvalidInput


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[(" ", None), ("0", 0), (" 38 ", 38), ("1,5", 1.5), (",5", 0.5), ("0,125", 0.125)],
        *[("1234,567", 1234.567), ("1.234", 1.234), ("\N{MINUS SIGN}2,5", -2.5), ("1e-05", 1e-5)],
    ],
)
def test_either_decimal_mark_is_read(text, number):
    assert read_number(text, "x") == number


@pytest.mark.parametrize(
    "text", ["1,234", "1.234,5", "1,234.5", "1 234", "1_0", "<3", "5 mg", "nan", "10³", "9" * 5000]
)
def test_anything_doubtful_is_refused_and_not_quoted(text):
    with pytest.raises(InvalidInput) as refusal:
        read_number(text, "x")
    assert refusal.value.where == {"field": "x"}
    assert text not in refusal.value.message


@settings(max_examples=50, derandomize=True, database=None)
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_shown_number_can_be_typed_back(number):
    assert read_number(as_typed(number), "x") == pytest.approx(number, rel=1e-11)
