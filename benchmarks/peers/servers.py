"""What a team would write in place of Concilium: a forest behind FastAPI, with no key, votes or
audit. The routes are `async` and the models single-threaded, which is their fastest on one core."""

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier


class Case(BaseModel):
    features: dict[str, float]


class Answer(BaseModel):
    prediction: str
    probabilities: dict[str, float]


TABLE = load_breast_cancer()
NAMES, CLASSES = TABLE.feature_names.tolist(), TABLE.target_names.tolist()
FOREST = RandomForestClassifier(100, random_state=0).fit(TABLE.data, TABLE.target)


def serve(predict_proba):
    app = FastAPI()

    @app.post("/predict")
    async def predict(case: Case) -> Answer:
        row = np.array([[case.features[name] for name in NAMES]], dtype=np.float32)
        [shares] = predict_proba(row)
        return Answer(
            prediction=CLASSES[shares.argmax()],
            probabilities=dict(zip(CLASSES, shares.tolist(), strict=True)),
        )

    return app


def scikit_learn():
    return serve(FOREST.predict_proba)


def onnx_runtime():
    import onnxruntime
    from skl2onnx import to_onnx

    graph = to_onnx(FOREST, TABLE.data[:1].astype(np.float32), options={"zipmap": False})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return serve(lambda row: session.run(["probabilities"], {"X": row})[0])
