"""Answers: one case, a batch, or a file of cases."""

import json
from collections.abc import Awaitable, Iterator
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.types import Scope

from concilium.api.answers import BatchAnswer
from concilium.api.context import Caller, Context, Pin, Use, context_of
from concilium.api.forms import FileForm
from concilium.api.problems import problem_of
from concilium.api.shares import Intake
from concilium.diagnosis.answer import Answer
from concilium.errors import InvalidInput, TooLarge
from concilium.services.answering.file_answers import score_file
from concilium.services.answering.predictions import Answered, CaseRequest
from concilium.services.parsing import parse
from concilium.services.registry.artifacts import LoadedVersion
from concilium.services.shapes import RequestBody, VersionNumber
from concilium.tables.files.export import write_csv
from concilium.tables.schema import Notice

PREDICT_PATH = "/v1/models/{name}/predict"
MOST_CASES = 10_000
ANSWERS_A_WRITE = 100
MOST_WARNINGS = 20
LONGEST_HEADER = 3000  # A proxy may allow a reply only 4 KB of headers.

router = APIRouter(tags=["predictions"])


class Batch(RequestBody):
    # Checked one by one later, so that one bad case does not spoil the others.
    cases: list[Any]


class _Query(RequestBody):
    version: VersionNumber | None = None


def _reads_its_own(body: dict[str, Any]) -> dict[str, Any]:
    """Describe a route that takes the raw request. FastAPI's parsing costs more than the answer."""
    version = {"type": "integer", "minimum": 1, "description": "By default, the served version."}
    return {
        "parameters": [
            {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}},
            {"name": "version", "in": "query", "schema": version},
        ],
        "requestBody": {"required": True, "content": {"application/json": {"schema": body}}},
    }


_CASE = CaseRequest.model_json_schema()
_CASES = {"type": "array", "items": _CASE, "maxItems": MOST_CASES}
_BATCH = {"type": "object", "required": ["cases"], "properties": {"cases": _CASES}}


@router.post(PREDICT_PATH, response_model=Answer, openapi_extra=_reads_its_own(_CASE))
def predict() -> None:
    """Answer one case. Its audit record is committed before the answer is sent."""
    # FastAPI only describes this route: the gateway calls `answer_case`.


async def answer_case(scope: Scope, intake: Intake) -> bytes:
    """The answer's JSON."""
    context: Context = scope["concilium"]
    body = b"".join(await intake.read())
    result = await context.batcher.answer((await _version_for(scope), scope["auth"], body))
    if isinstance(result, bytes):
        return result
    await intake.take_turn()
    [answer] = await run_in_threadpool(context.services.predictions.answer, [result])
    return answer.to_json()


@router.post(
    f"{PREDICT_PATH}/batch", response_model=BatchAnswer, openapi_extra=_reads_its_own(_BATCH)
)
async def predict_batch(request: Request) -> Response:
    """Answer many cases with one version, in order. A refused case gets `{error}` in its place."""
    loaded = await _version_for(request.scope)
    cases = (await run_in_threadpool(parse, Batch, await request.body())).cases
    if len(cases) > MOST_CASES:
        raise TooLarge(f"A batch may hold {MOST_CASES:,} cases at most.", field="cases")
    predictions = context_of(request).services.predictions
    # Every record is committed before the first byte is sent.
    results = await run_in_threadpool(list, predictions.answer_each(loaded, request.auth, cases))
    return StreamingResponse(_batch_json(results), media_type="application/json")


@router.post(
    f"{PREDICT_PATH}/file",
    response_class=Response,
    responses={200: {"content": {"text/csv": {}, "application/json": {}}}},
)
def predict_file(
    name: str,
    form: Annotated[FileForm, Form(media_type="multipart/form-data")],
    use: Use,
    caller: Caller,
    version: Pin = None,
    format: Literal["csv", "json"] = "csv",
) -> Response:
    """Answer every row of a table. Each row's `id` finds its votes in the audit trail.

    The header `X-Warnings` lists, as JSON, the unused columns and what the reader had to assume.
    """
    loaded = use.artifacts.load(name, version)
    rows, warnings = score_file(
        use.predictions, loaded, caller, form.content(), form.read_options()
    )
    headers = {"X-Refused-Rows": str(sum(row["error"] is not None for row in rows))}
    if warnings:
        headers["X-Warnings"] = _as_header(warnings)
    if format == "json":
        return Response(msgspec.json.encode(rows), headers=headers, media_type="application/json")
    headers["Content-Disposition"] = 'attachment; filename="answers.csv"'
    return Response(write_csv(rows), headers=headers, media_type="text/csv")


def _version_for(scope: Scope) -> Awaitable[LoadedVersion]:
    context: Context = scope["concilium"]
    query = scope["query_string"]
    pin = parse(_Query, dict(QueryParams(query))).version if query else None
    return context.recent.version(scope["path_params"]["name"], pin)


def _as_header(warnings: list[Notice]) -> str:
    """As one line of ASCII. Where that is too long, the longest messages are cut first."""
    shown = [{"code": each.code, "message": each.message} for each in warnings[:MOST_WARNINGS]]
    while len(header := json.dumps(shown)) > LONGEST_HEADER:
        longest = max(shown, key=lambda each: len(json.dumps(each["message"])))
        longest["message"] = longest["message"][: len(longest["message"]) // 2] + "…"
    return header


def _batch_json(results: list[Answered | InvalidInput]) -> Iterator[bytes]:
    """In pieces: written out, the votes take ten times the room that they do stored."""
    yield b'{"results":['
    for start in range(0, len(results), ANSWERS_A_WRITE):
        piece = b",".join(map(_result_json, results[start : start + ANSWERS_A_WRITE]))
        yield b"," + piece if start else piece
    yield b"]}"


def _result_json(result: Answered | InvalidInput) -> bytes:
    if isinstance(result, Answered):
        return result.to_json()
    return msgspec.json.encode({"error": problem_of(result)})
