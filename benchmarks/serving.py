"""Requests a second and latency over HTTP, beside other servers, on the wdbc table.

    python -m benchmarks.serving [PEERS_PYTHON MLSERVER_PYTHON] [--postgresql] [--plot FILE.svg]
                                 [--beside CHECKOUT] [--slow-disk]

PEERS_PYTHON has fastapi, uvicorn[standard], scikit-learn, onnxruntime and skl2onnx, and
MLSERVER_PYTHON has mlserver, mlserver-sklearn and httptools. Every server runs on core 0 and wrk on
core 1; the runs alternate and the table gives their medians.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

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

SLOW_DISK = """
#include <sys/syscall.h>
#include <unistd.h>
int fsync(int file) { usleep(1000); return syscall(SYS_fsync, file); }
int fdatasync(int file) { usleep(1000); return syscall(SYS_fdatasync, file); }
"""


class Server(NamedTuple):
    name: str
    address: str
    cases: Path
    key: str = "none"


def write_cases(path, bodies):
    path.write_text("\n".join(map(json.dumps, bodies)))
    return path


def slow_disk(folder):
    """A library that adds 1 ms to each fsync of the process that preloads it."""
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-o", folder / "slow_disk.so", "-"]
    subprocess.run(command, input=SLOW_DISK, text=True, check=True)
    return str(folder / "slow_disk.so")


def start_concilium(stack, folder, cases, label, database_url=None, **environment):
    """Yield a server for each recipe, trained and promoted."""
    (folder / label).mkdir()
    site = stack.enter_context(Site(folder / label, database_url))
    site.environment |= environment
    # By the command, so that another checkout makes its own database.
    admin = site.run("keys", "create", "--role", "admin", "--name", "benchmark").stdout.strip()
    server = site.start("serve", "--port", "0", prefix=SERVER_CORE)
    clinic = site.clinic(server, admin)
    ok(clinic.register(TABLE.frame.to_csv(index=False).encode(), "wdbc", target="target"))
    key = clinic.new_key()["key"]
    for name, recipe in RECIPES.items():
        model = recipe["method"]
        clinic.train(model, dataset="wdbc", promote=True, **recipe)
        address = f"{server.address}/v1/models/{model}/predict"
        yield Server(f"Concilium, {name}, {label}", address, cases, key)


def start_peer(stack, arguments, ready):
    """`arguments` are Python's, and the peer is up once `ready` answers."""
    peer = subprocess.Popen([*SERVER_CORE, *arguments], cwd=HERE / "peers", stdout=sys.stderr)
    stack.callback(stack.enter_context(peer).kill)

    def is_up():
        with suppress(httpx2.TransportError):
            return httpx2.get(ready).is_success

    eventually(is_up)


def start_fastapi(stack, python, cases):
    for name, factory in [("ONNX Runtime", "onnx_runtime"), ("scikit-learn", "scikit_learn")]:
        port = free_port()
        options = ["--factory", "--no-access-log", "--log-level=error", f"--port={port}"]
        root = f"http://127.0.0.1:{port}"
        start_peer(stack, [python, "-m", "uvicorn", f"servers:{factory}", *options], f"{root}/docs")
        yield Server(f"FastAPI + {name}", f"{root}/predict", cases)


def start_mlserver(stack, python, folder):
    port, tensor = free_port(), {"name": "X", "shape": [1, 30], "datatype": "FP32"}
    bodies = (
        {"inputs": [tensor | {"data": row}], "outputs": [{"name": "predict_proba"}]}
        for row in TABLE.data.to_numpy().tolist()
    )
    model = f"http://127.0.0.1:{port}/v2/models/forest"
    ports = map(str, (port, free_port()))
    start_peer(stack, [python, "batching.py", folder, *ports], f"{model}/ready")
    yield Server("MLServer, batching on", f"{model}/infer", write_cases(folder / "tensors", bodies))


