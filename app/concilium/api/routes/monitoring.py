"""After the answer: outcomes, monitoring and shadow versions."""

from typing import Annotated

from fastapi import APIRouter, Form, Query

from concilium.api.context import Caller, Number, Pin, Use
from concilium.api.forms import FileForm
from concilium.api.routes.versions import Expects
from concilium.evaluation.monitoring.state import Monitoring
from concilium.services.monitoring.confirmed_cases import Extended, ExtendRequest, Waiting
from concilium.services.monitoring.monitor import DAYS
from concilium.services.monitoring.outcomes import Outcome, OutcomeRequest, OutcomeTally
from concilium.services.registry.versions import ModelSummary

router = APIRouter(prefix="/v1", tags=["monitoring"])


@router.post("/models/{name}/outcomes")
def attach_outcome(name: str, asked: OutcomeRequest, use: Use, actor: Caller) -> list[Outcome]:
    """Confirm, correct or withdraw a case's diagnosis. Returns your own outcomes for the case."""
    return use.outcomes.attach(name, asked, actor)


@router.post("/models/{name}/outcomes/file", response_model_exclude_none=True)
def attach_outcomes(
    name: str,
    form: Annotated[FileForm, Form(media_type="multipart/form-data")],
    use: Use,
    actor: Caller,
) -> OutcomeTally:
    """A table with `diagnosis`, and `case_id` or `prediction_id`. One bad row refuses it all."""
    return use.outcomes.attach_file(name, form.content(), form.read_options(), actor)


@router.get("/admin/models/{name}/outcomes/dataset")
def preview_confirmed_cases(
    name: str, asked: Annotated[ExtendRequest, Query()], use: Use
) -> Waiting:
    """What the POST would add, correct and withdraw, and from which callers."""
    return use.confirmed_cases.waiting(name, asked.without)


@router.post(
    "/admin/models/{name}/outcomes/dataset", status_code=201, response_model_exclude_none=True
)
def add_confirmed_cases(
    name: str, use: Use, actor: Caller, asked: ExtendRequest | None = None
) -> Extended:
    """Make the next version of the model's dataset: its rows, and each confirmed case once."""
    return use.confirmed_cases.add_to_dataset(name, actor, asked.without if asked else None)


@router.get("/admin/models/{name}/monitoring")
def monitor(
    name: str, use: Use, version: Pin = None, days: Annotated[int, Query(ge=1, le=1000)] = DAYS
) -> Monitoring:
    """Volume, review rate, drift, and performance on confirmed cases."""
    return use.monitor.watch(name, version, days)


@router.post("/admin/models/{name}/versions/{version}/shadow")
def start_shadow(
    name: str, version: Number, use: Use, actor: Caller, expected: Expects
) -> ModelSummary:
    """Have monitoring run this version on the served version's cases."""
    return use.versions.shadow(name, version, actor, expected)


@router.delete("/admin/models/{name}/shadow")
def stop_shadow(name: str, use: Use, actor: Caller, expected: Expects) -> ModelSummary:
    return use.versions.shadow(name, None, actor, expected)
