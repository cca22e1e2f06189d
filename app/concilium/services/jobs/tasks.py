"""What callers may ask a worker for, and the form in which a job stores it."""

from typing import Literal

from pydantic import BaseModel, Field

from concilium.diagnosis.recipe import Recipe
from concilium.services.shapes import Name, RequestBody, VersionNumber

JobKind = Literal["train", "validate", "compare"]


class DatasetChoice(RequestBody):
    dataset: Name = Field(examples=["liver"])
    dataset_version: VersionNumber | None = Field(None, description="By default, the newest.")


class RetrainRequest(RequestBody):
    promote: bool = Field(False, description="Serve the new version as soon as it is stored.")


class TrainRequest(Recipe, RetrainRequest, DatasetChoice):
    @property
    def recipe(self) -> Recipe:
        return Recipe.model_validate(self.model_dump(include=set(Recipe.model_fields)))


class PrevalenceRequest(RetrainRequest):
    prevalence: dict[str, float] = Field(
        description="Each class's share at this site.", examples=[{"ill": 0.02, "well": 0.98}]
    )


class ComparisonRequest(DatasetChoice):
    recipes: list[Recipe] = Field(
        min_length=2,
        max_length=12,
        description="The others are compared with the first, whose seed sets the folds.",
        examples=[[{"method": "auto"}, {"method": "bagging"}]],
    )


class TrainTask(BaseModel):
    recipe: Recipe
    promote: bool
    against: int | None = None  # For a retraining, the served version that it must match.


class ValidateTask(BaseModel):
    version: int


class CompareTask(BaseModel):
    recipes: list[Recipe]
