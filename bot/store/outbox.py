"""What each outside service should show, and how far it has got."""

import math
from collections.abc import Collection
from datetime import UTC, datetime
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, case, delete, func, insert, select, update

from bot.model.delivery import BROADCASTS, CARDS, IN_THREAD, LASTING, PAGED, UNSURE, Delivery, MessageKind, Remote
from bot.model.incident import Incident
from bot.store.db.tables import deliveries, incidents
from bot.store.documents import parse_or_report

_COUNTERS_WAIT = 60  # Seconds before a card is edited for a restart count alone.
_MEMBERS_WAIT = 10  # Seconds for which changes to a card's members are gathered into one edit.

d = deliveries.c
_IS_CARD = d.part.in_(CARDS)
_IS_MADE_WITH_CARD = _IS_CARD | (d.part.in_(IN_THREAD) & d.part.not_in(BROADCASTS))


class Outbox:
    def __init__(self, connection: Connection, now: datetime) -> None:
        self._connection = connection
        self._now = now.timestamp()
        self.touched = False

    def want(self, incident: Incident, part: MessageKind, *, requested: bool = True) -> bool:
        """Ask for a message, unless it was asked for before. An incident has one issue, and one card per episode."""
        key = f"{incident.id}-{part}" if part in LASTING else f"{incident.id}-{part}-{incident.episode}"
        if self._connection.scalar(select(d.key).where(d.key == key)):
            muted = update(deliveries).where(d.key == key, d.held, ~d.requested)
            if not (requested and self._connection.execute(muted.values(requested=True)).rowcount):
                return False
        else:
            self._connection.execute(delete(deliveries).where(d.incident == incident.id, d.part == part))
            self._add(key, incident, part, requested=requested)
        self.touch(incident.id)
        return True

    def want_pages(self, incident: Incident, part: MessageKind, count: int) -> None:
        pages = set(self._connection.scalars(select(d.page).where(d.incident == incident.id, d.part == part)))
        for page in sorted(set(range(count)) - pages):
            self._add(f"{incident.id}-{part}-{incident.episode}-{page}", incident, part, page=page)

    def want_again(self, incident: Incident, part: MessageKind) -> None:
        """Ask for one more of a message that is never edited."""
        self._connection.execute(delete(deliveries).where(d.incident == incident.id, d.part == part))
        self._add(f"{incident.id}-{part}-{int(self._now * 1000)}", incident, part)

    def _add(self, key: str, incident: Incident, part: MessageKind, *, page: int = 0, requested: bool = False) -> None:
        names = {"key": key, "incident": incident.id, "cluster": incident.cluster, "part": part, "page": page}
        start = {"revision": 0, "retry_at": 0, "attempted": False, "sent_occurrence": 0, "failures": 0, "held": False}
        place = {"channel": incident.placement.channel, "note": incident.placement.note, "requested": requested}
        times = {"created_at": self._now, "due_at": self._now}
        self._connection.execute(insert(deliveries).values(**names, **start, **place, **times))
        self.touched = True

    def retire(self, incident: str) -> None:
        """Leave its messages as they are from now on. Its issue goes on."""
        self._connection.execute(delete(deliveries).where(d.incident == incident, d.part.not_in(LASTING)))

    def withdraw(self, incident: str, part: MessageKind) -> None:
        """Cancel a message, unless sending has begun or a person asked for it."""
        unsent = d.incident == incident, d.part == part, ~d.attempted, ~d.requested
        self._connection.execute(delete(deliveries).where(*unsent))

    def touch(self, incident: str) -> None:
        """The incident changed, so all its messages are due."""
        query = update(deliveries).where(d.incident == incident)
        self._connection.execute(query.values(revision=d.revision + 1, due_at=_due_by(self._now)))
        self.touched = True

    def touch_counters(self, incident: str) -> None:
        query = update(deliveries).where(d.incident == incident, _IS_CARD)
        due_at = func.coalesce(d.due_at, self._now + _COUNTERS_WAIT)
        self._connection.execute(query.values(due_at=due_at))

    def touch_members(self, incident: str) -> None:
        """Due soon. The lists in the thread wait longer than the card."""
        for parts, wait in ((d.part.not_in(IN_THREAD), _MEMBERS_WAIT), (d.part.in_(PAGED), 2 * _MEMBERS_WAIT)):
            query = update(deliveries).where(d.incident == incident, parts)
            self._connection.execute(query.values(revision=d.revision + 1, due_at=_due_by(self._now + wait)))

    def touch_silenced(self, cluster: str) -> None:
        """The silences changed, so held messages and the cards of open incidents are due."""
        shown_on = func.coalesce(incidents.c.host, incidents.c.id)
        failing = select(shown_on).where(incidents.c.cluster == cluster, incidents.c.state == "open")
        concerned = d.held | (_IS_CARD & d.incident.in_(failing))
        query = update(deliveries).where(d.cluster == cluster, concerned)
        self._connection.execute(query.values(revision=d.revision + 1, due_at=_due_by(self._now)))
        self.touched = True

    def next_due(self, cluster: str, parts: Collection[MessageKind], *, edits: bool = True) -> Delivery | None:
        row = self._connection.execute(_next_due(tuple(parts), edits), {"cluster": cluster, "now": self._now}).first()
        if row is None:
            return None
        return _delivery(self._connection, row).but(recheck=row.recheck_at is not None and row.recheck_at <= self._now)

    def is_idle(self, cluster: str, parts: Collection[MessageKind]) -> bool:
        """Whether nothing will fall due unless something is written."""
        return self._connection.scalar(_pending(tuple(parts)), {"cluster": cluster}) is None

    def of(self, incident: str) -> list[Delivery]:
        query = select(deliveries).where(d.incident == incident).order_by(d.key)
        return [_delivery(self._connection, row) for row in self._connection.execute(query)]

    def is_unposted(self, incident: str) -> bool:
        """Whether its card still waits to be posted."""
        waiting = d.incident == incident, _IS_CARD, d.remote.is_(None), ~d.held
        return self._connection.scalar(select(d.key).where(*waiting)) is not None

    def is_posted(self, incident: str) -> bool:
        posted = d.incident == incident, _IS_CARD, d.remote.is_not(None)
        return self._connection.scalar(select(d.key).where(*posted)) is not None

    def troubles(self, incident: str) -> tuple[str, ...]:
        query = select(d.trouble).where(d.incident == incident, d.trouble.is_not(None)).distinct()
        return tuple(self._connection.scalars(query.order_by(d.trouble)))

    def notes(self, incident: str) -> tuple[str, ...]:
        query = select(d.note).where(d.incident == incident, _IS_CARD, d.note.is_not(None))
        return tuple(self._connection.scalars(query))

    def hold(self, delivery: Delivery, *, is_gone: bool = False) -> None:
        """Keep it back until the incident changes. A pending search for a duplicate stays, unless `is_gone`."""
        recheck_at = None if is_gone else case((d.recheck_at > self._now, d.recheck_at))
        self._set(delivery, held=True, due_at=None, recheck_at=recheck_at)
        self._set_trouble(delivery, None)

    def drop(self, delivery: Delivery) -> None:
        self._set_trouble(delivery, None)
        self._connection.execute(delete(deliveries).where(d.key == delivery.key))

    def reroute(self, delivery: Delivery, note: str) -> None:
        """Start the card over in the default channel."""
        self.lost_card(delivery.incident)
        card = update(deliveries).where(d.incident == delivery.incident, _IS_CARD)
        self._connection.execute(card.values(channel="", note=note))

    def attempting(self, delivery: Delivery, recheck_after: float) -> None:
        """A repeated create schedules a search for a duplicate, since the first may still arrive."""
        self._set(delivery, attempted=True)
        if delivery.attempted:
            self._set(delivery, recheck_at=self._now + recheck_after)

    def editing(self, delivery: Delivery, recheck_after: float) -> None:
        """If the edit is cut off, the next is sent even if the content has changed back to what was last sent."""
        self._set(delivery, sent=UNSURE, due_at=_due_by(self._now))
        if delivery.sent == UNSURE:
            self._set(delivery, recheck_at=self._now + recheck_after)

    def not_edited(self, delivery: Delivery) -> None:
        self._set(delivery, sent=delivery.sent)

    def found(self, delivery: Delivery, remote: Remote) -> None:
        self._set(delivery, remote=remote.model_dump_json(), posted_at=self._now)
        if delivery.part not in IN_THREAD:
            self._tell_others(delivery)  # The card and the issue link to each other.
        if delivery.part in CARDS:  # So do the cards of its victims that were posted first.
            members = select(incidents.c.id).where(incidents.c.host == delivery.incident)
            query = update(deliveries).where(_IS_CARD, d.incident.in_(members))
            self._connection.execute(query.values(revision=d.revision + 1, due_at=_due_by(self._now)))

    def delivered(self, delivery: Delivery, digest: str, occurrence: int) -> None:
        due_at = case((d.revision == delivery.revision, None), else_=self._now)
        self._set(delivery, sent=digest, sent_occurrence=occurrence, due_at=due_at, failures=0, held=False)
        if delivery.recheck:
            self._set(delivery, recheck_at=case((d.recheck_at > self._now, d.recheck_at)))
        self._set_trouble(delivery, None)

    def lost(self, delivery: Delivery) -> None:
        """Someone deleted it. A card is made anew, with its thread; an issue only when it is wanted again."""
        if delivery.traits.lasting:
            self._connection.execute(delete(deliveries).where(d.key == delivery.key))
            self._tell_others(delivery)
        elif delivery.part in CARDS:
            self.lost_card(delivery.incident)
        else:
            self._start_over(d.key == delivery.key)

    def lost_card(self, incident: str) -> None:
        self._start_over(d.incident == incident, _IS_MADE_WITH_CARD)

    def _start_over(self, *where: ColumnElement[bool]) -> None:
        query = update(deliveries).where(*where)
        anew = {"remote": None, "sent": None, "attempted": False, "recheck_at": None}
        self._connection.execute(query.values(**anew, created_at=self._now, due_at=self._now))

    def failed(self, delivery: Delivery, wait: float, trouble: str | None = None) -> None:
        self._set(delivery, failures=delivery.failures + 1, retry_at=self._now + wait)
        if trouble:
            self._set_trouble(delivery, trouble)

    def park_all(self, cluster: str, parts: Collection[MessageKind], trouble: str) -> None:
        """Mark all due deliveries with the error, without trying each."""
        due = d.cluster == cluster, d.part.in_(parts), d.due_at <= self._now, d.trouble.is_distinct_from(trouble)
        waiting = select(d.incident).where(*due).correlate(None)
        others = update(deliveries).where(d.incident.in_(waiting), d.part.not_in(parts))
        if self._connection.execute(others.values(revision=d.revision + 1, due_at=_due_by(self._now))).rowcount:
            self.touched = True
        self._connection.execute(update(deliveries).where(*due).values(trouble=trouble))

    def retry_all(self, cluster: str, parts: Collection[MessageKind], *, only_parked: bool = False) -> None:
        """End the back-off: after a restart the config may have been fixed, and after an outage the service is back."""
        waiting = d.cluster == cluster, d.part.in_(parts), d.retry_at > self._now
        query = update(deliveries).where(*waiting).values(retry_at=0)
        self._connection.execute(query.where(d.trouble.is_not(None)) if only_parked else query)

    def _set_trouble(self, delivery: Delivery, trouble: str | None) -> None:
        query = update(deliveries).where(d.key == delivery.key, d.trouble.is_distinct_from(trouble))
        if self._connection.execute(query.values(trouble=trouble)).rowcount:
            self._tell_others(delivery)

    def _tell_others(self, delivery: Delivery) -> None:
        query = update(deliveries).where(d.incident == delivery.incident, d.key != delivery.key)
        self._connection.execute(query.values(revision=d.revision + 1, due_at=_due_by(self._now)))
        self.touched = True

    def _set(self, delivery: Delivery, **values: Any) -> None:
        self._connection.execute(update(deliveries).where(d.key == delivery.key).values(values))


