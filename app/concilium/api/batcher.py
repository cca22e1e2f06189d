"""Single cases that arrive together share one pass through the model and one commit.

Nothing waits for company that has not arrived: a batch is whatever came while the previous one was
being written, and while those requests were being read.
Parsing and rendering are done for the whole batch too, since a short loop stays in the
processor's cache and runs about twice as fast.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from concilium.errors import InvalidInput, Unavailable
from concilium.services.answering.predictions import (
    CASES_A_COMMIT,
    Asking,
    Predictions,
    Question,
    ask,
)

MOST_WAITING = 2048
_TURNS_TO_ARRIVE = 2  # The loop reads a request in one turn, and begins it in the next.
Reply = asyncio.Future[bytes | Question]
Result = bytes | Question | Exception


class Batcher:
    def __init__(self, predictions: Predictions) -> None:
        self._predictions = predictions
        # A thread of its own, so that uploads and reports cannot take its place.
        self._thread = ThreadPoolExecutor(1, "answers")
        self._waiting: dict[tuple[str, str], list[tuple[Asking, Reply]]] = {}
        self._loop: asyncio.AbstractEventLoop | None = None  # Set while there is work.
        self._arrivals = 0
        self._is_crowded = False

    def answer(self, asking: Asking) -> Reply:
        """The answer's JSON; or the checked question, if it would hold up the rest of its batch."""
        caller = asking[1]
        own = self._waiting.setdefault((caller.id, caller.name), [])
        if len(own) * len(self._waiting) >= MOST_WAITING:
            raise Unavailable("The server is overloaded. Try again shortly.")
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            self._loop.call_soon(self._gather)
        reply: Reply = self._loop.create_future()
        own.append((asking, reply))
        self._arrivals += 1
        return reply

    def _gather(self, counted: int = 0, idle_turns: int = 0) -> None:
        """Let the event loop read the requests that have reached it, and then start a batch.

        A commit costs as much as five cases, and two busy threads only slow each other.
        """
        loop = asyncio.get_running_loop()
        idle_turns = idle_turns + 1 if self._arrivals == counted else 0
        if not self._waiting:
            self._loop = None
        elif self._is_crowded and self._arrivals < CASES_A_COMMIT and idle_turns < _TURNS_TO_ARRIVE:
            loop.call_soon(self._gather, self._arrivals, idle_turns)
        else:
            askings, replies = zip(*self._next_batch(), strict=True)
            self._arrivals, self._is_crowded = 0, len(replies) > 1
            self._thread.submit(self._work, loop, askings, replies)

    def _next_batch(self) -> list[tuple[Asking, Reply]]:
        """As many from each caller, so that one caller's flood is not ahead of another's case."""
        callers = list(islice(self._waiting, CASES_A_COMMIT))
        each, batch = CASES_A_COMMIT // len(callers), []
        for caller in callers:
            own = self._waiting.pop(caller)
            batch += own[:each]
            if len(own) > each:
                self._waiting[caller] = own[each:]
        return batch

    def _work(
        self,
        loop: asyncio.AbstractEventLoop,
        askings: tuple[Asking, ...],
        replies: tuple[Reply, ...],
    ) -> None:
        results: list[Result]
        try:
            results = self._answer(askings)
        except Exception as error:
            results = [error] * len(replies)
        loop.call_soon_threadsafe(self._settle, replies, results)

    def _answer(self, askings: tuple[Asking, ...]) -> list[Result]:
        results: list[Result] = []
        quick: dict[int, Question] = {}
        for place, asking in enumerate(askings):
            try:
                results.append(question := ask(*asking))
                if not question.is_slow:
                    quick[place] = question
            except InvalidInput as refusal:
                results.append(refusal)
        for place, answer in zip(quick, self._predictions.answer([*quick.values()]), strict=True):
            results[place] = answer.to_json()
        return results

    def _settle(self, replies: tuple[Reply, ...], results: list[Result]) -> None:
        for reply, result in zip(replies, results, strict=True):
            if reply.cancelled():
                continue
            if isinstance(result, Exception):
                reply.set_exception(result)
            else:
                reply.set_result(result)
        # After those answers are sent, so that sending does not contend with the next batch.
        asyncio.get_running_loop().call_soon(self._gather)
