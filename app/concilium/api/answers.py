"""The shape of an answer, for OpenAPI. Answers themselves are written straight to bytes."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from concilium.api.problems import Problem
from concilium.tables.schema import Notice


class _Shape(BaseModel):
    # So that a test can hold real answers to this description.
    model_config = ConfigDict(extra="forbid")


class Member(_Shape):
    id: str = Field(examples=["tree-0"])
    vote: str = Field(examples=["cirrhosis"])
    weight: float | None = Field(
        description="Its share in this decision; null where a second-level network decides.",
        examples=[0.02],
    )
    probabilities: dict[str, float] = Field(examples=[{"cirrhosis": 0.9, "healthy": 0.1}])


class NeedForReview(_Shape):
    needed: bool
    reasons: list[str]


class Answer(_Shape):
    id: str = Field(description="The id of its audit record.")
    model: str = Field(examples=["liver"])
    version: int = Field(examples=[3])
    case_id: str | None = None
    prediction: str = Field(description="The most probable class.", examples=["cirrhosis"])
    probabilities: dict[str, float] = Field(examples=[{"cirrhosis": 0.74, "healthy": 0.26}])
    prediction_set: list[str] = Field(
        description="The classes that cannot be ruled out.", examples=[["cirrhosis", "healthy"]]
    )
    agreement: float = Field(description="The share of members that voted for the prediction.")
    risk: float | None = Field(None, description="One minus the normal classes' probability.")
    flag: bool | None = Field(None, description="Present if the recipe has an operating point.")
    review: NeedForReview
    warnings: list[Notice]
    explanation: dict[str, Any] | None = Field(None, description="Present if asked for.")
    members: list[Member]


class Refusal(_Shape):
    error: Problem


class BatchAnswer(_Shape):
    results: list[Answer | Refusal]
