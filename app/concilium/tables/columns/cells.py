"""What the text of a cell could mean. Worked out once for each distinct text."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from concilium.arrays import Bools, Floats, Ints
from concilium.tables.cases import LARGEST
from concilium.tables.files.converter import STORED_NUMBER

# `None` is absent on purpose: it is a real answer to "which symptoms?".
MISSING = ["na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "#null!", "?", "\\n", "."]
MISSING += ["#nv", "#n/d", "#n/b"]  # #N/A, from Excel in other languages
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
COMPARATOR = r"^([<>\uff1c\uff1e]=?|[≤≥≦≧])\s*"
PAIR = r"(?i)^([0-9]{1,3})\s*/\s*([0-9]{1,3})(?:\s*mm\s?hg)?$"
# A negative number as accountants write it: (4.8) or 4.8-.
SIGNED = r"^\(\s*([\d.,][\d.,\s'\u2019]*?)\s*\)$|^([\d.,][\d.,\s'\u2019]*?)\s?[-\u2212]$"
WITH_UNIT = r"^-?\d[\d.,]*\s?([%°µμ\p{L}][\p{L}/%²]*)$"

# Control characters, and every kind of space and invisible mark.
_PADDING = "".join(map(chr, [*range(0x21), *range(0x2000, 0x200C), 0x200E, 0x200F, 0x2028, 0x2029]))
_PADDING += "\x7f\x85\xa0\u1680\u202f\u205f\u2060\u3000\ufeff"
# Full-width digits and signs, and the minus sign and dash of typeset text.
_ASCII = {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789.,+-"}
_ASCII |= {"\u2212": "-", "\u2013": "-"}
_GROUP_MARK = r"[\s'\u2019]"
_MONTH = f"({MONTHS})[a-z]*"
# Each language has its own words, in the same punctuation; a column too narrow shows ####.
_ERROR = r"^(#[¡¿]?\p{L}[\p{L}/0_ ]*[!?]|#{3,}|#getting_data|err:\d{3})$"
_DATES = [
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
    r"\d{1,2}[-/.]\s?\d{1,2}[-/.]\s?(\d{4}|\d\d)",
    r"(19|20)\d\d-(0[1-9]|1[0-2])",
    rf"(0?[1-9]|1[0-2]|{_MONTH})[-/ ](19|20)\d\d",
    rf"([a-z]{{3,9}},? )?\d{{1,2}}(st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*\d{{2,4}}",
    rf"([a-z]{{3,9}},? )?{_MONTH}\.? \d{{1,2}}(st|nd|rd|th)?,? \d{{4}}",
    r"\d{4}年\d{1,2}月\d{1,2}日",
    r"\d{1,2}:\d\d:\d\d[.0-9]*|[0-2]\d:[0-5]\d",
]


class Kind(IntEnum):
    BLANK = 0
    MISSING = 1
    NUMBER = 2
    PADDED = 3  # 007
    CENSORED = 4  # <0.3
    CODE = 5  # V57, 3a
    DATE = 6
    WORD = 7
    ERROR = 8  # #REF!
    SIGNED = 9  # (4.8), 4.8-
    PAIR = 10  # 128/82


@dataclass(frozen=True)
class Cells:
    """`point` and `comma` are the number under each decimal mark, or NaN where there is none."""

    text: pl.Series
    kind: NDArray[np.int8]
    point: Floats
    comma: Floats

    @classmethod
    def parse(cls, raw: pl.Series) -> Self:
        """Every reading of each text, so that the file as a whole can choose among them."""
        frame = (
            pl.LazyFrame({"raw": raw})
            .with_columns(text=pl.col("raw").str.strip_chars(_PADDING))
            .with_columns(digits=_digits(pl.col("text")))
            .with_columns(swapped=pl.col("digits").str.replace_many({".": ",", ",": "."}))
            .with_columns(point=_number(pl.col("digits")), comma=_number(pl.col("swapped")))
            .with_columns(
                comma=pl.when(pl.col("raw").str.starts_with(STORED_NUMBER))
                .then("point")
                .otherwise("comma")
            )
            .select("text", _kind(pl.col("text")).cast(pl.Int8).alias("kind"), "point", "comma")
            .collect()
        )
        return cls(frame["text"], *(frame[name].to_numpy() for name in ("kind", "point", "comma")))

    def take(self, places: Ints) -> Self:
        text = self.text.gather(places)
        return type(self)(text, self.kind[places], self.point[places], self.comma[places])

    @property
    def numeric(self) -> Bools:
        """Which texts are numbers under either decimal mark."""
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    def matching(self, pattern: str) -> Bools:
        """Which texts hold the regular expression."""
        return self.text.str.contains(pattern).to_numpy()


def _digits(text: pl.Expr) -> pl.Expr:
    """Without the spaces or apostrophes that group thousands, which can mean nothing else."""
    text = text.str.replace_many(_ASCII)
    grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({_GROUP_MARK}\d{{3}})+([.,]\d+)?$")
    return pl.when(grouped).then(text.str.replace_all(_GROUP_MARK, "")).otherwise(text)


def _number(text: pl.Expr) -> pl.Expr:
    """With a decimal point, and commas between thousands only."""
    grouped = text.str.contains(r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$")
    bare = pl.when(grouped).then(text.str.replace_all(",", "", literal=True)).otherwise(text)
    number = bare.cast(pl.Float64, strict=False)
    return pl.when(number.abs() <= LARGEST).then(number + 0.0)


def _kind(text: pl.Expr) -> pl.Expr:
    numeric = pl.col("point").is_not_null() | pl.col("comma").is_not_null()
    padded = pl.when(text.str.contains(r"^0\d")).then(Kind.PADDED.value)
    word = pl.when(~numeric).then(text).str.to_lowercase()
    kinds = {
        Kind.BLANK: word == "",
        Kind.MISSING: word.is_in(MISSING),
        Kind.CENSORED: word.str.contains(
            COMPARATOR + r"[-\u2212]?[\d.,][\d.,\s'\u2019\uff0e]*(e[-+]?\d+)?$"
        ),
        Kind.ERROR: word.str.contains(_ERROR),
        Kind.SIGNED: word.str.contains(SIGNED),
        Kind.PAIR: word.str.contains(PAIR),
        Kind.CODE: word.str.contains(r"^([a-z]{1,3}-?\d[\w.,]*|\d+[a-z]\d*)$"),
        Kind.DATE: word.str.contains(rf"^({'|'.join(_DATES)})([t ,:]+\d{{1,2}}[:.]\d\d.*)?$"),
    }
    return pl.coalesce(
        pl.when(numeric).then(padded.otherwise(Kind.NUMBER.value)),
        *(pl.when(test).then(kind.value) for kind, test in kinds.items()),
        Kind.WORD.value,
    )
