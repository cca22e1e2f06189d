"""Everything that a user chooses about a model. With a dataset, it determines the model."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from concilium.diagnosis.methods import APPLIES_WHEN, DEFAULT_METHOD, METHODS, Params
from concilium.errors import InvalidInput
from concilium.evaluation.results import DesignName
from concilium.tables.columns.spelling import listing
from concilium.tables.schema import Schema, ShortText

Share = Annotated[float, Field(gt=0, lt=1)]
Cost = Annotated[float, Field(ge=1e-9, le=1e12)]

# Room for shares rounded by hand, such as three times 0.33.
_ROUNDING = 0.0101


class _Choices(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class Costs(_Choices):
    """The harm of each kind of mistake, in any one unit."""

    false_negative: Cost
    false_positive: Cost


class OperatingPoint(_Choices):
    """When an answer raises its flag. Give one of `sensitivity`, `specificity` and `costs`."""

    sensitivity: Share | None = None
    specificity: Share | None = None
    costs: Costs | None = None
    positive: list[ShortText] = Field(
        [], description="The classes to catch. By default, all that are not marked normal."
    )

    @property
    def aim(self) -> float:
        """The sensitivity or specificity asked for; 0 where costs are given."""
        return self.sensitivity or self.specificity or 0

    @model_validator(mode="after")
    def _has_one_aim(self) -> Self:
        if [self.sensitivity, self.specificity, self.costs].count(None) != 2:
            raise ValueError("give exactly one of sensitivity, specificity and costs")
        return self


class Recipe(_Choices):
    """How to fit a model, and how to test it."""

    method: str = Field(DEFAULT_METHOD, json_schema_extra={"enum": list(METHODS)})
    params: dict[str, Any] = Field({}, description="The method's own parameters.")
    seed: int = Field(0, ge=0, lt=2**32)
    operating_point: OperatingPoint | None = None
    coverage: float = Field(
        0.9, ge=0.5, lt=1, description="How often a prediction set holds the true class."
    )
    subgroups: list[ShortText] = Field(
        [], max_length=20, description="Features or context columns to split the report by."
    )
    scores: list[ShortText] = Field(
        [],
        max_length=10,
        description="Features or context columns that hold an existing score, marker or rule, "
        "on any scale, to compare the model with.",
    )
    validation: DesignName | None = Field(
        None,
        description="What the report holds out: whole sites, the latest rows, or random patients. "
        "By default the first of these that the dataset allows.",
    )
    features: list[ShortText] | None = Field(
        None, min_length=1, max_length=10_000, description="Learn from these features only."
    )
    max_tests: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Learn from the best so many tests, chosen anew inside every fold.",
    )
    prevalence: dict[ShortText, float] | None = Field(
        None, description="Each class's share where the model is used, if not the table's."
    )

    @field_validator("method")
    @classmethod
    def _is_known(cls, method: str) -> str:
        if method not in METHODS:
            raise ValueError(f"choose one of {', '.join(METHODS)}")
        return method

    @field_validator("params")
    @classmethod
    def _suit_the_method(cls, params: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if "method" not in info.data:
            return params
        checked = METHODS[info.data["method"]].model_validate(params)
        return checked.model_dump(mode="json", exclude_unset=True)

    def method_params(self) -> Params:
        return METHODS[self.method].model_validate(self.params)

    def check(self, schema: Schema) -> None:
        """Refuse what does not suit this dataset, before any training, naming every fault."""
        _refuse(self._faults(schema))

    def check_new(self, schema: Schema) -> None:
        """`check`, and refuse a parameter with no effect. A stored recipe may have one."""
        _refuse([*map(_no_effect, self.method_params().without_effect()), *self._faults(schema)])

    def _faults(self, schema: Schema) -> list[InvalidInput]:
        features = [feature.name for feature in schema.features]
        columns = features + [column.name for column in schema.context]
        checks: list[Callable[[], object]] = [
            lambda: self.method_params().check(len(schema.classes)),
            lambda: _require_known(self.features or [], features, "features", "features"),
            lambda: _require_known(self.subgroups, columns, "subgroups", "columns"),
            lambda: _require_known(self.scores, columns, "scores", "columns"),
            lambda: self._check_design(schema),
            lambda: self.flagged_classes(schema),
            lambda: self.stated_shares(schema),
        ]
        faults = []
        for check in checks:
            try:
                check()
            except InvalidInput as fault:
                faults.append(fault)
        return faults

    @property
    def params_in_effect(self) -> dict[str, Any]:
        """`params`, without those that the others leave unused."""
        unused = self.method_params().without_effect()
        return {name: value for name, value in self.params.items() if name not in unused}

    def _check_design(self, schema: Schema) -> None:
        if self.validation and self.validation not in designs_for(schema):
            column = "site" if self.validation == "site" else "date"
            raise InvalidInput(
                f"Validation by {self.validation} needs a dataset registered with a `{column}`.",
                field="validation",
            )

    def flagged_classes(self, schema: Schema) -> list[str]:
        """The classes that the flag is meant to catch; none without an operating point."""
        if self.operating_point is None:
            return []
        named, field = self.operating_point.positive, "operating_point.positive"
        _require_known(named, schema.classes, field, "classes")
        wanted = named or set(schema.classes) - set(schema.normal)
        flagged = [label for label in schema.classes if label in wanted]
        if not 0 < len(flagged) < len(schema.classes):
            raise InvalidInput(
                f"The flag must catch some but not all of {listing(schema.classes)}. Name them in "
                f"`{field}`, or mark the others in the dataset's `labels.normal`.",
                field=field,
            )
        return flagged

    def stated_shares(self, schema: Schema) -> list[float] | None:
        """`prevalence` in the order of the classes. One class may be left to take the rest."""
        if self.prevalence is None:
            return None
        _require_known(self.prevalence, schema.classes, "prevalence", "classes")
        rest = 1 - sum(self.prevalence.values())
        shares = [self.prevalence.get(label, rest) for label in schema.classes]
        if (
            len(self.prevalence) < len(shares) - 1
            or not all(1e-9 <= share < 1 for share in shares)
            or abs(sum(shares) - 1) > _ROUNDING
        ):
            # In percent, which is right in a form and shows a program the scale that it missed.
            raise InvalidInput(
                f"The shares given for the prevalence cover {100 * (1 - rest):g}% of patients. "
                f"Each of {listing(schema.classes)} needs a share above zero, and together they "
                "must cover 100%. One class may be left out, and takes the rest.",
                field="prevalence",
            )
        return [share / sum(shares) for share in shares]


def designs_for(schema: Schema) -> list[DesignName]:
    """The validation designs that a dataset's columns allow, the default first."""
    allowed: dict[DesignName, object] = {"site": schema.site, "time": schema.date, "random": True}
    return [design for design, column in allowed.items() if column]


def _refuse(faults: list[InvalidInput]) -> None:
    if faults:
        raise InvalidInput.of(faults)


def _no_effect(name: str) -> InvalidInput:
    other, needed = APPLIES_WHEN[name]
    message = f"`{name}` has no effect unless `{other}` is {needed or 'left empty'}. Leave it out."
    return InvalidInput(message, field=f"params.{name}")


def _require_known(names: Iterable[str], known: list[str], field: str, kind: str) -> None:
    if unknown := [name for name in names if name not in known]:
        message = f"`{field}` names {listing(unknown)}, but the {kind} are {listing(known)}."
        raise InvalidInput(message, field=field)
