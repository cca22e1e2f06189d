"""Making versions, and choosing which is served."""

from typing import Annotated

from fastapi import APIRouter, Query

from concilium.api.context import Caller, Number, Use
from concilium.reports.card import CardText
from concilium.services.jobs.submission import Job
from concilium.services.jobs.tasks import (
    PrevalenceRequest,
    RecalibrationRequest,
    RetrainRequest,
    TrainRequest,
)
from concilium.services.registry.approvals import ApprovalRequest
from concilium.services.registry.evidence import CardEdit
from concilium.services.registry.expectations import Expected
from concilium.services.registry.versions import ModelState, Version

router = APIRouter(prefix="/v1/admin/models/{name}", tags=["versions"])

Expects = Annotated[Expected, Query()]


@router.get("")
def read_state(name: str, use: Use) -> ModelState:
    """What is served and since when, and what a rollback would serve."""
    return use.versions.state(name)


@router.post("/train", status_code=202)
def train(name: str, asked: TrainRequest, use: Use, actor: Caller, expected: Expects) -> Job:
    """Queue a job that fits, evaluates and stores the model's next version."""
    return use.jobs.train(name, asked, actor, expected)


@router.post("/retrain", status_code=202)
def retrain(
    name: str, use: Use, actor: Caller, expected: Expects, asked: RetrainRequest | None = None
) -> Job:
    """Train the served version's recipe on the newest version of its dataset."""
    return use.jobs.retrain(name, asked or RetrainRequest(), actor, expected)


@router.post("/versions/{version}/prevalence", status_code=202)
def state_prevalence(
    name: str, version: Number, asked: PrevalenceRequest, use: Use, actor: Caller, expected: Expects
) -> Job:
    """Make a new version with the same members, for a site whose class shares differ."""
    return use.jobs.restate(name, version, asked, actor, expected)


@router.post("/versions/{version}/recalibrate", status_code=202)
def recalibrate(
    name: str,
    version: Number,
    asked: RecalibrationRequest,
    use: Use,
    actor: Caller,
    expected: Expects,
) -> Job:
    """Make a new version with the same members, whose probabilities suit local patients."""
    return use.jobs.recalibrate(name, version, asked, actor, expected)


@router.post("/versions/{version}/approve")
def approve(name: str, version: Number, asked: ApprovalRequest, use: Use, actor: Caller) -> Version:
    """Allow the version to be served. 403 for whoever made it. It still takes a promotion."""
    use.approvals.approve(name, version, asked, actor)
    return use.versions.get(name, version)


@router.post("/versions/{version}/promote")
def promote(name: str, version: Number, use: Use, actor: Caller, expected: Expects) -> Version:
    """Serve this version."""
    return use.versions.promote(name, version, actor, expected)


@router.post("/rollback")
def roll_back(name: str, use: Use, actor: Caller, expected: Expects) -> Version:
    """Undo the latest promotion."""
    return use.versions.roll_back(name, actor, expected)


@router.delete("/versions/{version}", status_code=204)
def delete_version(name: str, version: Number, use: Use, actor: Caller, expected: Expects) -> None:
    """409 while it is served. Its audit records stay readable."""
    use.versions.delete(name, version, actor, expected)


@router.delete("", status_code=204)
def retire_model(name: str, use: Use, actor: Caller, expected: Expects) -> None:
    """Stop serving the model, delete every version, and free its name. Its records remain."""
    use.versions.delete(name, None, actor, expected)


@router.get("/card")
def read_card(name: str, use: Use) -> CardText:
    return use.reports.card(name)


@router.put("/card")
def write_card(name: str, text: CardText, use: Use, actor: Caller) -> CardText:
    """Replace the part of the model card that people write. All versions share it."""
    use.reports.write_card(name, text, actor)
    return text


@router.patch("/card")
def edit_card(name: str, edit: CardEdit, use: Use, actor: Caller) -> CardText:
    """Change the fields that are given, and leave the others as they are."""
    return use.reports.edit_card(name, edit, actor)
