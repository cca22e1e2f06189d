"""Every page, on a table whose names would be markup, a formula or SQL if they were let out."""

import csv
import io
import re

from concilium.console.app import PAGES
from tests.support.clinic import table

SCRIPT, FORMULA, QUERY = '"><script>alert(1)</script>', "=1+1", "'; DROP"
RENAMED = {"age": SCRIPT, "sex": FORMULA, "diagnosis": QUERY, "marker": "`<i>`{{ 7 * 7 }}"}
RENAMED |= {"female": SCRIPT, "male": QUERY}
RENAMED |= {"healthy": SCRIPT, "hepatitis": FORMULA, "cirrhosis": "'; DROP TABLE keys"}
FILENAME = f"{QUERY}{FORMULA}<script>.csv"


def hostile_table(seed):
    text, rows = io.StringIO(), csv.reader(table(seed=seed).decode().splitlines())
    csv.writer(text).writerows([RENAMED.get(cell, cell) for cell in row] for row in rows)
    return text.getvalue().encode()


def check(page):
    """Nothing became markup, nothing is inline or remote, and every control has a label."""
    labelled = {found.get("for") for tag, found in page.elements if tag == "label"}
    scripts = [found.get("src") for tag, found in page.elements if tag == "script"]
    assert scripts == ["/console/static/console.js"], page.path
    assert "unsafe" not in page.response.headers["content-security-policy"]
    assert "&lt;" not in page.text, "escaped twice"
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


def test_hostile_names_stay_text_on_every_page(admin, finish, services):
    pages = []
    for seed, name in enumerate(("liver", "other")):
        file = {"content": hostile_table(seed), "filename": FILENAME}
        first = admin.upload(**file)
        review = admin.upload(first, {"target": QUERY, "unit.0": SCRIPT}, **file)
        pages += [first, review, admin.register(review, {"name": name}, **file)]
    typed = {"method": "bagging", "bagging.n_members": "5", "promote": "true"}
    typed |= {"aim": "costs", "cost": "4", "positive": FORMULA, "subgroups": FORMULA}
    finish(admin.submit(admin.open("/datasets/liver/versions/1/train"), typed))
    finish(admin.submit(admin.open("/models/liver/versions/1/validate"), {"dataset": "other/1"}))
    typed = {"reference": "logitboost", "methods": "f_bagging"}
    finish(admin.submit(admin.open("/datasets/liver/versions/1/compare"), typed))
    admin.submit(admin.open("/models/liver/card"), {"intended_use": f"</textarea>{SCRIPT}"})
    case = admin.open("/models/liver/case")
    refused = admin.submit(case, {"value.0": SCRIPT, "value.1": SCRIPT, "patient_id": SCRIPT})
    answer = admin.submit(refused, {"value.0": "5000", "case_id": QUERY})
    pages += [refused, answer, admin.submit(admin.open("/keys"), {"name": SCRIPT})]
    pages += [admin.submit(admin.open("/audit"), {"patient_id": SCRIPT, "case_id": QUERY})]

    waiting, seen = {"/console/"}, set()
    while waiting:
        seen.add(link := waiting.pop())
        page = admin.open(link.removeprefix("/console"))
        assert page.status == 200, link
        if link.endswith("/download"):
            assert SCRIPT in page.text
            assert "script" not in [tag for tag, _ in page.elements]
        else:
            pages.append(page)
            waiting |= {link for link in page.links if link[0] == "/"} - seen

    for page in pages:
        check(page)
    assert all(name in answer.text for name in RENAMED.values())
    assert f"to 89 {SCRIPT}" in case.text
    assert services.datasets.describe("liver").target == QUERY
    unlinked = {"/sign-in", "/typing", "/jobs/{job_id}/progress"}
    for path in {page.path for page in PAGES if page.method == "GET"} - unlinked:
        pattern = re.sub(r"{\w+}", "[^/]+", f"/console{path}")
        assert any(re.fullmatch(pattern, link) for link in seen), path
