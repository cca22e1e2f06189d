"""`serve --demo`: a trained model, a key, and a call to paste."""

import json
import shlex
import sys

from concilium.errors import Conflict
from concilium.services.container import Services
from concilium.services.keys import KeyOrder
from concilium.services.tasks import TrainOrder
from concilium.settings import Settings
from concilium.tables.export import write_csv
from concilium.tables.schema import DatasetOptions, Labels
from concilium.worker.child import execute

NAME = "breast-cancer"
TARGET = "diagnosis"
ACTOR = "demo"


def prepare_demo(settings: Settings, address: str) -> str:
    """Train the model unless it is served already, and return what to tell the user."""
    services = Services(settings)
    rows = _breast_cancer_rows()
    if not any(model.name == NAME and model.version for model in services.versions.models()):
        _train(services, rows)
    key = services.keys.create(KeyOrder(name=ACTOR, role="admin"), ACTOR).key
    case = json.dumps({"features": {k: v for k, v in rows[0].items() if k != TARGET}})
    headers = ["-H", f"Authorization: Bearer {key}", "-H", "Content-Type: application/json"]
    call = shlex.join(["curl", "-s", f"{address}/v1/models/{NAME}/predict", *headers, "-d", case])
    return (
        f"\nConcilium is serving the model '{NAME}'.\n\n"
        f"Admin key: {key}\nConsole:   {address}/console\nAPI docs:  {address}/docs\n\n{call}\n"
    )


def _breast_cancer_rows() -> list[dict[str, object]]:
    from sklearn.datasets import load_breast_cancer  # Slow to import, and only the demo needs it.

    table = load_breast_cancer()
    names = [name.replace(" ", "_") for name in table.feature_names]
    return [
        {**dict(zip(names, values, strict=True)), TARGET: str(table.target_names[label])}
        for values, label in zip(table.data.tolist(), table.target, strict=True)
    ]


def _train(services: Services, rows: list[dict[str, object]]) -> None:
    print(f"Training the model '{NAME}'. The first run also compiles.", file=sys.stderr, flush=True)
    options = DatasetOptions(target=TARGET, labels=Labels(normal=["benign"]))
    services.datasets.register(NAME, write_csv(rows), options, ACTOR)
    job = services.jobs.train(NAME, TrainOrder(dataset=NAME, promote=True), ACTOR)
    execute(services, job.id)
    if error := services.jobs.get(job.id).error:
        raise Conflict(f"The demo's model could not be trained. {error}")
