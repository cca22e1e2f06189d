"""An answer as a FHIR R4 RiskAssessment."""

from typing import Any

from concilium.ehr.assessment import MODEL_SYSTEM, Assessment
from concilium.ehr.markdown import as_text

PREDICTION_SYSTEM = "urn:concilium:prediction"


def risk_assessment(assessment: Assessment) -> dict[str, Any]:
    answer, inputs = assessment.answer, assessment.inputs
    model = {"system": MODEL_SYSTEM, "version": str(answer["version"]), "code": answer["model"]}
    resource = {
        "resourceType": "RiskAssessment",
        "id": answer["id"],
        "identifier": [{"system": PREDICTION_SYSTEM, "value": answer["id"]}],
        "status": "final",
        "method": {"coding": [model], "text": assessment.source},
        "code": {
            "text": ": ".join(filter(None, (assessment.title, assessment.bindings.description)))
        },
        "subject": {"reference": f"Patient/{inputs.patient_id}"},
        "occurrenceDateTime": inputs.as_of.text,
        "basis": _basis(assessment),
        "prediction": [_prediction(assessment, label) for label in answer["probabilities"]],
        "note": [{"text": as_text(note)} for note in (*assessment.cautions(), *assessment.advice)],
    }
    # FHIR's JSON has no empty arrays.
    return {name: value for name, value in resource.items() if value}


def _basis(assessment: Assessment) -> list[dict[str, str]]:
    """Each resource once, though a panel may give several features."""
    features: dict[str, list[str]] = {}
    unnamed = []
    for name, reading in assessment.inputs.readings.items():
        if reading.reference:
            features.setdefault(reading.reference, []).append(name)
        elif reading.when:
            unnamed.append({"display": f"{name}, {reading.when.text}"})
    named = [{"reference": to, "display": ", ".join(names)} for to, names in features.items()]
    return named + unnamed


def _prediction(assessment: Assessment, label: str) -> dict[str, Any]:
    answer = assessment.answer
    percentage = min(100.0, 100 * answer["probabilities"][label])
    prediction = {"outcome": {"text": label}, "probabilityDecimal": percentage}
    if label == answer["prediction"]:
        sentences = ("The most probable class.", assessment.agreement, assessment.verdict)
        prediction["rationale"] = " ".join(filter(None, sentences))
    elif label in answer["prediction_set"]:
        prediction["rationale"] = "Cannot be ruled out."
    return prediction
