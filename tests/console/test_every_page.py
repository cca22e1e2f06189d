"""Every page: for each role, and on names that would be markup, a formula or SQL if let out."""

import csv
import io
import re

import pytest

from concilium.console.app import PAGES
from tests.support.clinic import CASE, QUICK, ok, table

SCRIPT, FORMULA, QUERY = '"><script>alert(1)</script>', "=1+1", "'; DROP"
RENAMED = {"age": SCRIPT, "sex": FORMULA, "diagnosis": QUERY, "marker": "`<i>`{{ 7 * 7 }}"}
RENAMED |= {"female": SCRIPT, "male": QUERY}
RENAMED |= {"healthy": SCRIPT, "hepatitis": FORMULA, "cirrhosis": "'; DROP TABLE keys"}
FILENAME = f"{QUERY}{FORMULA}<script>.csv"


def hostile_table(seed):
    text, rows = io.StringIO(), csv.reader(table(seed=seed).decode().splitlines())
    csv.writer(text).writerows([RENAMED.get(cell, cell) for cell in row] for row in rows)
    return text.getvalue().encode()


def confirm_shifted_cases(clinic):
    blank = dict.fromkeys(RENAMED.get(name, name) for name in CASE)
    cases = [{"features": blank | {SCRIPT: 500 + at}, "case_id": f"c{at}"} for at in range(30)]
    ok(clinic.http.post("/v1/models/liver/predict/batch", json={"cases": cases}))
    lines = ["case_id,diagnosis", *(f"{case['case_id']},{FORMULA}" for case in cases)]
    ok(clinic.http.post("/v1/models/liver/outcomes/file", files={"file": "\n".join(lines)}))


def check(page):
    """Nothing became markup, nothing is inline or remote, and every control has a label."""
    labelled = {found.get("for") for tag, found in page.elements if tag == "label"}
    scripts = [found.get("src") for tag, found in page.elements if tag == "script"]
    assert scripts == ["/console/static/console.js"], page.path
    assert "unsafe" not in page.response.headers["content-security-policy"]
    assert "&lt;" not in page.text, "escaped twice"
    ids = [found["id"] for _, found in page.elements if "id" in found]
    assert len(ids) == len(set(ids)), page.path
    for tag, found in page.elements:
        assert tag not in ("style", "i"), page.path
        assert not any(name == "style" or name.startswith("on") for name in found), page.path
        for address in filter(None, map(found.get, ("href", "src", "action"))):
            assert address.startswith(("/console/", "#")), address
        if tag in ("input", "select", "textarea") and found.get("type") not in (
            "hidden",
            "checkbox",
        ):
            assert found["id"] in labelled or found.get("aria-label"), found


def is_worth_opening(link):
    """The records of the shifted cases are all alike."""
    return link.startswith("/") and not link.startswith(("/console/audit/", "/console/audit?"))


