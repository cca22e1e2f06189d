"""Each method's parameters, with their bounds and meaning.

Estimators inherit these fields and the API's request models are built from them, so both accept
the same values. This module must stay free of scikit-learn.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar, dataclass_transform

from pydantic import Field

from concilium.errors import InvalidInput

Class = TypeVar("Class", bound=type)


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: Class) -> Class:
    """Write the `__init__` that scikit-learn expects: it stores its arguments and nothing else."""
    dataclass(kw_only=True, eq=False, repr=False)(cls)
    return cls


MemberCount = Annotated[int, Field(ge=1, le=1000, description="How many members to fit.")]
SampleSize = Annotated[
    Annotated[float, Field(gt=0, le=1)] | Literal["n/m"] | None,
    Field(
        description="Each member's share of the rows, or `n/m` for rows divided by members. "
        "By default as many as there are rows, up to 10,000."
    ),
]
Member = Annotated[
    Literal["tree", "knn", "mlp", "logistic"],
    Field(description="A decision tree, the nearest neighbour, a network or a logistic model."),
]
Voting = Annotated[
    Literal["majority", "average", "weighted", "inverse_distance", "dudani", "shepard", "sequel"],
    Field(description="How members' outputs become one answer. Distance rules store patient rows."),
]
Combining = Annotated[
    Literal["average", "generalized", "least_squares", "variance", "threshold", "network"] | None,
    Field(description="A second level, fitted out of fold, that takes the place of `voting`."),
]


@parameters
class CommitteeParameters:
    n_members: MemberCount = 100
    member: Member = "tree"
    max_depth: Annotated[
        int | None, Field(ge=1, le=100, description="A tree's depth. By default it is unpruned.")
    ] = None
    sample_size: SampleSize = None
    voting: Voting = "average"
    combiner: Combining = None
    prune_to: Annotated[
        int | None,
        Field(ge=1, le=1000, description="Keep this many members, chosen greedily out of fold."),
    ] = None
    threshold_class: Annotated[
        int,
        Field(ge=0, le=1, description="`threshold` combiner: the first (0) or second (1) class."),
    ] = 1
    threshold_recall: Annotated[
        float,
        Field(
            gt=0,
            lt=1,
            description="`threshold` combiner: the share of that class to find. It is a "
            "sensitivity for the diseased class and a specificity for the healthy one.",
        ),
    ] = 0.9

    def check(self, n_classes: int) -> None:
        if self.combiner != "threshold":
            return
        if n_classes > 2:
            raise InvalidInput("The threshold combiner takes two classes only", field="combiner")
        if 1 in (self.n_members, self.prune_to):
            raise InvalidInput("The threshold combiner needs two members or more", field="combiner")


@parameters
class BaggingParameters(CommitteeParameters):
    """Members fitted on independent subsamples."""

    resampling: Annotated[
        Literal["class_dependent", "classic"],
        Field(description="Draw from each class separately, or from all rows together."),
    ] = "class_dependent"


@parameters
class AdaBoostParameters(BaggingParameters):
    """Each member draws more of the rows that the one before got wrong."""

    voting: Voting = "weighted"


@parameters
class ArcX4Parameters(BaggingParameters):
    """Rows are drawn by how many members have got them wrong."""

    voting: Voting = "majority"


@parameters
class MultiBoostParameters(AdaBoostParameters):
    """Several short runs of AdaBoost, each from random row weights."""


@parameters
class MWBoostParameters(AdaBoostParameters):
    """Boosting in which every misclassified row enters the next round."""


@parameters
class WaggingParameters(CommitteeParameters):
    """Members fitted on the same rows under random weights."""

    noise: Annotated[
        float, Field(gt=0, le=10, description="Standard deviation of the noise on a weight of 1.")
    ] = 2.0


@parameters
class FBaggingParameters(CommitteeParameters):
    """One member for each fuzzy cluster, weighted by the case's distance to its centre."""

    n_members: MemberCount = 20
    voting: Annotated[
        Literal["centres"] | Voting,
        Field(description="`centres` weights by distance to the clusters. Or any other rule."),
    ] = "centres"  # type: ignore[assignment]
    fuzzifier: Annotated[
        float | None,
        Field(gt=1, le=5, description="How far clusters overlap. By default set from the table."),
    ] = None
    delta: Annotated[
        float | None,
        Field(
            ge=0,
            le=1,
            description="A row joins each cluster whose membership is within this share of its "
            "best. By default set so that rows join half the clusters, on average.",
        ),
    ] = None


@parameters
class StackedNetworksParameters(CommitteeParameters):
    """Networks that each favour one class, under a second-level network."""

    n_members: MemberCount = 12
    member: Member = "mlp"
    combiner: Combining = "network"
    bias: Annotated[
        float, Field(ge=1, le=100, description="The weight of a row of the member's own class.")
    ] = 3.0


@parameters
class LogitBoostParameters:
    """An additive logistic model. A member is one step: a regression tree for each class."""

    n_members: MemberCount = 100
    max_depth: Annotated[int, Field(ge=1, le=10, description="The depth of each tree.")] = 2
    learning_rate: Annotated[
        float, Field(gt=0, le=1, description="The share of each step taken; 1 as published.")
    ] = 0.1
    sample_size: SampleSize = None
