"""The same forest in MLServer, at its fastest on one core: adaptive batching sized to the load, no
worker processes, and no metrics, access log or compression.

    python batching.py FOLDER HTTP_PORT GRPC_PORT
"""

import asyncio
import sys
from pathlib import Path

import joblib
import uvloop
from mlserver import MLServer, ModelSettings, Settings
from mlserver_sklearn import SKLearnModel
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier

folder, http_port, grpc_port = sys.argv[1:]
forest = Path(folder, "forest.joblib")
joblib.dump(
    RandomForestClassifier(100, random_state=0).fit(*load_breast_cancer(return_X_y=True)), forest
)
settings = Settings(
    host="127.0.0.1",
    http_port=http_port,
    grpc_port=grpc_port,
    debug=False,
    parallel_workers=0,
    metrics_endpoint=None,
    metrics_dir=folder,
    gzip_enabled=False,
)
model = ModelSettings(
    name="forest",
    implementation=SKLearnModel,
    parameters={"uri": str(forest)},
    max_batch_size=32,
    max_batch_time=0.01,
)


async def serve():
    await MLServer(settings).start([model])


asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
asyncio.run(serve())
