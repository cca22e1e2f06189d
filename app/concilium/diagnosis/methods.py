"""The methods that a recipe may name, each with its parameters as a request model."""

from dataclasses import fields
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, create_model

from concilium import ensembles
from concilium.ensembles import parameters
from concilium.ensembles.council.parameters import CouncilParameters
from concilium.ensembles.logistic_parameters import LogisticParameters
from concilium.errors import InvalidInput

APPLIES_WHEN: dict[str, tuple[str, str | None]] = {
    "max_depth": ("member", "tree"),
    "voting": ("combiner", None),
    "threshold_class": ("combiner", "threshold"),
    "threshold_recall": ("combiner", "threshold"),
}
"""Parameters that have an effect only while another one, if the method has it, has this value."""


class Params(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    estimator: ClassVar[str]
    """A name in `concilium.ensembles`, so that scikit-learn is imported only to fit."""
    declared: ClassVar[Any]

    def check(self, n_classes: int) -> None:
        """Refuse, before training, values that cannot work together or on this many classes."""
        values = self.declared(**dict(self))
        try:
            if isinstance(values, parameters.CommitteeParameters):
                values.check(n_classes)
        except InvalidInput as error:
            raise InvalidInput(error.message, field=f"params.{error.where['field']}") from None

    def without_effect(self) -> list[str]:
        """The parameters that were given a value, and that the others leave unused."""
        values = dict(self)
        return [
            name
            for name, (other, needed) in APPLIES_WHEN.items()
            if name in self.model_fields_set
            and values[name] is not None
            and values.get(other, needed) != needed
        ]

    def build(self, seed: int, n_jobs: int) -> Any:
        return getattr(ensembles, self.estimator)(**dict(self), random_state=seed, n_jobs=n_jobs)


def _params(estimator: str, declared: Any) -> type[Params]:
    definitions: dict[str, Any] = {f.name: (f.type, f.default) for f in fields(declared)}
    name, summary = declared.__name__, declared.__doc__
    model = create_model(name, __base__=Params, __doc__=summary, **definitions)
    model.estimator, model.declared = estimator, declared
    return model


METHODS: dict[str, type[Params]] = {
    "auto": _params("CouncilClassifier", CouncilParameters),
    "logistic": _params("Logistic", LogisticParameters),
    "bagging": _params("Bagging", parameters.BaggingParameters),
    "adaboost": _params("AdaBoost", parameters.AdaBoostParameters),
    "arc_x4": _params("ArcX4", parameters.ArcX4Parameters),
    "multiboost": _params("MultiBoost", parameters.MultiBoostParameters),
    "mwboost": _params("MWBoost", parameters.MWBoostParameters),
    "wagging": _params("Wagging", parameters.WaggingParameters),
    "logitboost": _params("LogitBoost", parameters.LogitBoostParameters),
    "f_bagging": _params("FBagging", parameters.FBaggingParameters),
    "stacked_networks": _params("StackedNetworks", parameters.StackedNetworksParameters),
}
DEFAULT_METHOD = "auto"
