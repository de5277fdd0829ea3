"""The loop that decides when each plan takes its next step. Every step is stored before the next begins."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime

from bot.config import Config
from bot.fixes.steps import GUARD_FOR, PlanSteps
from bot.model.errors import PermanentError, Rejected, RetryableError
from bot.model.k8s.units import between
from bot.model.plan import PODMEDIC, SETTLED, UNDER_WAY, Plan
from bot.model.snapshot import Ref
from bot.ports import PullRequests, Writer
from bot.runtime.liveness import Watchdog
from bot.runtime.log_throttle import ThrottledLog
from bot.store.db.changes import POLL_EVERY
from bot.store.db.database import Store
from bot.store.db.errors import StoreAway
from bot.store.transaction import ConflictError, Transaction

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 60  # Seconds between two checks of a plan.


class FixExecutor:
    def __init__(
        self,
        config: Config,
        store: Store,
        writer: Writer,
        pull_requests: PullRequests | None,
        wake: Callable[[Ref], None],
        has_cleared: Callable[[Plan], Awaitable[bool]],
    ) -> None:
        self._cluster, self._settings = config.cluster.name, config.remediation
        self._store = store
        self._steps = PlanSteps(config, store, writer, pull_requests, has_cleared)
        self._wake = wake
        self._not_before: dict[str, float] = {}
        self._guard_at = 0.0
        self._is_idle = False  # No plan needs a step before the next guard.
        self._busy: set[Ref] = set()
        self._throttled_log = ThrottledLog(log)
        self.watchdog = Watchdog("fixes")

    async def run(self) -> None:
        """The plans of one target run one after the other. Different targets run concurrently."""
        changes = self._store.subscribe()
        async with asyncio.TaskGroup() as tasks:
            while True:
                for target, plans in (await self._ready()).items():
                    self._busy.add(target)
                    tasks.create_task(self._work_on(target, plans))
                await changes.wait(max(POLL_EVERY, self._guard_at - time.monotonic() if self._is_idle else 0))

    async def _ready(self) -> dict[Ref, list[Plan]]:
        # Copy this first: a worker that ends during the read may store newer plans than those we get.
        busy, now = set(self._busy), time.monotonic()
        self._not_before = {id_: until for id_, until in self._not_before.items() if until > now}
        ready: dict[Ref, list[Plan]] = {}
        self._is_idle = False
        with suppress(RetryableError):  # The store reports its own outage.
            due = await self._store.run(self._due)
            self._is_idle = not due
            for plan in due:
                if plan.id not in self._not_before and not plan.undone_by and plan.proposal.target not in busy:
                    ready.setdefault(plan.proposal.target, []).append(plan)
        return ready

    async def _work_on(self, target: Ref, plans: list[Plan]) -> None:
        with self.watchdog.step() as beat:
            for plan in plans:
                while following := await self._advance(plan):
                    plan = following
                    beat()
        self._busy.remove(target)

    def _due(self, tx: Transaction) -> list[Plan]:
        now = time.monotonic()
        plans = tx.plans_in(self._cluster, UNDER_WAY)
        if now >= self._guard_at:
            self._guard_at = now + min(_LONGEST_PAUSE, self._settings.verify_for, self._settings.expire_after / 4)
            released = tx.plans_released(self._cluster, GUARD_FOR)
            latest = {plan.proposal.target: plan for plan in released if plan.applied_at or plan.state in UNDER_WAY}
            plans += [plan for plan in latest.values() if plan.state in SETTLED and plan.can_undo]
            plans += [plan for plan in tx.plans_in(self._cluster, ["proposed"]) if plan.expires_at <= tx.now]
        return plans

    async def _advance(self, plan: Plan) -> Plan | None:
        """The stored plan, if its next step can follow at once."""
        now = datetime.now(UTC)
        try:
            following = await self._steps.next(plan, now)
            if following != plan:
                stored = await self._store.run(lambda tx: record_step(tx, plan, following))
                if stored.state not in UNDER_WAY:
                    self._steps.forget(plan)
                    self._wake(plan.proposal.target)
                elif stored.state != plan.state:
                    return stored
            if following.state == plan.state and plan.released_at:  # Check older plans less often.
                rest = (between(following.applied_at or plan.released_at, now) or 0) / 20
                self._not_before[plan.id] = time.monotonic() + min(rest, _LONGEST_PAUSE)
        except ConflictError:
            pass  # Read again on the next round.
        except StoreAway:  # The store reports its own outage.
            self._not_before[plan.id] = time.monotonic() + 2
        except Exception as error:
            unforeseen = not isinstance(error, RetryableError | PermanentError | Rejected)
            self._throttled_log.make(f"A plan waits: {error}", exc_info=unforeseen)
            rest = min(error.wait or 2, _LONGEST_PAUSE) if isinstance(error, RetryableError) else 10
            self._not_before[plan.id] = time.monotonic() + rest
        return None


def record_step(tx: Transaction, before: Plan, plan: Plan) -> Plan:
    stored = tx.step(plan, PODMEDIC)
    undone = tx.plan(plan.proposal.undoes) if plan.proposal.undoes and not before.applied_at else None
    if undone and plan.applied_at:
        tx.step(undone.but(state="reverted", outcome=f"Undone by {plan.released_by}."), PODMEDIC)
    elif undone and plan.state not in UNDER_WAY:
        tx.step(undone.but(undone_by=None), PODMEDIC, "undo failed")
    return stored
