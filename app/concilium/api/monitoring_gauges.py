"""The served versions' monitoring, as Prometheus gauges."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from concilium.evaluation.monitoring.state import Monitoring

_GAUGES = {
    "alarms": ("Monitoring's alarms that are raised.", []),
    "review_rate": ("The share of answers that needed review.", []),
    "input_missing": ("The share of recent cases with no value.", ["feature"]),
    "input_shift": ("How far an input has moved from the training rows, from 0 to 1.", ["feature"]),
    "input_alarm": ("1 if an input's values or missingness have drifted.", ["feature"]),
    "prediction_shift": ("How far the mean probabilities are from the class shares.", []),
    "confirmed_share": ("The share of answers with an outcome.", ["predicted"]),
    "live_metric": ("A metric on confirmed cases, and its 95% interval.", ["metric", "bound"]),
}


def gauges(states: list[Monitoring]) -> list[Metric]:
    families = {
        name: GaugeMetricFamily(f"concilium_{name}", meaning, labels=["model", *labels])
        for name, (meaning, labels) in _GAUGES.items()
    }
    for state in states:
        for name, labels, value in _readings(state):
            if value is not None:
                families[name].add_metric([state.model, *labels], value)
    return list(families.values())


def _readings(state: Monitoring) -> Iterator[tuple[str, list[str], float | None]]:
    yield "alarms", [], len(state.alarms)
    yield "review_rate", [], state.review_rate
    yield "prediction_shift", [], state.predictions.shift if state.predictions else None
    for each in state.inputs:
        yield "input_missing", [each.feature], each.missing
        yield "input_shift", [each.feature], each.values.shift
        yield "input_alarm", [each.feature], each.values.alarm or each.missingness.alarm
    for volume in state.classes:
        yield "confirmed_share", [volume.name], volume.confirmed_share
    for metric, estimate in (state.performance.metrics if state.performance else {}).items():
        for bound, value in estimate:
            yield "live_metric", [metric, bound], value
