"""Waking the loops that wait for the store to change, so that none need ask while it has nothing to do."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from weakref import WeakSet

from bot.store.db.errors import StoreAway

POLL_EVERY = 1  # Seconds. Another process may write, and so may a transaction that does not touch the outbox.
IDLE = 60  # Seconds after which a loop looks again, although nothing was written and nothing falls due.


class Changes:
    def __init__(self, read_version: Callable[[], Awaitable[str]]) -> None:
        """`read_version` gives a text that differs after every write."""
        self._read_version, self._version = read_version, ""
        self._signals: WeakSet[asyncio.Event] = WeakSet()
        self._polling = asyncio.Lock()

    def subscribe(self) -> "Subscription":
        self._signals.add(signal := asyncio.Event())
        return Subscription(signal, self._poll)

    def announce(self) -> None:
        for signal in self._signals:
            signal.set()

    async def _poll(self) -> None:
        async with self._polling:  # One waiting loop asks for all.
            while True:
                await asyncio.sleep(POLL_EVERY)
                with suppress(StoreAway):  # The store reports its own outage.
                    if (version := await self._read_version()) != self._version:
                        self._version = version
                        self.announce()


class Subscription:
    def __init__(self, signal: asyncio.Event, poll: Callable[[], Coroutine[None, None, None]]) -> None:
        self._signal, self._poll = signal, poll

    def wake(self) -> None:
        self._signal.set()

    async def wait(self, seconds: float = POLL_EVERY) -> None:
        """Until something is written, or for `seconds`. A change to the outbox in this process ends it at once."""
        async with asyncio.TaskGroup() as tasks:
            polling = tasks.create_task(self._poll()) if seconds > POLL_EVERY else None
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._signal.wait()
            self._signal.clear()
            if polling:
                polling.cancel()
