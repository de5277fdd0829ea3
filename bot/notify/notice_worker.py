"""Sends one outlet its notices."""

import asyncio
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from bot.config import Config
from bot.model.errors import PermanentError, RetryableError
from bot.model.notice import Notice, Queued
from bot.model.settings.outlets import OutletSettings
from bot.notify.notices import NoticeWriter
from bot.notify.worker import DeliveryTiming, Worker
from bot.ports import Outlet
from bot.store.db.changes import IDLE, POLL_EVERY
from bot.store.db.database import Store
from bot.store.db.errors import StoreAway
from bot.store.notices import NoticeQueue
from bot.store.transaction import Transaction

_REST = 10  # Times as long as a comparison took, since each reads all open incidents and a storm has thousands.
_LONGEST_REST = 5  # Seconds.


class NoticeWorker(Worker):
    def __init__(
        self,
        config: Config,
        store: Store,
        settings: OutletSettings,
        outlet: Outlet,
        timing: DeliveryTiming | None = None,
    ) -> None:
        super().__init__(f"delivery to {settings.id}", store, timing)
        self._cluster, self._id, self._outlet = config.cluster.name, settings.id, outlet
        self._writer = NoticeWriter(config, settings, outlet.abilities)
        self._has_started = False

    async def run(self) -> None:
        await self._store.insist(self._catch_up)
        self._has_started = True
        # Apart from the sending, so that nothing is missed while the service hangs.
        writing = asyncio.create_task(self._keep_writing())
        try:
            changes = self._store.subscribe()
            writing.add_done_callback(lambda _: changes.wake())
            while not writing.done():
                self._is_idle = False
                with suppress(RetryableError):  # The store reports its own outage.
                    await self._send_all()
                await changes.wait(IDLE if self._is_idle else POLL_EVERY)
            writing.result()
        finally:
            writing.cancel()

    async def drain(self) -> None:
        await self._store.run(self._catch_up)
        self._has_started = True
        await self._send_all()

    async def _keep_writing(self) -> None:
        changes = self._store.subscribe()
        while True:
            is_idle = False
            with suppress(RetryableError):
                await asyncio.sleep(min(_REST * await self._store.run(self._catch_up), _LONGEST_REST))
                is_idle = self._writer.is_idle
            await changes.wait(IDLE if is_idle else POLL_EVERY)

    def _catch_up(self, tx: Transaction) -> float:
        """Returns the processor time that it took."""
        started, is_start = time.thread_time(), not self._has_started
        if is_start:
            self._queue(tx).resume()
        self._writer.catch_up(tx, is_start=is_start)
        return time.thread_time() - started

    async def _send_all(self) -> None:
        if self._failures and time.monotonic() >= self._send_at:
            await self._store.run(self._catch_up)  # Nobody is to be woken for what has ended meanwhile.
        while time.monotonic() >= self._send_at and (queued := await self._store.run(self._take)):
            with self.watchdog.step() as beat:
                await self._attempt(queued, beat)

    def _take(self, tx: Transaction) -> Queued | None:
        queue = self._queue(tx)
        queued = queue.take()
        self._is_idle = queued is None and queue.is_idle()
        return queued

    async def _attempt(self, queued: Queued, beat: Callable[[], None]) -> None:
        try:
            await self._send(queued.notice)
        except (RetryableError, PermanentError) as error:
            note = partial(self._note_failure, queued)
            await self._failed(error, f"a notice for {self._id}", queued.failures, note)
            return
        while True:  # Another try would repeat the message, so wait for the store.
            with suppress(StoreAway):
                await self._store.run(lambda tx: self._queue(tx).delivered(queued.notice))
                break
            beat()
            await asyncio.sleep(1)
        await self._answered()

    async def _send(self, notice: Notice) -> None:
        try:
            await self._outlet.send(notice)
        except (RetryableError, PermanentError):
            raise
        except Exception as error:
            # A library's message may quote the address, which holds the secret.
            frame = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{type(error).__name__} in {frame.name}, line {frame.lineno}"
            raise PermanentError(f"Outlet {self._id} met an unexpected error: {where}.") from None

    def _note_failure(self, queued: Queued, tx: Transaction, wait: float, trouble: str | None) -> None:
        self._queue(tx).failed(queued.notice, wait, trouble)

    def _retry_all(self, tx: Transaction) -> None:
        self._queue(tx).retry_all()

    def _park_all(self, tx: Transaction, trouble: str) -> None:
        self._queue(tx).park_all(trouble)

    def _queue(self, tx: Transaction) -> NoticeQueue:
        return tx.notices.of(self._cluster, self._id)
