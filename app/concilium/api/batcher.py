"""Single cases that arrive together share one pass through the model and one commit.

Nothing waits for company: a batch is whatever arrived while the previous one was being written.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from concilium.errors import Unavailable
from concilium.services.predictions import CASES_A_COMMIT, Answered, Predictions, Question

MOST_WAITING = 2048


class Batcher:
    def __init__(self, predictions: Predictions) -> None:
        self._predictions = predictions
        # A thread of its own, so that uploads and reports cannot take its place.
        self._thread = ThreadPoolExecutor(1, "answers")
        self._waiting: list[tuple[Question, asyncio.Future[Answered]]] = []
        self._draining: asyncio.Task[None] | None = None

    def answer(self, question: Question) -> asyncio.Future[Answered]:
        if len(self._waiting) >= MOST_WAITING:
            raise Unavailable("The server is overloaded. Try again shortly.")
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Answered] = loop.create_future()
        self._waiting.append((question, future))
        if self._draining is None:
            self._draining = loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while batch := self._waiting[:CASES_A_COMMIT]:
            del self._waiting[:CASES_A_COMMIT]
            await self._settle(batch)
        self._draining = None

    async def _settle(self, batch: list[tuple[Question, asyncio.Future[Answered]]]) -> None:
        questions, futures = zip(*batch, strict=True)
        loop = asyncio.get_running_loop()
        try:
            answers = await loop.run_in_executor(self._thread, self._predictions.answer, questions)
        except Exception as error:
            for future in futures:
                if not future.cancelled():
                    future.set_exception(error)
        else:
            for future, answer in zip(futures, answers, strict=True):
                if not future.cancelled():
                    future.set_result(answer)
