import pytest

from concilium.errors import Conflict
from concilium.tables.registration import prepare_dataset
from concilium.tables.schema import DatasetOptions
from tests.support.clinic import CASE, ok, table

DATASETS = "/v1/admin/datasets"
VERSION = "/v1/admin/models/liver/versions/1"
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


def test_no_version_is_built_on_a_table_that_was_replaced_meanwhile(clinic, services):
    clinic.register()
    derived = prepare_dataset(table(93), DatasetOptions(target="diagnosis"))
    clinic.register(table(seed=1))
    with pytest.raises(Conflict, match="is now 2, not 1"):
        services.datasets.store("liver", derived, "test", [], builds_on=1)
    assert services.datasets.store("liver", derived, "test", [], builds_on=2).version == 3


def test_registering_and_deleting_can_name_the_newest_version(clinic):
    def register(expected):
        form = {"name": "liver", "target": "diagnosis"}
        path = f"{DATASETS}?if_newest={expected}"
        return clinic.http.post(path, data=form, files={"file": table()}).status_code

    assert [register(0), register(0), register(1), register(1)] == [201, 409, 201, 409]
    assert clinic.http.delete(f"{DATASETS}/liver?if_newest=1").status_code == 409
    assert clinic.http.delete(f"{DATASETS}/liver?if_newest=2").status_code == 204
    assert register(0) == 201


@on_sqlite
def test_an_unrelated_table_under_a_known_name_is_warned_of_first(clinic):
    def first_warning(content):
        warnings = ok(clinic.register(content, dry_run=True))["warnings"]
        return next((w["message"] for w in warnings[:1] if w["code"] == "unrelated_table"), None)

    other_columns = table().replace(b"marker,albumin", b"glucose,insulin")
    other_classes = table().replace(b"healthy", b"a").replace(b"hepatitis", b"b")
    assert first_warning(other_columns) is None
    clinic.register()

    assert "2 of that table's 4 features" in first_warning(other_columns)
    assert "none of that table's classes" in first_warning(other_classes.replace(b"cirrh", b"c"))
    assert first_warning(table(seed=1).replace(b"marker", b"alt").replace(b"age", b"Age")) is None


@on_sqlite
def test_a_dataset_shows_its_options_patients_and_users_after_an_extension_too(clinic):
    header, *lines = table().splitlines()
    visits = [b"person," + header, *(b"p%d,%s" % (n % 45, line) for n, line in enumerate(lines))]
    clinic.register(b"\n".join(visits), patient="person", labels='{"normal": ["healthy"]}')
    clinic.train(promote=True)
    clinic.predict(CASE | {"albumin": None}, case_id="1", patient_id="new")
    clinic.http.post("/v1/models/liver/outcomes", json={"case_id": "1", "diagnosis": "healthy"})
    ok(clinic.http.post("/v1/admin/models/liver/outcomes/dataset"))

    first, second = (ok(clinic.http.get(f"{DATASETS}/liver/versions/{n}")) for n in (1, 2))

    assert (first["patients"], second["patients"]) == (45, 46)
    assert (first["needed_by"], second["needed_by"]) == (["model 'liver' version 1"], [])
    assert first["options"]["labels"]["normal"] == ["healthy"]
    assert second["options"] == first["options"]
    missing = [{c["name"]: c["missing"] for c in each["columns"]} for each in (first, second)]
    assert missing[1]["albumin"] == missing[0]["albumin"] + 1


@on_sqlite
def test_the_datasets_that_suit_a_version_are_those_that_can_validate_it(served):
    other = table(seed=1)
    tables = {
        "same-rows": table(),
        "other-rows": other,
        "women": other.replace(b",male", b",female"),
        "two-classes": other.replace(b"cirrhosis", b"hepatitis"),
        "other-column": other.replace(b"marker", b"alt"),
        "other-class": other.replace(b"cirrhosis", b"cancer"),
    }
    for name, content in tables.items():
        ok(served.register(content, name=name))

    def validates(name):
        job = served.http.post(f"{VERSION}/validate", json={"dataset": name})
        return served.finish(ok(job))["status"] == "succeeded"

    offered = {each["name"] for each in ok(served.http.get(f"{VERSION}/datasets"))}
    assert offered == set(filter(validates, tables)) == {"other-rows", "women", "two-classes"}
