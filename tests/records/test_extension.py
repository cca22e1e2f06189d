import numpy as np
import pytest

from tests.records.trail import EXTEND, ask, confirm, watch
from tests.support.clinic import CASE, ok, table

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])


def confirmed(clinic, marker, diagnosis="healthy", **request):
    ok(confirm(clinic, diagnosis, prediction_id=ask(clinic, marker, **request)))


def codes(extended):
    return {warning["code"] for warning in extended["warnings"]}


def test_cases_in_a_new_unit_stay_out_however_often_it_is_asked(served, services):
    highest = services.datasets.load("liver").X[:, 2].max()
    confirmed(served, 2.0)
    for factor in (1.05, 1.1, 1.3, 1.6, 2.0, 2.5, 3.0, 4.0):
        confirmed(served, highest * factor)

    first = ok(served.http.post(EXTEND))

    assert (first["added"], "confirmed_unfit" in codes(first)) == (1, True)
    assert "'marker'" in served.http.post(EXTEND).json()["detail"]
    assert services.datasets.load("liver").X[:, 2].max() == highest


def test_confirmed_cases_cannot_stretch_the_range_bit_by_bit(served, services):
    _, usual = services.artifacts.load("liver").model.schema.features[2].usual
    confirmed(served, usual * 0.99)
    ok(served.http.post(EXTEND))
    served.train(promote=False)
    ok(served.promote(2))
    confirmed(served, usual * 1.02)

    assert served.http.post(EXTEND).status_code == 409


def test_a_table_that_is_registered_meanwhile_is_not_built_over(served, services, monkeypatch):
    confirmed(served, 2.0)
    store = services.datasets.store

    def store_after_another_table(*arguments):
        ok(served.register(table(60, seed=1)))
        return store(*arguments)

    monkeypatch.setattr(services.datasets, "store", store_after_another_table)

    assert served.http.post(EXTEND).status_code == 409
    assert services.datasets.describe("liver").rows == 60


def test_extension_shows_its_callers_and_goes_on_leaving_one_out(served):
    ward = served.new_key()
    confirmed(served, 1.0)
    confirmed(served, 2.0, key=ward["key"])
    ok(confirm(served, key=ward["key"], prediction_id=ask(served, 3.0)))

    waiting = ok(served.http.get(EXTEND))

    assert [(each["asked"], each["confirmed"]) for each in waiting["callers"]] == [(2, 2), (1, 1)]
    assert ok(served.http.post(EXTEND))["added"] == waiting["added"] == 3
    assert served.http.post(EXTEND, json={"without": ["wart"]}).status_code == 422
    without = ok(served.http.post(EXTEND, json={"without": [ward["id"]]}))
    assert (without["rows"], without["removed"]) == (91, 2)
    assert [each["left_out"] for each in without["callers"]] == [False, True]
    assert served.http.post(EXTEND).status_code == 409
    assert ok(served.http.post(EXTEND, json={"without": []}))["rows"] == 93


def test_a_caller_stays_out_even_if_leaving_it_out_changed_nothing(served):
    confirmed(served, 2.0, key=served.new_key()["key"])

    assert served.http.post(EXTEND, json={"without": ["ward"]}).status_code == 409

    assert served.http.post(EXTEND).status_code == 409


def test_a_bound_is_no_measurement(served, services):
    confirmed(served, ">3", "cirrhosis")
    ok(served.predict(dict.fromkeys(CASE), suggest=True))
    served.train(seed=1)
    ok(served.http.post("/v1/admin/models/liver/versions/2/shadow"))

    state = watch(served)

    assert (state["performance"]["cases"], state["shadow"]["refused"]) == (1, 0)
    assert state["inputs"][2]["missing"] == 0.5
    assert "confirmed_bounded" in codes(ok(served.http.post(EXTEND)))
    assert np.isnan(services.datasets.load("liver").X[-1, 2])


def test_context_is_kept_and_a_test_that_the_model_does_without_is_missing(clinic, services):
    header, *lines = table().decode().splitlines()
    rows = [f"centre,{header}", *(f"{'AB'[n % 2]},{line}" for n, line in enumerate(lines))]
    ok(clinic.register("\n".join(rows).encode(), site="centre"))
    clinic.train(promote=True, features=["marker", "age"])
    for marker, centre in [(1.0, "b"), (2.0, "C"), (3.0, "C")]:
        answer = ok(clinic.predict({"marker": marker, "age": 50, "centre": centre}))
        ok(confirm(clinic, prediction_id=answer["id"]))

    groups = watch(clinic)["groups"]
    ok(clinic.http.post(EXTEND))

    assert [(each["name"], each["tallies"][0]["cases"]) for each in groups] == [("C", 2), ("B", 1)]
    dataset = services.datasets.load("liver")
    site, values = dataset.column("centre")
    assert [site.categories[int(code)] for code in values[-3:]] == ["B", "C", "C"]
    assert np.isnan(dataset.column("albumin")[1][-3:]).all()
    alone, keys = services.confirmed_cases.as_table("liver", 1)
    assert (alone.dataset.X.shape, len(keys)) == ((3, 2), 3)
    assert alone.dataset.column("centre")[1].tolist() == values[-3:].tolist()
