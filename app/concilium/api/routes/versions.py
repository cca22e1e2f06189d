"""Making versions, and choosing which is served."""

from fastapi import APIRouter

from concilium.api.context import Caller, Number, Use
from concilium.reports.card import CardText
from concilium.services.jobs.submission import Job
from concilium.services.jobs.tasks import PrevalenceRequest, RetrainRequest, TrainRequest
from concilium.services.registry.versions import Version

router = APIRouter(prefix="/v1/admin/models/{name}", tags=["versions"])


@router.post("/train", status_code=202)
def train(name: str, asked: TrainRequest, use: Use, actor: Caller) -> Job:
    """Queue a job that fits, evaluates and stores the model's next version."""
    return use.jobs.train(name, asked, actor)


@router.post("/retrain", status_code=202)
def retrain(name: str, use: Use, actor: Caller, asked: RetrainRequest | None = None) -> Job:
    """Train the served version's recipe on the newest version of its dataset."""
    return use.jobs.retrain(name, asked or RetrainRequest(), actor)


@router.post("/versions/{version}/prevalence", status_code=202)
def state_prevalence(
    name: str, version: Number, asked: PrevalenceRequest, use: Use, actor: Caller
) -> Job:
    """Make a new version with the same members, for a site whose class shares differ."""
    return use.jobs.restate(name, version, asked, actor)


@router.post("/versions/{version}/promote")
def promote(name: str, version: Number, use: Use, actor: Caller) -> Version:
    return use.versions.promote(name, version, actor)


@router.post("/rollback")
def roll_back(name: str, use: Use, actor: Caller) -> Version:
    """Undo the latest promotion."""
    return use.versions.roll_back(name, actor)


@router.delete("/versions/{version}", status_code=204)
def delete_version(name: str, version: Number, use: Use, actor: Caller) -> None:
    """409 while it is served. Its audit records stay readable."""
    use.versions.delete(name, version, actor)


@router.delete("", status_code=204)
def retire_model(name: str, use: Use, actor: Caller) -> None:
    """Stop serving the model and delete every version. Its audit records stay readable."""
    use.versions.delete(name, None, actor)


@router.get("/card")
def read_card(name: str, use: Use) -> CardText:
    return use.reports.card(name)


@router.put("/card")
def write_card(name: str, text: CardText, use: Use, actor: Caller) -> CardText:
    """Replace the part of the model card that people write. All versions share it."""
    use.reports.write_card(name, text, actor)
    return text
