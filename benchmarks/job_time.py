"""CPU seconds of whole training jobs on one thread.

python -m benchmarks.job_time DATA_FOLDER

To time another checkout, put its `app` first on PYTHONPATH.
"""

import sys
import time
import warnings
from pathlib import Path

from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import train
from concilium.tables.registration import load_dataset

JOBS = {
    "auto": ["pima_diabetes", "hcv", "wdbc", "support2"],
    "bagging": ["pima_diabetes", "hcv"],
    "adaboost": ["pima_diabetes"],
}


def main():
    warnings.simplefilter("ignore")
    tables = Path(sys.argv[1]) / "tables"
    for method, names in JOBS.items():
        train(load_dataset(tables / "hepatitis.csv"), Recipe(method=method))  # Compiles.
        for name in names:
            dataset, start = load_dataset(tables / f"{name}.csv"), time.process_time()
            train(dataset, Recipe(method=method))
            print(f"`{method}` on `{name}`: {time.process_time() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main()
