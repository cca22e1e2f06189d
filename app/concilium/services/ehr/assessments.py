"""Answering from a patient's record. Each answer is an ordinary prediction, audited as one."""

from typing import Any

from concilium.ehr.assessment import Assessment
from concilium.ehr.cards import card, card_of_needs
from concilium.ehr.hooks import read_call
from concilium.ehr.record.chart import Chart, Inputs
from concilium.ehr.record.times import read_as_of
from concilium.ehr.refusals import Ineligible, Lacking
from concilium.ehr.risk_assessment import risk_assessment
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
        self._as_of = read_as_of(as_of, self._bindings.zone)

    def answer_bundle(self, body: bytes, caller: Actor) -> dict[str, Any]:
        """A RiskAssessment."""
        chart = Chart.of_bundle(body, self._as_of, self._bindings.zone)
        inputs = chart.inputs(self._bindings.eligibility, self._chosen)
        return risk_assessment(self._assess(inputs, caller))

    def answer_hook(self, body: bytes, caller: Actor) -> dict[str, Any]:
        """A card with the answer or with what it needs; none for an ineligible patient."""
        bindings = self._bindings
        try:
            inputs = read_call(body, bindings.eligibility, self._chosen, self._as_of, bindings.zone)
        except Ineligible:
            return {"cards": []}
        except Lacking as lacking:
            return {"cards": [card_of_needs(self._loaded.name, bindings, lacking.needs)]}
        return {"cards": [card(self._assess(inputs, caller))]}

    def _assess(self, inputs: Inputs, caller: Actor) -> Assessment:
        features = inputs.features
        request = {"features": features, "patient_id": inputs.patient_id}
        question = ask(self._loaded, caller, request | {"suggest": None in features.values()})
        # As warnings of the answer, the remarks on the record reach the audit trail too.
        case = question.case._replace(notices=[*question.case.notices, *inputs.notices])
        [answered] = self._predictions.answer([question._replace(case=case, user=inputs.user_id)])
        caught = self._loaded.model.flagged_classes
        return Assessment(answered.summary, inputs, self._bindings, self._schema, caught)
