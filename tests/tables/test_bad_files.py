"""Files that are too large or damaged get one of our own errors."""

import gzip
import io
import random
import sys
from contextlib import suppress

import polars as pl
import pytest

from concilium.errors import ConciliumError, TooLarge
from concilium.tables.cases import CaseEncoder
from concilium.tables.files import limits
from concilium.tables.files.case_files import read_cases


@pytest.mark.parametrize(
    ("limit", "size"),
    [
        ("MAX_ROWS", 60),
        ("MAX_LINES", 61),
        ("MAX_COLUMNS", 3),
        ("MAX_CELLS", 180),
        ("MAX_ROW_CHARACTERS", 18),
        ("MAX_NAME_CHARACTERS", 6),
        ("MAX_CLASSES", 2),
        ("MAX_CATEGORIES", 3),
        ("MAX_CATEGORIES_IN_ALL", 3),
        ("MAX_CATEGORY_CHARACTERS", 4),
    ],
)
def test_each_limit_holds_exactly(files, monkeypatch, limit, size):
    rows = files.table(site=[*"abc"])
    monkeypatch.setattr(limits, limit, size)
    files.prepare(rows)
    monkeypatch.setattr(limits, limit, size - 1)
    files.refusal(rows, ConciliumError if limit == "MAX_NAME_CHARACTERS" else TooLarge)


def test_unpacked_size(files, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 10_000)
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 10_000)
    pl.DataFrame({"target": ["x" * 1000] * 1000}).write_parquet(parquet := io.BytesIO())
    for content in (gzip.compress(b"1," * 10**6), files.xlsx(data=[[1]]), parquet.getvalue()):
        assert len(content) < 10_000
        assert "unpacked" in files.refusal(content, TooLarge).message


@pytest.mark.skipif(sys.platform != "linux", reason="the converter's memory is capped on Linux")
def test_a_sheet_with_one_far_away_cell(files):
    content = files.xlsx(lambda book: book["data"].cell(1_048_576, 16_384, 1), data=files.table())
    assert "stray cell" in files.refusal(content, TooLarge).message


def test_damaged_containers(files):
    rows = files.table()
    for content in (gzip.compress(files.csv(rows))[:-20], files.xlsx(data=rows)[:-200]):
        assert "damaged" in files.refusal(content).message
    assert "not CSV" in files.refusal(b"\x89PNG\r\n\x1a\n" + bytes(range(256))).message


SPLINTERS = [*b'" , ; \t \r \n . - e 0 < % \x00 \xff \xc3 NA 1e400 target \xe2\x80\x8b'.split(b" ")]


def test_mangled_text_raises_only_our_errors(files, clinic):
    rng = random.Random(0)
    clean = files.csv(clinic[:9])
    schema = files.prepare(clean).dataset.schema
    encoder, registered = CaseEncoder(schema.features), 0
    for _ in range(150):
        content = bytearray(clean)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(content))
            content[at : at + rng.choice([0, 1, 2, 20])] = rng.choice(SPLINTERS)
        with suppress(ConciliumError):
            registered += bool(files.prepare(bytes(content)).dataset.to_bytes())
        with suppress(ConciliumError):
            for case in read_cases(bytes(content), schema):
                encoder.encode(case.features)
    assert 0 < registered < 150
