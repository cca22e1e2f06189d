import io

import openpyxl

from concilium.console.wording import LABELS
from concilium.tables.registration import prepare_dataset
from concilium.tables.schema import ColumnOptions, DatasetOptions, Labels, ReadOptions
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


def test_choices_outlast_the_file_but_skipped_rows_are_asked_about(admin, services):
    columns = admin.upload(admin.upload(), TARGET)
    typed = {"skip_rows": "3", "use.1": "context", "unit.3": "g/L", "treat.1": "normal"}
    review = admin.upload(columns, typed)
    newer = {"content": table(seed=1), "filename": "corrected.csv"}

    asked = admin.upload(review, **newer)
    again = admin.upload(asked, **newer)
    tick = next(
        found
        for _, found in again.elements
        if found.get("type") == "checkbox" and found["name"] == "skips_of"
    )
    agreed = admin.upload(again, {"skips_of": tick["value"]}, **newer)
    admin.register(agreed, **newer)

    assert f"Row 3{table(seed=1).decode().splitlines()[2].replace(',', ' | ')}" in asked.text
    assert asked.invalid == again.invalid == ["skip_rows"]
    stored = services.datasets.describe("liver")
    assert (stored.rows, stored.normal, stored.features[-1].unit) == (89, ["healthy"], "g/L")
    assert [column.name for column in stored.context] == ["sex"]


def test_a_table_without_a_chosen_column_says_so_and_keeps_the_choice(admin):
    review = admin.upload(admin.upload(admin.upload(), TARGET), {"use.2": "ignore"})

    other = admin.upload(review, content=table().replace(b"marker", b"crp"))
    back = admin.upload(other)

    assert "no column “marker”" in other.text
    assert other.forms["/upload/file"]["use.2"] == [""]
    assert back.forms["/upload/file"]["use.2"] == ["ignore"]


def test_letter_case_can_be_made_to_matter(admin, services):
    content = table().replace(b"female", b"AA").replace(b"male", b"Aa")
    review = admin.upload(admin.upload(content=content), TARGET, content)

    admin.register(admin.upload(review, {"case_sensitive.1": "true"}, content), content=content)

    assert "`" not in review.text
    assert services.datasets.describe("liver").features[1].categories == ["AA", "Aa"]


def test_every_option_that_a_message_may_advise_has_its_control(admin):
    review = admin.upload(admin.upload(), TARGET)
    kinds = (DatasetOptions, ColumnOptions, Labels, ReadOptions)
    options = {name for kind in kinds for name in kind.model_fields}

    for name in options - {"columns", "labels", "read", "limits"}:
        assert LABELS[name] in review.text, name


def test_every_fault_is_told_at_once_under_its_label(admin):
    columns = admin.upload(admin.upload(), TARGET)
    typed = {"missing_values.0": "999,99", "low.2": "none", "cost.3": "-1"}

    refused = admin.upload(columns, typed)

    assert refused.invalid == list(typed)
    assert "Cost of the test (albumin): It should be greater than 0." in refused.words
    assert "columns." not in refused.text


def test_a_name_that_is_taken_is_shown_first_and_an_unrelated_table_needs_a_tick(
    clinic, admin, services
):
    clinic.register()
    file = {"content": table().replace(b"age,sex,marker", b"a,b,c"), "filename": "kidney.csv"}
    review = admin.upload(admin.upload(**file), TARGET, **file)

    warned = admin.register(review, {"name": "liver"}, **file)
    refused = admin.register(warned, **file)

    assert "looks unrelated" in warned.text
    assert (refused.invalid, len(services.datasets.all())) == (["different"], 1)
    stored = admin.register(refused, {"different": "true"}, **file)
    assert stored.path == "/datasets/liver/versions/2"
    assert admin.submit(stored, action=f"{stored.path}/delete").path == "/datasets"
    assert len(services.datasets.all()) == 1


def test_a_refusal_marks_the_control_that_settles_it(admin):
    content = table() + b"\n50,male,<0.3,40.0,healthy\n51,male,1.0,41.0,"

    unlabelled = admin.upload(admin.upload(content=content), TARGET, content)
    settled = admin.upload(unlabelled, {"treat.0": "exclude", "censored.2": "limit"}, content)

    assert (unlabelled.status, unlabelled.invalid) == (422, ["treat.0", "censored.2"])
    assert ("“Censored results”" in unlabelled.text, "`" in unlabelled.text) == (True, False)
    assert settled.status == 200


def test_a_file_with_no_header_asks_for_one(admin):
    content = table().partition(b"\n")[2]

    refused = admin.upload(admin.upload(content=content), {"target": "healthy"}, content)

    assert refused.invalid == ["header_row"]
    assert "column 5" in admin.upload(refused, {"header_row": "0"}, content).choices["target"]


def test_a_header_of_numbers_is_taken_at_its_word(admin):
    content = table().replace(b"age,sex,marker,albumin", b"400,450,500,550")

    read = admin.upload(admin.upload(content=content), {"header_row": "1"}, content)

    assert read.choices["target"] == ["", "400", "450", "500", "550", "diagnosis"]


def test_a_workbook_offers_its_sheets(admin):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for sheet in (book.active, book.create_sheet("Second ")):
        for line in table().decode().splitlines():
            sheet.append(line.split(","))
    book.save(saved)

    asked = admin.upload(content=saved.getvalue())
    read = admin.upload(asked, {"sheet": "Second "}, saved.getvalue())

    assert (asked.invalid, asked.choices["sheet"]) == (["sheet"], ["", "Sheet", "Second "])
    review = admin.upload(read, TARGET, saved.getvalue())
    typed = {"sheet": "Sheet", "use.0": "ignore"}
    other = admin.upload(review, typed, saved.getvalue()).forms["/upload/file"]
    assert (other["target"], other["use.0"]) == (["diagnosis"], ["ignore"])


def test_a_file_over_a_megabyte_is_let_through(admin):
    content = table() + (b"\n" + table().partition(b"\n")[2]) * 450
    assert len(content) > 2**20
    assert "diagnosis" in admin.upload(content=content).choices["target"]
