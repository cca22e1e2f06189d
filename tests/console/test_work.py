import json
import re

from concilium.console.cookies import SESSION
from concilium.diagnosis.methods import METHODS
from concilium.services.jobs.submission import JobSearch
from tests.support.clinic import CASE, bearer, ok

DATASET = "/datasets/liver/versions/1"


def test_the_training_form_gives_the_recipe(clinic, admin, finish, services):
    clinic.register()
    form = admin.open(f"{DATASET}/train")
    assert set(form.choices["method"]) == set(METHODS)
    typed = {"method": "bagging", "bagging.n_members": "5", "bagging.sample_size": "0,5"}
    typed |= {"adaboost.n_members": "7", "aim": "sensitivity", "positive": "cirrhosis"}
    wrong = {"rate": "0.95", "bagging.sample_size": "7", "name": "A B", "coverage": "ninety"}

    refused = admin.submit(form, typed | wrong)
    right = typed | {"rate": "95", "name": "liver", "coverage": "", "subgroups": "marker"}
    unused = admin.submit(refused, right | {"bagging.member": "knn", "bagging.max_depth": "3"})
    as_share = admin.submit(form, right | {"share.0": "0.1"})
    done = finish(admin.submit(refused, right))

    assert set(refused.invalid) == set(wrong)
    assert "sample_size: It should be less than or equal to 1, or 'n/m'." in refused.words
    assert (unused.invalid, as_share.invalid) == (["bagging.max_depth"], ["share.0"])
    assert "bagging (n_members 5, sample_size 0.5)" in done.words
    assert "/console/models/liver/versions/1" in done.links
    version = services.versions.get("liver", 1)
    point = version.recipe["operating_point"]
    assert version.recipe["params"] == {"n_members": 5, "sample_size": 0.5}
    assert (point["sensitivity"], point["positive"]) == (0.95, ["cirrhosis"])
    assert (version.recipe["subgroups"], version.served) == (["marker"], False)


def test_a_comparison_takes_methods_and_recipes_of_its_own(clinic, admin, services):
    clinic.register()

    alone = admin.submit(admin.open(f"{DATASET}/compare"), {"methods": "auto"})
    longer = admin.submit(alone, {"add": "true"})
    typed = {"methods": "bagging", "recipes.1.features": ["age", "sex"], "recipes.1.max_tests": "0"}
    refused = admin.submit(longer, typed)
    asked = admin.submit(refused, {"recipes.1.max_tests": ""})

    [job] = services.jobs.search(JobSearch())
    assert (alone.status, refused.invalid) == (422, ["recipes.1.max_tests"])
    chosen = [(recipe["method"], recipe["features"]) for recipe in job.recipes]
    assert chosen == [("auto", None), ("auto", ["age", "sex"]), ("bagging", None)]
    assert "auto, on 2 chosen features" in asked.words


def test_a_job_shows_its_progress_and_can_be_cancelled(clinic, admin, services):
    clinic.register()
    page = admin.submit(admin.open(f"{DATASET}/train"))
    [job] = services.jobs.search(JobSearch())
    services.attempts.start(job.id)
    services.attempts.advance(job.id, 0.4, "fitting")

    progress = ok(admin.http.get(f"/console{page.path}/progress"))
    admin.submit(page, action=f"{page.path}/cancel")

    assert progress == {"status": "running", "progress": 0.4, "stage": "fitting"}
    assert services.jobs.get(job.id).status == "cancelled"


def test_a_stale_page_changes_nothing(copy_version, admin, services):
    assert "/models/liver/rollback" not in admin.open("/models/liver").forms
    for _ in range(2):
        copy_version()
        stale = admin.open("/models/liver")
        page = admin.submit(stale, action="/models/liver/promote")
    assert services.versions.state("liver").version == 3
    training = admin.open(f"{DATASET}/train")
    retiring, watching = admin.open("/models/liver/retire"), admin.open("/models/liver/monitoring")

    first, second = (admin.submit(page, action="/models/liver/rollback") for _ in range(2))

    assert (first.status, second.status) == (200, 409)
    assert admin.submit(page, action="/models/liver/promote").status == 409
    assert admin.submit(training, {"promote": "true"}).status == 409
    assert admin.submit(retiring, {"name": "liver"}).status == 409
    assert admin.submit(watching, {"shadow": "1"}, "/models/liver/shadow").status == 409
    state = services.versions.state("liver")
    assert (state.version, state.shadow_version) == (2, None)


