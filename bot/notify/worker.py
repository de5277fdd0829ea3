"""Sends what is due in the outbox to one service, such as Slack."""

import hashlib
import json
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from bot.model.delivery import Delivery, EditsSpent, IncidentView, Unreachable
from bot.model.errors import Gone, PermanentError, RetryableError, Revoked
from bot.model.redact.text import redact
from bot.notify.policy.grouping import shown_as, successor_of
from bot.notify.policy.reminders import disposition, is_over
from bot.ports import Sink
from bot.runtime.backoff import backoff
from bot.runtime.liveness import Watchdog
from bot.runtime.log_throttle import ThrottledLog
from bot.store.db.changes import IDLE, POLL_EVERY
from bot.store.db.database import Store
from bot.store.db.errors import StoreAway
from bot.store.transaction import Transaction

log = logging.getLogger(__name__)

_OUTAGE = 3  # Failures in a row.
_PARKED_FOR = 120

NoteFailure = Callable[[Transaction, float, str | None], None]  # With the wait, and the trouble if it is parked.


class DeliveryTiming(NamedTuple):
    longest_backoff: float = 60  # Seconds, for one delivery.
    longest_pause: float = 10  # For the whole service. Shorter, so that one failing delivery does not block the others.
    # A write that timed out has shown up after this long, if it ever does. GitHub's lists can lag.
    recheck_after: float = 30
    recheck_issue_after: float = 300


class Worker(ABC):
    """One per service, so that a service that is down delays no other."""

    def __init__(self, name: str, store: Store, timing: DeliveryTiming | None) -> None:
        self._timing = timing or DeliveryTiming()
        self._store = store
        self._send_at = 0.0
        self._is_idle = False  # Nothing is left to send, now or later.
        self._failures = 0  # In a row, whichever deliveries they were.
        self._throttled_log, self._parked = ThrottledLog(log), ThrottledLog(log)
        self._work = name
        self.watchdog = Watchdog(name)

    @abstractmethod
    async def run(self) -> None: ...

    @abstractmethod
    async def drain(self) -> None:
        """Until nothing is due, or the service fails. Raises RetryableError while the store is away."""

    @abstractmethod
    def _retry_all(self, tx: Transaction) -> None: ...

    @abstractmethod
    def _park_all(self, tx: Transaction, trouble: str) -> None: ...

    async def _failed(self, error: Exception, what: str, failures: int, note: NoteFailure) -> None:
        """`failures` counts the earlier ones of this delivery."""
        trouble = redact(str(error))
        if isinstance(error, StoreAway):
            raise error
        if isinstance(error, RetryableError):
            self._pause(error.wait)
            self._throttled_log.make(f"The {self._work} waits, and nothing is lost: {error}")
            wait = error.wait or backoff(failures, self._timing.longest_backoff)
            await self._store.run(lambda tx: note(tx, wait, None))
        elif isinstance(error, Revoked):
            self._pause(None)
            self._throttled_log.make(f"The {self._work} is parked: {trouble}", logging.ERROR)
            await self._store.run(lambda tx: self._park_all(tx, trouble))
        else:
            unforeseen = not isinstance(error, PermanentError)
            self._parked.make(f"Parked {what}: {trouble}", logging.ERROR, exc_info=unforeseen)
            await self._store.run(lambda tx: note(tx, _PARKED_FOR, trouble))

    def _pause(self, asked: float | None) -> None:
        """Pause the whole service, since the next delivery would fail in the same way."""
        self._send_at = time.monotonic() + (asked or backoff(self._failures, self._timing.longest_pause))
        self._failures += 1

    async def _answered(self) -> None:
        failures, self._failures = self._failures, 0
        self._throttled_log.end(f"The {self._work} goes on.")
        if failures >= _OUTAGE:
            await self._store.run(self._retry_all)


