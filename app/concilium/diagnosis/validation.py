"""What a model said about rows that it had not seen, gathered for a report."""

from dataclasses import replace
from typing import Any

import numpy as np

from concilium.arrays import Floats
from concilium.diagnosis.fitting.importance import importance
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
from concilium.tables.identity import patients_of, share_a_patient, twins

_ROWS_FOR_DIVERSITY = 1000


def validate(model: Model, external: Dataset, training: Dataset | None) -> Report:
    """The model's report on another dataset, without the rows that `training` holds too."""
    unseen, notices = external.aligned_to(model.schema)
    notes, overlap = [notice.message for notice in notices], None
    if training is None:
        notes.append(
            "The training rows are not at hand, so whether these rows overlap them is not known."
        )
    else:
        aligned, unseen = unseen, _without(unseen, training)
        overlap = len(aligned.y) - len(unseen.y)
        if training.coarse and not (patients_of(aligned) and patients_of(training)):
            notes.append(
                "Many patients have the same values, so without patient ids a partial overlap "
                "with the training rows cannot be seen."
            )
        if shared := patients_of(unseen) & patients_of(training):
            notes.append(
                f"{len(shared):,} patient ids occur in the training set too. If they are the same "
                "people, the figures flatter the model."
            )
    held_out = replace(hold_out(model, unseen), notes=notes, overlap=overlap)
    return build_report(held_out, model.recipe.seed, model.recipe.subgroups)


def hold_out(model: Model, dataset: Dataset) -> HeldOut:
    """The model's answers, as served, for another dataset that is aligned to its schema."""
    return as_held_out(
        dataset,
        model.recipe,
        model.decide(dataset.X),
        floors=model.cutoffs.floors,
        importance=importance(model.predict_proba, dataset, model.recipe.seed)[None],
        diversity=member_diversity(model.voter, dataset),
    )


def report_for(model: Model, held_out: HeldOut) -> Report:
    """The report of a trained model, or of its `with_prevalence`, from `Trained.held_out`."""
    recipe, schema = model.recipe, model.schema
    if shares := recipe.stated_shares(schema):
        assert held_out.sets is not None
        served, sets, flags = model.decider.restate_decisions(
            Decisions(held_out.probabilities, held_out.sets, held_out.flags)
        )
        held_out = replace(
            held_out,
            probabilities=served,
            sets=sets,
            flags=flags,
            baseline=None
            if held_out.baseline is None
            else model.decider.restate(held_out.baseline),
            prevalence=dict(zip(schema.classes, shares, strict=True)),
        )
    return build_report(held_out, recipe.seed, recipe.subgroups)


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


def _without(dataset: Dataset, training: Dataset) -> Dataset:
    places = twins(dataset, training)
    seen = places >= 0
    if training.coarse:
        # Equal values prove nothing here. It takes the patient's id, or the whole table again.
        repeats_it = np.array_equal(dataset.y[seen], training.y[places[seen]])
        if not repeats_it or seen.sum() < min(len(dataset.y), len(training.y)):
            seen = share_a_patient(dataset, training)
    if seen.all():
        raise InvalidInput(
            "Every row of this dataset is in the model's training set, so none can test it.",
            field="dataset",
        )
    return dataset.take(~seen)
