"""What callers may ask a worker for, and the form in which a job stores it."""

from typing import Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from concilium.diagnosis.recipe import Recipe
from concilium.services.shapes import Name, RequestBody, VersionNumber

JobKind = Literal["train", "validate", "compare"]
Making = Literal["train", "retrain", "restate", "recalibrate"]
"""The ways in which a job of the kind `train` makes a version."""


class DatasetChoice(RequestBody):
    dataset: Name = Field(examples=["liver"])
    dataset_version: VersionNumber | None = Field(None, description="By default, the newest.")


class RetrainRequest(RequestBody):
    promote: bool = Field(
        False, description="Serve the new version as soon as it is stored, unless it is held back."
    )


class TrainRequest(Recipe, RetrainRequest, DatasetChoice):
    @property
    def recipe(self) -> Recipe:
        return Recipe.model_validate(self.model_dump(include=set(Recipe.model_fields)))


class PrevalenceRequest(RetrainRequest):
    prevalence: dict[str, float] = Field(
        description="Each class's share at this site.", examples=[{"ill": 0.02, "well": 0.98}]
    )


class RecalibrationRequest(RetrainRequest):
    """Give `dataset`, or ask for `confirmed_cases`."""

    dataset: Name | None = Field(None, examples=["liver"])
    dataset_version: VersionNumber | None = Field(None, description="By default, the newest.")
    confirmed_cases: bool = Field(
        False, description="Store the model's confirmed cases as a dataset, and use that."
    )

    @model_validator(mode="after")
    def _names_one_source(self) -> Self:
        if self.confirmed_cases == bool(self.dataset):
            raise ValueError("give either dataset or confirmed_cases")
        return self


class ComparisonRequest(DatasetChoice):
    recipes: list[Recipe] = Field(
        min_length=2,
        max_length=12,
        description="Each is compared with the first, whose seed and validation set the folds.",
        examples=[[{"method": "auto"}, {"method": "bagging"}]],
    )

    @field_validator("recipes")
    @classmethod
    def _share_a_design(cls, recipes: list[Recipe]) -> list[Recipe]:
        if any(recipe.validation not in (None, recipes[0].validation) for recipe in recipes):
            raise ValueError("all are tested on the same folds, so give validation in the first")
        return recipes


class TrainTask(BaseModel):
    purpose: Making = "train"
    recipe: Recipe
    promote: bool
    needs_approval: bool = False  # So that a worker which lacks the setting cannot waive it.
    source: int | None = None  # The version that is restated or recalibrated.
    against: int | None = None  # For a retraining, the served version that it must match.


class ValidateTask(BaseModel):
    version: int


class CompareTask(BaseModel):
    recipes: list[Recipe]