class DeliveryWorker(Worker):
    """Keeps the messages of a service that can find and edit them up to date."""

    def __init__(
        self, cluster: str, store: Store, sink: Sink, *, can_open_issue: bool, timing: DeliveryTiming | None = None
    ) -> None:
        super().__init__(f"delivery of {sink.parts[0]}", store, timing)
        self._cluster = cluster
        self._sink = sink
        self._can_open_issue = can_open_issue
        self._edit_at = 0.0

    async def run(self) -> None:
        changes = self._store.subscribe()
        await self._store.insist(lambda tx: tx.outbox.retry_all(self._cluster, self._sink.parts, only_parked=True))
        while True:
            self._is_idle = False
            with suppress(RetryableError):  # The store reports its own outage.
                await self.drain()
            await changes.wait(IDLE if self._is_idle else POLL_EVERY)

    async def drain(self) -> None:
        while time.monotonic() >= self._send_at and (due := await self._store.run(self._next)):
            with self.watchdog.step():
                await self._attempt(*due)

    def _next(self, tx: Transaction) -> tuple[Delivery, IncidentView] | None:
        while delivery := tx.outbox.next_due(self._cluster, self._sink.parts, edits=time.monotonic() >= self._edit_at):
            if (incident := tx.incident(delivery.incident)) is None:
                tx.outbox.drop(delivery)
                continue
            view = tx.incident_view(incident, can_open_issue=self._can_open_issue)
            # Leave out this delivery's own error: if the message arrives, that error is over.
            view = view.but(troubles=tuple(one for one in view.troubles if one != delivery.trouble))
            if not delivery.traits.paged and (successor := successor_of(view)):
                view = shown_as(view, tx.incident(successor.id) or successor)
            match disposition(delivery, view):
                case "send":
                    return delivery, view
                case "hold":
                    tx.outbox.hold(delivery)
                case "drop":
                    tx.outbox.drop(delivery)
        self._is_idle = tx.outbox.is_idle(self._cluster, self._sink.parts)
        return None

    async def _attempt(self, delivery: Delivery, view: IncidentView) -> None:
        try:
            await self._send(delivery, view)
        except Gone:
            await self._store.run(lambda tx: _replace(tx, delivery, view))
        except Unreachable as error:
            note = str(error)
            log.warning("The %s of %s: %s", delivery.part, delivery.incident, note)
            if view.card and is_over(view):  # Not worth a new message.
                await self._store.run(lambda tx: tx.outbox.hold(delivery, is_gone=True))
            else:
                await self._store.run(lambda tx: tx.outbox.reroute(delivery, note))
        except EditsSpent as error:
            self._edit_at = time.monotonic() + (error.wait or 1)
        except Exception as error:
            what = f"an incident's {delivery.part}"
            await self._failed(error, what, delivery.failures, lambda tx, *why: tx.outbox.failed(delivery, *why))

    def _retry_all(self, tx: Transaction) -> None:
        tx.outbox.retry_all(self._cluster, self._sink.parts)

    def _park_all(self, tx: Transaction, trouble: str) -> None:
        tx.outbox.park_all(self._cluster, self._sink.parts, trouble)

    async def _send(self, delivery: Delivery, view: IncidentView) -> None:
        content = self._sink.render(delivery, view)
        digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
        recheck = self._timing.recheck_issue_after if delivery.traits.lasting else self._timing.recheck_after
        if is_new := delivery.remote is None:
            remote = await self._sink.find(delivery, view) if delivery.attempted else None
            if remote is None and delivery.recheck and disposition(delivery.but(recheck=False), view) != "send":
                await self._store.run(lambda tx: tx.outbox.hold(delivery))
                return
            if remote is None:
                await self._store.run(lambda tx: tx.outbox.attempting(delivery, recheck))
                remote = await self._sink.create(delivery, view, content)
                delivery = delivery.but(sent=digest, recheck=False)
            delivery = delivery.but(remote=remote)
            await self._store.run(lambda tx: tx.outbox.found(delivery, remote))
        if is_edit := delivery.recheck or (delivery.sent != digest and delivery.traits.edit):
            await self._store.run(lambda tx: tx.outbox.editing(delivery, recheck))
            try:
                await self._sink.update(delivery, view, content)
            except EditsSpent:
                await self._store.run(lambda tx: tx.outbox.not_edited(delivery))
                raise
        await self._store.run(lambda tx: tx.outbox.delivered(delivery, digest, view.incident.occurrences))
        if is_new or is_edit:
            await self._answered()


def _replace(tx: Transaction, delivery: Delivery, view: IncidentView) -> None:
    """Someone deleted a message or an issue. A reply that cannot be posted has lost its card."""
    if not delivery.traits.lasting and is_over(view):
        tx.outbox.hold(delivery, is_gone=True)  # If the failure returns, it is posted again.
    elif delivery.traits.thread == "replies" and delivery.remote is None:
        tx.outbox.lost_card(delivery.incident)
    else:
        tx.outbox.lost(delivery)
