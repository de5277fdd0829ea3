"""A connected cluster: its watches, snapshots and writes."""

import asyncio
import logging
import math
import time
from collections.abc import Callable

from bot.config import Config
from bot.diagnosis.playbook.catalogue import Catalogue, Playbooks
from bot.kube.after_write import MANAGER, announce, release_fields
from bot.kube.client.api import KubeApi, decode, decode_object
from bot.kube.client.resources import LISTED, path_of, ref_of
from bot.kube.collect.collector import Collector
from bot.kube.collect.deleted import DeletedWorkloads
from bot.kube.collect.logs import LogReader
from bot.kube.collect.owners import Owners
from bot.kube.collect.related import users_of
from bot.kube.collect.sources import ApiSource, WatchSource
from bot.kube.collect.workload_pods import pods_of
from bot.kube.custom.collector import CustomCollector
from bot.kube.custom.events import CustomEvents
from bot.kube.custom.triggers import Triggers
from bot.kube.custom.watch import CustomWatch
from bot.kube.network.cache import ONLY_HERE, NetworkCache
from bot.kube.network.callers import CallerLogs
from bot.kube.network.collector import NetworkCollector
from bot.kube.network.freshness import JOINED, Freshness
from bot.kube.network.gateways import GatewayWatches
from bot.kube.network.suspects import Suspects
from bot.kube.network.urgency import urgency_of
from bot.kube.node_sizes import size_of
from bot.kube.rbac.permissions import does_without
from bot.kube.watch.events import EventFilter
from bot.kube.watch.fanout import Fanout
from bot.kube.watch.log_poller import LogPoller
from bot.kube.watch.object_cache import ObjectCache
from bot.kube.watch.pod_cache import PodCache
from bot.kube.watch.pod_status import decode_pod
from bot.kube.watch.reflector import Consumer, Watch, explain, reason_of
from bot.model.errors import PermanentError, Rejected, RetryableError
from bot.model.k8s.kinds import CLAIMS, EVENTS, NODES, PODS, TARGETS, WATCHED, WORKLOADS, Kind
from bot.model.k8s.objects import dig
from bot.model.record import Json
from bot.model.snapshot import Ref, Snapshot, Urgency

log = logging.getLogger(__name__)
LOOK_BACK = 3600  # Seconds, as long as Events are kept. A failure this recent is found after a restart.
SWEEP_EVERY = 10
OWNER_LOOKUPS = 4
REPEAT_EVERY = 300


