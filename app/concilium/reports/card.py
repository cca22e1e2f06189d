"""What a model card is made from: what people write, and what the system knows."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from concilium.diagnosis.recipe import Recipe
from concilium.tables.schema import Notice, Schema

Prose = Annotated[str, StringConstraints(strip_whitespace=True, max_length=5000)]


def _asks(title: str, question: str) -> Any:
    return Field("", title=title, description=question)


class CardText(BaseModel):
    """What only people can say. An empty field shows on the card as not yet written."""

    model_config = ConfigDict(extra="forbid")

    developer: Prose = _asks("Developer", "Who built the model, and how can they be reached?")
    intended_use: Prose = _asks("Intended use", "Which decision does it support, and when?")
    population: Prose = _asks("Intended patients", "Whom is it for, and in which setting?")
    limits: Prose = _asks("Known limits", "Which risks and limits should a user know of?")


class VersionFacts(BaseModel):
    """A stored version. `dataset` is what it was trained on."""

    model: str
    version: int
    recipe: Recipe
    dataset: str
    dataset_version: int
    dataset_digest: str
    dataset_schema: Schema
    dataset_warnings: list[Notice] = []
    libraries: dict[str, str] = {}
    created_at: datetime
    created_by: str
    artifact_digest: str | None = None
    holds_rows: bool = False
    evaluated_on: str | None = Field(None, description="The dataset of an external report")
