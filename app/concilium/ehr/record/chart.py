"""One patient's record at one moment, read as a model's inputs."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from datetime import tzinfo
from typing import NamedTuple, Self

from concilium.ehr.bindings import SEXES, Binding, Eligibility, Value
from concilium.ehr.record.bundles import Record
from concilium.ehr.record.conditions import Conditions
from concilium.ehr.record.observations import Observations
from concilium.ehr.record.reading import Reading
from concilium.ehr.record.subject import Subject
from concilium.ehr.record.times import Span, completed_years, read_time
from concilium.ehr.refusals import Incomplete, Ineligible, Lacking
from concilium.tables.schema import Notice

MOST_GAPS_SHOWN = 20
_AGE = Binding(patient="age")
_SEX = Binding(patient="sex", values={sex: sex for sex in SEXES})


class Inputs(NamedTuple):
    """`remarks` concern the record as a whole; `user_id` is whoever opened it."""

    patient_id: str
    as_of: Span
    readings: dict[str, Reading]
    remarks: list[str]
    user_id: str | None = None

    @property
    def features(self) -> dict[str, Value | None]:
        """As a case holds them."""
        return {name: reading.value for name, reading in self.readings.items()}

    @property
    def passed_over(self) -> list[str]:
        """The features for which something newer could not be used."""
        return [name for name, reading in self.readings.items() if reading.passed_over]

    @property
    def notices(self) -> list[Notice]:
        """Every remark, as a warning of the answer. Those of the first kind call for review."""
        notices = [
            _about(name, "newer_result_passed_over", "A newer result could not be used.")
            for name in self.passed_over
        ]
        notices += [Notice(code="record", message=remark) for remark in self.remarks]
        for name, reading in self.readings.items():
            notices += [_about(name, "record", remark) for remark in reading.remarks]
        return notices


class _Verdict(NamedTuple):
    """On one rule of eligibility. `is_met` counts only if the reading has a value."""

    rule: str
    about: str
    reading: Reading
    is_met: bool


class Chart:
    def __init__(self, record: Record, subject: Subject, as_of: Span) -> None:
        self._record = record
        self._subject = subject
        self._as_of = as_of
        self._observations = Observations(record, subject, as_of)
        self._conditions = Conditions(record, subject, as_of)

    @classmethod
    def of_bundle(cls, content: bytes, as_of: Span, zone: tzinfo) -> Self:
        """From a Bundle's JSON, which must concern one patient."""
        record = Record(zone)
        record.add_bundle(content.removeprefix(BOM_UTF8))
        return cls(record, Subject(record), as_of)

    def inputs(self, eligibility: Eligibility, bindings: dict[str, Binding]) -> Inputs:
        """Eligibility comes first: it does not matter what an ineligible patient's record lacks."""
        remarks = [f"Eligibility: {remark}" for remark in self._require_eligible(eligibility)]
        readings = {name: self.read(binding) for name, binding in bindings.items()}
        _require_values(readings, bindings)
        if not self._subject.patient.active:
            remarks.append("The patient's record is marked as not in active use.")
        return Inputs(self._subject.id, self._as_of, readings, remarks + self._record.remarks)

    def read(self, binding: Binding) -> Reading:
        """One feature, whether or not the patient is eligible."""
        if binding.tests:
            return self._observations.read(binding)
        if binding.conditions:
            reading = self._conditions.read(binding.conditions, binding.ever, binding.max_age_days)
            return reading._replace(value=binding.values.get(str(reading.value)))
        if binding.patient == "age":
            birth = read_time(self._subject.patient.birth_date, self._record.zone)
            age = completed_years(birth, self._as_of, self._record.zone) if birth else None
            if age is None:
                return Reading(None, ["No birthDate, written as YYYY-MM-DD, settles the age."])
            return Reading(age, [], f"{age} year{'' if age == 1 else 's'}")
        if binding.patient == "sex":
            if (gender := self._subject.patient.gender or "") not in binding.outputs:
                return Reading(None, ["No gender that the bindings map."])
            return Reading(binding.outputs[gender], [], gender)
        return Reading(None)

    def _require_eligible(self, rules: Eligibility) -> list[str]:
        """A rule that the patient breaks outranks one that the record cannot settle."""
        if any(link.type == "replaced-by" for link in self._subject.patient.link):
            raise Ineligible(
                "This Patient was merged into another (replaced-by). Send the record that remains."
            )
        verdicts = list(self._verdicts(rules))
        for verdict in verdicts:
            if verdict.reading.value is not None and not verdict.is_met:
                raise Ineligible(f"The patient is not eligible: this model is for {verdict.rule}.")
        for rule, about, reading, _ in verdicts:
            if reading.value is None:
                message = " ".join([f"This model is for {rule}.", *reading.remarks])
                raise Incomplete(message) if reading.gap else Lacking(message, {about: reading})
        return [remark for verdict in verdicts for remark in verdict.reading.remarks]

    def _verdicts(self, rules: Eligibility) -> Iterator[_Verdict]:
        is_alive, age = not self._has_died(), self.read(_AGE)
        years = int(age.value or 0)
        yield _Verdict("living patients", "", Reading(is_alive), is_alive)
        if rules.min_age is not None:
            yield _Verdict(f"ages from {rules.min_age}", "age", age, years >= rules.min_age)
        if rules.max_age is not None:
            yield _Verdict(f"ages up to {rules.max_age}", "age", age, years <= rules.max_age)
        if rules.sex:
            sex = self.read(_SEX)
            yield _Verdict(f"{rules.sex} patients", "sex", sex, sex.value == rules.sex)
        for codes, needed, word in (
            (rules.with_conditions, "present", "with"),
            (rules.without_conditions, "absent", "without"),
        ):
            if codes:
                found = self._conditions.read(codes, days=rules.max_age_days)
                yield _Verdict(f"those {word} some conditions", "", found, found.value == needed)

    def _has_died(self) -> bool:
        patient = self._subject.patient
        if death := read_time(patient.deceased_date_time, self._record.zone):
            return death.start <= self._as_of.end
        return patient.deceased_boolean or patient.deceased_date_time is not None


def _about(name: str, code: str, remark: str) -> Notice:
    return Notice(feature=name, code=code, message=f"'{name}': {remark}")


def _require_values(readings: dict[str, Reading], bindings: dict[str, Binding]) -> None:
    """What was not sent can be sent, so even an optional feature insists on it."""
    for name, reading in readings.items():
        if reading.gap == "unsent":
            raise Incomplete(" ".join([f"'{name}':", *reading.remarks]), field=name)
    needs = {name: reading for name, reading in readings.items() if reading.value is None}
    if len(needs) < len(readings):
        needs = {name: reading for name, reading in needs.items() if not bindings[name].optional}
    if not needs:
        return
    names = list(needs)
    message = " ".join(
        " ".join([f"The record has no usable value for '{name}'.", *needs[name].remarks])
        for name in names[:MOST_GAPS_SHOWN]
    )
    if any(reading.gap for reading in needs.values()):
        raise Incomplete(message, field=names[0])
    raise Lacking(message, needs, field=names[0])
