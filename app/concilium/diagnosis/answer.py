"""What an answer holds, for the library, the API, the console and the cards alike.

These are plain dictionaries at run time: they are ready for JSON, and cost nothing to make.
"""

from typing import Annotated, Literal, NamedTuple, NotRequired

from pydantic import Field, with_config
from typing_extensions import TypedDict

ReasonCode = Literal[
    "several_plausible",
    "overruled",
    "divided",
    "important_missing",
    "out_of_range",
    "unusual",
    "newer_result_passed_over",
]
Probabilities = Annotated[dict[str, float], Field(examples=[{"cirrhosis": 0.74, "healthy": 0.26}])]


@with_config(extra="forbid", use_attribute_docstrings=True)
class NeedForReview(TypedDict):
    needed: bool
    reasons: list[str]
    codes: NotRequired[list[ReasonCode]]
    """One for each reason, in the same order. Answers recorded by release 0.1 have none."""


class CaseWarning(TypedDict):
    feature: str | None
    code: str
    message: str


class Contribution(TypedDict):
    feature: str
    contribution: float


class TypicalCase(TypedDict):
    probability: float
    features: dict[str, str | float | None]


Explanation = TypedDict(
    "Explanation",
    {
        "class": str,
        "probability": float,
        "baseline": TypicalCase,
        "contributions": list[Contribution],
        "exact": bool,
    },
)


@with_config(extra="forbid", use_attribute_docstrings=True)
class NextTest(TypedDict):
    test: str
    features: list[str]
    """Those of its features that are null in this case."""
    cost: float
    information: float
    """The expected fall in doubt about the diagnosis (its entropy), in bits."""
    settles: float
    """The chance that, with its result, one diagnosis alone remains plausible."""
    changes_prediction: float
    """The chance that its result makes another diagnosis the most probable."""
    moves_flag: NotRequired[float]
    """The chance that its result raises or lowers the flag."""
    worthwhile: bool
    """False if its result is unlikely to change the prediction, the set or the flag."""
    message: str
    """What it could change, in a sentence."""


class Advice(TypedDict):
    """The fields that `suggest` adds to a `Summary`."""

    next_tests: list[NextTest]
    next_step: str


@with_config(extra="forbid", use_attribute_docstrings=True)
class Summary(TypedDict):
    """What a model says about one case."""

    prediction: str
    """The most probable class."""
    probabilities: Probabilities
    prediction_set: list[str]
    """The classes that cannot be ruled out, most probable first."""
    agreement: float
    """The share of members that voted for the prediction."""
    review: NeedForReview
    warnings: list[CaseWarning]
    risk: NotRequired[float]
    """One minus the normal classes' probability."""
    flag: NotRequired[bool]
    """Present if the recipe has an operating point."""
    flag_threshold: NotRequired[float]
    """The flag is raised when its classes' summed probability exceeds this."""
    explanation: NotRequired[Explanation]
    """Present if asked for with `explain`."""
    next_tests: NotRequired[list[NextTest]]
    """Present if asked for with `suggest`: most useful for its cost first."""
    next_step: NotRequired[str]
    """With `next_tests`: which to order, or that none is likely to matter."""


@with_config(extra="forbid", use_attribute_docstrings=True)
class Recorded(Summary):
    """A summary as the service records it."""

    id: str
    """The id of its audit record."""
    model: str
    version: int
    case_id: NotRequired[str]
    provenance: NotRequired[list[Literal["imported", "recalibrated", "restated"]]]
    """Present if the version is not simply as it was trained here."""


@with_config(extra="forbid", use_attribute_docstrings=True)
class Member(TypedDict):
    id: str
    vote: str
    weight: float | None
    """Its share in this decision; null where a second-level network decides."""
    probabilities: Probabilities


@with_config(extra="forbid", use_attribute_docstrings=True)
class Answer(Recorded):
    """An answer as it is sent."""

    members: list[Member]


class Scored(NamedTuple):
    """A summary, and the members' votes in their stored form, for `Model.members.render`."""

    summary: Summary
    votes: bytes
