"""Diagnoses the workloads that the watches queue, and records their incidents."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from bot.config import Config
from bot.controller.workqueue import WorkQueue
from bot.diagnosis.diagnose import findings_in
from bot.diagnosis.operated import may_repeat_workload, workload_incident
from bot.diagnosis.playbook.catalogue import Playbooks
from bot.evidence.from_snapshot import read_snapshot
from bot.fixes.planner import Offer, Planner
from bot.fixes.policy.offers import has_cleared, history_facts, without_leftovers
from bot.incidents.deleted import findings_after_deletion
from bot.incidents.lifecycle import is_news, reconcile
from bot.incidents.recovery import worth_reporting
from bot.incidents.victims import has_new_links, is_overdue
from bot.model.delivery import MessageKind
from bot.model.errors import PermanentError, RetryableError
from bot.model.evidence import Evidence
from bot.model.finding import Finding
from bot.model.incident import Incident
from bot.model.k8s.identity import is_custom
from bot.model.k8s.kinds import TARGETS
from bot.model.plan import SETTLED, Plan
from bot.model.settings.selectors import named_annotations
from bot.model.snapshot import Ref, Snapshot, Urgency
from bot.notify.dispatcher import Dispatcher
from bot.notify.notices import set_aside_removed
from bot.notify.policy.grouping import should_hold
from bot.notify.roots import withdraw_plans
from bot.ports import Observer
from bot.runtime.liveness import Watchdog
from bot.runtime.log_throttle import ThrottledLog
from bot.store.db.database import Store
from bot.store.db.errors import StoreAway
from bot.store.transaction import Transaction

log = logging.getLogger(__name__)

_WORKERS = 4
_REQUEUE_AFTER = 30  # Seconds. Some findings and every resolution come from time passing, not from an event.
_STORM = 20  # With more workloads than this to look at, snapshots are taken from the watches.
_ROUTINE_PER_SECOND = 5  # With many open incidents, each is looked at less often, unless it changes.
_LONGEST_INTERVAL = 240  # Seconds. The watches drop a copy that nobody has read for five minutes.
_LINK_EVERY = 10  # Seconds. A victim outlasts its root with no change that would say so.
_FIRST_LISTING = 60  # Workloads queued within this many seconds of the start count as the first listing.


class Reconciler:
    def __init__(
        self,
        config: Config,
        playbooks: Playbooks,
        store: Store,
        observer: Observer,
        planner: Planner | None,
        parts: Sequence[MessageKind],
        *,
        urgency: Callable[[Ref], Urgency] | None = None,
        tick: float = 0.5,  # Seconds between checks for incidents that wait for a card.
        retry: float = 5,
        batch: int = 50,  # Incidents placed in one transaction. Clicks wait for each.
    ) -> None:
        self._tick, self._retry = tick, retry
        self._config = config
        self._playbooks = playbooks
        self._store = store
        self._observer = observer
        self._planner = planner
        self._dispatcher = Dispatcher(config, parts)
        selectors = *config.incidents.ignore, *config.slack.routes, *config.slack.links, *config.outlets.all
        self._annotations = named_annotations(*selectors)
        self._batch = max(batch, config.incidents.storm_size + 1)  # Enough to be seen as a storm.
        self._queue = WorkQueue(urgency)
        self._throttled_log = ThrottledLog(log)
        self._open: set[Ref] = set()  # Those with an open incident.
        self._undecided: set[Ref] = set()  # Those with unwell pods and no open incident.
        self._listed: set[Ref] = set()  # Those of the first listing that are not yet reconciled.
        self._unchecked: set[Ref] = set()  # Those that were open at the start, and may be long over.
        self._listing_until = 0.0
        self._held_since: float | None = None
        self._is_link_due = False
        self.watchdog = Watchdog("diagnosis")
        self.found: Counter[str] = Counter()  # By playbook, how often an incident opened or changed its cause.

    @property
    def queue_depth(self) -> int:
        return self._queue.depth

    async def run(self) -> None:
        self._listing_until = time.monotonic() + _FIRST_LISTING
        stored = await self._store.insist(lambda tx: tx.groups.open_targets(self._config.cluster.name))
        self._open, self._unchecked = set(stored), set(stored)
        await self._store.insist(partial(set_aside_removed, config=self._config))
        for target in stored:
            self.wake(target)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._observer.watch(self.wake))
            tasks.create_task(self._run_timers())
            for _ in range(_WORKERS):
                tasks.create_task(self._work())

    def wake(self, target: Ref) -> None:
        self._add(target, self._config.incidents.group_wait)
        if time.monotonic() < self._listing_until:
            self._listed.add(target)

    def _add(self, target: Ref, delay: float) -> None:
        """Workloads with no open incident go first, also when requeued: many failures count only once they last."""
        self._queue.add(target, delay, urgent=target not in self._open)

    async def _run_timers(self) -> None:
        """Holds and silences end, and reminders fall due, with no event to say so."""
        cluster, remind_at, link_at = self._config.cluster.name, 0.0, 0.0
        silences: list[str] | None = None
        waiting: list[str] = []
        remind_every = min(_REQUEUE_AFTER, self._config.slack.remind_after / 10) or _REQUEUE_AFTER
        changes = self._store.subscribe()

        def survey(tx: Transaction) -> tuple[list[str], list[str]]:
            active = [one.id for one in tx.silences.active(cluster)]
            if active != silences:
                tx.silences_changed(cluster)
            return active, tx.groups.waiting(cluster)

        while True:
            try:
                if self._is_link_due or time.monotonic() >= link_at:
                    self._is_link_due, link_at = False, time.monotonic() + _LINK_EVERY
                    await self._store.run(self._dispatcher.link)
                # Nothing may be awaited between the survey and the decision, or a storm is seen only in part.
                with self.watchdog.step():
                    silences, waiting = await self._store.run(survey)
                if self._may_place(waiting):
                    for first in range(0, len(waiting), self._batch):
                        await self._store.run(partial(self._place, ids=waiting[first : first + self._batch]))
                if time.monotonic() >= remind_at:
                    await self._store.run(partial(self._dispatcher.remind, unchecked=self._unchecked.copy()))
                    remind_at = time.monotonic() + remind_every
            except RetryableError as error:
                log.warning("Cannot dispatch: %s", error)
                await asyncio.sleep(self._retry)
            await asyncio.sleep(self._tick if waiting else 2 * self._tick)
            if not (waiting or silences or self._open):
                await changes.wait(min(link_at, remind_at) - time.monotonic())

    def _place(self, tx: Transaction, ids: Sequence[str]) -> None:
        self._dispatcher.place(tx, ids, self._undecided.copy() if ids else ())  # The store has its own thread.

    def _may_place(self, waiting: list[str]) -> bool:
        now, storm_size = time.monotonic(), self._config.incidents.storm_size
        since = self._held_since or now
        backlog = max(self._queue.urgent, len(self._listed - self._open))
        is_held = bool(waiting) and should_hold(len(waiting), backlog, now - since, storm_size)
        self._held_since = since if is_held else None
        return not is_held

    async def _work(self) -> None:
        while True:
            async with self._queue.take() as target:
                try:
                    with self.watchdog.step():
                        again = await self.reconcile(target)
                    wait = self._interval(target) if again else None
                except (RetryableError, PermanentError) as error:
                    wait = self._report_error(target, error)
                except Exception:
                    # One odd object must not stop the diagnosis of the others.
                    log.exception("Failed to diagnose %s", target)
                    wait = _REQUEUE_AFTER
                if wait:
                    self._add(target, wait)
                self._listed.discard(target)
                self._unchecked.discard(target)

    def _interval(self, target: Ref) -> float:
        spread = min(len(self._open) / _ROUTINE_PER_SECOND, _LONGEST_INTERVAL) if target in self._open else 0
        return max(1, min(max(_REQUEUE_AFTER, spread), self._config.incidents.resolve_after / 2))

    def _report_error(self, target: Ref, error: RetryableError | PermanentError) -> float:
        """Returns how long to wait. An outage strikes every target alike, so the warning names none."""
        log.debug("Cannot look at %s: %s", target, error)
        if not isinstance(error, StoreAway):  # The store says so itself.
            self._throttled_log.make(f"Cannot look at a workload, and will try again: {error}")
        return max(self._retry, error.wait or 0) if isinstance(error, RetryableError) else _REQUEUE_AFTER

    async def reconcile(self, target: Ref) -> bool:
        """Returns whether the workload must be requeued."""
        if self._queue.pending > _STORM:
            return await self._judge(await self._observer.collect(target, from_watches=True))
        return await self._judge(await self._observer.collect(target))

    async def _judge(self, snapshot: Snapshot) -> bool:
        target = snapshot.target
        cluster = self._config.cluster.name

        def recall(tx: Transaction) -> tuple[list[Incident], dict[str, list[Plan]], list[Plan]]:
            known = tx.incidents_of(cluster, target)
            plans = {incident.id: tx.plans_of(incident) for incident in known if incident.state == "open"}
            return known, plans, [plan for incident in known for plan in tx.history_of(incident.id)]

        known, plans, history = await self._store.run(recall)
        latest = {id_: made[-1] for id_, made in plans.items() if made and not made[-1].proposal.undoes}
        findings = without_leftovers(self._findings(snapshot, history), known, history, snapshot)
        if snapshot.is_only_events:
            findings = findings_after_deletion(snapshot, known, self._playbooks())
        findings = [one for one in findings if snapshot.alerts or not self._is_remark(one)]
        made = None
        if is_custom(target.kind) and findings:
            made = workload_incident(snapshot, await self._store.run(lambda tx: tx.groups.open(cluster)))
            findings = [] if made and may_repeat_workload(findings, known, snapshot) else findings
        incidents = reconcile(
            cluster,
            known,
            worth_reporting(findings, known, snapshot),
            snapshot,
            self._config.incidents,
            fixing=[id_ for id_, plan in latest.items() if plan.state in ("applying", "verifying")],
            fixed=[id_ for id_, plan in latest.items() if plan.state in SETTLED],
            annotations=self._annotations,
        )
        before = {incident.id: incident for incident in known}
        if snapshot.from_watches and any(one.state == "resolved" and one != before.get(one.id) for one in incidents):
            return await self._judge(await self._observer.collect(target))  # A watch may lag without knowing it.
        is_open = any(incident.state == "open" for incident in incidents)
        if snapshot.unwell_pods and target not in self._open:
            self._undecided.add(target)  # Until its incident is stored.
        for incident in incidents:
            if findings and incident.state == "open":
                incident = incident.but(repeats=made.id if made and incident.finding.level == "symptom" else None)
            if incident.state == "open" or incident != before.get(incident.id):
                offer = Offer()
                if self._planner and not incident.ignored and not incident.root:
                    offer = await self._planner.offer(incident, snapshot, plans.get(incident.id, []), history)
                await self._record(before.get(incident.id), incident, offer)
        (self._open.add if is_open else self._open.discard)(target)
        if is_open or not snapshot.unwell_pods:
            self._undecided.discard(target)
        is_blind = snapshot.blind and target.kind in TARGETS  # A custom kind may be closed to us for good.
        return is_open or bool(snapshot.unwell_pods or is_blind or snapshot.unsettled)

    def _is_remark(self, finding: Finding) -> bool:
        """Our own `info` findings are for those who ask. A user's playbook may route its own to a channel."""
        rule = self._playbooks().rules.get(finding.playbook)
        return finding.severity == "info" and rule is not None and rule.built_in

    async def has_cleared(self, plan: Plan) -> bool:
        """Whether a fresh snapshot shows that the failure is gone. Raises RetryableError if it is incomplete."""
        snapshot = await self._observer.collect(plan.proposal.target)
        history = await self._store.run(lambda tx: tx.history_of(plan.incident))
        cleared = has_cleared(plan.proposal, self._findings(snapshot, history), snapshot)
        if cleared and snapshot.blind:
            raise RetryableError(snapshot.blind[0])
        return cleared

    def _findings(self, snapshot: Snapshot, history: list[Plan]) -> tuple[Finding, ...]:
        evidence = read_snapshot(snapshot)
        facts = (*evidence.facts, *history_facts(evidence, history))
        return findings_in(Evidence(facts, live=True), self._playbooks())

    async def _record(self, before: Incident | None, incident: Incident, offer: Offer) -> None:
        # After the live fix nothing is proposed any more, but the advice for the owner still applies.
        still_due = incident.owner_advice if before and _need(before) == _need(incident) else None
        incident = incident.but(no_plan=offer.no_plan, owner_advice=offer.owner_advice or still_due)

        def commit(tx: Transaction) -> None:
            self._dispatcher.record(tx, incident)
            waiting = tx.groups.waiting(incident.cluster)
            is_calm = len(waiting) <= self._batch and self._may_place(waiting)
            if has_new_links(before, incident) or is_overdue(incident):
                # Linking reads every open incident, so in a storm it is left to the timers.
                may_be_victim = incident.finding.needs or incident.repeats  # A victim is offered no fix.
                if is_calm or (offer.is_new and may_be_victim):
                    self._dispatcher.link(tx)
                    waiting = tx.groups.waiting(incident.cluster)
                elif len(self._open) <= self._batch:
                    self._is_link_due = True
            if incident.ignored:
                withdraw_plans(tx, incident, f"It is ignored. {incident.ignored}")
            elif self._planner and not any(one.root for one in tx.groups.briefs([incident.id])):
                self._planner.settle(tx, incident, offer)
            if is_calm:
                self._place(tx, waiting)

        await self._store.run(commit)
        if is_news(before, incident):
            playbook = incident.finding.playbook
            self.found[playbook] += incident.state == "open"
            fields = {"incident": incident.id, "target": str(incident.target), "playbook": playbook}
            log.info("%s: %s is %s (%s)", incident.target, playbook, incident.state, incident.id, extra=fields)


def _need(incident: Incident) -> tuple[object, ...]:
    action = incident.finding.action
    return incident.occurrences, incident.container, action and action.type
