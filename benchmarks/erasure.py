"""What an erasure and a purge do to answers, on a long trail under load.

python -m benchmarks.erasure sqlite|postgresql [--records 1000000] [--rewrite]
"""

import argparse
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from concilium.storage.rows.base import now
from concilium.storage.rows.records import INTAKE
from concilium.storage.wiping.postgresql import open_shelf_if_full
from tests.records.trail import ERASURES, found_in_files
from tests.support.clinic import eventually, ok
from tests.support.postgres import Postgres
from tests.support.servers import Site

ANSWERS_A_SECOND, DAYS, VISITS, RECORDS_A_FILL = 100, 365, 5, 10_000


def fill(database, records):
    """Copies of one real record, spread over a year. Each patient has `VISITS`, far apart."""
    patients, step = records // VISITS, DAYS * 86_400 * 10**9 // records
    first = round((now() - timedelta(days=DAYS)).timestamp()) * 10**9
    table, hexed = ("predictions", "printf('%016x', {})")
    if not database.is_sqlite:
        table, hexed = INTAKE, "lpad(to_hex({}), 16, '0')"
    same = "model, version, caller, prediction, needs_review, features, answer, votes"
    copy = sa.text(f"""
        WITH RECURSIVE numbers(n) AS (
            SELECT CAST(:start AS bigint) UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :end
        )
        INSERT INTO {table} (id, case_id, patient_id, {same})
        SELECT {hexed.format(f"{first} + n * {step}")} || '000000000000', 'visit-' || n || '.',
            'patient-' || (n * 7919 % {patients}) || '.', {same}
        FROM (SELECT * FROM predictions ORDER BY id DESC LIMIT 1) AS real_one CROSS JOIN numbers
    """)
    for start in range(0, records, RECORDS_A_FILL):
        with database.appending(seconds=None) as connection:
            if database.is_sqlite:
                connection.exec_driver_sql("PRAGMA cache_size = -200000")
            connection.execute(copy, {"start": start, "end": min(start + RECORDS_A_FILL, records)})
        if not database.is_sqlite:
            open_shelf_if_full(database)
    with database.autocommitting(seconds=None) as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint" if database.is_sqlite else "CHECKPOINT")


def under_load(name, clinic, work):
    """Each delay is counted from when its request was due, so a stall cannot hide."""
    done, answers = threading.Event(), []

    def answer(due):
        response = clinic.predict(patient_id=f"new-{due}", case_id=str(due))
        return response.is_success, time.monotonic() - due

    def send():
        due = time.monotonic()
        with ThreadPoolExecutor(32) as pool:
            while not done.wait(max(0, due - time.monotonic())):
                answers.append(pool.submit(answer, due))
                due += 1 / ANSWERS_A_SECOND

    sender, start = threading.Thread(target=send), time.monotonic()
    sender.start()
    try:
        note = work()
    finally:
        seconds = time.monotonic() - start
        done.set()
        sender.join()
    given, delays = np.array([each.result() for each in answers]).T
    median, longest = np.median(delays) * 1000, delays.max() * 1000
    print(
        f"{name}: {seconds:.0f} s, {len(given):,} answers, {(given == 0).sum()} failed, "
        f"median {median:.0f} ms, longest {longest:.0f} ms. {note or ''}",
        flush=True,
    )


def forget(clinic, path, request):
    """Until it is wiped."""
    reply = ok(clinic.http.post(path, json=request, timeout=None))
    eventually(lambda: time.sleep(0.5) or ok(clinic.http.get(ERASURES))[0]["wiped"], 3600)
    return f"{reply['records']:,} records."


def rewrite(database):
    """What erasure would cost if it rewrote the trail, and how long a spool would have to last."""
    with database.autocommitting(seconds=None) as connection:
        connection.exec_driver_sql("VACUUM" if database.is_sqlite else "VACUUM FULL")


def trial(site, database, asked):
    server = site.start("serve", "--port", "0")
    clinic = site.clinic(server, site.admin_key())
    clinic.register()
    clinic.train(promote=True, params={"n_members": 100})
    ok(clinic.predict())
    fill(database, asked.records)
    traces = ["patient-4711.", "visit-17."]
    assert found_in_files(database, *traces) == set(traces)
    if asked.pause:
        input("Filled. Press Enter to measure.\n")
    under_load("Nothing", clinic, lambda: time.sleep(10))
    under_load("Erasure", clinic, lambda: forget(clinic, ERASURES, {"patient_ids": traces[:1]}))
    purge = {"days": DAYS - 2}
    under_load("Purge", clinic, lambda: forget(clinic, "/v1/admin/retention", purge))
    print("Still in the files:", found_in_files(database, *traces) or "nothing", flush=True)
    if asked.rewrite:
        under_load("Rewriting everything", clinic, lambda: rewrite(database))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=["sqlite", "postgresql"])
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--rewrite", action="store_true", help="also time one VACUUM")
    parser.add_argument("--pause", action="store_true", help="wait for Enter before measuring")
    asked = parser.parse_args()
    with ExitStack() as stack:
        url, home = None, Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if asked.backend == "postgresql":
            server = stack.enter_context(Postgres(durable=True))
            url = server.url(server.create_database())
        site = stack.enter_context(Site(home, url))
        trial(site, stack.enter_context(site.database()), asked)


if __name__ == "__main__":
    main()