@cache  # A delivery worker asks after every change, and building it takes far longer than running it.
def _next_due(parts: tuple[MessageKind, ...], edits: bool) -> Select[Any]:
    """New cards go first, the open before the resolved: nobody knows of those yet. A thread waits for its card."""
    cards, now = deliveries.alias(), bindparam("now", type_=d.due_at.type)
    has_card = select(cards.c.key).where(cards.c.incident == d.incident, cards.c.part.in_(CARDS))
    is_new, in_thread = d.remote.is_(None), d.part.in_(IN_THREAD)
    urgency = case((is_new & ~in_thread, 0), (d.part.in_(BROADCASTS), 1), (~in_thread, 2), (is_new, 3), else_=4)
    state = select(incidents.c.state).where(incidents.c.id == d.incident).scalar_subquery()
    is_past = case((is_new, case((state == "resolved", 1), else_=0)), else_=0)
    return (
        select(deliveries)
        .where(d.cluster == bindparam("cluster"), d.part.in_(parts), d.retry_at <= now, *([] if edits else [is_new]))
        .where(_due_until(now))
        .where(~in_thread | has_card.where(cards.c.remote.is_not(None)).exists())
        .order_by(urgency, is_past, case((is_new, d.page), else_=0), d.due_at.nulls_first(), d.created_at, d.key)
        .limit(1)
    )