def test_hostile_names_stay_text_on_every_page(admin, clinic, finish, services):
    pages = []
    for seed, name in enumerate(("liver", "other")):
        file = {"content": hostile_table(seed), "filename": FILENAME}
        first = admin.upload(**file)
        columns = admin.upload(first, {"target": QUERY}, **file)
        review = admin.upload(columns, {"unit.0": SCRIPT}, **file)
        pages += [first, review, admin.register(review, {"name": name}, **file)]
    typed = {"method": "bagging", "bagging.n_members": "5", "promote": "true"}
    typed |= {"aim": "costs", "cost": "4", "positive": FORMULA, "subgroups": FORMULA}
    finish(admin.submit(admin.open("/datasets/liver/versions/1/train"), typed))
    finish(admin.submit(admin.open("/models/liver/versions/1/validate"), {"dataset": "other/1"}))
    # The form's methods run on their defaults, which take seconds.
    order = {"dataset": "liver", "recipes": [QUICK, QUICK | {"method": "adaboost"}]}
    job = ok(clinic.http.post("/v1/admin/comparisons", json=order))
    pages += [finish(admin.open(f"/jobs/{job['id']}"))]
    admin.submit(admin.open("/models/liver/card"), {"intended_use": f"</textarea>{SCRIPT}"})
    case = admin.open("/models/liver/case")
    refused = admin.submit(case, {"value.0": SCRIPT, "value.1": SCRIPT, "patient_id": SCRIPT})
    answer = admin.submit(refused, {"value.0": "5000", "case_id": QUERY})
    pages += [answer, answer := admin.submit(answer, {"value.3": "40"})]
    pages += [refused, answer, admin.submit(admin.open("/keys"), {"name": SCRIPT})]
    pages += [admin.submit(admin.open("/audit"), {"patient_id": SCRIPT, "case_id": QUERY})]
    record = admin.open(f"/audit/{answer.path.rpartition('/')[2]}")
    pages += [admin.submit(record, {"diagnosis": SCRIPT}, f"{record.path}/outcome")]
    pages += [export := admin.submit(admin.open("/audit"), {"case_id": QUERY, "export": "true"})]
    sheet = admin.submit(export, {"format": "csv"}).response.text
    ok(clinic.register(hostile_table(0).replace(b"albumin", b"<i>albumin"), target=QUERY))
    pages += [gate := finish(admin.submit(admin.open("/models/liver/retrain")))]
    confirm_shifted_cases(clinic)
    bound = {"source.0": "age", "title": SCRIPT} | {f"source.{at}": "none" for at in (1, 2, 3, 4)}
    pages += [
        admin.submit(admin.open("/models/liver/bindings"), bound, "/models/liver/bindings/file")
    ]
    watched = admin.open("/models/liver/monitoring")
    pages += [watched := admin.submit(watched, {"shadow": "2"}, "/models/liver/shadow")]

    pages += [
        counted := admin.submit(admin.open("/erasures"), {"patient_ids": f"{QUERY}\n{FORMULA}"})
    ]
    pages += [
        admin.submit(counted),
        admin.submit(admin.open("/erasures"), {"days": "1"}, "/retention"),
    ]

    waiting, seen = {"/console/"}, set()
    while waiting:
        seen.add(link := waiting.pop())
        page = admin.open(link.removeprefix("/console"))
        assert page.status == 200, link
        if link.endswith("/bindings/download"):
            assert page.response.json()["title"] == SCRIPT
        elif link.endswith("/download"):
            assert SCRIPT in page.text
            assert "script" not in [tag for tag, _ in page.elements]
        else:
            pages.append(page)
            waiting |= {link for link in page.links if is_worth_opening(link)} - seen

    for page in pages:
        check(page)
    assert all(name in answer.text for name in RENAMED.values())
    assert f"The values of '{SCRIPT}' have shifted" in watched.text
    assert f"Calibration: {FORMULA}" in watched.text
    assert "<i>albumin" in gate.text
    row, _ = csv.DictReader(io.StringIO(sheet))
    assert (row["case_id"], row["outcome"]) == (QUERY, SCRIPT)
    assert f"{SCRIPT} ({SCRIPT})" in case.text
    assert services.datasets.describe("liver").target == QUERY
    unlinked = {
        "/models/{model}/alarms",
        "/typing",
        "/jobs/{job_id}/progress",
        "/audit/{record_id}",
    }
    seen |= {f"/console{page.path}" for page in pages}
    for path in {
        page.path for page in PAGES if page.method == "GET" and page.needs != "anyone"
    } - unlinked:
        pattern = re.sub(r"{\w+}", "[^/]+", f"/console{path}")
        assert any(re.fullmatch(pattern, link) for link in seen), path


@pytest.mark.parametrize("role", ["data_scientist", "approver", "auditor", "predict"])
def test_no_role_is_offered_a_link_or_a_form_that_would_refuse_it(
    served, copy_version, new_browser, services, role
):
    copy_version()
    ok(served.predict())
    key = served.new_key(role)["key"]
    browser, actor = new_browser(key), services.keys.authenticate(key)

    waiting, seen = {"/console/"}, set()
    while waiting:
        seen.add(link := waiting.pop())
        page = browser.open(link.removeprefix("/console"))
        assert page.status == 200, link
        assert [form for form in page.actions if not _admits(actor, form)] == [], link
        waiting |= {link for link in page.links if link.startswith("/")} - seen
    assert "/console/models/liver/versions/2" in seen


def _admits(actor, path):
    return PAGES.admit(actor, "GET" if path.endswith(("/monitoring", "/actions")) else "POST", path)
