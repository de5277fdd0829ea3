"""Decides where each incident is shown: on its own card, on another incident's card, or nowhere while it is muted."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from bot.config import Config
from bot.incidents.lifecycle import is_news
from bot.incidents.routing import channel_of
from bot.incidents.shared_causes import is_same
from bot.incidents.victims import may_link
from bot.model.delivery import OWN_MESSAGES, MessageKind
from bot.model.incident import DIGEST, Incident, Placement, worst_first
from bot.model.plan import PODMEDIC
from bot.model.snapshot import Ref
from bot.notify.policy.alarms import with_alarm
from bot.notify.policy.grouping import (
    STORM_WINDOW,
    awaits_its_node,
    awaits_its_root,
    group_under,
    has_outlived,
    new_digest,
    takes_more,
)
from bot.notify.policy.reminders import is_muted, needs_reminder, was_forgotten
from bot.notify.roots import Hosts, link, note_recovery, release_members
from bot.store.transaction import Transaction

_KEPT = ("placement", "parent_id", "acknowledged_by", "root", "victims", "chain")


class Dispatcher:
    def __init__(self, config: Config, parts: Sequence[MessageKind]) -> None:
        self._config = config
        self._cluster = config.cluster.name
        self._parts = parts

    def record(self, tx: Transaction, incident: Incident) -> None:
        """Save an incident, keeping what people and other workers have changed in the stored one meanwhile."""
        before = tx.incident(incident.id)
        if before and before.occurrences == incident.occurrences and before.resolution != incident.resolution:
            return  # A person resolved it while it was being diagnosed. The next snapshot decides.
        if before:
            incident = incident.but(**{name: getattr(before, name) for name in _KEPT})
            incident = with_alarm(before, incident, tx.history_of(incident.id))
            if incident.occurrences > before.occurrences:
                tx.occurrences.keep(before)
                incident = self._recurred(tx, before, incident)
                muted = incident.placement.at is not None and is_muted(incident, tx.silences.active(self._cluster))
                incident = incident.but(returned_muted=muted)
            elif before.resolved_by and incident.state == "open":
                tx.audit(PODMEDIC, "reopened", "It still fails.", incident.id)
            incident = self._reconsidered(tx, before, incident)
            if incident.alarms != before.alarms and not (incident.root and incident.parent_id):
                self._announce(tx, incident)
            if (before.state, incident.state) == ("open", "resolved"):
                note_recovery(tx, incident)
        if incident.placement.state in ("waiting", "muted"):
            muted = is_muted(incident, tx.silences.active(self._cluster))
            incident = incident.but(placement=Placement(state="muted" if muted else "waiting"))
        tx.save_incident(incident)
        if is_news(before, incident):
            tx.outbox.touch(incident.id)
            tx.touch_parent(incident.parent_id)
        elif incident != before:
            tx.outbox.touch_counters(incident.id)
        if before and before.parent_id != incident.parent_id:
            tx.touch_parent(before.parent_id)
        self._want_chart(tx, incident)

    def _announce(self, tx: Transaction, incident: Incident) -> None:
        """Reply in the thread of the card that shows it. No reply is needed if that card is not posted yet."""
        top = incident
        while top.parent_id and (parent := tx.incident(top.parent_id)):
            top = parent
        if incident.alarm and incident.alarm.reason == "reopened":
            others = (one for one in (top, *tx.groups.members(top.id)) if one.state == "open" and not one.root)
            if any(one.id != incident.id and one.resolution == incident.resolution for one in others):
                return  # One click resolved them all, and another has answered it.
        if incident.placement.at and "card" in self._parts and not tx.outbox.is_unposted(top.id):
            tx.outbox.want_again(top, "recurrence")

    def _recurred(self, tx: Transaction, before: Incident, incident: Incident) -> Incident:
        incident = incident.but(root=None, victims=tuple(one for one in incident.victims if one.state == "open"))
        incident = incident.but(chain=incident.chain if incident.victims else None)
        if before.root and before.parent_id:  # That root may have nothing to do with it this time.
            tx.outbox.retire(incident.id)
            return _unplaced(incident).but(episode=before.episode + 1, acknowledged_by=None)
        if tx.groups.has_open(incident.id):
            return incident.but(episode=before.episode)  # Its card never closed.
        incident = incident.but(acknowledged_by=None)
        top = tx.incident(before.parent_id or before.id) or before
        digest = top if top.is_digest else tx.incident(top.parent_id or "")
        is_long_gone = was_forgotten([before], incident.opened_at)
        if incident.episode > before.episode or (digest and is_long_gone):
            release_members(tx, incident)
            tx.outbox.retire(incident.id)
            return _unplaced(incident)
        has_card = top.placement.at and "card" in self._parts
        if is_long_gone and has_card and was_forgotten([top, *tx.groups.members(top.id)], incident.opened_at):
            tx.outbox.want_again(top, "recurrence")
        return incident

    def _reconsidered(self, tx: Transaction, before: Incident, incident: Incident) -> Incident:
        if incident.placement.at is None:
            return _unplaced(incident) if incident.last_seen > before.last_seen else incident
        if incident.root:
            return incident
        if has_changed := not is_same(incident.cause, before.cause):
            release_members(tx, incident)
        parent = tx.incident(incident.parent_id) if incident.parent_id else None
        if parent is None or incident.state != "open":
            return incident
        if parent.is_digest:
            return self._regrouped(tx, incident) if has_changed else incident
        is_suspect = incident.cause and incident.cause.suspected
        if (
            is_suspect
            and parent.state == "resolved"
            and has_outlived(incident, [parent, *tx.groups.members(parent.id)])
        ):
            return _unplaced(incident).but(cause=None)
        return _unplaced(incident) if has_changed else incident

    def _regrouped(self, tx: Transaction, incident: Incident) -> Incident:
        """If an incident in a digest turns out to share a cause, group it under that cause and drop its own issue."""
        for _, leader in group_under([incident], self._leaders(tx, [incident]), {}, 0).followers:
            tx.outbox.withdraw(incident.id, "issue")
            return incident.but(parent_id=leader)
        return incident

    def _leaders(self, tx: Transaction, incidents: Sequence[Incident]) -> list[Incident]:
        """Muted leaders are left out: grouping under one would hide an incident that nobody muted."""
        leaders = tx.groups.leaders(self._cluster, {one.cause.name for one in incidents if one.cause})
        silences = tx.silences.active(self._cluster)
        return [leader for leader in leaders if not is_muted(leader, silences) and not leader.root]

    def link(self, tx: Transaction) -> None:
        link(tx, self._cluster, self._parts)

    def place(self, tx: Transaction, ids: Sequence[str], undecided: Collection[Ref] = ()) -> None:
        """Place the incidents that still wait. They are decided together, so that a storm is noticed."""
        if not ids:
            return
        if is_linked := any(map(may_link, tx.groups.briefs(ids))):
            self.link(tx)
        waiting = self._routed(tx, ids)
        others = [one for one in waiting if not one.root and not awaits_its_root(one, tx.now, undecided)]
        self._group(tx, others)
        if victims := [one for one in waiting if one.root]:
            self._place_victims(tx, victims)
        if is_linked and others:
            self.link(tx)  # Victims that were posted first move to the root's card.

    def _routed(self, tx: Transaction, ids: Sequence[str]) -> list[Incident]:
        """Those that are not muted, each with its channel. That is not stored yet."""
        silences, slack = tx.silences.active(self._cluster), self._config.slack
        has_cards = "card" in self._parts
        waiting = []
        for incident in filter(None, map(tx.incident, tx.groups.waiting(self._cluster, among=ids))):
            if incident.placement.state == "released":
                tx.save_incident(incident)
                continue
            if is_muted(incident, silences):
                tx.save_incident(incident.but(placement=Placement(state="muted")))
                continue
            channel, note = channel_of(incident, slack.routes, slack.channel) if has_cards else ("", None)
            waiting.append(incident.but(placement=Placement(state="placed", channel=channel, note=note, at=tx.now)))
        return waiting

    def _place_victims(self, tx: Transaction, victims: Sequence[Incident]) -> None:
        hosts, parents, alone, grouped = Hosts(tx, self._cluster), set(), [], []
        for victim in worst_first(one for one in victims if not hosts.must_wait(one)):
            if host := hosts.of(victim):
                grouped.append(victim.but(parent_id=host))
                parents.add(host)
            else:
                alone.append(victim)
        self._group(tx, alone)
        for victim in alone:
            if hosts.is_reported(victim):  # The root's issue lists it.
                tx.outbox.withdraw(victim.id, "issue")
        for victim in grouped:
            tx.save_incident(victim)
        for parent in parents:
            tx.touch_parent(parent)

    def _group(self, tx: Transaction, waiting: list[Incident]) -> None:
        if not waiting:
            return
        has_cards = "card" in self._parts
        leaders = self._leaders(tx, waiting)
        waiting = [one for one in waiting if not awaits_its_node(one, [*leaders, *waiting], tx.now)]
        channels = {one.placement.channel for one in waiting}
        recent = {channel: tx.groups.arrivals(self._cluster, channel, STORM_WINDOW) for channel in channels}
        grouping = group_under(waiting, leaders, recent, self._config.incidents.storm_size if has_cards else 0)
        for incident in grouping.cards:
            tx.save_incident(incident)
            self._want(tx, incident, *OWN_MESSAGES, "issue")
            self._want_chart(tx, incident)
        parents = set()
        for channel, incidents in grouping.storms.items():
            parents.add(digest := self._digest(tx, channel))
            for incident in incidents:
                tx.save_incident(incident.but(parent_id=digest))
                self._want(tx, incident, "issue")
        for incident, leader in grouping.followers:
            tx.save_incident(incident.but(parent_id=leader))
            parents.add(leader)
        for parent in parents:
            tx.touch_parent(parent)

    def _digest(self, tx: Transaction, channel: str) -> str:
        """The id of the channel's current digest, or of a new one. Its `last_seen` is when an incident last joined."""
        latest = tx.incidents_of(self._cluster, Ref(DIGEST, "", channel))[-1:]
        goes_on = [
            one for one in latest if takes_more(one, tx.groups.states(one.id), tx.outbox.is_unposted(one.id), tx.now)
        ]
        digest = goes_on[0] if goes_on else new_digest(self._cluster, channel, tx.now)
        tx.save_incident(digest.but(last_seen=tx.now))
        self._want(tx, digest, "card")
        return digest.id

    def _want(self, tx: Transaction, incident: Incident, *parts: MessageKind) -> None:
        for part in parts:
            if part in self._parts:
                tx.outbox.want(incident, part, requested=False)

    def _want_chart(self, tx: Transaction, incident: Incident) -> None:
        if incident.context.usage and incident.state == "open" and incident.placement.at and not incident.parent_id:
            self._want(tx, incident, "chart")

    def remind(self, tx: Transaction, unchecked: Collection[Ref] = ()) -> None:
        """Nobody is reminded on account of a target that is `unchecked`."""
        if not (after := self._config.slack.remind_after):
            return
        before, silences = tx.now - timedelta(seconds=after), tx.silences.active(self._cluster)
        tops = tx.groups.unreminded(self._cluster, before)
        if any(top.root for top in tops):  # The root's card reminds, also from another channel.
            hosts = Hosts(tx, self._cluster)
            tops = [top for top in tops if not hosts.is_reported(top)]
        for top in tops:
            if needs_reminder([top, *tx.groups.members(top.id)], tx.groups.attended(top), silences, before, unchecked):
                tx.outbox.want(top, "reminder", requested=False)


def _unplaced(incident: Incident) -> Incident:
    return incident.but(placement=Placement(), parent_id=None)