@cache
def _pending(parts: tuple[MessageKind, ...]) -> Select[Any]:
    return select(d.key).where(d.cluster == bindparam("cluster"), d.part.in_(parts), _due_until(math.inf)).limit(1)


def _due_until(moment: float | ColumnElement[float]) -> ColumnElement[bool]:
    """Without the lower bounds, SQLite would read every delivery and not the indexes."""
    return d.due_at.between(0, moment) | d.recheck_at.between(0, moment)


def _due_by(moment: float) -> ColumnElement[float]:
    """An earlier time stays, so that it tells how long a delivery has waited."""
    return case((d.due_at < moment, d.due_at), else_=moment)


def _delivery(connection: Connection, row: Row[Any]) -> Delivery:
    """If the address of its message is damaged, the message is looked for by its key, as after a crash."""
    parse = Remote.model_validate_json
    return Delivery(
        key=row.key,
        incident=row.incident,
        part=row.part,
        revision=row.revision,
        created_at=datetime.fromtimestamp(row.created_at, UTC),
        remote=parse_or_report(connection, deliveries, row.key, row.remote, parse) if row.remote else None,
        attempted=row.attempted,
        sent=row.sent,
        sent_occurrence=row.sent_occurrence,
        failures=row.failures,
        trouble=row.trouble,
        channel=row.channel,
        page=row.page,
        requested=row.requested,
        held=row.held,
    )
