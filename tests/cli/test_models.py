import io
import json
import sys
from importlib.metadata import version

import pytest

from tests.support.clinic import CASE, ok, table

QUICK = ("--dataset", "liver", "--method", "bagging", "--param", "n_members=5")


def test_a_table_becomes_a_served_model(cli, tmp_path):
    (tmp_path / "liver.csv").write_bytes(table())
    cli.ok("register", "liver.csv", "--name", "liver", "--target", "diagnosis")

    assert "Version 1 of liver is stored, and not served." in cli.ok("train", "liver", *QUICK)
    assert "no version 2" in cli.fails("promote", "liver", 2)
    assert cli.ok("promote", "liver", 1, "--if-served", 0) == "Version 1 of liver is served.\n"
    assert "Promoted. No worse" in cli.ok("retrain", "liver", "--promote")
    assert cli.json("status", "liver")["previous_version"] == 1
    assert "is now 2, not 1" in cli.fails("rollback", "liver", "--if-served", 1)
    assert cli.ok("rollback", "liver") == "Version 1 of liver is served.\n"
    assert cli.json("models") == [{"name": "liver", "version": 1, "shadow_version": None}]
    assert cli.json("shadow", "liver", 2)["shadow_version"] == 2
    assert "is now 2, not 1" in cli.fails("shadow", "liver", "--if-shadow", 1)
    assert cli.json("shadow", "liver")["shadow_version"] is None


def test_the_recipe_is_made_of_the_options_and_the_json(cli, clinic):
    clinic.register()
    chosen = ("--feature", "marker", "--feature", "sex", "--max-tests", 1, "--validation", "random")
    shown = ("--subgroup", "sex", "--score", "albumin", "--recipe", '{"coverage": 0.8}')

    job = cli.json("train", "liver", *QUICK, *chosen, *shown, "--no-wait")

    expected = {
        "params": {"n_members": 5},
        "features": ["marker", "sex"],
        "max_tests": 1,
        "validation": "random",
        "subgroups": ["sex"],
        "scores": ["albumin"],
        "coverage": 0.8,
    }
    assert job["recipes"][0].items() >= expected.items()
    assert "JSON object" in cli.fails("train", "liver", *QUICK, "--recipe", "[]")


def test_jobs_are_listed_followed_and_cancelled(cli, clinic):
    clinic.register()
    unwanted, wanted = ok(clinic.submit()), ok(clinic.submit())

    assert "cancelled" in cli.ok("cancel", unwanted["id"])
    assert "Version 1 of liver is stored" in cli.ok("jobs", wanted["id"])
    assert "was cancelled" in cli.fails("jobs", unwanted["id"])
    line = cli.ok("jobs", "--model", "liver", "--limit", 1).split()
    assert {wanted["id"], "train", "bagging", "n_members:", "succeeded"} <= set(line)


@pytest.mark.usefixtures("served")
def test_a_version_is_restated_moved_and_listed_as_such(cli):
    cli.ok("prevalence", "liver", 1, "--share", "hepatitis=0.1", "--share", "cirrhosis=0.1")
    cli.ok("export", "liver", 2, "-o", "liver-2.json")

    assert "Version 1 of visitor is stored." in cli.ok("import", "visitor", "liver-2.json")
    assert "imported, restated" in cli.ok("models", "visitor")


def test_a_case_is_described_and_answered(cli, served, tmp_path):
    (tmp_path / "case.json").write_text(json.dumps({"features": CASE}))
    (tmp_path / "cases.json").write_text(json.dumps({"cases": [{"features": CASE}, {}]}))

    answer = json.loads(cli.ok("predict", "liver", "case.json"))
    batch = cli("predict", "liver", "cases.json", "--batch")

    assert set(CASE) <= set(cli.ok("describe", "liver").split())
    assert answer["probabilities"] == ok(served.predict())["probabilities"]
    assert json.loads(batch.out)["results"][0]["probabilities"] == answer["probabilities"]
    assert (batch.code, "Cases refused: 1" in batch.err) == (1, True)
    assert "no bindings" in cli.fails("predict", "liver", "case.json", "--fhir")


@pytest.mark.usefixtures("served")
def test_scoring_reports_unused_columns_however_the_answers_are_shown(cli, tmp_path):
    (tmp_path / "cases.csv").write_text("age,sex,marker,albumin,ward\n61,female,2.5,38,north\n")

    for form in ((), ("--json",), ("-o", "answers.csv")):
        ran = cli("score", "liver", "cases.csv", *form)
        assert (ran.code, "'ward'" in ran.err, "ward" in ran.out) == (0, True, False)


def test_someone_else_approves(cli, served):
    assert "someone else" in cli.fails("approve", "liver", 1, "--reason", "Sound")
    cli.use_key(served.new_key("approver")["key"])

    assert "is approved" in cli.ok("approve", "liver", 1, "--reason", "Sound")
    assert "approved" in cli.ok("models", "liver")


@pytest.mark.usefixtures("served")
def test_the_card_is_written_a_field_at_a_time(cli):
    cli.ok("card", "set", "liver", "intended_use", "Triage")
    cli.ok("card", "set", "liver", "limits", "Adults only")

    card = cli.json("card", "show", "liver")
    assert (card["intended_use"], card["limits"]) == ("Triage", "Adults only")
    assert "purpose" in cli.fails("card", "set", "liver", "purpose", "Triage")


def test_nothing_is_deleted_without_a_yes(cli, served, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    served.copy(1, to="liver")
    served.register()
    assert "--yes" in cli.fails("delete-version", "liver", 2)
    monkeypatch.setattr(sys, "stdin", Terminal("n\ny\n"))
    assert "Aborted" in cli.fails("retire", "liver")

    assert "Deleted version 2" in cli.ok("delete-version", "liver", 2)
    assert "needed by model 'liver' version 1" in cli.fails("delete-dataset", "liver", "--yes")
    cli.ok("delete-dataset", "liver", 2, "--yes")
    assert [each["version"] for each in cli.json("datasets")] == [1]
    cli.ok("retire", "liver", "--if-served", 1, "--yes")
    cli.ok("delete-dataset", "liver", "--yes")
    assert cli.json("datasets") == cli.json("models", "liver") == []


def test_the_release_is_printed(cli):
    assert cli.ok("--version") == f"concilium {version('concilium')}\n"


def test_a_version_is_recalibrated(cli, served):
    served.register(table(seed=1), name="local")

    assert "Version 2 of liver is stored" in cli.ok("recalibrate", "liver", 1, "--dataset", "local")
    assert cli.ok("report", "liver").startswith("liver, version 2 (recalibrated)")
    assert "no confirmed case" in cli.fails("recalibrate", "liver", 1, "--confirmed-cases")
