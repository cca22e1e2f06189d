from tests.support.clinic import QUICK, ok, table

VALIDATE = "/v1/admin/models/liver/versions/1/validate"


def test_validation_leaves_out_the_training_rows_and_says_so(served):
    seen = b"\n".join(table().splitlines()[1:11])
    served.register(table(rows=60, seed=5) + b"\n" + seen, name="elsewhere")
    job = ok(served.http.post(VALIDATE, json={"dataset": "elsewhere"}))
    path = f"/v1/admin/validations/{job['id']}"
    assert served.http.get(path).status_code == 409

    served.finish(job)

    design = ok(served.http.get(path))["design"]
    assert (design["kind"], design["rows"], design["overlap"]) == ("external", 60, 10)
    assert "elsewhere, version 1" in served.http.get(f"{path}/report.html").text


def test_validation_on_the_training_set_gives_no_figures(served):
    job = served.finish(ok(served.http.post(VALIDATE, json={"dataset": "liver"})))

    assert job["status"] == "failed"
    assert "training set" in job["error"]


def test_compared_recipes_share_their_folds(clinic):
    clinic.register()
    recipes = [QUICK, QUICK | {"seed": 9}, QUICK | {"method": "arc_x4"}]
    order = {"dataset": "liver", "recipes": recipes}

    job = clinic.finish(ok(clinic.http.post("/v1/admin/comparisons", json=order)))

    first, twin, other = ok(clinic.http.get(f"/v1/admin/comparisons/{job['id']}"))["entries"]
    assert [first["name"], other["name"]] == ["bagging (recipe 1)", "arc_x4"]
    assert twin["differences"]["log_loss"]["value"] == 0
    assert other["differences"]["log_loss"]["low"] < other["differences"]["log_loss"]["high"]
    assert ok(clinic.http.get("/v1/models")) == []


def test_recipes_with_different_features_are_paired(clinic):
    clinic.register()
    recipes = [QUICK, QUICK | {"features": ["age", "sex"]}, QUICK | {"max_tests": 2}]
    order = {"dataset": "liver", "recipes": recipes}

    job = clinic.finish(ok(clinic.http.post("/v1/admin/comparisons", json=order)))

    _, blind, chosen = ok(clinic.http.get(f"/v1/admin/comparisons/{job['id']}"))["entries"]
    assert blind["verdict"] == "worse" != chosen["verdict"]
    recipes[1]["validation"] = "random"
    assert clinic.http.post("/v1/admin/comparisons", json=order).json()["field"] == "recipes"


def test_the_card_is_part_of_the_printable_report(served):
    card = {"intended_use": "Triage <b>only</b>"}

    ok(served.http.put("/v1/admin/models/liver/card", json=card))

    page = served.http.get("/v1/models/liver/versions/1/report.html")
    assert "Triage &lt;b&gt;only&lt;/b&gt;" in page.text
