"""Each caller's share of one process, so that none can stall the others.

A request holds memory only for the bytes that have come, and takes a turn at the threads only once
they all have. So a body that never comes costs nothing. Slow kinds of work have lanes of their own,
so that a caller's uploads do not stall even that caller's other requests.
"""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from concilium.api.bodies import MEGABYTE, SLOWEST_BYTES_A_SECOND, SMALL, Body
from concilium.errors import Unavailable
from concilium.services.access.patience import client_has_gone, stop_if_abandoned

MOST_REQUESTS = 256
READER_PATIENCE_SECONDS = 60.0


@dataclass
class _Share:
    turns: asyncio.Semaphore
    requests: int = 0
    size: int = 0


class Lane:
    """One kind of request. `turns` and `megabytes` are each caller's."""

    def __init__(self, turns: int, all_turns: int, megabytes: int, all_megabytes: int) -> None:
        self._turns = turns
        self.all_turns = asyncio.Semaphore(all_turns)
        self._room, self._free = megabytes * MEGABYTE, all_megabytes * MEGABYTE
        self._shares: dict[str, _Share] = {}

    @contextmanager
    def joined_by(self, caller: str) -> Iterator[_Share]:
        share = self._shares.setdefault(caller, _Share(asyncio.Semaphore(self._turns)))
        if share.requests >= MOST_REQUESTS:
            raise Unavailable("Too many of your requests are waiting. Try again shortly.")
        share.requests += 1
        try:
            yield share
        finally:
            share.requests -= 1
            if not share.requests:
                del self._shares[caller]

    def hold(self, share: _Share, size: int) -> None:
        if share.size + size > self._room:
            raise Unavailable("Your other requests fill your share of memory. Try again shortly.")
        if size > self._free:
            raise Unavailable("The server is overloaded. Try again shortly.")
        share.size += size
        self._free -= size

    def release(self, share: _Share, size: int) -> None:
        share.size -= size
        self._free += size


class Lanes:
    """Their turns add up to fewer than the 40 threads that routes and pages run on."""

    def __init__(self, max_upload_mb: int) -> None:
        upload_and_batch = max_upload_mb + 32
        self.bulk = Lane(2, 6, upload_and_batch, 2 * upload_and_batch)
        self.slow_cases = Lane(2, 6, 32, 128)
        self.ordinary = Lane(6, 26, 64, 256)


class Intake:
    """One request's way in: its body, its turn, and a watch on its client."""

    def __init__(self, scope: Scope, body: Body, lane: Lane, receive: Receive, send: Send) -> None:
        self._scope, self._body, self._lane = scope, body, lane
        self._receive, self._send = receive, send
        self._pieces: deque[bytes] = deque()
        self._held: ExitStack | None = None  # Most single cases never hold anything.
        self._has_begun = False
        self._size = self._last_sent = 0

    async def read(self) -> deque[bytes]:
        """The whole body, in pieces."""
        body = self._body
        while body.has_more:
            self._pieces.append(piece := await body.next_piece())
            if body.size > SMALL:
                self._join()
                self._lane.hold(self._share, len(piece))
                self._size += len(piece)
        return self._pieces

    async def take_turn(self) -> None:
        """Wait behind the caller's own requests. One whose client leaves is never begun."""
        held = self._join()
        self._gone, self._has_begun = asyncio.Event(), True
        held.callback(asyncio.create_task(self._watch()).cancel)
        # Cleared at the end, since the connection's next request may inherit this context.
        client_has_gone.set(self._gone.is_set)
        held.callback(self._gone.clear)
        self._at_work = held.enter_context(ExitStack())
        await self._share.turns.acquire()
        held.callback(self._share.turns.release)
        await self._lane.all_turns.acquire()
        self._at_work.callback(self._lane.all_turns.release)
        stop_if_abandoned()

    async def begin(self) -> None:
        """`read`, then `take_turn`."""
        if not await self.read():
            self._pieces.append(b"")
        await self.take_turn()

    async def receive(self) -> Message:
        """For the application."""
        if not self._has_begun:
            await self.begin()
        if self._pieces:
            piece = self._pieces.popleft()
            return {"type": "http.request", "body": piece, "more_body": bool(self._pieces)}
        await self._gone.wait()
        return {"type": "http.disconnect"}

    async def send(self, message: Message) -> None:
        """For the application. A slow reader keeps only its own turn, and that not for long."""
        if self._has_begun:
            self._at_work.close()
        # Sending waits until the previous piece has been read, however large that was.
        patience = READER_PATIENCE_SECONDS + self._last_sent / SLOWEST_BYTES_A_SECOND
        self._last_sent = len(message.get("body", b""))
        try:
            async with asyncio.timeout(patience):
                await self._send(message)
        except TimeoutError:
            raise ClientDisconnect from None

    def leave(self) -> None:
        """Give back whatever is held."""
        if self._held:
            self._lane.release(self._share, self._size)
            self._held.close()

    def _join(self) -> ExitStack:
        if self._held is None:
            held = ExitStack()
            self._share = held.enter_context(self._lane.joined_by(_caller(self._scope)))
            self._held = held
        return self._held

    async def _watch(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._gone.set()


def _caller(scope: Scope) -> str:
    """Until the console knows whose session it is, an address stands for the caller."""
    return str(scope.get("auth") or (scope.get("client") or [""])[0])
