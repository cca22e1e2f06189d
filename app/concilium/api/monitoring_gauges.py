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
    "observed_share": ("The share of confirmed cases with these classes.", ["classes"]),
    "expected_share": ("Those cases' mean probability of these classes.", ["classes"]),
    "live_coverage": ("How often the prediction set holds the true class.", ["class"]),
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
    for tally in state.harm.tallies:
        yield "observed_share", [" | ".join(tally.classes)], tally.observed.value
        yield "expected_share", [" | ".join(tally.classes)], tally.expected
    for name, rate in state.harm.coverage.items():
        yield "live_coverage", [name], rate.live.value
    metrics = {f"flag_{name}": rate.live for name, rate in state.harm.flag.items()}
    metrics |= state.performance.metrics if state.performance else {}
    for metric, estimate in metrics.items():
        for bound, value in estimate:
            yield "live_metric", [metric, bound], value
