"""Counts kept for Prometheus, whichever interface asked."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter

REGISTRY = CollectorRegistry()
_ANSWERS = Counter(
    "concilium_answers", "Cases answered.", ["model", "version", "needs_review"], registry=REGISTRY
)


@cache  # Finding a series by its labels costs more than updating it.
def answer_counter(model: str, version: int, needs_review: bool) -> Counter:
    return _ANSWERS.labels(model, version, str(needs_review).lower())
