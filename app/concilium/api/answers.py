"""The shape of a batch's answer, for OpenAPI. Answers themselves are written straight to bytes."""

from pydantic import BaseModel

from concilium.api.problems import Problem
from concilium.diagnosis.answer import Answer


class Refusal(BaseModel):
    error: Problem


class BatchAnswer(BaseModel):
    results: list[Answer | Refusal]
