"""`register`, `datasets` and `score`."""

import csv
import json
from pathlib import Path

import pytest

from tests.tables.conftest import Files

VISITS = Files.table(
    mrn=[f"H{at // 3}" for at in range(60)],
    centre=["north"] * 30 + ["south"] * 30,
    seen=["01/02/2024", "03/02/2024"],
    group=["a", "b", "b"],
)


@pytest.fixture
def register(cli):
    Path("visits.csv").write_bytes(Files.csv(VISITS))
    return ("register", "visits.csv", "--name", "visits", "--target", "target")


def test_register_keeps_context_and_finds_the_patient(cli, register):
    context = ("--site", "centre", "--date", "seen", "--context", "group")
    assert "`date_order`" in cli.fails(*register, *context)
    printed = cli.ok(*register, *context, "--read", "date_order=dmy")
    assert "version 1: 60 rows (ill 30, well 30) from 20 patients" in printed
    stored = cli.json("datasets", "visits")
    assert (stored["patient"], stored["site"], stored["date"]) == ("mrn", "centre", "seen")
    assert [feature["name"] for feature in stored["features"]] == ["noise"]


def test_a_dry_run_stores_nothing(cli, register):
    printed = cli.ok(*register, "--dry-run", "--no-patient")
    assert "not stored: 60 rows (ill 30, well 30)\n" in printed
    assert "Warning: 'centre' looks like a site" in printed
    assert cli.json("datasets") == []


def test_each_version_can_be_described(cli, register):
    cli.ok(*register, "--if-newest", 0)
    cli.fails(*register, "--if-newest", 0)
    Path("columns.json").write_text(json.dumps({"noise": {"unit": "mm"}}))
    cli.ok("register", *register[1:], "--if-newest", 1, "--columns", "@columns.json")
    assert [each["version"] for each in cli.json("datasets")] == [1, 2]
    assert cli.json("datasets", "visits")["features"][0]["unit"] == "mm"
    assert "unit" not in cli.json("datasets", "visits", "--version", 1)["features"][0]
    assert "needs a dataset's name" in cli.fails("datasets", "--version", 1)


def test_register_names_every_fault(cli, register):
    Path("visits.csv").write_bytes(Files.csv(Files.table(a=[1, 2, "<1"], b=["y", "n", "#REF!"])))
    refusal = cli.fails(*register)
    assert "columns.a.censored" in refusal
    assert "'b': a spreadsheet error" in refusal


def test_score_answers_the_sound_rows_and_fails_for_the_rest(cli, served):
    rows = "case_id,age,sex,marker,albumin\nc1,50,male,1.2,40\nc2,old,male,1.2,40\n"
    Path("cases.csv").write_text(rows)
    assert "Rows refused: 1" in cli.fails("score", "liver", "cases.csv", "-o", "answers.csv")
    sound, refused = csv.DictReader(Path("answers.csv").read_text().splitlines())
    assert (sound["case_id"], bool(sound["prediction"]), sound["error"]) == ("c1", True, "")
    assert "'age' accepts" in refused["error"]
    assert "overwrite" in cli.fails("score", "liver", "cases.csv", "-o", "cases.csv")
    assert Path("cases.csv").read_text() == rows
