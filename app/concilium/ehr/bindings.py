"""Where in a patient's record each feature is found, and whom a model is for."""

import hashlib
import json
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, StrictBool, field_validator, model_validator

from concilium.errors import InvalidInput
from concilium.tables.cases import CaseEncoder
from concilium.tables.columns.spelling import fold
from concilium.tables.schema import Feature, Schema

LOINC = "http://loinc.org"
SEXES = ("female", "male", "other")
# FHIR's vital signs put both pressures inside one of these panels.
_PRESSURES, _PRESSURE_PANELS = {"8480-6", "8462-4"}, ["85354-9", "55284-4"]

Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Factor = Annotated[Number, Field(gt=0)]
Text = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00-\x1f\x7f]*$")]
Value = Text | StrictBool | Number
Loincs = Annotated[list[Annotated[str, Field(pattern=r"^[0-9]{1,7}-[0-9]$")]], Field(max_length=50)]
# `system|code`, in characters that mean nothing special inside a FHIR search.
Token = Annotated[str, Field(max_length=300, pattern=r"^[A-Za-z0-9_.:/-]+\|[A-Za-z0-9_.:/*-]+$")]
Tokens = Annotated[list[Token], Field(max_length=500)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class Conversion(_Part):
    """The model is given `value * factor + offset`."""

    factor: Factor = 1.0
    offset: Number = 0.0


class Binding(_Part):
    """One feature's source: Observations, the Patient, Conditions, or none if it is optional."""

    loinc: Loincs = []
    codes: Tokens = Field([], description="Test codes of other systems, as `system|code`.")
    panels: Loincs = Field([], description="The panels that hold it as a component.")
    units: dict[Text, Factor | Conversion] = Field(
        {}, max_length=50, description="From each UCUM code or spelling to the training unit."
    )
    unit: Text | None = Field(None, description="The training unit. By default, the column's.")
    max_age_days: Factor | None = Field(
        None, description="How long a result, or a visit's diagnosis, counts."
    )
    values: dict[Text, Value] = Field(
        {}, max_length=1000, description="From each code in the record to the model's value."
    )
    patient: Literal["age", "sex"] | None = None
    conditions: Tokens = Field([], description="Any one of them makes the value `present`.")
    ever: StrictBool = Field(False, description="Count conditions that have ended, too.")
    optional: StrictBool = Field(False, description="Answer even if the record has no value.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        sources = sum(map(bool, (self.tests, self.patient, self.conditions)))
        if sources > 1 or not (sources or self.optional):
            raise ValueError("give one of loinc, patient and conditions, or declare it optional")
        if self.tests:
            self._check_observation()
        elif sources and (self.units or self.panels):
            raise ValueError("units and panels go with loinc")
        if self.max_age_days and (self.patient or (self.conditions and self.ever)):
            raise ValueError("max_age_days goes with loinc, or with conditions that are current")
        if self.patient == "sex" and not set(self.values) <= set(SEXES):
            raise ValueError("the keys of values are female, male and other")
        if self.patient == "age" and self.values:
            raise ValueError("age is a number of years, and takes no values")
        if self.conditions and set(self.values) != {"present", "absent"}:
            raise ValueError("conditions need values for present and absent")
        return self

    def _check_observation(self) -> None:
        if self.max_age_days is None:
            raise ValueError("state max_age_days, the age beyond which a result is not used")
        if bool(self.units) == bool(self.values):
            raise ValueError("give units for a quantity, or values for a coded result")
        if not all("|" in code or code in ("true", "false") for code in self.values):
            raise ValueError("the keys of values are system|code, true or false")

    @property
    def tests(self) -> list[str]:
        return [f"{LOINC}|{code}" for code in self.loinc] + self.codes

    @property
    def panel_codes(self) -> list[str]:
        panels = self.panels or (_PRESSURE_PANELS if _PRESSURES & set(self.loinc) else [])
        return [f"{LOINC}|{code}" for code in panels]

    @property
    def outputs(self) -> dict[str, Value]:
        if self.patient == "sex" and not self.values:
            return {"female": "female", "male": "male"}
        return self.values

    @property
    def training_unit(self) -> str | None:
        """As declared, or else the accepted unit that needs no conversion."""
        return self.unit or next(filter(self._is_unchanged, self.units), None)

    def _is_unchanged(self, unit: str) -> bool:
        return [self.convert(x, unit) for x in (0, 1)] == [0, 1]

    def convert(self, value: float, unit: str) -> float:
        rule = self.units[unit]
        return value * rule.factor + rule.offset if isinstance(rule, Conversion) else value * rule

    def misfit(self, feature: Feature) -> str | None:
        """Why this binding would give the feature values that are wrong for it."""
        name, unit = feature.name, feature.unit
        if ((self.tests and self.units) or self.patient == "age") and feature.type != "number":
            return f"'{name}' is a category, but its binding gives a number."
        if unit and self.unit and fold(unit) != fold(self.unit):
            return f"'{name}' is in {unit}, but its binding converts to {self.unit}."
        if unit and unit in self.units and not self._is_unchanged(unit):
            return f"'{name}' is in {unit}, so the factor for {unit} must be 1."
        encoder = CaseEncoder([feature])
        for value in self.outputs.values():
            try:
                encoder.encode({name: value})
            except InvalidInput as refusal:
                return f"The binding's values give {value!r}, but {refusal.message}"
        return None


class Eligibility(_Part):
    min_age: int | None = Field(None, ge=0, description="In completed years, inclusive.")
    max_age: int | None = Field(None, ge=0, description="In completed years, inclusive.")
    sex: Literal["female", "male"] | None = None
    with_conditions: Tokens = Field([], description="The patient has at least one of these.")
    without_conditions: Tokens = Field([], description="The patient has none of these.")
    max_age_days: Factor | None = Field(None, description="How long a visit's diagnosis counts.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.max_age is not None and self.max_age < (self.min_age or 0):
            raise ValueError("max_age is below min_age")
        return self


class Bindings(_Part):
    features: dict[Text, Binding] = Field(
        examples=[{"albumin": {"loinc": ["1751-7"], "units": {"g/dL": 10}, "max_age_days": 90}}]
    )
    alternatives: dict[Text, Binding] = Field(
        {}, description="For a version in which a feature has another unit or other categories."
    )
    eligibility: Eligibility = Eligibility()
    title: Annotated[Text, Field(max_length=60)] | None = Field(None, description="Heads a card.")
    description: Text | None = Field(None, description="Shown in discovery and on every answer.")
    time_zone: Text = Field("UTC", description="Of dates without a time.", examples=["Asia/Tokyo"])

    @field_validator("time_zone")
    @classmethod
    def _check_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (LookupError, ValueError, OSError):
            raise ValueError("not a known time zone, such as Europe/Prague") from None
        return name

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    def gaps(self, schema: Schema) -> list[str]:
        """Why these bindings do not cover the schema. Empty if they do."""
        return [fault.message for fault in self.faults(schema)]

    def faults(self, schema: Schema) -> list[InvalidInput]:
        """The same, each with its field."""
        chosen = self.chosen_for(schema)
        faults = [
            InvalidInput(self._gap(feature), field=f"features.{feature.name}")
            for feature in schema.features
            if feature.name not in chosen
        ]
        if not faults and not any(b.tests or b.patient or b.conditions for b in chosen.values()):
            return [InvalidInput("No feature is bound to the record.", field="features")]
        return faults

    @property
    def digest(self) -> str:
        """Names this state of the bindings, for a change that expects it."""
        document = json.dumps(self.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
        return hashlib.sha256(document.encode()).hexdigest()[:16]

    def chosen_for(self, schema: Schema) -> dict[str, Binding]:
        """For each feature, the first binding that fits it."""
        chosen: dict[str, Binding] = {}
        for feature in schema.features:
            for binding in self._candidates(feature):
                if feature.name not in chosen and not binding.misfit(feature):
                    chosen[feature.name] = binding
        return chosen

    def _candidates(self, feature: Feature) -> list[Binding]:
        both = (self.features, self.alternatives)
        return [bindings[feature.name] for bindings in both if feature.name in bindings]

    def _gap(self, feature: Feature) -> str:
        misfits = " ".join(str(binding.misfit(feature)) for binding in self._candidates(feature))
        return misfits or f"'{feature.name}' is neither bound nor declared optional."
