"""For each outlet, its topics and the notices that wait to be sent."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from bot.model.notice import Notice, Queued, Topic
from bot.store.db.tables import notices, topics
from bot.store.documents import parse_or_report, read_documents
from bot.store.outbox import Outbox

n, t = notices.c, topics.c

# Each outlet looks for work after every change, and building a statement costs more than running it.
_other = notices.alias()
_SAME_KEY = _other.c.cluster == n.cluster, _other.c.outlet == n.outlet, _other.c.key == n.key
_NEXT_DUE = (
    select(notices)
    .where(n.cluster == bindparam("cluster"), n.outlet == bindparam("outlet"), ~n.held)
    .where(n.due_at <= bindparam("now"), n.retry_at <= bindparam("now"))
    .where(~select(_other.c.id).where(*_SAME_KEY, _other.c.position < n.position).exists())
    .order_by(n.kind != "opened", n.position)
    .limit(1)
)
_PENDING = select(n.id).where(n.cluster == bindparam("cluster"), n.outlet == bindparam("outlet"), ~n.held).limit(1)


class Notices:
    def __init__(self, connection: Connection, now: datetime, outbox: Outbox) -> None:
        self._connection, self._now, self._outbox = connection, now.timestamp(), outbox

    def of(self, cluster: str, outlet: str) -> "NoticeQueue":
        return NoticeQueue(self._connection, self._now, self._outbox, cluster, outlet)

    def troubles(self, incident: str) -> tuple[str, ...]:
        query = select(n.trouble).where(n.incident == incident, n.trouble.is_not(None)).distinct()
        return tuple(self._connection.scalars(query.order_by(n.trouble)))

    def set_aside(self, cluster: str, configured: Collection[str]) -> Counter[str]:
        """Hold back the notices of all other outlets. Counts the open topics of those that were just removed."""
        others = n.cluster == cluster, n.outlet.not_in(configured)
        for incident in set(self._connection.scalars(select(n.incident).where(*others, n.trouble.is_not(None)))):
            self._outbox.touch(incident)
        self._connection.execute(update(notices).where(*others).values(held=True, trouble=None))
        removed = t.cluster == cluster, t.outlet.not_in(configured), t.removed_at.is_(None)
        counts = Counter(self._connection.scalars(select(t.outlet).where(*removed)))
        self._connection.execute(update(topics).where(*removed).values(removed_at=self._now))
        return counts


class NoticeQueue:
    """One outlet's. The notices of one key leave in order, and a key that is stuck delays no other."""

    def __init__(self, connection: Connection, now: float, outbox: Outbox, cluster: str, outlet: str) -> None:
        self._connection, self._now, self._outbox = connection, now, outbox
        self._names = {"cluster": cluster, "outlet": outlet}
        self._notices = (n.cluster == cluster) & (n.outlet == outlet)
        self._topics = (t.cluster == cluster) & (t.outlet == outlet)

    def topics(self) -> list[Topic]:
        query = select(t.document).where(self._topics).order_by(t.key)
        return read_documents(self._connection, topics, query, Topic.model_validate_json)

    def save(self, topic: Topic) -> None:
        self.forget(topic.key)
        self._connection.execute(insert(topics).values(**self._names, key=topic.key, document=topic.model_dump_json()))

    def forget(self, key: str) -> None:
        self._connection.execute(delete(topics).where(self._topics, t.key == key))

    def unsent(self) -> dict[str, bool]:
        """The keys whose `opened` still waits, and whether it was tried."""
        query = select(n.key, n.attempted).where(self._notices, n.kind == "opened")
        return {row.key: row.attempted for row in self._connection.execute(query)}

    def add(self, notice: Notice, wait: float = 0) -> None:
        """A newer description replaces one that was never tried, so that an outage piles up no history of them."""
        row = {"id": notice.id, "incident": notice.incident.id, "document": notice.model_dump_json()}
        outdated = self._notices, n.key == notice.key, n.kind == notice.kind, ~n.attempted
        self._outbox.touched = True
        if notice.kind == "opened" and self._connection.execute(update(notices).where(*outdated).values(row)).rowcount:
            return
        if notice.kind == "changed":
            self._delete(*outdated)
        position = (self._connection.scalar(select(func.max(n.position)).where(self._notices)) or 0) + 1
        place = {"key": notice.key, "kind": notice.kind, "position": position, "due_at": self._now + wait}
        start = {"retry_at": 0, "attempted": False, "held": False, "failures": 0}
        self._connection.execute(insert(notices).values(**self._names, **row, **place, **start))

    def withdraw(self, key: str) -> None:
        self._delete(self._notices, n.key == key)

    def hold(self, key: str, is_held: bool) -> None:
        if is_held:
            self._set_trouble(None, self._notices, n.key == key)
        query = update(notices).where(self._notices, n.key == key, n.held != is_held)
        if self._connection.execute(query.values(held=is_held)).rowcount:
            self._outbox.touched = True

    def resume(self) -> None:
        """After a start, when the outlet's settings may have been mended or put back."""
        muted, unsent = {one.key for one in self.topics() if one.muted}, self.unsent()
        self._connection.execute(update(topics).where(self._topics).values(removed_at=None))
        self._connection.execute(update(notices).where(self._notices).values(held=n.key.in_(muted & set(unsent))))
        self._connection.execute(update(notices).where(self._notices, n.trouble.is_not(None)).values(retry_at=0))

    def take(self) -> Queued | None:
        """The next that is due, which is recorded as tried. Openings go first: nobody knows of those yet."""
        while row := self._connection.execute(_NEXT_DUE, {**self._names, "now": self._now}).first():
            if notice := parse_or_report(self._connection, notices, row.id, row.document, Notice.model_validate_json):
                self._connection.execute(update(notices).where(n.id == row.id).values(attempted=True))
                return Queued(notice, row.failures)
            self._delete(n.id == row.id)  # Or it would hold back the rest of its key.
        return None

    def is_idle(self) -> bool:
        """Whether nothing will fall due unless something is written."""
        return self._connection.scalar(_PENDING, self._names) is None

    def delivered(self, notice: Notice) -> None:
        self._delete(n.id == notice.id)

    def failed(self, notice: Notice, wait: float, trouble: str | None) -> None:
        query = update(notices).where(n.id == notice.id)
        self._connection.execute(query.values(failures=n.failures + 1, retry_at=self._now + wait))
        if trouble:
            self._set_trouble(trouble, n.id == notice.id)

    def park_all(self, trouble: str) -> None:
        self._set_trouble(trouble, self._notices, ~n.held)

    def retry_all(self) -> None:
        self._connection.execute(update(notices).where(self._notices, n.retry_at > self._now).values(retry_at=0))

    def _delete(self, *where: ColumnElement[bool]) -> None:
        self._set_trouble(None, *where)
        self._connection.execute(delete(notices).where(*where))

    def _set_trouble(self, trouble: str | None, *where: ColumnElement[bool]) -> None:
        """The incident's card and issue tell of it."""
        differing = *where, n.trouble.is_distinct_from(trouble)
        if concerned := set(self._connection.scalars(select(n.incident).where(*differing))):
            self._connection.execute(update(notices).where(*differing).values(trouble=trouble))
        for incident in concerned:
            self._outbox.touch(incident)
