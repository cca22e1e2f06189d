"""Time CDS Hooks calls and FHIR Bundles of growing size, over HTTP, against the demo's server.

Every Observation is one that the model is bound to, so none can be passed over unread.

    python benchmarks/ehr.py
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx2

from concilium.server import synthetic

SIZES = {"10 kB": (10**4, 200), "1 MB": (2**20, 100), "10 MB": (10 * 2**20, 10)}
SERVER = "https://ehr.example.org/fhir"
# What record systems add to each result, bringing an entry to about the size of Synthea's.
USUAL_EXTRAS = {
    "meta": {"versionId": "1", "lastUpdated": "2024-01-01T00:00:00Z"},
    "category": [
        {
            "coding": [
                {
                    "system": "http://terminology.hl7.org/CodeSystem/observation-category",
                    "code": "laboratory",
                    "display": "Laboratory",
                }
            ]
        }
    ],
    "encounter": {"reference": "Encounter/5d1f0c52-6a3e-4f0b-9a57-1c2b7e8d4f60"},
}


def history(seed: dict[str, Any], size: int) -> list[dict[str, Any]]:
    """Entries of about `size` bytes in all, ten minutes apart."""

    def entry(number: int) -> dict[str, Any]:
        name = f"{seed['code']['coding'][0]['code']}-{number:06}"
        when = (datetime.now(UTC) - timedelta(minutes=10 * number)).isoformat(timespec="seconds")
        own = {"id": name, "effectiveDateTime": when, "issued": when}
        return {"fullUrl": f"{SERVER}/Observation/{name}", "resource": seed | USUAL_EXTRAS | own}

    return [entry(number) for number in range(size // len(json.dumps(entry(0))) + 1)]


def bodies(size: int) -> tuple[int, dict[str, bytes]]:
    call = synthetic.hook_call()
    searches = [value for value in call["prefetch"].values() if "entry" in value]
    for search in searches:
        search["entry"] = history(search["entry"][0]["resource"], size // len(searches))
    results = [entry for search in searches for entry in search["entry"]]
    entries = [{"resource": call["prefetch"]["patient"]}, *results]
    bundle = {"resourceType": "Bundle", "type": "collection", "entry": entries}
    return len(results), {
        f"/cds-services/{synthetic.NAME}": json.dumps(call).encode(),
        f"/v1/models/{synthetic.NAME}/predict/fhir": json.dumps(bundle).encode(),
    }


@contextmanager
def demo() -> Iterator[httpx2.Client]:
    command = [sys.executable, "-m", "concilium", "serve", "--demo", "--no-worker", "--port", "0"]
    with tempfile.TemporaryDirectory() as home:
        clean = {k: v for k, v in os.environ.items() if not k.startswith("CONCILIUM_")}
        settings = {"CONCILIUM_HOME": home, "CONCILIUM_LOG_LEVEL": "error"}
        with subprocess.Popen(
            command, env=clean | settings, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                line = next(line for line in server.stdout if line.startswith("curl"))
                address, key = re.search(r"(http://[^/]+).*Bearer (\w+)", line).groups()
                headers = {"Authorization": f"Bearer {key}"}
                with httpx2.Client(base_url=address, headers=headers, timeout=120) as client:
                    while not client.get("/readyz").is_success:
                        time.sleep(0.2)
                    yield client
            finally:
                server.terminate()


def milliseconds(client: httpx2.Client, path: str, body: bytes, runs: int) -> str:
    times = []
    for _ in range(runs + 1):
        started = time.perf_counter()
        client.post(path, content=body).raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    return f"{statistics.median(times[1:]):.1f} ({max(times[1:]):.0f})"


def main() -> None:
    with demo() as client:
        print("| Request | Observations | CDS Hooks, ms | FHIR, ms |\n|---|---|---|---|")
        for name, (size, runs) in SIZES.items():
            count, requests = bodies(size)
            cells = [milliseconds(client, *request, runs) for request in requests.items()]
            print(f"| {name} | {count:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
