"""Queues the notices that one outlet is owed, in the transaction that records them as told."""

import hashlib
import logging
from collections.abc import Iterable, Sequence

from bot.config import Config
from bot.model.incident import Incident, roots_first
from bot.model.notice import NAMED_MEMBERS, Abilities, Notice, NoticeKind, Topic
from bot.model.plan import Plan
from bot.model.settings.outlets import OutletSettings
from bot.notify.policy.topics import Situation, Update, updates
from bot.store.notices import NoticeQueue
from bot.store.transaction import Transaction

log = logging.getLogger(__name__)

_RESOLVE_AGAIN_AFTER = 60  # Seconds in which a request that timed out has arrived, if it ever does.


class NoticeWriter:
    def __init__(self, config: Config, settings: OutletSettings, abilities: Abilities) -> None:
        self._cluster, self._storm_size = config.cluster.name, config.incidents.storm_size
        self._settings, self._abilities = settings, abilities
        self._known: dict[str, Incident] = {}  # While these are held, the store need not parse them again.
        self.is_idle = False  # Nothing is open, so time alone brings no news.

    def catch_up(self, tx: Transaction, *, is_start: bool = False) -> None:
        """Writes only what has changed, so it can be repeated at any time."""
        queue = tx.notices.of(self._cluster, self._settings.id)
        topics = {one.key: one for one in queue.topics()}
        self._known = self._read(tx, topics.values())
        self.is_idle = not self._known and not topics
        if self.is_idle:
            return
        since = min(one.since for one in topics.values()) if topics else tx.now
        plans = tx.plans_released(self._cluster, (tx.now - since).total_seconds()) if self._abilities.thread else []
        situation = Situation(tx.now, self._known, tx.silences.active(self._cluster), plans, queue.unsent(), is_start)
        for update in updates(list(topics.values()), situation, self._settings, self._storm_size):
            if update.news or update.topic != topics.get(update.topic.key):
                self._write(tx, queue, update, situation.unsent.get(update.topic.key))

    def _read(self, tx: Transaction, topics: Iterable[Topic]) -> dict[str, Incident]:
        known = {one.id: one for one in tx.groups.open(self._cluster)}
        wanted = {id_ for one in topics for id_ in (one.cause, one.shown)} | _above(known.values())
        while found := tx.groups.briefs(wanted - set(known)):
            known |= {one.id: one for one in found}
            wanted = _above(found)
        return known

    def _write(self, tx: Transaction, queue: NoticeQueue, update: Update, was_tried: bool | None) -> None:
        """`was_tried` is about its `opened`, and None once that has arrived."""
        topic, can = update.topic, self._abilities
        is_over = ("resolved", None) in update.news
        is_no_news = was_tried is False and (topic.muted or update.merged_into)
        if is_over and (can.page or is_no_news):
            queue.withdraw(topic.key)
            if was_tried is False:
                queue.forget(topic.key)
                return
        for kind, plan in update.news:
            if self._is_wanted(kind, update):
                queue.add(notice := self._notice(tx, update, topic, kind, plan))
                topic = topic.but(notices=topic.notices + 1)
                if kind == "resolved" and can.page and was_tried:
                    queue.add(notice.but(id=f"{notice.id}-again"), wait=_RESOLVE_AGAIN_AFTER)
        if is_over:
            queue.forget(topic.key)
        else:
            queue.save(topic)
        queue.hold(topic.key, topic.muted and not is_over and was_tried is not None)

    def _is_wanted(self, kind: NoticeKind, update: Update) -> bool:
        can = self._abilities
        return {
            "opened": True,
            "changed": can.edit or (can.page and update.is_urgent),
            "acknowledged": can.acknowledge,
            "fix_applied": can.thread,
            "verdict": can.thread,
            "resolved": can.resolve,
        }[kind]

    def _notice(self, tx: Transaction, update: Update, topic: Topic, kind: NoticeKind, plan: Plan | None) -> Notice:
        incident = tx.incident(topic.shown) or topic.incident  # A page is resolved even if its incident is lost.
        if topic.digest and kind == "resolved":
            incident = incident.but(state="resolved", resolved_at=tx.now)
        others = [id_ for id_ in topic.members if id_ != incident.id]
        card, issue = tx.links_to(incident.id)
        name = f"{self._cluster}/{self._settings.id}/{topic.key}/{topic.notices}"
        return Notice(
            id=hashlib.sha256(name.encode()).hexdigest()[:32],
            key=topic.key,
            kind=kind,
            at=tx.now,
            incident=incident.but(attachments=()),
            severity=topic.severity,
            members=self._first_of(tx, others),
            member_count=len(others),
            plan=plan,
            acknowledged_by=update.acknowledged_by,
            merged_into=update.merged_into and update.merged_into.target,
            card_url=card and card.url,
            issue_url=issue and issue.url,
        )

    def _first_of(self, tx: Transaction, ids: Sequence[str]) -> tuple[Incident, ...]:
        at_hand = [self._known[id_] for id_ in ids if id_ in self._known]
        recovered = tx.groups.briefs([id_ for id_ in ids if id_ not in self._known][:NAMED_MEMBERS])
        return tuple(roots_first([*at_hand, *recovered])[:NAMED_MEMBERS])


def set_aside_removed(tx: Transaction, config: Config) -> None:
    """What an outlet was told is kept, so that it goes on under the same keys if it is configured again."""
    configured = [one.id for one in config.outlets.all]
    for outlet, count in tx.notices.set_aside(config.cluster.name, configured).items():
        log.warning("Outlet %s is no longer configured. Resolve what is open there (%d) by hand.", outlet, count)


def _above(incidents: Iterable[Incident]) -> set[str]:
    return {id_ for one in incidents for id_ in (one.parent_id, one.root.id if one.root else None) if id_}
