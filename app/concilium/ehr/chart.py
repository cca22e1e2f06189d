"""One patient's record at one moment, read as a model's inputs."""

from collections.abc import Iterator
from typing import NamedTuple

from concilium.ehr.bindings import Binding, Eligibility
from concilium.ehr.conditions import Conditions
from concilium.ehr.observations import Observations
from concilium.ehr.reading import Reading
from concilium.ehr.record import Record
from concilium.ehr.refusals import Incomplete, Ineligible
from concilium.ehr.subject import Subject
from concilium.ehr.times import Span, completed_years, read_time
from concilium.tables.schema import Notice

MOST_GAPS_SHOWN = 20
_WARNED = "The record system sent a warning with these results."


class Inputs(NamedTuple):
    patient_id: str
    as_of: Span
    readings: dict[str, Reading]
    notices: list[Notice]


class Chart:
    def __init__(self, record: Record, subject: Subject, as_of: Span) -> None:
        self._record = record
        self._subject = subject
        self._as_of = as_of
        self._observations = Observations(record, subject, as_of)
        self._conditions = Conditions(record, subject, as_of)

    def inputs(self, eligibility: Eligibility, bindings: dict[str, Binding]) -> Inputs:
        """Eligibility comes first: it does not matter what an ineligible patient's record lacks."""
        remarks = [f"Eligibility: {remark}" for remark in self._require_eligible(eligibility)]
        readings = {name: self._read(name, binding) for name, binding in bindings.items()}
        _require_values(readings, bindings)
        if self._record.was_warned:
            remarks.append(_WARNED)
        notices = [Notice(code="record", message=remark) for remark in remarks] + [
            Notice(feature=name, code="record", message=f"'{name}': {remark}")
            for name, reading in readings.items()
            for remark in reading.remarks
        ]
        return Inputs(self._subject.id, self._as_of, readings, notices)

    def _read(self, name: str, binding: Binding) -> Reading:
        try:
            if binding.tests:
                return self._observations.read(binding)
            if binding.conditions:
                reading = self._conditions.read(binding.conditions, binding.ever)
                return reading._replace(value=binding.values[str(reading.value)])
        except Incomplete as error:
            raise Incomplete(f"'{name}': {error.message}", field=name) from None
        if binding.patient == "age":
            age = self._age()
            return Reading(age, ["No birthDate settles the age."] if age is None else [])
        if binding.patient == "sex":
            sex = binding.outputs.get(self._subject.patient.gender or "")
            return Reading(sex, ["No gender that the bindings map."] if sex is None else [])
        return Reading(None)

    def _age(self) -> int | None:
        birth = read_time(self._subject.patient.birth_date, self._record.zone)
        return completed_years(birth, self._as_of, self._record.zone) if birth else None

    def _require_eligible(self, rules: Eligibility) -> list[str]:
        verdicts = list(self._verdicts(rules))
        for rule, is_met in verdicts:
            if is_met is False:
                raise Ineligible(f"The patient is not eligible: this model is for {rule}.")
        remarks = self._require_conditions(rules)
        for rule, is_met in verdicts:
            if is_met is None:
                raise Incomplete(f"This model is for {rule}, and no Patient resource settles that.")
        return remarks

    def _verdicts(self, rules: Eligibility) -> Iterator[tuple[str, bool | None]]:
        patient, age = self._subject.patient, self._age()
        yield "living patients", not self._has_died()
        if rules.min_age is not None:
            yield f"ages from {rules.min_age}", None if age is None else age >= rules.min_age
        if rules.max_age is not None:
            yield f"ages up to {rules.max_age}", None if age is None else age <= rules.max_age
        if rules.sex:
            is_known = patient.gender not in (None, "unknown")
            yield f"{rules.sex} patients", patient.gender == rules.sex if is_known else None

    def _require_conditions(self, rules: Eligibility) -> list[str]:
        remarks: list[str] = []
        for codes, needed, word in (
            (rules.with_conditions, "present", "with"),
            (rules.without_conditions, "absent", "without"),
        ):
            reading = self._conditions.read(codes) if codes else Reading(needed)
            if reading.value != needed:
                raise Ineligible(
                    f"The patient is not eligible: this model is for those {word} some conditions."
                )
            remarks += reading.remarks
        return remarks

    def _has_died(self) -> bool:
        patient = self._subject.patient
        if death := read_time(patient.deceased_date_time, self._record.zone):
            return death.start <= self._as_of.end
        return patient.deceased_boolean or patient.deceased_date_time is not None


def _require_values(readings: dict[str, Reading], bindings: dict[str, Binding]) -> None:
    lacking = [name for name, reading in readings.items() if reading.value is None]
    if len(lacking) < len(readings):
        lacking = [name for name in lacking if not bindings[name].optional]
    if lacking:
        gaps = [
            " ".join([f"The record has no usable value for '{name}'.", *readings[name].remarks])
            for name in lacking[:MOST_GAPS_SHOWN]
        ]
        raise Incomplete(" ".join(gaps), field=lacking[0])
