"""Finding in the audit trail the answers that are one case, by the rule in `tables.identity`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import AfterValidator
from sqlalchemy.orm import InstrumentedAttribute, Session

from concilium.services.shapes import Label
from concilium.storage.rows.records import OutcomeRow, PredictionRow
from concilium.storage.rows.registry import ModelRow
from concilium.storage.wiping.postgresql import prefer_indexes
from concilium.tables import identity
from concilium.tables.identity import Asked, OneCase

VALUES_A_QUERY = 500

_ASKED = sa.select(*(getattr(PredictionRow, field) for field in Asked._fields))


def _respelt(text: str) -> str:
    if respelt := identity.normal_id(text):
        return respelt
    raise ValueError("an id cannot be blank")


SoughtId = Annotated[Label, AfterValidator(_respelt)]
"""A patient's or a case's id in a request, spelt as the records spell it."""


def rows_with(
    session: Session,
    query: sa.Select[*tuple[Any, ...]],
    column: InstrumentedAttribute[Any],
    values: Iterable[str],
) -> Iterator[Any]:
    """The query's rows that have any of the values, however many, in an indexed column."""
    if wanted := sorted(set(values)):
        prefer_indexes(session)
    for start in range(0, len(wanted), VALUES_A_QUERY):
        yield from session.execute(query.where(column.in_(wanted[start : start + VALUES_A_QUERY])))


class Cases:
    """The cases that one piece of work has looked up. It reads each case id's answers once."""

    def __init__(self, session: Session) -> None:
        self._session = session
        firsts = sa.select(ModelRow.name, ModelRow.first_version)
        self._first_versions: dict[str, int] = dict(session.execute(firsts).all())
        self._by_answer: dict[str, OneCase] = {}
        self._by_case_id: dict[str, list[OneCase]] = {}

    def of_answers(self, ids: Collection[str]) -> dict[str, OneCase]:
        """Each answer's case. An id that no record has is left out."""
        self._read(PredictionRow.id, set(ids).difference(self._by_answer))
        return {id_: self._by_answer[id_] for id_ in ids if id_ in self._by_answer}

    def of_patients(self, patients: Iterable[str]) -> list[OneCase]:
        """Of every model."""
        named = self._read(PredictionRow.patient_id, patients)
        return distinct(self._by_answer[id_] for id_ in named if id_ in self._by_answer)

    def under(self, model: str, case_ids: Collection[str]) -> dict[str, list[OneCase]]:
        """The model's cases under each case id."""
        self._read_case_ids(case_ids)
        return {
            case_id: [case for case in self._by_case_id[case_id] if self.is_of(model, case)]
            for case_id in case_ids
        }

    def met(self) -> list[OneCase]:
        """Those that were asked for so far, and the others under their case ids."""
        return distinct(self._by_answer.values())

    def is_of(self, model: str, case: OneCase) -> bool:
        """A retired model's cases are not those of a later model with its name."""
        return self._owner(case.answers[0]) == (model, True)

    def _read(self, column: InstrumentedAttribute[Any], values: Iterable[str]) -> list[str]:
        answers = self._answers(column, values)
        self._read_case_ids({answer.case_id for answer in answers if answer.case_id})
        for answer in answers:
            if not answer.case_id:
                self._by_answer[answer.id] = OneCase(answer.patient_id, [answer])
        return [answer.id for answer in answers]

    def _read_case_ids(self, case_ids: Iterable[str]) -> None:
        unread = set(case_ids).difference(self._by_case_id)
        apart = defaultdict(list)
        for answer in self._answers(PredictionRow.case_id, unread):
            apart[str(answer.case_id), self._owner(answer)].append(answer)
        self._by_case_id.update((case_id, []) for case_id in unread)
        for (case_id, _), answers in apart.items():
            for case in identity.cases(answers):
                self._by_case_id[case_id].append(case)
                self._by_answer.update((answer.id, case) for answer in case.answers)

    def _answers(self, column: InstrumentedAttribute[Any], values: Iterable[str]) -> list[Asked]:
        return list(map(Asked._make, rows_with(self._session, _ASKED, column, values)))

    def _owner(self, answer: Asked) -> tuple[str, bool]:
        return answer.model, answer.version >= self._first_versions.get(answer.model, 1)


def first_id(case: OneCase) -> str:
    """What tells a case from the others within one piece of work."""
    return case.answers[0].id


def distinct(cases: Iterable[OneCase]) -> list[OneCase]:
    return list({first_id(case): case for case in cases}.values())


def outcomes_of(session: Session, cases: Iterable[OneCase]) -> dict[str, list[OutcomeRow]]:
    """Each case's outcomes, oldest first, by `first_id`."""
    owners = {answer.id: first_id(case) for case in distinct(cases) for answer in case.answers}
    histories: dict[str, list[OutcomeRow]] = {first: [] for first in owners.values()}
    rows = rows_with(session, sa.select(OutcomeRow), OutcomeRow.prediction_id, owners)
    for (row,) in sorted(rows, key=lambda row: row[0].id):
        histories[owners[row.prediction_id]].append(row)
    return histories
