"""Answering from a patient's record. Each answer is an ordinary prediction, audited as one."""

from codecs import BOM_UTF8
from typing import Any
from zoneinfo import ZoneInfo

from concilium.ehr.assessment import Assessment
from concilium.ehr.cards import card
from concilium.ehr.chart import Chart, Inputs
from concilium.ehr.hooks import read_call
from concilium.ehr.record import Record
from concilium.ehr.refusals import Ineligible
from concilium.ehr.risk_assessment import risk_assessment
from concilium.ehr.subject import Subject
from concilium.ehr.times import read_as_of
from concilium.errors import Conflict
from concilium.services.access.actors import Actor
from concilium.services.answering.predictions import ask
from concilium.services.container import Services


class Assessor:
    """One version with its model's bindings, for the length of one request."""

    def __init__(self, services: Services, name: str, version: int | None, as_of: str | None):
        self._predictions = services.predictions
        self._bindings, served = services.bindings.with_served_version(name)
        self._loaded = services.artifacts.load(name, version or served)
        self._schema = self._loaded.model.schema
        self._chosen = self._bindings.chosen_for(self._schema)
        if len(self._chosen) < len(self._schema.features):
            gap = self._bindings.gaps(self._schema)[0]
            raise Conflict(f"The bindings do not cover version {self._loaded.version}. {gap}")
        self._zone = ZoneInfo(self._bindings.time_zone)
        self._as_of = read_as_of(as_of, self._zone)

    def answer_bundle(self, body: bytes, caller: Actor) -> dict[str, Any]:
        record = Record(self._zone)
        record.add_bundle(body.removeprefix(BOM_UTF8))
        chart = Chart(record, Subject(record), self._as_of)
        inputs = chart.inputs(self._bindings.eligibility, self._chosen)
        return risk_assessment(self._assess(inputs, caller))

    def answer_hook(self, body: bytes, caller: Actor) -> dict[str, Any]:
        call, eligibility = body.removeprefix(BOM_UTF8), self._bindings.eligibility
        try:
            inputs = read_call(call, eligibility, self._chosen, self._as_of, self._zone)
        except Ineligible:
            return {"cards": []}
        return {"cards": [card(self._assess(inputs, caller))]}

    def _assess(self, inputs: Inputs, caller: Actor) -> Assessment:
        features = {name: reading.value for name, reading in inputs.readings.items()}
        question = ask(
            self._loaded, caller, {"features": features, "patient_id": inputs.patient_id}
        )
        # As warnings of the answer, the remarks on the record reach the audit trail too.
        case = question.case._replace(notices=[*question.case.notices, *inputs.notices])
        [answered] = self._predictions.answer([question._replace(case=case)])
        return Assessment(answered.summary, inputs, self._bindings, self._schema)
