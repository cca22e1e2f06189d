"""A marked patient value goes down every path, and must not come out where it should not."""

import json
import re

import pytest
import sqlalchemy as sa

from concilium.server import synthetic
from tests.support.clinic import CASE, ok, table

MARK = "47.11471"


def send_everywhere(clinic):
    """Yields each response."""
    http, model = clinic.http, "/v1/models/liver"
    cases = [CASE | {"marker": float(MARK)}, CASE | {"sex": MARK}, CASE | {MARK: 1}, MARK]
    for features in cases:
        yield clinic.predict(features, case_id=MARK, patient_id=MARK, explain=True)
    yield http.post(f"{model}/predict/batch", json={"cases": [{"features": c} for c in cases]})
    observation = {
        "resourceType": "Observation",
        "status": "final",
        "subject": {"reference": f"Patient/{MARK}"},
        "code": {"coding": [{"system": "http://loinc.org", "code": "1-8"}]},
        "effectiveDateTime": "2024-01-01",
    }
    for unit in ("1", MARK):
        value = {"value": float(MARK), "system": "http://unitsofmeasure.org", "code": unit}
        entry = {"resource": observation | {"valueQuantity": value}}
        bundle = {"resourceType": "Bundle", "type": "collection", "entry": [entry]}
        yield http.post(f"{model}/predict/fhir?as_of=2024-02-01", json=bundle)
    yield http.post(
        "/cds-services/liver", json=synthetic.hook_call() | {"context": {"patientId": MARK}}
    )
    for diagnosis in ("healthy", MARK):
        yield http.post(f"{model}/outcomes", json={"case_id": MARK, "diagnosis": diagnosis})
    yield http.get("/v1/admin/predictions", params={"patient_id": MARK, "since": MARK})

    # And every route, described or not, with the mark as its name, query and body.
    files = [table() + f"\n{row}".encode() for row in (f"1,male,<{MARK},1,healthy", f'"{MARK}')]
    bodies = [
        {"content": MARK + "{"},
        {"json": {MARK: MARK}},
        {"content": MARK, "headers": {"Content-Type": "multipart/form-data; boundary=a"}},
        *(
            {"files": {"file": (MARK, each)}, "data": {"name": "b", "target": "sex"}}
            for each in files
        ),
    ]
    described = ok(http.get("/openapi.json"))["paths"]
    for path, methods in [
        *described.items(),
        ("/console/sign-in", ["post"]),
        (f"/{MARK}", ["get"]),
    ]:
        url = path.replace("{name}", "liver").replace("{version}", "1")
        url = re.sub(r"{\w+}", MARK, url)
        for method in set(methods) - {"delete"}:
            for body in bodies if method != "get" else [{}]:
                yield http.request(method, url, params={"patient_id": MARK}, **body)
    yield http.post("/v1/admin/erasures", json={"patient_ids": [MARK]})


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_patients_value_reaches_no_log_metric_or_job(site):
    server = site.start("serve", "--port", "0", CONCILIUM_LOG_LEVEL="debug")
    clinic = site.clinic(server, site.admin_key())
    ok(clinic.register(table() + f"\n50,male,{MARK},40,healthy".encode()))
    clinic.train(promote=True)
    clinic.bind()
    failing = ok(
        clinic.http.post("/v1/admin/models/liver/versions/1/validate", json={"dataset": "liver"})
    )
    assert clinic.finish(failing)["status"] == "failed"

    responses = list(send_everywhere(clinic))

    assert {200, 404, 422} <= {response.status_code for response in responses}
    assert max(response.status_code for response in responses) < 500
    assert responses[-1].is_success
    places = {"metrics": clinic.http.get("/metrics").text, "log": server.log.read_text()}
    assert responses[-2].headers["x-request-id"] in places["log"]
    with site.database() as database, database.reading() as session:
        for name in sa.inspect(database.engine).get_table_names():
            rows = session.execute(sa.text(f"SELECT * FROM {name}")).all()
            places[name] = json.dumps(list(map(list, rows)), default=repr)
    # A dataset's and a version's schema hold each column's range, here with the mark at its top.
    holders = {name for name, text in places.items() if MARK in text}
    assert {"jobs", "actions", "workflow_status"} <= places.keys()
    assert holders - {"blob_parts"} == {"datasets", "versions", "predictions"}
