"""The methods that a recipe may name, each with its parameters as a request model."""

from dataclasses import fields
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, create_model

from concilium import ensembles
from concilium.ensembles import parameters


class Params(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    estimator: ClassVar[str]
    """A name in `concilium.ensembles`, so that scikit-learn is imported only to fit."""

    def build(self, seed: int, n_jobs: int) -> Any:
        return getattr(ensembles, self.estimator)(**dict(self), random_state=seed, n_jobs=n_jobs)


def _params(estimator: str, declared: Any) -> type[Params]:
    definitions: dict[str, Any] = {f.name: (f.type, f.default) for f in fields(declared)}
    name, summary = f"{estimator}Params", declared.__doc__
    model = create_model(name, __base__=Params, __doc__=summary, **definitions)
    model.estimator = estimator
    return model


METHODS: dict[str, type[Params]] = {
    "bagging": _params("Bagging", parameters.BaggingParameters),
}
DEFAULT_METHOD = "bagging"
