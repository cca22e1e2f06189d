import io

import openpyxl

from concilium.tables.registration import prepare_dataset
from concilium.tables.schema import DatasetOptions
from tests.support.clinic import table

TARGET = {"target": "diagnosis"}


def test_choices_come_from_the_file_and_give_what_the_api_would(admin, services):
    first = admin.upload(filename="Liver 2027.v2.csv")
    assert first.choices["target"] == ["", "age", "sex", "marker", "albumin", "diagnosis"]
    second = admin.upload(first, TARGET, filename="Liver 2027.v2.csv")
    assert second.forms["/upload/file"]["label"] == ["cirrhosis", "healthy", "hepatitis"]
    typed = {"use.1": "ignore", "missing_values.0": "20; 89", "unit.3": "g/L", "low.3": "0,5"}
    typed |= {"treat.1": "normal", "rename.0": "ill", "rename.2": "ill"}
    review = admin.upload(second, typed, filename="Liver 2027.v2.csv")
    assert services.datasets.all() == []

    stored = admin.register(review, filename="Liver 2027.v2.csv")

    options = DatasetOptions(
        target="diagnosis",
        ignore=["sex"],
        columns={
            "age": {"missing_values": [20, 89]},
            "albumin": {"unit": "g/L", "limits": [0.5, None]},
        },
        labels={"normal": ["healthy"], "rename": {"cirrhosis": "ill", "hepatitis": "ill"}},
    )
    expected, found = (
        prepare_dataset(table(), options).dataset,
        services.datasets.load("liver-2027"),
    )
    assert stored.path == "/datasets/liver-2027/versions/1"
    assert (found.schema, found.digest) == (expected.schema, expected.digest)


def test_nothing_is_registered_that_was_not_reviewed(admin, services):
    review = admin.upload(admin.upload(), TARGET)

    for changed in ({"typed": {"use.0": "ignore"}}, {"content": table(seed=1)}):
        assert "nothing was registered" in admin.register(review, **changed).text
    misnamed = admin.register(review, {"name": "Not A Name"})
    assert (misnamed.status, misnamed.invalid) == (422, ["name"])
    assert services.datasets.all() == []


def test_choices_do_not_carry_over_to_another_file(admin):
    review = admin.upload(admin.upload(), TARGET | {"skip_rows": "2, 3"})

    form = admin.upload(review, filename="other.csv").forms["/upload/file"]

    assert review.forms["/upload/file"]["skip_rows"] == ["2, 3"]
    assert (form["skip_rows"], form["target"], form["name"]) == ([""], [""], ["other"])


def test_a_refusal_marks_the_control_that_settles_it(admin):
    content = table() + b"\n50,male,<0.3,40.0,healthy\n51,male,1.0,41.0,"

    unlabelled = admin.upload(admin.upload(content=content), TARGET, content)
    censored = admin.upload(unlabelled, {"treat.0": "exclude", "unit.3": "g/L"}, content)
    settled = admin.upload(censored, {"censored.2": "limit"}, content)

    assert (unlabelled.status, unlabelled.invalid) == (422, ["treat.0"])
    assert (censored.status, censored.invalid) == (422, ["censored.2"])
    assert (settled.status, settled.forms["/upload/file"]["unit.3"]) == (200, ["g/L"])


def test_a_file_with_no_header_asks_for_one(admin):
    content = table().partition(b"\n")[2]

    refused = admin.upload(content=content)

    assert refused.invalid == ["header_row"]
    assert "column 5" in admin.upload(refused, {"header_row": "0"}, content).choices["target"]


def test_a_workbook_offers_its_sheets(admin):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for sheet in (book.active, book.create_sheet("Second ")):
        for line in table().decode().splitlines():
            sheet.append(line.split(","))
    book.save(saved)

    asked = admin.upload(content=saved.getvalue())
    read = admin.upload(asked, {"sheet": "Second "}, saved.getvalue())

    assert (asked.invalid, asked.choices["sheet"]) == (["sheet"], ["", "Sheet", "Second "])
    assert "diagnosis" in read.choices["target"]


def test_a_file_over_a_megabyte_is_let_through(admin):
    content = table() + (b"\n" + table().partition(b"\n")[2]) * 450
    assert len(content) > 2**20
    assert "diagnosis" in admin.upload(content=content).choices["target"]