class KubeCluster:
    def __init__(
        self, api: KubeApi, config: Config, server_version: str | None, playbooks: Playbooks | None = None
    ) -> None:
        self.api = api
        self.server_version = server_version
        self._config = config
        self._namespaces = tuple(dict.fromkeys(config.cluster.namespaces)) or ("",)
        self._noticed: dict[Ref, None] = {}
        self._has_noticed = asyncio.Event()
        self._problems: dict[str, str] = {}
        recent = max(LOOK_BACK, config.incidents.resolve_after)
        self._reader = reader = LogReader(api, int(config.logs.max_bytes))
        self._object_cache = ObjectCache(self._notice, config.cluster.namespaces)
        self._owners = Owners(api, self._object_cache.deployment_of)
        self._index = PodCache(self._notice, recent)
        events = EventFilter(self._index, self._notice, recent)
        keep_for = max(config.incidents.resolve_after, 2 * config.logs.interval)
        self._poller = LogPoller(reader, self._notice, config.logs.max_requests, keep_for)
        self._is_watching = False
        self._follows_custom, no_playbooks = playbooks is not None, Catalogue(())
        triggers = Triggers(playbooks or (lambda: no_playbooks))
        self.custom = CustomWatch(api, self._namespaces, triggers, self._notice, config.cluster.requests_per_second)
        all_events = CustomEvents(events, triggers, self._notice, recent)
        self.custom_collector = CustomCollector(api, self.custom, triggers, all_events, self._notice, server_version)
        logged: set[Watch] = set()
        self._pod_watches = [Watch(api, PODS, namespace, self._index, logged) for namespace in self._namespaces]
        self._deleted = DeletedWorkloads(api, self._index, self._owners, self._notice, recent)
        readers = Fanout(all_events, self._deleted)
        self._event_watches = [Watch(api, EVENTS, namespace, readers, logged) for namespace in self._namespaces]
        self._network = NetworkCache()
        self._suspects = Suspects(self._network, self._notice)
        self._gateways = GatewayWatches(api, self._namespaces, self._network)
        callers = CallerLogs(api, reader, config.logs)
        self._network_collector = NetworkCollector(api, self._network, self._suspects, reader, callers)
        self._other_watches = [
            Watch(api, resource, namespace, self._consumer(resource), logged, optional=self._may_lack(resource))
            for resource in sorted((*WATCHED, *ONLY_HERE), key=lambda kind: kind.workload)
            for namespace in (self._namespaces if resource.namespaced else ("",))
        ]
        self._freshness = Freshness(self._network, self._other_watches)
        self._api_source = ApiSource(api, self._owners)
        self._watch_source = WatchSource(
            api, self._owners, self._index, self._object_cache, events.copies, self._in_sync
        )
        self._collector = Collector(
            api,
            config,
            self._owners,
            self._index,
            self._object_cache,
            events,
            reader,
            self._poller,
            recent,
            server_version,
        )

    def _may_lack(self, resource: Kind) -> bool:
        return does_without(self._config, resource.plural, cluster_wide=not resource.namespaced)

    def _consumer(self, resource: Kind) -> Consumer:
        caches = (self._object_cache.kinds.get(resource.name), self._network.kinds.get(resource.name))
        return Fanout(*(cache for cache in caches if cache))

    async def watch(self, wake: Callable[[Ref], None]) -> None:
        self._is_watching = self._deleted.is_wanted = True
        self._freshness.start()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_warning())
            for _ in range(OWNER_LOOKUPS):
                tasks.create_task(self._wake_targets(wake))
            nodes, *others = sorted(self._other_watches, key=lambda watch: watch.resource != NODES)
            tasks.create_task(nodes.run())
            await nodes.tried.wait()  # Otherwise each pod of a dead node would be reported by itself.
            for watch in self._pod_watches:
                tasks.create_task(watch.run())
            for watch in self._pod_watches:  # Events and logs are traced to workloads through the pods.
                await watch.tried.wait()
            for watch in self._event_watches + others:
                tasks.create_task(watch.run())
            if self._follows_custom:
                tasks.create_task(self.custom.run())
                tasks.create_task(self._gateways.run())
            if self._config.logs.interval:
                tasks.create_task(self._keep_polling())
            while True:
                await asyncio.sleep(SWEEP_EVERY)
                self._index.sweep(time.time())
                self._object_cache.sweep(time.time())
                self._watch_source.sweep(time.time())
                self._reader.sweep(time.time())
                self.custom.sweep(time.time())
                self._freshness.hide_refused()
                await self._suspects.sweep(time.time())

    async def suspects(self) -> list[Ref]:
        try:
            for watch in self._pod_watches:
                await watch.list()
            for watch in self._event_watches + self._other_watches:
                await watch.list_if_allowed()
            if self._follows_custom:
                await self.custom.read_once()
                await self._gateways.read_once()
            await self._suspects.sweep(time.time(), at_once=True)
            self._index.sweep(time.time())
            self._object_cache.sweep(math.inf)  # One listing cannot tell how long a state has lasted; playbooks can.
            if self._config.logs.interval and (unread := await self._poll()):
                self._problems["budget"] = f"The logs of {unread} containers were not read. Raise [logs] max_requests."
            noticed, self._noticed = self._noticed, {}
            return sorted({target for ref in noticed for target in await self._targets(ref)})
        except Rejected as error:
            raise _unreadable(error, self._namespaces[0]) from error

    async def collect(self, target: Ref, *, ready_logs: bool = False, from_watches: bool = False) -> Snapshot:
        snapshot = await self._own_objects(target, from_watches and self._watch_source.suits(target))
        await self._freshness.wait(target.namespace)
        snapshot = self._freshness.qualify(await self._network_collector.add_to(snapshot, ready_logs=ready_logs))
        return snapshot.but(unsettled=snapshot.unsettled or self._suspects.is_unsettled(target, time.time()))

    def urgency(self, target: Ref) -> Urgency:
        unwell = [self._index.is_unwell(pod) for pod, _ in self._watch_source.likely_pods(target)]
        return urgency_of(target, self._network, all_pods_fail=bool(unwell) and all(unwell))

    def _in_sync(self, kind: str, namespace: str) -> bool:
        covering = (one for one in self.watches if one.resource.name == kind and one.namespace in ("", namespace))
        return self._is_watching and any(one.in_sync for one in covering)

    async def _own_objects(self, target: Ref, from_watches: bool) -> Snapshot:
        if target.kind not in TARGETS:
            return await self.custom_collector.collect(target)
        try:
            snapshot = await self._collector.collect(self._watch_source if from_watches else self._api_source, target)
            snapshot = await self._deleted.add_to(snapshot)
        except Rejected as error:
            raise _unreadable(error, target.namespace) from error
        # Only the watch sees a pod that dies and is replaced between two snapshots.
        for watch in self._pod_watches if self._is_watching and target.kind in WORKLOADS else ():
            if watch.namespace in ("", target.namespace) and not watch.in_sync:
                return snapshot.but(blind=(*snapshot.blind, watch.problem or "The pods are still being listed."))
        return snapshot

    @property
    def watches(self) -> list[Watch]:
        return self._pod_watches + self._event_watches + self._other_watches

    def blind_spots(self) -> list[str]:
        if outage := self._outage():
            return [outage]
        spots = {(watch.resource, watch.namespace): watch.problem for watch in self.watches if watch.problem}
        for (resource, namespace), problem in self._collector.denials.items():
            if (resource, "") not in spots:
                spots.setdefault((resource, namespace), problem)
        return [*spots.values(), *self._problems.values(), *self._poller.problems(), *self.custom.problems()]

    async def read(self, ref: Ref) -> Json | None:
        return await self.api.read(ref)

    async def pods(self, workload: Json) -> list[Json]:
        return [PODS.typed(decode(raw)) async for _, raw in pods_of(self.api, self._owners, ref_of(workload), workload)]

    async def all_of(self, kind: str, namespace: str) -> list[Json]:
        listed = (decode(raw) async for raw in self.api.items(LISTED[kind].path(namespace)))
        return [size_of(obj) if kind == NODES.name else obj async for obj in listed]

    async def announce(self, obj: Json, key: str, reason: str, message: str) -> None:
        await announce(self.api, obj, key, reason, message)

    async def disown(self, ref: Ref) -> None:
        await release_fields(self.api, ref)

    async def patch(self, ref: Ref, patch: Json | list[Json], *, dry_run: bool = False) -> Json:
        query = {"fieldManager": MANAGER, "fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        return decode_object(await self.api.request("PATCH", path_of(ref), query, patch))

    async def delete(self, ref: Ref, *, uid: str, resource_version: str | None = None, dry_run: bool = False) -> None:
        preconditions = {"uid": uid} | ({"resourceVersion": resource_version} if resource_version else {})
        # When there is a body, the server ignores options in the query.
        options = {"preconditions": preconditions, "dryRun": ["All"] if dry_run else []}
        try:
            decode(await self.api.request("DELETE", path_of(ref), body=options))
        except Rejected as error:
            if error.status != 404:
                raise

    def _outage(self) -> str | None:
        """One message for an unreachable cluster, instead of one for each watch."""
        first = self._pod_watches[0]
        if not (first.error and all(watch.is_cut_off for watch in self._pod_watches)):
            return None
        minutes = int(time.monotonic() - first.failing_since) // 60
        lasted = f" for {minutes} min" if minutes else ""
        return f"No view of the cluster{lasted}, so new failures go unreported: {reason_of(first.error)}"

    async def _keep_warning(self) -> None:
        while True:
            await asyncio.sleep(REPEAT_EVERY)
            if outage := self._outage():
                log.warning("%s", outage)

    def _notice(self, ref: Ref) -> None:
        self._noticed[ref] = None
        self._has_noticed.set()

    async def _targets(self, ref: Ref) -> set[Ref]:
        """A claim also wakes the workloads that use it. It has its own incident only if unused or being deleted."""
        if ref.kind not in TARGETS:
            return await self.custom.targets(ref)
        if (workloads := await self._deleted.workload_of(ref)) is not None:
            return workloads
        if ref.kind in JOINED:  # A Warning must not cut short the wait for an install.
            return set() if self._suspects.is_waiting(ref, time.time()) else {ref}
        if ref.kind == "APIService":  # A bot that is confined to namespaces reports those that are served from them.
            served_from = dig(self._network.kinds[ref.kind].get("", ref.name), "spec", "service", "namespace")
            return {ref} if not {"", served_from}.isdisjoint(self._namespaces) else set()
        if ref.kind != CLAIMS.name:
            return {await self._owners.top(ref)}
        return {ref} | {await self._owners.top(pod.owner) async for pod in users_of(self.api, ref)}

    async def _wake_targets(self, wake: Callable[[Ref], None]) -> None:
        while True:
            while not self._noticed:
                self._has_noticed.clear()
                await self._has_noticed.wait()
            ref = next(iter(self._noticed))
            del self._noticed[ref]
            try:
                for target in await self._targets(ref):
                    wake(target)
            except (RetryableError, Rejected) as error:
                log.debug("Cannot find the workload of %s yet: %s", ref, error)
                await asyncio.sleep(2)
                self._notice(ref)

    async def _keep_polling(self) -> None:
        while True:
            await asyncio.gather(self._poll(), asyncio.sleep(self._config.logs.interval))

    async def _poll(self) -> int:
        if not self._config.logs.selector:
            return await self._poller.poll(self._index.operators())
        containers: list[tuple[Ref, Ref, str]] = []
        for namespace in self._namespaces:
            try:
                async for raw in self.api.items(PODS.path(namespace), {"labelSelector": self._config.logs.selector}):
                    pod = decode_pod(raw)
                    containers += [(pod.owner, pod.ref, name) for name in pod.logging_containers()]
            except (RetryableError, Rejected) as error:
                self._problems["selector"] = explain(error, "list", "pods", namespace)
                return 0
        self._problems.pop("selector", None)
        return await self._poller.poll(containers)


def _unreadable(error: Rejected, namespace: str) -> RetryableError | PermanentError:
    """410 means that a long listing outlived its version, and another try will do."""
    return (
        RetryableError(str(error)) if error.status == 410 else PermanentError(explain(error, "list", "pods", namespace))
    )
