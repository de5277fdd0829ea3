"""Queries about groups of incidents that share a card. They return `in_brief` copies, since a storm has thousands."""

from collections.abc import Collection
from datetime import datetime
from weakref import WeakValueDictionary

from sqlalchemy import ColumnElement, bindparam, exists, func, select, union, update

from bot.model.incident import DIGEST, Incident
from bot.model.plan import PODMEDIC
from bot.model.snapshot import Ref
from bot.store.db.part import TransactionPart
from bot.store.db.tables import audit, deliveries, incidents
from bot.store.documents import read_documents

i, d = incidents.c, deliveries.c
# Nodes first, since the workloads that they took down are grouped under them.
_WAITING = (
    select(i.id)
    .where(i.cluster == bindparam("cluster"), i.waiting, i.state == "open")
    .order_by(~i.target.startswith("Node/"), i.id)
)
_other = incidents.alias()
# Parsed incidents that are still in use, by their JSON. Each page of a digest reads the same members again.
_parsed: WeakValueDictionary[str, Incident] = WeakValueDictionary()


class Groups(TransactionPart):
    def _briefs(self, *where: ColumnElement[bool]) -> list[Incident]:
        query = select(i.brief).where(*where).order_by(i.placed_at.nulls_first(), i.id)
        return read_documents(self._connection, incidents, query, _parse)

    def _count(self, *where: ColumnElement[bool]) -> int:
        return self._connection.scalar(select(func.count()).select_from(incidents).where(*where)) or 0

    def open(self, cluster: str) -> list[Incident]:
        """Without digests. The placed ones come in the order of their placing."""
        return [one for one in self._briefs(i.cluster == cluster, i.state == "open") if not one.is_digest]

    def briefs(self, ids: Collection[str]) -> list[Incident]:
        return self._briefs(i.id.in_(ids)) if ids else []

    def open_targets(self, cluster: str) -> list[Ref]:
        """The latest failure first, since that is what people are working on."""
        query = select(i.target).where(i.cluster == cluster, i.state == "open")
        keys = dict.fromkeys(self._connection.scalars(query.order_by(i.placed_at.desc().nulls_first(), i.target)))
        return [Ref(*key.split("/", 2)) for key in keys if not key.startswith(f"{DIGEST}/")]

    def waiting(self, cluster: str, among: Collection[str] | None = None) -> list[str]:
        query = _WAITING if among is None else _WAITING.where(i.id.in_(among))
        return list(self._connection.scalars(query, {"cluster": cluster}))

    def reconsider_muted(self, cluster: str) -> None:
        unplaced = i.cluster == cluster, i.state == "open", i.placed_at.is_(None)
        self._connection.execute(update(incidents).where(*unplaced).values(waiting=True))

    def members(self, parent: str) -> list[Incident]:
        """The incidents grouped under it, and those grouped under them."""
        return self._briefs(_within(parent))

    def size(self, parent: str) -> int:
        return self._count(_within(parent))

    def states(self, parent: str) -> dict[str, int]:
        """How many of its members are in each state."""
        query = select(i.state, func.count()).where(_within(parent)).group_by(i.state)
        return {row[0]: row[1] for row in self._connection.execute(query)}

    def has_open(self, parent: str) -> bool:
        return self._connection.scalar(select(i.id).where(_within(parent), i.state == "open").limit(1)) is not None

    def leaders(self, cluster: str, causes: Collection[str]) -> list[Incident]:
        """The incidents with one of these causes that others can be grouped under, oldest first."""
        in_digest = exists().where(_other.c.id == i.host, _other.c.target.startswith(f"{DIGEST}/"))
        placed = i.cause.in_(causes), i.placed_at.is_not(None)
        return self._briefs(*placed, i.host.is_(None) | in_digest, _is_live(cluster))

    def arrivals(self, cluster: str, channel: str, within: float) -> int:
        """Counts the cards that are due or were just posted, and the incidents that just joined a digest."""
        since = self._now - within
        cards = select(func.count()).select_from(deliveries).where(d.cluster == cluster, d.part == "card")
        cards = cards.where(d.channel == channel, ~d.held, ~d.requested, d.posted_at.is_(None) | (d.posted_at > since))
        ours = select(_other.c.id).where(_other.c.cluster == cluster, _other.c.target == f"{DIGEST}//{channel}")
        return (self._connection.scalar(cards) or 0) + self._count(i.host.in_(ours), i.placed_at > since)

    def unreminded(self, cluster: str, posted_before: datetime) -> list[Incident]:
        has_card = exists().where(d.incident == i.id, d.part == "card", d.posted_at <= posted_before.timestamp())
        is_reminded = exists().where(d.incident == i.id, d.part == "reminder")
        return self._briefs(has_card, ~is_reminded, _is_live(cluster))

    def attended(self, parent: Incident) -> set[str]:
        """The ids on its card that a person has acted on since it was placed."""
        since = (parent.placement.at or parent.opened_at).timestamp()
        ours = audit.c.incident.in_(select(i.id).where((i.id == parent.id) | _within(parent.id)))
        by_person = audit.c.actor != str(PODMEDIC), audit.c.step != "refused", audit.c.at >= since
        return set(self._connection.scalars(select(audit.c.incident).where(ours, *by_person)))


def _parse(brief: str) -> Incident:
    return _parsed.get(brief) or _parsed.setdefault(brief, Incident.model_validate_json(brief))


def _is_live(cluster: str) -> ColumnElement[bool]:
    """Open, or showing one that is. The search starts from the open ones, since the others pile up."""
    failing = _other.c.cluster == cluster, _other.c.state == "open"
    return i.id.in_(union(select(_other.c.id).where(*failing), select(_other.c.host).where(*failing)))


def _within(parent: str) -> ColumnElement[bool]:
    return (i.host == parent) | i.host.in_(select(_other.c.id).where(_other.c.host == parent))
