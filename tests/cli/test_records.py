import json
from pathlib import Path

from tests.records.trail import ask, named_table


def test_the_trail_is_searched_shown_and_saved_and_that_is_recorded(cli, served):
    theirs, other = ask(served, patient_id="p"), ask(served)

    found = cli.ok("records", "--patient-id", "p")
    whole = json.loads(cli.ok("records", theirs))
    cli.ok("audit", "-o", "trail.jsonl", "--patient-id", "p")

    assert theirs in found
    assert other not in found
    assert json.loads(Path("trail.jsonl").read_text()) == whole
    assert cli.json("actions", "--action", "audit.export")[0]["details"]["records"] == 1
    assert "audit.search" in cli.ok("actions")


def test_an_erasure_is_followed_into_the_datasets(cli, clinic):
    clinic.register(named_table(), patient="person")
    clinic.train(promote=True)
    ask(clinic, patient_id="id-7x")

    printed = cli.ok("erase", "id-7x", "--wait")

    [erased] = cli.json("erasures")
    assert f"deleted: 1.\nErasure {erased['id']}: the database's files are wiped." in printed
    assert "liver 1" in cli.ok("erasures", erased["id"])
    assert erased["id"] in cli.ok("erasures")
    assert "id" in cli.fails("erasures", "--remake-datasets")
    assert "88" in cli.ok("erasures", erased["id"], "--remake-datasets")


def test_retention_keeps_todays_records(cli, served):
    ask(served)

    assert cli.ok("retention", 1) == "Audit records deleted: 0.\n"
    assert "days" in cli.fails("retention", 0)
