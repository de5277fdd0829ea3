"""Probes, metrics, reloading, retention and memory."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from bot.app.wiring.services import Services
from bot.controller.playbook_reloader import Reloader
from bot.controller.reconciler import Reconciler
from bot.controller.retention import retain
from bot.kube.watch.reflector import Watch
from bot.model.errors import RetryableError
from bot.model.health import HealthStatus, WatchState
from bot.runtime.heap import keep_trimming
from bot.store.transaction import Transaction
from bot.web.health import healthz, readyz

T = TypeVar("T")
_STORE_WITHIN = 3  # Seconds. A probe must be answered even while the store hangs.


def wire_operations(services: Services, reconciler: Reconciler) -> None:
    config = services.config
    assert isinstance(services.playbooks, Reloader)
    services.jobs += [services.playbooks.run, keep_trimming]
    services.leader_jobs.append(partial(retain, config, services.store))
    if not config.http.listen:
        return
    from bot.web.metrics import metrics

    async def ask(work: Callable[[Transaction], T]) -> T:
        try:
            return await asyncio.wait_for(services.store.run(work), _STORE_WITHIN)
        except TimeoutError as error:
            raise RetryableError("the store did not answer in time") from error

    health_status, cluster = partial(_health_status, services, reconciler), config.cluster.name
    services.routes += [
        healthz(health_status),
        readyz(health_status, lambda: ask(lambda tx: tx.paused_by(cluster))),
        metrics(health_status, lambda: ask(lambda tx: tx.upkeep.figures(cluster))),
    ]


def _health_status(services: Services, reconciler: Reconciler) -> HealthStatus:
    assert isinstance(services.playbooks, Reloader)
    watches = services.cluster.watches if services.is_leader else []
    watchdogs = [*services.watchdogs, *(watch.watchdog for watch in watches)]
    return HealthStatus(
        is_leader=services.is_leader,
        stuck={watchdog.name: age for watchdog in watchdogs if (age := watchdog.stuck_for)},
        watches=[_state(watch) for watch in watches],
        queue_depth=reconciler.queue_depth,
        findings=reconciler.found,
        api_requests=services.cluster.api.requests,
        playbooks=len(services.playbooks().rules),
        playbook_problem=services.playbooks.problem,
        parts=[
            *(part for sink in services.sinks for part in sink.parts),
            *(outlet.id for outlet in services.config.outlets.all),
        ],
    )


def _state(watch: Watch) -> WatchState:
    age = None if watch.heard_at is None else time.monotonic() - watch.heard_at
    return WatchState(watch.resource.plural, watch.namespace, age, watch.in_sync, watch.tried.is_set(), watch.problem)