def test_two_writers_of_the_card_keep_each_others_work(served, admin, services):
    form = admin.open("/models/liver/card")
    refused = admin.submit(form, {"intended_use": "Triage\r\nonly", "limits": "x" * 5001})
    admin.submit(refused, {"limits": ""})

    clash = admin.submit(form, {"users": "Nurses", "intended_use": "Screening"})
    admin.submit(form, {"users": "Doctors"})

    assert (refused.invalid, clash.invalid) == (["limits"], ["intended_use"])
    assert "Triage\nonly" in clash.text
    assert clash.forms[form.path]["users"] == ["Nurses"]
    card = services.reports.card("liver")
    assert (card.intended_use, card.users) == ("Triage\nonly", "Doctors")
    document = admin.open("/models/liver/versions/1/download").response
    assert "Triage\nonly" in document.text
    assert document.headers["content-disposition"] == 'attachment; filename="liver-v1-report.html"'


def test_a_form_sent_after_the_session_leads_back_and_says_what_was_lost(served, new_browser):
    key, record = served.new_key("admin")["key"], f"/audit/{ok(served.predict())['id']}"
    browser = new_browser(key)
    for path, action, lost in (
        ("/models/liver/card", None, "changes to the model card were not saved"),
        ("/models/liver/case", None, "The case was not answered"),
        (record, f"{record}/outcome", "The diagnosis was not saved"),
        ("/upload/file", None, "The table was not registered"),
    ):
        form = browser.open(path)
        browser.http.cookies.delete(SESSION)

        back = browser.submit(browser.submit(form, action=action), {"key": key})

        assert (back.path, lost in back.words) == (path, True)


def test_a_form_from_before_a_new_sign_in_keeps_its_typing(served, new_browser, services):
    key = served.new_key("admin")["key"]
    browser = new_browser(key)
    form = browser.open("/models/liver/card")
    browser.sign_in(key)

    again = browser.submit(form, {"users": "Nurses"}, headers={"Sec-Fetch-Site": "same-origin"})

    assert (again.status, services.reports.card("liver").users) == (403, "")
    browser.submit(again)
    assert services.reports.card("liver").users == "Nurses"


def test_the_audit_trail_is_searched_and_paged_without_ids_in_addresses(served, admin, new_browser):
    cases = [{"features": CASE, "patient_id": "P-7" if at else "P-8"} for at in range(53)]
    ok(served.http.post("/v1/models/liver/predict/batch", json={"cases": cases}))
    served.http.delete("/v1/admin/models/liver")

    def records(page):
        found = (link.removeprefix("/console") for link in page.links)
        return [link for link in found if link.startswith("/audit/")]

    first = admin.submit(admin.open("/audit"), {"patient_id": "P-7", "since": "2020-01-01"})
    older = admin.follow(first, "before=")
    back = admin.open(first.address)

    assert (len(records(first)), len(records(older))) == (50, 2)
    assert not any("P-7" in address for address in [first.address, *first.links, *first.forms])
    assert records(admin.submit(admin.open("/audit"), {"until": "2020-01-01"})) == []
    assert "female" in admin.open(records(older)[0]).text
    for page, typed, patient, count in (
        (back, {}, "P-7", 52),
        (back, {"patient_id": "P-8"}, "P-8", 1),
    ):
        counted = admin.submit(page, typed | {"export": "true"})
        lines = admin.submit(counted, {"format": "jsonl"}).response.iter_lines()
        assert f"Export {count} record" in counted.text
        assert [json.loads(line)["patient_id"] for line in lines] == [patient] * count
    assert ok(served.http.get("/v1/admin/actions"))[0]["action"] == "audit.export"
    stranger = new_browser(served.new_key("admin")["key"])
    assert records(stranger.open(first.address)) == []
    assert "/audit/export" not in stranger.open(counted.address).forms
    [job] = ok(served.http.get("/v1/admin/jobs"))
    assert "was deleted" in admin.open(f"/jobs/{job['id']}").text


def test_a_key_is_shown_once_and_can_be_revoked(clinic, admin, services):
    made = admin.submit(admin.open("/keys"), {"name": "ward 3", "models": "liver"})
    [secret] = re.findall(r"cnc_\w+", made.text)
    key = services.keys.authenticate(secret)
    assert (key.name, key.role, key.models) == ("ward 3", "predict", ["liver"])

    after = admin.submit(made, action=f"/keys/{key.id}/revoke")

    assert secret not in after.text
    assert clinic.http.get("/v1/models", headers=bearer(secret)).status_code == 401
    assert "key.revoke" in admin.open("/actions").text
