"""Requests a second and latency over HTTP, beside FastAPI servers, on the wdbc table.

    python -m benchmarks.serving PEERS_PYTHON [--postgresql]

PEERS_PYTHON has fastapi, uvicorn[standard], scikit-learn, onnxruntime and skl2onnx. Every server
runs on core 0 and wrk on core 1; the runs alternate and the table gives their medians.
"""

import argparse
import json
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median

import httpx2
from sklearn.datasets import load_breast_cancer

from tests.support.clinic import eventually, ok
from tests.support.postgres import Postgres, free_port
from tests.support.servers import Site

HERE = Path(__file__).parent
SERVER_CORE, CLIENT_CORE = ("taskset", "-c", "0"), ("taskset", "-c", "1")
TABLE = load_breast_cancer(as_frame=True)
RECIPES = {
    "100 trees": {"method": "bagging", "params": {"n_members": 100}},
    "`auto`": {"method": "auto", "params": {}},
}


def start_concilium(stack, label, database_url=None):
    """Yield (name, address, key) for each recipe, trained and promoted."""
    site = stack.enter_context(
        Site(Path(stack.enter_context(tempfile.TemporaryDirectory())), database_url)
    )
    server = site.start("serve", "--port", "0", prefix=SERVER_CORE)
    clinic = site.clinic(server, site.admin_key())
    ok(clinic.register(TABLE.frame.to_csv(index=False).encode(), "wdbc", target="target"))
    key = clinic.new_key()["key"]
    for name, recipe in RECIPES.items():
        model = recipe["method"]
        clinic.train(model, dataset="wdbc", promote=True, **recipe)
        yield f"Concilium, {name}, {label}", f"{server.address}/v1/models/{model}/predict", key


def start_peer(stack, python, factory):
    port = free_port()
    options = ["--factory", "--no-access-log", "--log-level=error", f"--port={port}"]
    command = [*SERVER_CORE, python, "-m", "uvicorn", f"servers:{factory}", *options]
    stack.callback(stack.enter_context(subprocess.Popen(command, cwd=HERE / "peers")).kill)

    def is_up():
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://127.0.0.1:{port}/docs")

    eventually(is_up)
    return f"http://127.0.0.1:{port}/predict"


def load(address, key, cases, connections, seconds):
    headers = ["-H", "Content-Type: application/json", "-H", f"Authorization: Bearer {key}"]
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "-s", HERE / "cases.lua"]
    output = subprocess.check_output(
        [*CLIENT_CORE, "wrk", *options, *headers, address, "--", cases]
    )
    result = json.loads(output.splitlines()[-1])
    if result["failed"]:
        raise SystemExit(f"{result['failed']} requests to {address} failed")
    return result


def measure(servers, cases, rounds, seconds):
    runs = {name: [] for name, _, _ in servers}
    for _, address, key in servers:
        load(address, key, cases, 32, 1)
    for _ in range(rounds):
        for name, address, key in servers:
            crowd, alone = (load(address, key, cases, count, seconds) for count in (32, 1))
            runs[name].append((crowd["rate"], crowd["p99"], alone["median"]))
    return {name: [median(each) for each in zip(*run, strict=True)] for name, run in runs.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers_python")
    parser.add_argument("--postgresql", action="store_true", help="also on a server started here")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=4)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        cases = Path(stack.enter_context(tempfile.TemporaryDirectory()), "cases")
        rows = TABLE.data.to_dict("records")
        cases.write_text("\n".join(json.dumps({"features": row}) for row in rows))
        servers = list(start_concilium(stack, "SQLite"))
        if arguments.postgresql:
            postgres = stack.enter_context(Postgres(durable=True))
            url = postgres.url(postgres.create_database())
            servers += start_concilium(stack, "PostgreSQL", url)
        for name, factory in [("ONNX Runtime", "onnx_runtime"), ("scikit-learn", "scikit_learn")]:
            address = start_peer(stack, arguments.peers_python, factory)
            servers.append((f"FastAPI + {name}", address, "none"))
        results = measure(servers, cases, arguments.rounds, arguments.seconds)
    print("| Server | Requests a second, 32 connections | p99, ms | Median alone, ms |")
    print("|---|--:|--:|--:|")
    for name, (rate, p99, alone) in results.items():
        print(f"| {name} | {rate:,.0f} | {p99:.1f} | {alone:.2f} |")


if __name__ == "__main__":
    main()
