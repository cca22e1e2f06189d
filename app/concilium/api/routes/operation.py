"""Probes and metrics."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from concilium.api.context import Use, context_of
from concilium.api.metrics import exposition
from concilium.errors import Unavailable

router = APIRouter(tags=["operation"])


@router.get("/healthz")
async def health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@router.get("/readyz")
def readiness(request: Request, use: Use) -> dict[str, str]:
    """The served models are loaded and the database answers."""
    if not context_of(request).is_warm:
        raise Unavailable("Still loading the served models.")
    use.workers.count()
    return {"status": "ready"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(use: Use) -> Response:
    """For Prometheus. Needs a `monitor` or `admin` key."""
    return Response(exposition(use), media_type=CONTENT_TYPE_PLAIN_0_0_4)
