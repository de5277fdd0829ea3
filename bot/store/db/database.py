"""Opening the database, and running transactions off the event loop."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from sqlalchemy.exc import DBAPIError

from bot.store.db.backend import opened
from bot.store.db.changes import Changes, Subscription
from bot.store.db.errors import StoreAway, Unconfirmed
from bot.store.db.turns import Turns
from bot.store.transaction import Transaction

log = logging.getLogger(__name__)

T = TypeVar("T")
_SLOW = 2  # Seconds. After a failure that took this long, the transactions queued behind it fail at once.
_REPORT_EVERY = 60


class Store:
    def __init__(
        self, url: str, cluster: str = "", *, is_bot: bool = False, create: bool = True, well_after: float = 10
    ) -> None:
        # Seconds without a failure before an outage is over. On a full disk reads still work, so one proves nothing.
        self._well_after = well_after
        self._backend = opened(url, "store.url", bot_of=cluster if is_bot else None, create=create)
        self.is_shared = self._backend.is_shared
        self.trouble: str | None = None  # Why transactions have been failing.
        self._cluster, self._is_bot = cluster, is_bot
        self._failed_at = self._gave_up_at = self._reported_at = -math.inf
        self._turns = Turns()
        self._changes = Changes(partial(self.run, lambda tx: tx.data_version()))

    async def run(self, work: Callable[[Transaction], T]) -> T:
        """All of `work` is committed, or none of it, and no other transaction of the cluster runs meanwhile.

        Raises StoreAway, which is a RetryableError, while the database is away.
        """
        result, news = await asyncio.wrap_future(self._turns.submit(partial(self._attempt, work, time.monotonic())))
        if news:
            self._changes.announce()
        return result

    async def insist(self, work: Callable[[Transaction], T]) -> T:
        """Waits for as long as the database is away. `work` must do no harm if it is committed twice."""
        while True:
            with suppress(StoreAway):
                return await self.run(work)
            await asyncio.sleep(1)

    def _attempt(self, work: Callable[[Transaction], T], asked_at: float) -> tuple[T, bool]:
        if self.trouble and asked_at < self._gave_up_at:
            raise StoreAway(self.trouble)
        started = time.monotonic()
        try:
            outcome = self._commit(work)
        except StoreAway as error:
            self._failed(error, started)
            raise
        if self.trouble and started - self._failed_at > self._well_after:
            self.trouble = None
            if self._is_bot:
                log.info("The store works again.")
        return outcome

    def _commit(self, work: Callable[[Transaction], T]) -> tuple[T, bool]:
        is_done = False
        try:
            with self._backend.engine.begin() as connection:
                self._backend.take_turn(connection, self._cluster)
                transaction = Transaction(connection, datetime.now(UTC), self._cluster)
                result, is_done = work(transaction), True
        except DBAPIError as error:
            if (trouble := self._backend.trouble(error)) is None:
                raise
            kind = Unconfirmed if is_done and error.connection_invalidated else StoreAway
            raise kind(f"the store is unavailable: {trouble}") from error
        return result, transaction.outbox.touched

    def _failed(self, error: StoreAway, started: float) -> None:
        now = self._failed_at = time.monotonic()
        if now - started > _SLOW:
            self._gave_up_at = now
        if self._is_bot and (not self.trouble or now - self._reported_at > _REPORT_EVERY):
            self._reported_at = now
            log.error("Work waits, because %s (%s).", str(error), self._backend.name)
        self.trouble = str(error)

    def subscribe(self) -> Subscription:
        return self._changes.subscribe()

    def close(self) -> None:
        self._turns.close()
        self._backend.close()
