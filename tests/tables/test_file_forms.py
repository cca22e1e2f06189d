"""A file as people save it gives the same dataset, and the same cases, as the clean one."""

import csv
import gzip
import io
import unicodedata

import polars as pl
import pytest

from concilium.tables.cases import CaseEncoder
from concilium.tables.files.case_files import read_cases


def cells(rows, change, kind=object):
    body = [
        [change(c) if isinstance(c, kind) and c is not None else c for c in r] for r in rows[1:]
    ]
    return [rows[0], *body]


def blanks_as(rows, word):
    return [[word if cell is None else cell for cell in row] for row in rows]


def commas(rows):
    return cells(rows, lambda number: str(number).replace(".", ","), float)


def parquet(rows, **types):
    frame = pl.DataFrame(rows[1:], schema=rows[0], orient="row").cast(types)
    frame.write_parquet(stream := io.BytesIO())
    return stream.getvalue()


FULL_WIDTH = {digit: digit + 0xFEE0 for digit in range(ord("0"), ord("9") + 1)}
FORMS = {
    "windows line ends": lambda f, r: f.csv(r, lineterminator="\r\n"),
    "old mac line ends": lambda f, r: f.csv(r, lineterminator="\r"),
    "tabs": lambda f, r: f.csv(r, delimiter="\t"),
    "pipes": lambda f, r: f.csv(r, delimiter="|"),
    "all quoted": lambda f, r: f.csv(r, quoting=csv.QUOTE_ALL),
    "semicolons and decimal commas": lambda f, r: f.csv(commas(r), delimiter=";"),
    "quoted decimal commas": lambda f, r: f.csv(commas(r)),
    "byte-order mark": lambda f, r: f.csv(r, "utf-8-sig"),
    "one accent in windows-1252": lambda f, r: f.csv(r, "cp1252"),
    "utf-16": lambda f, r: f.csv(r, "utf-16", delimiter="\t"),
    "utf-16 without a mark": lambda f, r: f.csv(r, "utf-16-le"),
    "decomposed accents": lambda f, r: unicodedata.normalize("NFD", f.csv(r).decode()).encode(),
    "gzip": lambda f, r: gzip.compress(f.csv(r)),
    "title": lambda f, r: f.csv([["Ward 3, spring"], [], ["Outcome", "target"], *r]),
    "separator line": lambda f, r: b"sep=;\n" + f.csv(r, delimiter=";"),
    "group names": lambda f, r: f.csv([["Patient", "Lab", "", "", "Visit", ""], *r]),
    "empty rows": lambda f, r: f.csv([*r[:5], [], ["  "], [" "] * 6, *r[5:], [""] * 6]),
    "trailing delimiter": lambda f, r: f.csv([[*row, ""] for row in r]),
    "trailing delimiter below": lambda f, r: f.csv([r[0], *([*row, ""] for row in r[1:])]),
    "trailing delimiter above": lambda f, r: f.csv([[*r[0], ""], *r[1:]]),
    "row numbers": lambda f, r: f.csv([[at or "", *row] for at, row in enumerate(r)]),
    "end-of-file mark": lambda f, r: f.csv(r) + b"\x1a",
    **{word: lambda f, r, w=word: f.csv(blanks_as(r, w)) for word in ["NA", "NULL", "?", "#N/A"]},
    "spaces": lambda f, r: f.csv(cells(r, lambda cell: f" {cell}\xa0")),
    "capitals": lambda f, r: f.csv([[n.upper() for n in r[0]], *cells(r, str.title, str)[1:]]),
    "whole numbers with a point": lambda f, r: f.csv(cells(r, float, int)),
    "exponents": lambda f, r: f.csv(cells(r, "{:.5E}".format, int | float)),
    "full-width digits": lambda f, r: f.csv(cells(r, lambda n: str(n).translate(FULL_WIDTH), int)),
    "typeset minus": lambda f, r: f.csv(cells(r, lambda n: str(n).replace("-", "\u2212"), float)),
    "spaced thousands": lambda f, r: f.csv(cells(r, lambda n: f"{n:_}".replace("_", " "), int)),
    "xlsx": lambda f, r: f.xlsx(data=r),
    "xlsx with a margin": lambda f, r: f.xlsx(data=[["Title"], [], *([None, *row] for row in r)]),
    "xlsx with notes": lambda f, r: f.xlsx(notes=[["Read me"]], data=r, blank=[]),
    "xlsx with text numbers": lambda f, r: f.xlsx(data=r[:20] + commas(r)[20:]),
    "gzipped parquet": lambda f, r: gzip.compress(parquet(r, gravity=pl.Float32)),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_reads_as_the_clean_file(files, clinic, form):
    clean = files.prepare(clinic).dataset
    content = FORMS[form](files, clinic)
    assert files.prepare(content).dataset.digest == clean.digest
    encoder = CaseEncoder(clean.schema.features)
    rows = [encoder.encode(case.features).row for case in read_cases(content, clean.schema)]
    assert str(rows) == str(clean.X.tolist())


def test_the_clean_file_holds_what_was_written(files, clinic):
    dataset = files.prepare(clinic).dataset
    assert [feature.name for feature in dataset.schema.features] == clinic[0][:-1]
    assert dataset.X[0].tolist() == [*clinic[1][:4], 2]
    assert dataset.schema.features[4].categories == ["chest pain", "cough", "None"]
    assert [feature.missing for feature in dataset.schema.features] == [0, 0, 0, 6, 0]


def test_the_review_states_how_the_file_was_read(files, clinic):
    content = gzip.compress(files.csv([["Title"], *commas(clinic)], "cp1252", delimiter=";"))
    review = files.prepare(content).review
    assert review.read.model_dump(exclude_none=True) == {
        **{"format": "csv", "gzip": True, "encoding": "cp1252"},
        **{"delimiter": ";", "decimal": ",", "header_row": 2},
    }
    assert {"encoding", "rows_above_header"} <= {notice.code for notice in review.warnings}


def test_plain_ascii_raises_no_doubt_about_its_encoding(files):
    assert ("encoding", None) not in files.warnings(files.table())


def test_options_override_the_reader(files):
    content = files.csv(files.table(płeć=["k", "m"]), "cp1250", delimiter="~")
    assert files.refusal(content).where == {"option": "delimiter"}
    dataset, _ = files.prepare(content, read={"encoding": "cp1250", "delimiter": "~"})
    assert dataset.schema.features[1].name == "płeć"
    assert files.refusal(content, read={"encoding": "utf-8"}).where == {"option": "encoding"}


def test_a_label_may_be_the_name_of_its_column(files):
    rows = files.table(target=["target", "other"])
    dataset, _ = files.prepare([[at or "", *row] for at, row in enumerate(rows)])
    assert dataset.class_counts == {"other": 30, "target": 30}


def test_names_that_differ_in_case_are_two_columns(files):
    rows = files.table(b=[1, 2, 3], B=[5, 6])
    schema = files.prepare(rows).dataset.schema
    [first, *_] = read_cases(files.csv([row[::-1] for row in rows]), schema)
    assert (first.features["b"], first.features["B"]) == (1, 5)


def test_several_sheets_that_fit_need_a_choice(files, clinic):
    content = files.xlsx(first=clinic, second=clinic[:21])
    error = files.refusal(content)
    assert error.where == {"option": "sheet", "sheets": ["first", "second"]}
    assert "'first', 'second'" in error.message
    assert len(files.prepare(content, read={"sheet": "Second"}).dataset.y) == 20
    assert "'first', 'second'" in files.refusal(content, read={"sheet": "third"}).message


def test_a_value_merged_over_rows_belongs_to_each(files):
    rows = files.table(site=["north", None, "south", "south"], rows=4)
    content = files.xlsx(lambda book: book["data"].merge_cells("C2:C3"), data=rows)
    assert files.prepare(content).dataset.X[:, 1].tolist() == [0, 0, 1, 1]


def test_a_spreadsheet_error_is_not_a_missing_value(files, clinic):
    clinic[3][0] = "#DIV/0!"
    assert files.refusal(files.xlsx(data=clinic)).where["row"] == 4
