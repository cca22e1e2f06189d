"""Write a folder of what today's code stores, from synthetic data. Run it once for a new format.

python -m tests.stored.write FOLDER
"""

import json
import lzma
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from concilium.diagnosis.methods import METHODS
from tests.support.clinic import CASE, ok, table
from tests.support.servers import Site

# Between them, every kind of member and of combiner.
VARIANTS = [
    *({"member": member} for member in ("mlp", "logistic")),
    *({"member": "knn", "voting": rule} for rule in ("inverse_distance", "dudani", "shepard")),
    {"voting": "sequel", "max_depth": 2},
    *({"combiner": name} for name in ("generalized", "least_squares", "variance", "network")),
    {"prune_to": 2},
]
RECIPES = [
    {"method": "auto", "params": {}},
    *({"method": name, "params": {"n_members": 3}} for name in METHODS if name != "auto"),
    *({"params": {"n_members": 3, **variant}} for variant in VARIANTS),
    {"operating_point": {"sensitivity": 0.9}, "prevalence": {"cirrhosis": 0.1, "hepatitis": 0.1}},
    {"dataset": "two-classes", "params": {"n_members": 4, "combiner": "threshold"}},
]
CASES = [CASE, {"age": 30, "sex": "male", "marker": 0.9, "albumin": None}, CASE | {"marker": 90}]
MODEL = "/v1/admin/models/liver"


def fill(clinic):
    """Returns what the API said, for later releases to say again."""
    http = clinic.http
    ok(clinic.register(table(rows=45), labels='{"normal": ["healthy"]}'))
    ok(clinic.register(table(rows=45).replace(b"cirrhosis", b"hepatitis"), name="two-classes"))
    ok(clinic.register(table(rows=30, seed=1), name="elsewhere"))
    versions = [clinic.train(**recipe)["version"] for recipe in RECIPES]
    ok(clinic.promote(2))
    clinic.bind()
    ok(http.put(f"{MODEL}/card", json={"intended_use": "Testing"}))
    asked = [
        {"features": case, "answer": ok(clinic.predict(case, version=version, case_id=number))}
        for version in versions
        for number, case in enumerate(CASES)
    ]
    ok(http.post("/v1/models/liver/outcomes", json={"case_id": "0", "diagnosis": "hepatitis"}))
    ok(http.post(f"{MODEL}/outcomes/dataset"))
    clinic.finish(ok(http.post(f"{MODEL}/retrain", json={"promote": True})))
    validation = ok(http.post(f"{MODEL}/versions/2/validate", json={"dataset": "elsewhere"}))
    order = {"dataset": "liver", "recipes": RECIPES[1:3]}
    comparison = ok(http.post("/v1/admin/comparisons", json=order))
    clinic.finish(comparison)
    paths = [
        *("/v1/models/liver", "/v1/models/liver/versions", "/v1/models/liver/versions/1/report"),
        *("/v1/admin/datasets/liver", "/v1/admin/jobs", f"{MODEL}/bindings", f"{MODEL}/card"),
        f"/v1/admin/validations/{validation['id']}",
        f"/v1/admin/comparisons/{comparison['id']}",
        f"/v1/admin/predictions/{asked[0]['answer']['id']}",
    ]
    return {
        "asked": asked,
        "read": {path: ok(http.get(path)) for path in paths},
        "exported": http.get(f"{MODEL}/versions/1/export").text,
    }


def main(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as home, Site(Path(home)) as site:
        said = fill(site.clinic(site.start("serve", "--port", "0"), site.admin_key()))
        with closing(sqlite3.connect(site.home / "concilium.db")) as database:
            database.execute("VACUUM INTO ?", [f"{home}/backup.db"])
        (folder / "database.xz").write_bytes(lzma.compress(Path(home, "backup.db").read_bytes()))
    (folder / "said.json.xz").write_bytes(lzma.compress(json.dumps(said).encode()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
