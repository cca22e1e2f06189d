"""What a model said about rows that it had not seen, gathered for a report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from concilium.arrays import Bools, Floats
from concilium.diagnosis.fitting.importance import importance
from concilium.diagnosis.fitting.withholding import withheld_steps
from concilium.diagnosis.model import Model
from concilium.diagnosis.recipe import Recipe
from concilium.diagnosis.scoring.decisions import Decisions
from concilium.diagnosis.scoring.voter import Voter
from concilium.errors import InvalidInput
from concilium.evaluation.held_out import HeldOut
from concilium.evaluation.report.building import build_report
from concilium.evaluation.results import Report
from concilium.evaluation.statistics.diversity import diversity
from concilium.tables.dataset import Dataset
from concilium.tables.identity import patients_of, seen
from concilium.tables.schema import Schema

_ROWS_FOR_DIVERSITY = 1000
_RARE = 0.02  # A share of patients whose values equal another's.


class Unseen(NamedTuple):
    """The rows of a dataset that can test a model, coded for it."""

    dataset: Dataset
    about: dict[str, Any]
    """The fields of a `HeldOut` that say which rows they are, and which were left out."""


def validate(
    model: Model, external: Dataset, training: Dataset | None, also_seen: Sequence[Dataset] = ()
) -> Report:
    """The model's report on another dataset, without the rows and patients that it has seen.

    `also_seen` are the datasets that it was recalibrated on.
    """
    unseen = unseen_rows(model, external, training, also_seen)
    return report_on(replace(hold_out(model, unseen.dataset), **unseen.about), model.recipe)


def unseen_rows(
    model: Model, external: Dataset, training: Dataset | None, also_seen: Sequence[Dataset]
) -> Unseen:
    """Refuses a dataset that has none."""
    aligned, notices = external.aligned_to(model.schema)
    notes = [notice.message for notice in notices]
    if training is None:
        notes.append(
            "The training rows are not at hand, so whether these rows overlap them is not known."
        )
    same, known = np.zeros((2, len(aligned.y)), dtype=bool)
    matched = True
    for earlier in [*also_seen] if training is None else [training, *also_seen]:
        ours, theirs = on_common_features(external, earlier, model.schema)
        met = seen(ours, theirs)
        by_chance = _match_by_chance(met.row, theirs, earlier)
        if by_chance:
            met = met._replace(row=met.row & met.patient)
        same, known = same | met.row, known | met.either
        both_name_patients = bool(patients_of(ours) and patients_of(theirs))
        matched &= both_name_patients
        if (theirs.coarse or by_chance) and not both_name_patients:
            notes.append(
                "Many patients have the same values, so without patient ids a partial overlap "
                "with the training rows cannot be seen."
            )
    if known.all():
        raise InvalidInput(
            "Every row of this dataset is in the model's training set, or is of a patient who is, "
            "so none can test it. If two hospitals number their patients alike, register this "
            "one's with a prefix.",
            field="dataset",
        )
    about = {
        "rows": np.flatnonzero(~known),
        "notes": list(dict.fromkeys(notes)),
        "overlap": int(known.sum()) if training or known.any() else None,
        "returning": int((known & ~same).sum()) or (0 if matched else None),
    }
    return Unseen(aligned.take(~known), about)


def _match_by_chance(matched: Bools, narrowed: Dataset, whole: Dataset) -> bool:
    """Whether rows match little more often than the earlier patients do on these few features."""
    patients = np.unique(whole.groups, return_index=True)[1]
    alike = np.unique(narrowed.row_keys[patients], return_counts=True)[1]
    chance = alike[alike > 1].sum() / len(patients)
    return narrowed is not whole and chance > _RARE and matched.mean() < (1 + chance) / 2


def on_common_features(
    external: Dataset, earlier: Dataset, fallback: Schema
) -> tuple[Dataset, Dataset]:
    """On all the earlier features if possible: a model's few tests may be equal by chance."""
    try:
        return external.aligned_to(earlier.schema)[0], earlier
    except InvalidInput:
        return external.aligned_to(fallback)[0], earlier.aligned_to(fallback)[0]


def hold_out(model: Model, dataset: Dataset) -> HeldOut:
    """The model's answers, as served, for another dataset that is aligned to its schema."""
    return as_held_out(
        dataset,
        model.recipe,
        model.decide(dataset.X),
        floors=model.cutoffs.floors,
        importance=importance(model.predictor.at_medians, dataset, model.recipe.seed)[None],
        diversity=member_diversity(model.voter, dataset),
        withheld=list(withheld_steps(model.predictor, model.decider, dataset, 1)),
    )


def report_for(model: Model, held_out: HeldOut) -> Report:
    """The report of a trained model, or of its `with_prevalence`, from `Trained.held_out`."""
    return report_on(_restated(model, held_out), model.recipe)


def report_on(held_out: HeldOut, recipe: Recipe) -> Report:
    """With the recipe's subgroups and scores."""
    return build_report(held_out, recipe.seed, recipe.subgroups, recipe.scores)


def _restated(model: Model, held_out: HeldOut) -> HeldOut:
    """Every probability, at the prevalence that the recipe states."""
    shares, decider = model.recipe.stated_shares(model.schema), model.decider
    if shares is None:
        return held_out

    def decided(answers: Any) -> dict[str, Any]:
        decisions = Decisions(answers.probabilities, answers.sets, answers.flags)
        return decider.restate_decisions(decisions)._asdict()

    others: dict[str, Any] = {
        name: decider.restate(other)
        for name in ("baseline", "original")
        if (other := getattr(held_out, name)) is not None
    }
    if ladder := held_out.ladder:
        steps = np.array([decider.restate(step) for step in ladder.probabilities])
        others["ladder"] = replace(ladder, probabilities=steps)
    return replace(
        held_out,
        **decided(held_out),
        **others,
        prevalence=dict(zip(model.schema.classes, shares, strict=True)),
        withheld=[replace(step, **decided(step)) for step in held_out.withheld],
        apart=held_out.apart and _restated(model, held_out.apart),
    )


def as_held_out(
    dataset: Dataset, recipe: Recipe, decisions: Decisions, floors: Floats, **more: Any
) -> HeldOut:
    return HeldOut(
        dataset,
        *decisions,
        coverage=recipe.coverage,
        uncalibrated=[dataset.schema.classes[k] for k in np.flatnonzero(floors == 0)],
        flagged_classes=recipe.flagged_classes(dataset.schema),
        **more,
    )


def member_diversity(voter: Voter, dataset: Dataset) -> dict[str, float | None]:
    rows = np.random.default_rng(0).permutation(len(dataset.y))[:_ROWS_FOR_DIVERSITY]
    chunks = np.array_split(dataset.X[rows], len(rows) // 100 + 1)
    votes = np.concatenate([voter.vote(X).members.argmax(axis=2) for X in chunks])
    return diversity(votes == dataset.y[rows, None])