def load(server, connections, seconds):
    headers = ["-H", "Content-Type: application/json", "-H", f"Authorization: Bearer {server.key}"]
    options = [
        "-t1",
        f"-c{connections}",
        f"-d{seconds}s",
        "--timeout=10s",
        "-s",
        HERE / "cases.lua",
    ]
    output = subprocess.check_output(
        [*CLIENT_CORE, "wrk", *options, *headers, server.address, "--", server.cases]
    )
    result = json.loads(output.splitlines()[-1])
    if result["failed"]:
        raise SystemExit(f"{result['failed']} requests to {server.name} failed")
    time.sleep(0.5)  # A slow server is still answering those that wrk left behind.
    return result


def measure(servers, rounds, seconds):
    runs = {server.name: [] for server in servers}
    for _ in range(rounds):
        for server in servers:
            load(server, 32, 1)  # It has been idle, and may have been paged out.
            crowd, alone = load(server, 32, seconds), load(server, 1, seconds // 2)
            runs[server.name].append((crowd["rate"], crowd["p99"], alone["median"]))
    return {name: [median(each) for each in zip(*run, strict=True)] for name, run in runs.items()}


def bar_chart(rates):
    shapes = []
    for place, (name, rate) in enumerate(sorted(rates.items(), key=lambda pair: -pair[1])):
        top, width = 40 + 28 * place, 400 * rate / max(rates.values())
        colour = "#1f5f8b" if name.startswith("Concilium") else "#9aa5ad"
        shapes += [
            f'<text x="250" y="{top + 14}" text-anchor="end">{name.replace("`", "")}</text>',
            f'<rect x="260" y="{top}" width="{width:.0f}" height="20" fill="{colour}"/>',
            f'<text x="{266 + width:.0f}" y="{top + 14}">{rate:,.0f}</text>',
        ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{48 + 28 * len(rates)}"'
            ' font-family="sans-serif" font-size="13">',
            '<rect width="100%" height="100%" fill="white"/>',
            '<text x="260" y="24" font-weight="bold">Requests a second, on one core</text>',
            *shapes,
            "</svg>\n",
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers_python", nargs="?")
    parser.add_argument("mlserver_python", nargs="?")
    parser.add_argument("--beside", type=Path, help="also another checkout of this project")
    parser.add_argument("--slow-disk", action="store_true", help="also with 1 ms more an fsync")
    parser.add_argument("--postgresql", action="store_true", help="also on a server started here")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=4)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        rows = TABLE.data.to_dict("records")
        cases = write_cases(folder / "cases", ({"features": row} for row in rows))
        servers = list(start_concilium(stack, folder, cases, "SQLite"))
        if arguments.postgresql:
            postgres = stack.enter_context(Postgres(durable=True))
            url = postgres.url(postgres.create_database())
            servers += start_concilium(stack, folder, cases, "PostgreSQL", url)
        if arguments.beside:
            code = str(arguments.beside.resolve() / "app")
            servers += start_concilium(stack, folder, cases, "other checkout", PYTHONPATH=code)
        if arguments.slow_disk:
            library = slow_disk(folder)
            servers += start_concilium(stack, folder, cases, "slow disk", LD_PRELOAD=library)
        if arguments.peers_python:
            servers += start_fastapi(stack, arguments.peers_python, cases)
        if arguments.mlserver_python:
            servers += start_mlserver(stack, arguments.mlserver_python, folder)
        results = measure(servers, arguments.rounds, arguments.seconds)
    print("| Server | Requests a second, 32 connections | p99, ms | Median alone, ms |")
    print("|---|--:|--:|--:|")
    for name, (rate, p99, alone) in results.items():
        print(f"| {name} | {rate:,.0f} | {p99:.0f} | {alone:.2f} |")
    if arguments.plot:
        arguments.plot.write_text(bar_chart({name: each[0] for name, each in results.items()}))


if __name__ == "__main__":
    main()
