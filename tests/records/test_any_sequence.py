"""Random answers, outcomes, extensions and erasures with colliding ids, against the truth.

The truth is what the callers know: each case that they opened, and whose it is.
"""

import random
from dataclasses import dataclass, field

import pytest

from concilium.tables.identity import patient_ids
from tests.records.trail import erase, found_in_files, record, search, wiped
from tests.support.clinic import bearer, ok

MODELS, CASE_IDS, DIAGNOSES = ("liver", "kidney"), ("1", "2"), ("healthy", "hepatitis", "cirrhosis")
SPELLINGS = {
    "Jos\xe9-1": ["Jos\xe9-1", " Jose\u0301-1"],
    "mrn 17": ["mrn 17", "mrn\xa0\uff11\uff17 "],
    "mrn 017": ["mrn 017"],
}
STEPS = 120


@dataclass
class Case:
    model: str
    patient: str | None
    values: dict
    answers: list = field(default_factory=list)
    diagnosis: str | None = None


class Hospital:
    def __init__(self, clinic, services, seed):
        self.clinic, self.services, self.draw = clinic, services, random.Random(seed)
        self.keys = [clinic.new_key()["key"] for _ in range(2)]
        self.cases = {}
        self.last_asked = {}  # By model, case id and key.
        self.serial = 0
        self.rows = {model: [] for model in MODELS}  # The confirmed ones of each newest dataset.

    def ask(self):
        place = model, case_id, key = tuple(map(self.draw.choice, (MODELS, CASE_IDS, self.keys)))
        patient, last = self.draw.choice([*SPELLINGS, None, None]), self.last_asked.get(place)
        self.serial += 1
        if patient:
            name = (model, case_id, patient)
        elif last in self.cases and (self.cases[last].patient or self.draw.random() < 0.5):
            name = last
        else:
            name = self.serial
        n = self.serial
        stranger = {"age": 30 + n / 4, "sex": "male", "albumin": 33 + n / 16}
        case = self.cases.setdefault(name, Case(model, patient, stranger))
        case.values["marker"] = 1 + n / 64
        spelt = patient and self.draw.choice(SPELLINGS[patient])
        answer = self.clinic.predict(case.values, model, key=key, case_id=case_id, patient_id=spelt)
        case.answers.append((ok(answer)["id"], place))
        self.last_asked[place] = name

    def confirm(self):
        if self.cases:
            case = self.draw.choice(list(self.cases.values()))
            case.diagnosis = self.draw.choice([*DIAGNOSES, None])
            answer, (_, case_id, _) = self.draw.choice(case.answers)
            named = {"prediction_id": answer}
            if case.patient and self.draw.random() < 0.5:
                named = {"case_id": case_id, "patient_id": SPELLINGS[case.patient][-1]}
            key = self.draw.choice(self.keys) if case.diagnosis else None
            outcome = named | {"diagnosis": case.diagnosis}
            path, headers = f"/v1/models/{case.model}/outcomes", bearer(key) if key else None
            ok(self.clinic.http.post(path, json=outcome, headers=headers))

    def extend(self):
        model = self.draw.choice(MODELS)
        expected = sorted(
            (case.values["marker"], case.diagnosis, case.patient or "")
            for case in self.cases.values()
            if case.model == model and case.diagnosis
        )
        response = self.clinic.http.post(f"/v1/admin/models/{model}/outcomes/dataset")
        assert response.status_code == (409 if expected == self.rows[model] else 201)
        self.rows[model] = expected
        dataset = self.services.datasets.load(model)
        labels = [dataset.schema.classes[k] for k in dataset.y]
        rows = list(zip(dataset.X[:, 2].tolist(), labels, patient_ids(dataset), strict=True))
        assert sorted(rows[90:]) == expected

    def erase(self):
        patient = self.draw.choice(list(SPELLINGS))
        theirs = [self.cases.pop(name) for name in list(self.cases) if self._is_of(name, patient)]
        erased = erase(self.clinic, self.draw.choice(SPELLINGS[patient]))
        assert erased["records"] == sum(len(case.answers) for case in theirs)
        held = {(each["dataset"], each["version"]): each["rows"] for each in erased["still_held"]}
        for model, rows in self.rows.items():
            newest = (model, self.services.datasets.describe(model).version)
            assert held.get(newest, 0) == sum(row[2] == patient for row in rows)
        wiped(self.clinic, erased)
        assert not found_in_files(self.services.database, patient)
        asked = sorted((each, name) for name, case in self.cases.items() for each in case.answers)
        self.last_asked = {place: name for (_, place), name in asked}

    def check(self):
        for patient in SPELLINGS:
            found = {each["id"] for each in search(self.clinic, patient_id=patient)}
            theirs = [case for case in self.cases.values() if case.patient == patient]
            assert found == {answer for case in theirs for answer, _ in case.answers}
        for case in self.cases.values():
            outcomes = record(self.clinic, self.draw.choice(case.answers)[0])["outcomes"]
            assert (outcomes[-1]["diagnosis"] if outcomes else None) == case.diagnosis
        for model in MODELS:
            live = ok(self.clinic.http.get(f"/v1/admin/models/{model}/monitoring?days=2"))
            confirmed = [c for c in self.cases.values() if c.model == model and c.diagnosis]
            assert sum(each["confirmed"] for each in live["classes"]) == len(confirmed)

    def _is_of(self, name, patient):
        return self.cases[name].patient == patient


@pytest.mark.parametrize("seed", [0])
def test_the_service_keeps_to_the_truth(served, services, backend, seed):
    served.register(name="kidney")
    served.train("kidney", dataset="kidney", promote=True)
    hospital = Hospital(served, services, f"{seed} {backend}")
    steps = [hospital.ask, hospital.confirm, hospital.extend, hospital.erase, hospital.check]

    for step in hospital.draw.choices(steps, [20, 10, 4, 1, 1], k=STEPS):
        step()

    hospital.erase()
    hospital.extend()
    hospital.check()
