"""Everything but single answers, timed as users meet it: over HTTP, in the console and by command.

python -m benchmarks.interfaces DATA_FOLDER [sizes] [methods] [trail] [interference] [large]
"""

import argparse
import io
import json
import re
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
import psutil

from benchmarks.serving import Server, load, write_cases
from concilium.diagnosis.methods import METHODS
from tests.support.clinic import eventually, ok
from tests.support.servers import Site

MODEL = "/v1/models/auto"


def seconds(work, runs=3):
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
        assert getattr(result, "is_success", True), result.text
        assert getattr(result, "returncode", 0) == 0, result.stderr
    return median(times)


def show(*cells):
    def written(cell):
        if not isinstance(cell, float):
            return cell
        return f"{cell:.1f} s" if cell >= 1 else f"{1000 * cell:.{int(cell < 0.01)}f} ms"

    print(f"| {' | '.join(map(written, cells))} |", flush=True)


def heading(*columns):
    print(f"\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")


class Bench:
    """A running site, with `auto` served on 1,000 rows of a table of 21 features and 3 classes."""

    def __init__(self, site, data):
        self.site, self.data = site, data
        self.table = pl.read_csv(data / "tables/cardiotocography.csv", infer_schema_length=None)
        self.key = site.admin_key()
        self.server = site.start("serve", "--port", "0")
        self.clinic = site.clinic(self.server, self.key)
        self.http = self.clinic.http
        site.environment |= {"CONCILIUM_KEY": self.key, "CONCILIUM_URL": self.server.address}
        ok(self.register(self.csv(1000), "1000"))
        self.train("auto", "1000", "auto")

    def rows(self, count):
        """Drawn with replacement, and blurred a little so that no two are alike."""
        drawn = self.table.sample(count, with_replacement=True, seed=0)
        blur = pl.Series(np.random.default_rng(0).normal(1, 0.02, count))
        return drawn.with_columns((pl.exclude("target") * blur).round(4))

    def csv(self, count):
        return self.rows(count).write_csv().encode()

    def cases(self, count):
        return [{"features": row} for row in self.rows(count).drop("target").to_dicts()]

    def batch(self, count):
        body = json.dumps({"cases": self.cases(count)})
        return lambda: self.http.post(f"{MODEL}/predict/batch", content=body)

    def register(self, content, name, **form):
        return self.clinic.register(content, name, target="target", **form)

    def train(self, model, dataset, method):
        job = ok(self.clinic.submit(model, dataset=dataset, method=method, params={}, promote=True))
        assert eventually(lambda: self.clinic.job(job)["finished_at"], seconds=900)
        assert self.clinic.job(job)["status"] == "succeeded", self.clinic.job(job)


def sizes(bench):
    def timings(count):
        content, file = bench.csv(count), bench.site.home / "cases.csv"
        file.write_bytes(content)
        yield lambda: bench.register(content, "upload")
        yield lambda: bench.site.run("register", file, "--name", "upload", "--target", "target")
        yield bench.batch(count)
        yield lambda: bench.http.post(f"{MODEL}/predict/file", files={"file": io.BytesIO(content)})
        yield lambda: bench.site.run("score", "auto", file)

    heading("Work", "1,000 rows", "10,000 rows")
    names = "Upload", "`concilium register`", "Batch", "File of cases", "`concilium score`"
    for name, *works in zip(
        names, *([*map(seconds, timings(n))] for n in (1000, 10_000)), strict=True
    ):
        show(name, *works)

    def start():
        server = bench.site.serve()
        http = bench.site.clinic(server, bench.key).http
        eventually(lambda: http.get("/readyz").is_success)
        server.kill_tree()

    explained = bench.cases(1)[0] | {"explain": True}
    heading("Work", "Time")
    show(
        "An explained answer",
        seconds(lambda: bench.http.post(f"{MODEL}/predict", json=explained), 21),
    )
    show("The report as HTML", seconds(lambda: bench.http.get(f"{MODEL}/versions/1/report.html")))
    show("`concilium --help`", seconds(lambda: bench.site.run("--help")))
    show("From `serve` to ready", seconds(start))


def methods(bench):
    ok(bench.register(bench.csv(10_000), "10000"))
    cases = write_cases(bench.site.home / "cases", bench.cases(500))
    heading("Method", "Job, 1,000 rows", "Job, 10,000 rows", "Answer")
    for method in METHODS:
        jobs = [seconds(lambda: bench.train("each", rows, method), 1) for rows in ("1000", "10000")]  # noqa: B023
        server = Server(method, f"{bench.server.address}/v1/models/each/predict", cases, bench.key)
        show(f"`{method}`", *jobs, load(server, 1, 1)["median"] / 1000)


def trail(bench):
    form = re.search(r'name="(\w+)" value="([^"]+)"', bench.http.get("/console/sign-in").text)
    bench.http.post("/console/sign-in", data={form[1]: form[2], "key": bench.key})
    paths = {
        "Monitoring": "/v1/admin/models/auto/monitoring",
        "Search by patient": "/v1/admin/predictions?patient_id=nobody",
        "Search that matches nothing": "/v1/admin/predictions?prediction=nothing",
        "Console: models": "/console/",
        "Console: monitoring": "/console/models/auto/monitoring",
        "Console: audit": "/console/audit",
    }
    batch, columns = bench.batch(10_000), []
    for batches in (10, 90):
        seconds(batch, batches)
        columns.append([seconds(lambda: bench.http.get(path)) for path in paths.values()])  # noqa: B023
    heading("Audit records", "100,000", "1,000,000")
    for row in zip(paths, *columns, strict=True):
        show(*row)


def interference(bench):
    large = (bench.data / "large/diabetes_130.csv.gz").read_bytes()
    cases = write_cases(bench.site.home / "cases", bench.cases(500))
    server = Server("auto", f"{bench.server.address}{MODEL}/predict", cases, bench.key)
    works = {
        "Nothing": lambda: time.sleep(1),
        "Uploads of `diabetes_130`": lambda: ok(bench.register(large, "large", patient="patient")),
        "Batches of 10,000": bench.batch(10_000),
        "Training": lambda: bench.train("other", "1000", "auto"),
        "Monitoring": lambda: bench.http.get("/v1/admin/models/auto/monitoring"),
    }

    def repeat(work, done):
        while not done.is_set():
            seconds(work, 1)

    heading("Four callers, beside", "Median", "p99")
    for name, work in works.items():
        done = threading.Event()
        beside = threading.Thread(target=repeat, args=(work, done))
        beside.start()
        try:
            result = load(server, 4, 10)
        finally:
            done.set()
            beside.join()
        show(name, result["median"] / 1000, result["p99"] / 1000)


def large(bench):
    ok(
        bench.register(
            (bench.data / "large/diabetes_130.csv.gz").read_bytes(), "large", patient="patient"
        )
    )
    job, most = threading.Thread(target=bench.train, args=("large", "large", "auto")), 0
    started = time.perf_counter()
    job.start()
    while job.is_alive():
        with suppress(psutil.NoSuchProcess):
            most = max(most, *(each.memory_info().rss for each in bench.server.descendants()))
        job.join(0.2)
    heading("Job", "Time", "Memory")
    show("`auto` on `diabetes_130`", time.perf_counter() - started, f"{most / 2**30:.1f} GB")


def main():
    parts = {part.__name__: part for part in (sizes, methods, trail, interference, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as home, Site(Path(home)) as site:
            parts[name](Bench(site, arguments.data))


if __name__ == "__main__":
    main()
