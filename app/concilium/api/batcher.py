"""Single cases that arrive together share one pass through the model and one commit.

Nothing waits for company: a batch is whatever arrived while the previous one was being written.
Parsing and rendering are done for the whole batch too, since a short loop stays in the
processor's cache and runs about twice as fast.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from concilium.errors import InvalidInput, Unavailable
from concilium.services.answering.predictions import CASES_A_COMMIT, Answered, Asking, Predictions

MOST_WAITING = 2048
Result = bytes | Exception


class Batcher:
    def __init__(self, predictions: Predictions) -> None:
        self._predictions = predictions
        # A thread of its own, so that uploads and reports cannot take its place.
        self._thread = ThreadPoolExecutor(1, "answers")
        self._waiting: list[tuple[Asking, asyncio.Future[bytes]]] = []
        self._loop: asyncio.AbstractEventLoop | None = None  # Set while there is work.

    def answer(self, asking: Asking) -> asyncio.Future[bytes]:
        if len(self._waiting) >= MOST_WAITING:
            raise Unavailable("The server is overloaded. Try again shortly.")
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            self._loop.call_soon(self._dispatch)
        future: asyncio.Future[bytes] = self._loop.create_future()
        self._waiting.append((asking, future))
        return future

    def _dispatch(self) -> None:
        if not self._waiting:
            self._loop = None
            return
        askings, futures = zip(*self._waiting[:CASES_A_COMMIT], strict=True)
        del self._waiting[:CASES_A_COMMIT]
        self._thread.submit(self._work, asyncio.get_running_loop(), askings, futures)

    def _work(
        self,
        loop: asyncio.AbstractEventLoop,
        askings: tuple[Asking, ...],
        futures: tuple[asyncio.Future[bytes], ...],
    ) -> None:
        results: list[Result]
        try:
            results = list(map(_rendered, self._predictions.answer_all(askings)))
        except Exception as error:
            results = [error] * len(futures)
        loop.call_soon_threadsafe(self._settle, futures, results)

    def _settle(self, futures: tuple[asyncio.Future[bytes], ...], results: list[Result]) -> None:
        for future, result in zip(futures, results, strict=True):
            if future.cancelled():
                continue
            if isinstance(result, bytes):
                future.set_result(result)
            else:
                future.set_exception(result)
        # After those answers are sent, so that sending does not contend with the next batch.
        asyncio.get_running_loop().call_soon(self._dispatch)


def _rendered(result: Answered | InvalidInput) -> Result:
    return result.to_json() if isinstance(result, Answered) else result
