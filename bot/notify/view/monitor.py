"""Reports a lost view of the cluster, and sends the heartbeat while there is one.

Every replica runs this, outside the election: while the API server is away, none can hold the Lease.
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial

from bot.config import Config
from bot.model.errors import PermanentError, RetryableError
from bot.model.health import Look, Outage, OutageDelivery, ViewRecord
from bot.model.redact.text import redact
from bot.notify.policy import outages
from bot.notify.view.ledger import ViewLedger
from bot.ports import OutageOutlet
from bot.runtime.log_throttle import ThrottledLog

log = logging.getLogger(__name__)

_LOOK_EVERY = 10  # Seconds, or less if the settings are short.
_SEND_WITHIN = 60
_PARKED_FOR = 120
_LONGEST_REASON = 500


class ViewMonitor:
    def __init__(
        self,
        config: Config,
        ledger: ViewLedger,
        look: Callable[[], Look],
        outlets: Mapping[str, OutageOutlet],
        beat: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._cluster, self._settings = config.cluster.name, config.self_monitoring
        self._ledger, self._look, self._beat = ledger, look, beat
        self._after = self._settings.no_view_after or math.inf
        self._outlets = outlets if self._settings.no_view_after else {}
        self._every = min(_LOOK_EVERY, self._after / 10, self._settings.heartbeat_interval)
        self._since, self._since_known_at = ledger.record.since, time.monotonic()
        self._logs = {name: ThrottledLog(log) for name in (*outlets, "heartbeat", "view")}

    async def run(self) -> None:
        sending: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            if self._beat:
                tasks.create_task(self._keep_beating(self._beat))
            while True:
                await self.check()
                # Each by itself, so that one that hangs delays no other.
                for name in self._outlets if self._ledger.record.outages else ():
                    if name not in sending or sending[name].done():
                        sending[name] = tasks.create_task(self.deliver(name))
                await asyncio.sleep(self._every)

    async def check(self) -> None:
        await self._ledger.amend(partial(self._checked, self._look()))
        record = self._ledger.record
        if record.since != self._since:
            self._since, self._since_known_at = record.since, time.monotonic()
        if outage := next((one for one in record.outages if not one.ended_at), None):
            self._logs["view"].make(f"No view since {outage.since:%Y-%m-%d %H:%M %Z}. {outage.reason}", logging.ERROR)
        else:
            self._logs["view"].end("The view of the cluster is back.")

    def _checked(self, look: Look, record: ViewRecord, now: datetime, store_trouble: str | None) -> ViewRecord:
        if store_trouble and look.is_standby:  # The holder of the Lease may be well, and says so itself if not.
            return record.but(since=now, checked_at=now)
        if store_trouble:
            look = Look(trouble=look.trouble or f"Nothing can be recorded, because {store_trouble}.")
        look = look._replace(trouble=look.trouble and redact(look.trouble)[:_LONGEST_REASON])
        record = outages.looked(record, look, now, self._after, self._outlets)
        # By our own clock too: a bot that has just started gets time to list, and another's clock may be wrong.
        is_sure = record.since == self._since and time.monotonic() - self._since_known_at >= self._after / 5
        return outages.with_outage(record, self._cluster, now, self._after) if is_sure else record

    async def deliver(self, name: str) -> None:
        """Until the outlet shows every outage as it is, or fails."""
        while outage := await self._take(name):
            delivery = OutageDelivery(told=outage.state, attempted=True)
            if (wait := await self._send(name, outage)) is not None:
                retry_at = datetime.now(UTC) + timedelta(seconds=wait)
                delivery = outage.delivery(name).but(attempted=True, busy_until=retry_at)
            await self._ledger.amend(partial(_noted, outage.key, name, delivery))

    async def _take(self, name: str) -> Outage | None:
        """Keeps the other replicas from sending it too. Returns it as it was before that."""
        taken: Outage | None = None

        def take(record: ViewRecord, now: datetime, store_trouble: str | None) -> ViewRecord:
            nonlocal taken
            taken = None if store_trouble and is_standby else outages.owed(record, name, now)
            if not taken:
                return record
            ours = taken.delivery(name).but(attempted=True, busy_until=now + timedelta(seconds=_SEND_WITHIN + 30))
            return outages.with_delivery(record, taken.key, name, ours)

        if outages.owed(self._ledger.record, name, datetime.now(UTC)):
            is_standby = self._look().is_standby
            await self._ledger.amend(take)
        return taken

    async def _send(self, name: str, outage: Outage) -> float | None:
        """None if it arrived, or else the seconds until the next try."""
        wait: float = 3 * self._every
        try:
            async with asyncio.timeout(_SEND_WITHIN):
                await self._outlets[name].send_outage(outage, outage.delivery(name))
        except RetryableError as error:
            trouble, wait = str(error), max(wait, error.wait or 0)
        except PermanentError as error:
            trouble, wait = str(error), _PARKED_FOR
        except Exception as error:  # A library's message may quote the address, which holds the secret.
            trouble = f"It broke off with {type(error).__name__}."
        else:
            self._logs[name].end(f"The message about the view has reached {name}.")
            return None
        self._logs[name].make(f"The message about the view waits for {name}: {redact(trouble)}", logging.ERROR)
        return wait

    async def _keep_beating(self, beat: Callable[[], Awaitable[None]]) -> None:
        while True:
            wait = self._every
            if self._look().sees and not self._ledger.store_trouble:
                try:
                    await beat()
                except (RetryableError, PermanentError) as error:
                    self._logs["heartbeat"].make(str(error))
                else:
                    self._logs["heartbeat"].end("The heartbeat gets through again.")
                    wait = self._settings.heartbeat_interval
            await asyncio.sleep(wait)


def _noted(key: str, outlet: str, delivery: OutageDelivery, record: ViewRecord, *_: object) -> ViewRecord:
    return outages.with_delivery(record, key, outlet, delivery)
