"""The demo's second model: invented data, bindings for it, and a CDS Hooks call."""

import uuid
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from concilium.ehr.bindings import LOINC, Bindings
from concilium.ehr.hooks import HOOK, describe_service
from concilium.ehr.record.quantities import UCUM
from concilium.tables.schema import ColumnOptions, DatasetOptions, Labels

NAME = "synthetic-diabetes"
# By feature: its LOINC code, its unit, and the example patient's result.
_RESULTS = {"glucose": ("1558-6", "mg/dL", 148), "bmi": ("39156-5", "kg/m2", 31.4)}

OPTIONS = DatasetOptions(
    target="diagnosis",
    labels=Labels(normal=["no diabetes"]),
    columns={name: ColumnOptions(unit=unit) for name, (_, unit, _) in _RESULTS.items()},
)
BINDINGS = Bindings.model_validate(
    {
        "title": "Synthetic demo",
        "description": "Trained on synthetic data, to show the integration. Not for clinical use.",
        "eligibility": {"min_age": 18},
        "features": {"age": {"patient": "age"}}
        | {
            name: {"loinc": [code], "units": {unit: 1}, "max_age_days": 365}
            for name, (code, unit, _) in _RESULTS.items()
        },
    }
)


def rows(count: int = 400) -> list[dict[str, object]]:
    random = np.random.default_rng(0)
    return [
        {
            "age": int(random.integers(18 + 17 * is_ill, 86)),
            "glucose": round(random.normal(96 + 42 * is_ill, 12 + 10 * is_ill)),
            "bmi": round(random.normal(26 + 4 * is_ill, 3.5), 1),
            "diagnosis": "diabetes" if is_ill else "no diabetes",
        }
        for is_ill in (random.random(count) < 0.3).tolist()
    ]


def hook_call() -> dict[str, Any]:
    """What a record system would send after reading the service's templates."""
    prefetch: dict[str, Any] = {
        key: _search_result(*result)
        for key, template in describe_service(NAME, BINDINGS)["prefetch"].items()
        for result in _RESULTS.values()
        if result[0] in template
    }
    prefetch["patient"] = {"resourceType": "Patient", "id": "demo", "birthDate": "1964-03-09"}
    context = {"userId": "Practitioner/demo", "patientId": "demo"}
    return {
        "hook": HOOK,
        "hookInstance": str(uuid.uuid4()),
        "context": context,
        "prefetch": prefetch,
    }


def _search_result(code: str, unit: str, value: float) -> dict[str, Any]:
    observation = {
        "resourceType": "Observation",
        "status": "final",
        "code": {"coding": [{"system": LOINC, "code": code}]},
        "subject": {"reference": "Patient/demo"},
        "effectiveDateTime": f"{datetime.now(UTC) - timedelta(days=1):%Y-%m-%d}",
        "valueQuantity": {"value": value, "system": UCUM, "code": unit},
    }
    return {"resourceType": "Bundle", "type": "searchset", "entry": [{"resource": observation}]}
