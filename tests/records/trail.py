"""Steps that the tests of records share."""

import subprocess
from pathlib import Path

import sqlalchemy as sa

from tests.support.clinic import CASE, bearer, eventually, ok, table

OUTCOMES = "/v1/models/liver/outcomes"
EXTEND = "/v1/admin/models/liver/outcomes/dataset"
ERASURES = "/v1/admin/erasures"


def named_table(rows=90):
    """Two rows for each patient, in a column `person`."""
    header, *lines = table(rows).decode().splitlines()
    named = (f"id-{n % (rows // 2)}x,{line}" for n, line in enumerate(lines))
    return "\n".join([f"person,{header}", *named]).encode()


def ask(clinic, marker=2.5, key=None, **request):
    """Returns the answer's id."""
    return ok(clinic.predict(CASE | {"marker": marker}, key=key, **request))["id"]


def confirm(clinic, diagnosis="healthy", key=None, **named):
    headers = bearer(key) if key else None
    return clinic.http.post(OUTCOMES, json={"diagnosis": diagnosis, **named}, headers=headers)


def record(clinic, answer):
    return ok(clinic.http.get(f"/v1/admin/predictions/{answer}"))


def search(clinic, **filters):
    return ok(clinic.http.get("/v1/admin/predictions", params={"limit": 1000, **filters}))


def watch(clinic, **query):
    return ok(clinic.http.get("/v1/admin/models/liver/monitoring", params=query))


def erase(clinic, *patients):
    return ok(clinic.http.post(ERASURES, json={"patient_ids": patients}))


def wiped(clinic, erasure):
    """The erasure, once it is."""
    path = f"{ERASURES}/{erasure['id']}"
    return eventually(lambda: (state := ok(clinic.http.get(path)))["wiped"] and state, 30)


def database_files(database):
    """Those of the tables, indexes and catalogues, and for SQLite its log too."""
    if database.is_sqlite:
        path = Path(database.url.database)
        return list(path.parent.glob(f"{path.name}*"))
    with database.autocommitting(seconds=None) as connection:
        connection.execute(sa.text("CHECKPOINT"))
        data = connection.scalar(sa.text("SHOW data_directory"))
        catalogue = connection.scalar(sa.text("SELECT pg_relation_filepath('pg_statistic')"))
    return list(Path(data, catalogue).parent.iterdir())


def found_in_files(database, *traces):
    # By another program: closing SQLite's file here would drop this process's locks on it.
    patterns = [word for trace in traces for word in ("-e", trace)]
    command = ["grep", "-asohF", *patterns, *database_files(database)]
    return set(subprocess.run(command, capture_output=True, text=True).stdout.splitlines())
