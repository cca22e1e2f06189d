"""Time and memory to register the large table, and how long that stalls another thread.

python benchmarks/registration.py DATA_FOLDER
"""

import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from concilium.tables.registration import prepare_dataset
from concilium.tables.schema import DatasetOptions

TICK = 0.001


def register(content: bytes) -> str:
    dataset, _ = prepare_dataset(content, DatasetOptions(target="target", patient="patient"))
    dataset.to_bytes()
    return dataset.digest


def main(data: Path) -> None:
    content = (data / "large" / "diabetes_130.csv.gz").read_bytes()
    stalls = []
    start, cpu_start = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(register, content)
        while not job.done():
            asleep = time.perf_counter()
            time.sleep(TICK)
            stalls.append(1000 * (time.perf_counter() - asleep - TICK))
        job.result()
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print("| Seconds | CPU seconds | Peak MB | Stall p99, ms | Longest stall, ms |")
    print("|---|---|---|---|---|")
    figures = [seconds, cpu, megabytes, np.percentile(stalls, 99), max(stalls)]
    print("| {:.1f} | {:.1f} | {:.0f} | {:.0f} | {:.0f} |".format(*figures))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
