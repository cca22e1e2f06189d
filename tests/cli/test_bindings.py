import json
from pathlib import Path

import pytest

from tests.ehr.records import AS_OF, BINDINGS, bundle, card_for, ill, set_up
from tests.support.clinic import ok


@pytest.fixture(autouse=True)
def _heart(clinic):
    set_up(clinic)


def test_bindings_are_shown_deleted_tried_and_set_again(cli):
    Path("bindings.json").write_text(cli.ok("bindings", "show", "heart"), "utf-16")
    Path("bundle.json").write_text(json.dumps(bundle(*ill())), "utf-8-sig")
    Path("broken.json").write_text("{")

    cli.ok("bindings", "delete", "heart")
    assert "has no bindings" in cli.fails("bindings", "try", "heart", "bundle.json")
    draft = ("heart", "bundle.json", "--bindings", "bindings.json")
    tried = cli.ok("bindings", "try", *draft, "--as-of", AS_OF)
    assert "165 mmHg" in tried
    assert tried.endswith("It would answer.\n")
    assert "is stale" in cli.json("bindings", "try", *draft)["refusal"]
    assert "line 1" in cli.fails("bindings", "set", "heart", "broken.json")
    assert cli.ok("bindings", "set", "heart", "bindings.json") == "Bound 7 features of 'heart'.\n"
    assert json.loads(cli.ok("bindings", "show", "heart")) == BINDINGS


def test_the_printed_templates_are_discoverys_and_feedback_is_listed(cli, clinic):
    [service] = ok(clinic.http.get("/cds-services"))["services"]
    item = {"card": card_for(clinic, ill())["uuid"], "outcome": "overridden"}
    item |= {"outcomeTimestamp": f"{AS_OF}T08:00:00Z", "overrideReason": {"userComment": "Known."}}
    ok(clinic.http.post("/cds-services/heart/feedback", json={"feedback": [item]}))

    printed = cli.ok("bindings", "prefetch", "heart").splitlines()

    assert dict(map(str.split, printed)) == service["prefetch"]
    assert "Known." in cli.ok("bindings", "feedback", "heart")
