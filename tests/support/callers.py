"""Load on a server while a test does something to it."""

import threading

import httpx2

from tests.support.clinic import eventually


class Callers:
    """Threads that repeat `call` until the block ends. `failures` holds responses and errors."""

    def __init__(self, call, count=4):
        self.answers, self.failures = [], []
        self._call = call
        self._done = threading.Event()
        self._threads = [threading.Thread(target=self._keep_calling) for _ in range(count)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        for thread in self._threads:
            thread.join()

    def wait_for_answers(self, more=20):
        wanted = len(self.answers) + more
        eventually(lambda: len(self.answers) >= wanted)

    def _keep_calling(self):
        while not self._done.is_set():
            try:
                response = self._call()
            except httpx2.TransportError as error:
                response = error
            if getattr(response, "is_success", False):
                self.answers.append(response.json())
            else:
                self.failures.append(response)
                self._done.wait(0.02)
