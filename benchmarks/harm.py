"""How well the alarms on confirmed cases tell harm from chance, on real tables.

python -m benchmarks.harm DATA_FOLDER [--method bagging]
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

from benchmarks.shared_tables import load_table, table_names
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.training import train
from concilium.evaluation.monitoring import harm
from concilium.evaluation.monitoring.drift import DriftReference

LOOKS, LOOK_EVERY, TRIALS = 30, 50, 20
EXPECTED, OBSERVED, WITHIN = 0.147, 0.342, 300


class Watch:
    """A version trained on half of a table's patients, with its answers to the others."""

    def __init__(self, dataset, method, random):
        earlier = random.permutation(dataset.groups.max() + 1)[dataset.groups] % 2 == 0
        counts = np.bincount(dataset.y)
        self.ill = 1 if len(counts) == 2 and counts[1] < counts[0] else int(counts.argmin())
        point = {"sensitivity": 0.9, "positive": [dataset.schema.classes[self.ill]]}
        can_flag = counts[self.ill] >= 40
        recipe = Recipe(method=method, operating_point=point if can_flag else None)
        trained = train(dataset.take(earlier), recipe)
        self.model, self.report = trained.model, trained.report
        self.trained_on = DriftReference.of(dataset.take(earlier)).patients
        self.later = dataset.take(random.permutation(np.flatnonzero(~earlier)))

    def answers(self, model):
        probabilities, sets, flags = model.decide(self.later.X)
        flags = np.zeros(len(sets), bool) if flags is None else flags
        return harm.Checked(
            harm.Answers(probabilities, sets, flags), self.later.y, self.later.groups
        )

    def alarms(self, recent, checked):
        schema = self.model.schema
        return list(
            harm.sentences(
                harm.tallies(schema, checked, self.trained_on),
                harm.flag_rates(schema.classes, self.report, recent, checked),
                harm.coverage(schema.classes, self.report, recent, checked),
            )
        )


def false_alarms(watch, random):
    """By who gets confirmed, the alarms at any look as the other half's cases come in."""
    cases = watch.answers(watch.model).take(slice(LOOKS * LOOK_EVERY))
    risk = cases.answers.probabilities[:, watch.ill]
    called_ill = cases.answers.flags | (cases.answers.probabilities.argmax(axis=1) == watch.ill)
    chances = {
        "Everyone": np.ones_like(risk),
        "Those called ill, and a tenth of the others": np.where(called_ill, 1, 0.1),
        "Each as likely as their risk": risk,
    }
    found = {}
    for who, chance in chances.items():
        confirmed = np.flatnonzero(random.random(len(risk)) < chance)
        looks = [
            watch.alarms(
                cases.answers.take(slice(end)), cases.take(confirmed[confirmed < end][::-1])
            )
            for end in range(LOOK_EVERY, len(risk) + LOOK_EVERY, LOOK_EVERY)
            if (confirmed < end).any()
        ]
        found[who] = next(filter(None, looks), [])
    return found


def caught(watch, random):
    """How often it alarms when the version is told too low a prevalence. None if it cannot be."""
    classes, y = watch.model.schema.classes, watch.later.y
    if len(classes) != 2:
        return None
    weights = np.where(y == watch.ill, OBSERVED, 1 - OBSERVED) / np.bincount(y)[y]

    def told(share):
        shares = {classes[watch.ill]: share, classes[1 - watch.ill]: 1 - share}
        return watch.answers(watch.model.with_prevalence(shares))

    def excess(share):
        return weights @ told(share).answers.probabilities[:, watch.ill] - EXPECTED

    if excess(1e-3) > 0:
        return None
    cases = told(brentq(excess, 1e-3, 0.9))
    samples = (cases.take(random.choice(len(y), WITHIN, p=weights)) for _ in range(TRIALS))
    # Each draw stands for another patient.
    distinct = (each._replace(patients=np.arange(WITHIN)) for each in samples)
    return sum(bool(watch.alarms(each.answers, each)) for each in distinct)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--method", default="auto")
    asked, random = parser.parse_args(), np.random.default_rng(0)
    names, false, hits = table_names(asked.data), Counter(), []
    for name in names:
        watch = Watch(load_table(asked.data, name).dataset, asked.method, random)
        alarms, hit = false_alarms(watch, random), caught(watch, random)
        false.update({who: bool(found) for who, found in alarms.items()})
        hits += [] if hit is None else [hit]
        print(
            name, watch.trained_on, hit, *(found for found in alarms.values() if found), flush=True
        )
    for who, count in false.items():
        print(f"Confirmed: {who}. Tables with an alarm: {count} of {len(names)}")
    print(f"Caught within {WITHIN}: {sum(hits)} of {len(hits) * TRIALS}, on {len(hits)} tables")


if __name__ == "__main__":
    main()
