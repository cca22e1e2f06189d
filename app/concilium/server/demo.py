"""`serve --demo`: trained models, a key, and calls to paste."""

import json
import shlex
import sys

from concilium.errors import Conflict
from concilium.server import synthetic
from concilium.services.access.actors import Actor
from concilium.services.access.keys import KeyRequest
from concilium.services.container import Services
from concilium.services.jobs.execution import execute
from concilium.services.jobs.tasks import TrainRequest
from concilium.settings import Settings
from concilium.tables.files.export import write_csv
from concilium.tables.schema import DatasetOptions, Labels

NAME = "breast-cancer"
TARGET = "diagnosis"
ACTOR = Actor("service", "", "demo", "admin")
KEY_NAME = "serve --demo"

_Rows = list[dict[str, object]]


def prepare_demo(settings: Settings, address: str) -> str:
    """Train the models unless they are served already, and return what to tell the user."""
    services = Services(settings)
    rows = _breast_cancer_rows()
    _prepare_models(services, rows)
    key = _fresh_key(services)
    case = {"features": {k: v for k, v in rows[0].items() if k != TARGET}}
    return (
        f"\nConcilium is serving the model '{NAME}'.\n\n"
        f"Admin key: {key}\nConsole:   {address}/console\nAPI docs:  {address}/docs\n\n"
        f"{_curl(f'{address}/v1/models/{NAME}/predict', key, case)}\n\n"
        f"A CDS Hooks card from '{synthetic.NAME}', a small model on synthetic data:\n\n"
        f"{_curl(f'{address}/cds-services/{synthetic.NAME}', key, synthetic.hook_call())}\n"
    )


def _fresh_key(services: Services) -> str:
    """Earlier demos' keys were printed, so they must not stay valid."""
    for key in services.keys.all():
        if key.name == KEY_NAME and key.revoked_at is None:
            services.keys.revoke(key.id, ACTOR)
    return services.keys.create(KeyRequest(name=KEY_NAME, role="admin"), ACTOR).key


def _curl(url: str, key: str, body: object) -> str:
    headers = ["-H", f"Authorization: Bearer {key}", "-H", "Content-Type: application/json"]
    return shlex.join(["curl", "-s", url, *headers, "-d", json.dumps(body)])


def _prepare_models(services: Services, rows: _Rows) -> None:
    served = {model.name for model in services.versions.models() if model.version}
    if NAME not in served:
        options = DatasetOptions(target=TARGET, labels=Labels(normal=["benign"]))
        _train(services, rows, options, TrainRequest(dataset=NAME, promote=True))
    if synthetic.NAME not in served:
        params = {"n_members": 15, "member": "logistic"}
        order = TrainRequest(dataset=synthetic.NAME, method="bagging", params=params, promote=True)
        _train(services, synthetic.rows(), synthetic.OPTIONS, order)
    if synthetic.NAME not in services.bindings.served():
        services.bindings.put(synthetic.NAME, synthetic.BINDINGS, ACTOR)


def _breast_cancer_rows() -> _Rows:
    from sklearn.datasets import load_breast_cancer  # Slow to import, and only the demo needs it.

    table = load_breast_cancer()
    names = [name.replace(" ", "_") for name in table.feature_names]
    return [
        {**dict(zip(names, values, strict=True)), TARGET: str(table.target_names[label])}
        for values, label in zip(table.data.tolist(), table.target, strict=True)
    ]


def _train(services: Services, rows: _Rows, options: DatasetOptions, order: TrainRequest) -> None:
    name = order.dataset
    print(f"Training the model '{name}'. The first run also compiles.", file=sys.stderr, flush=True)
    services.datasets.register(name, write_csv(rows), options, ACTOR)
    job = services.jobs.train(name, order, ACTOR)
    execute(services, job.id)
    if error := services.jobs.get(job.id).error:
        raise Conflict(f"The demo's model could not be trained. {error}")
