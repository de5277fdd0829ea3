"""The timeline of changes, and how each object looked when it was last seen."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, delete, insert, or_, select

from bot.model.snapshot import Ref
from bot.model.timeline.change import Baseline, ObjectChange
from bot.store.db.part import TransactionPart
from bot.store.db.tables import baselines, changes
from bot.store.db.upsert import insert_if_new
from bot.store.documents import parse_or_report, read_documents

MOST_PER_OBJECT = 50
MOST_PER_CLUSTER = 20_000

c, b = changes.c, baselines.c


class Timeline(TransactionPart):
    def since(
        self,
        cluster: str,
        start: datetime,
        *,
        namespace: str | None = None,
        name: str | None = None,
        kinds: Collection[str] = (),
        limit: int = MOST_PER_CLUSTER,
    ) -> list[ObjectChange]:
        """Newest first."""
        where = [c.cluster == cluster, c.at >= start.timestamp()]
        where += [column == value for column, value in ((c.namespace, namespace), (c.name, name)) if value is not None]
        where += [or_(*(c.target.startswith(f"{kind}/") for kind in kinds))] if kinds else []
        return self._newest(limit, *where)

    def of(self, cluster: str, objects: Collection[Ref], limit: int = 200) -> list[ObjectChange]:
        """Newest first."""
        # One query each. For several at once, SQLite would walk the cluster's whole timeline to spare itself a sort.
        keys = dict.fromkeys(ref.key for ref in objects)
        found = (one for key in keys for one in self._newest(limit, c.cluster == cluster, c.target == key))
        return sorted(found, key=lambda one: (one.at, one.id), reverse=True)[:limit]

    def _newest(self, limit: int, *where: ColumnElement[bool]) -> list[ObjectChange]:
        query = select(c.document).where(*where).order_by(c.at.desc(), c.id.desc()).limit(limit)
        return read_documents(self._connection, changes, query, ObjectChange.model_validate_json)

    def add(self, cluster: str, change: ObjectChange, *, replacing: str | None = None) -> None:
        """Does nothing if the change is known. The object's oldest changes make room."""
        row = {"target": change.key, "namespace": change.namespace, "name": change.name, "at": change.at.timestamp()}
        document = change.model_dump_json()
        if insert_if_new(self._connection, changes, cluster=cluster, id=change.id, document=document, **row):
            same = select(c.id).where(c.cluster == cluster, c.target == change.key)
            spent = [*self._connection.scalars(same.order_by(c.at.desc(), c.id.desc()).offset(MOST_PER_OBJECT))]
            self._delete(cluster, [*spent, replacing] if replacing else spent)

    def prune(self, cluster: str, before: float, batch: int) -> int:
        """Deletes a batch of what is older than `before`, in Unix seconds, or beyond the limit. Returns how many."""
        mine = select(c.id).where(c.cluster == cluster).limit(batch)
        spent = [*self._connection.scalars(mine.where(c.at < before))]
        spent = spent or [*self._connection.scalars(mine.order_by(c.at.desc(), c.id.desc()).offset(MOST_PER_CLUSTER))]
        self._delete(cluster, spent)
        return len(spent)

    def _delete(self, cluster: str, ids: list[str]) -> None:
        if ids:
            self._connection.execute(delete(changes).where(c.cluster == cluster, c.id.in_(ids)))

    def baselines(self, cluster: str) -> dict[Ref, Baseline]:
        rows = self._connection.execute(select(b.target, b.document).where(b.cluster == cluster)).all()
        read = Baseline.model_validate_json
        parsed = ((key, parse_or_report(self._connection, baselines, key, document, read)) for key, document in rows)
        return {Ref(*key.split("/", 2)): baseline for key, baseline in parsed if baseline}

    def set_baselines(self, cluster: str, seen: dict[Ref, Baseline | None]) -> None:
        """None stands for an object that is gone."""
        self._connection.execute(delete(baselines).where(b.cluster == cluster, b.target.in_([ref.key for ref in seen])))
        rows = [
            {"cluster": cluster, "target": ref.key, "document": one.model_dump_json(exclude_defaults=True)}
            for ref, one in seen.items()
            if one
        ]
        if rows:
            self._connection.execute(insert(baselines), rows)
