"""`auto` against two boosters on large tables, learning from missingness as they do.

python -m benchmarks.large_tables DATA_FOLDER [TABLE ...]

`large/NAME.csv.gz` has the label in `target`, and `large/peers.csv` the boosters' log losses. Every
fourth row, or every fourth `patient`, is tested.
"""

import csv
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.shared_tables import log_loss, score
from concilium import Recipe, fit_model, load_dataset


def split(file):
    """The training and the test rows."""
    table = pl.read_csv(file, infer_schema=False)
    options = {"columns": {name: {"informative_missing": True} for name in table.columns[:-1]}}
    places = np.arange(len(table))
    if "patient" in table.columns:
        options["patient"] = "patient"
        del options["columns"]["patient"]
        first = {patient: n for n, patient in enumerate(dict.fromkeys(table["patient"]))}
        places = np.array([first[patient] for patient in table["patient"]])
    dataset = load_dataset(file, **options)
    return dataset.take(places % 4 > 0), dataset.take(places % 4 == 0)


def main():
    folder, peers = Path(sys.argv[1]) / "large", {}
    for row in csv.DictReader((folder / "peers.csv").read_text().splitlines()):
        peers.setdefault(row["table"], []).append(float(row["log_loss"]))
    ours, theirs = [], []
    print("| Table | `auto` | Better booster | Seconds a fit |\n|---|--:|--:|--:|")
    for name in sys.argv[2:] or peers:
        training, test = split(folder / f"{name}.csv.gz")
        start = time.process_time()
        model = fit_model(training, Recipe())
        seconds = time.process_time() - start
        ours.append(log_loss(model.predict_proba(test.X), test.y))
        theirs.append(min(peers[name]))
        print(f"| `{name}` | {ours[-1]:.3f} | {theirs[-1]:.3f} | {seconds:.0f} |", flush=True)
    print(f"Score: {score(ours, theirs):.3f}")


if __name__ == "__main__":
    main()
