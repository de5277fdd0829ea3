"""Incidents, plans and the audit log, within one transaction."""

import math
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from bot.model.delivery import MEMBERS_PER_PAGE, NAMED_VICTIMS, IncidentView, Remote
from bot.model.incident import Incident, worst_first
from bot.model.plan import Actor, Plan, PlanState
from bot.model.snapshot import Ref
from bot.store.alerts import Alerts
from bot.store.db.tables import audit, incidents, pauses, plans
from bot.store.db.upsert import insert_if_new
from bot.store.documents import read_documents
from bot.store.fleet import Fleet
from bot.store.groups import Groups
from bot.store.leases import Claims
from bot.store.notices import Notices
from bot.store.occurrences import Occurrences
from bot.store.outbox import Outbox
from bot.store.queries import Queries
from bot.store.retention import Upkeep
from bot.store.silences import Silences
from bot.store.timeline import Timeline
from bot.store.triage_inbox import Inbox
from bot.store.views import Views

_NAMED_ON_CARD = 3  # A shared cause with more members lists them in its thread.
_DATA_VERSION = {
    "sqlite": "SELECT total_changes(), data_version FROM pragma_data_version",  # Our own writes, and those of others.
    "postgresql": "SELECT txid_current_snapshot()::text",
}


class ConflictError(Exception):
    """Someone else moved the plan on since it was read."""


class Transaction:
    def __init__(self, connection: Connection, now: datetime, cluster: str = "") -> None:
        self._connection = connection
        self._cluster = cluster
        self.now = now
        self.outbox = Outbox(connection, now)
        self.notices = Notices(connection, now, self.outbox)
        self.groups = Groups(connection, now)
        self.silences = Silences(connection, now)
        self.alerts = Alerts(connection, now)
        self.inbox = Inbox(connection, now)
        self.claims = Claims(connection, now)
        self.fleet = Fleet(connection, now)
        self.upkeep = Upkeep(connection, now)
        self.timeline = Timeline(connection, now)
        self.occurrences = Occurrences(connection, now)
        self.views = Views(connection, now)
        self.queries = Queries(connection)

    def data_version(self) -> str:
        """Differs after any process has written. On PostgreSQL, writes to the server's other databases count too."""
        return str(self._connection.exec_driver_sql(_DATA_VERSION[self._connection.dialect.name]).one())

    def incident(self, id_: str) -> Incident | None:
        return next(iter(self._incidents(incidents.c.id == id_)), None)

    def incidents_of(self, cluster: str, target: Ref) -> list[Incident]:
        return self._incidents(incidents.c.cluster == cluster, incidents.c.target == target.key)

    def open_incidents(self, cluster: str) -> list[Incident]:
        """Without digests."""
        found = self._incidents(incidents.c.cluster == cluster, incidents.c.state == "open")
        return [incident for incident in found if not incident.is_digest]

    def _incidents(self, *where: ColumnElement[bool]) -> list[Incident]:
        query = select(incidents.c.document).where(*where).order_by(incidents.c.last_seen, incidents.c.id)
        return read_documents(self._connection, incidents, query, Incident.model_validate_json)

    def save_incident(self, incident: Incident) -> None:
        row = {
            "cluster": incident.cluster,
            "target": incident.target.key,
            "state": incident.state,
            "last_seen": incident.last_seen.timestamp(),
            "document": incident.model_dump_json(),
            "brief": incident.in_brief().model_dump_json(),
            "waiting": incident.state == "open" and incident.placement.state == "waiting",
            "placed_at": incident.placement.at and incident.placement.at.timestamp(),
            "host": incident.parent_id,
            "cause": incident.cause and incident.cause.name,
        }
        if not self._connection.execute(update(incidents).where(incidents.c.id == incident.id).values(row)).rowcount:
            self._connection.execute(insert(incidents).values(id=incident.id, **row))

    def acknowledge(self, incident_id: str, actor: Actor) -> bool:
        """Whether this is the first to do so."""
        incident = self.incident(incident_id)
        if incident is None or incident.acknowledged_by:
            return False
        self.save_incident(incident.but(acknowledged_by=str(actor)))
        self.audit(actor, "acknowledged", str(incident.target), incident.id)
        self.outbox.touch(incident.id)
        return True

    def silences_changed(self, cluster: str) -> None:
        self.groups.reconsider_muted(cluster)
        self.outbox.touch_silenced(cluster)

    def ungroup(self, incident_id: str) -> bool:
        """Give an incident a card of its own. False if it was not grouped."""
        incident = self.incident(incident_id)
        if incident is None or incident.parent_id is None:
            return False
        self.save_incident(incident.but(parent_id=None))
        self.outbox.want(incident, "card")
        self.outbox.want(incident, "details")
        self.touch_parent(incident.id)
        self.touch_parent(incident.parent_id, at_once=True)
        return True

    def touch_parent(self, parent_id: str | None, *, at_once: bool = False) -> None:
        """Its members have changed. A digest is open while any of them is."""
        if parent_id is None or (parent := self.incident(parent_id)) is None:
            return
        is_open = self.groups.has_open(parent.id)
        if parent.is_digest and is_open != (parent.state == "open"):
            state, resolved_at = ("open", None) if is_open else ("resolved", self.now)
            self.save_incident(parent.but(state=state, resolved_at=resolved_at))
        size = self.groups.size(parent.id)
        named = NAMED_VICTIMS if parent.victims and not parent.cause else _NAMED_ON_CARD
        if parent.placement.channel and not parent.parent_id and (parent.is_digest or size > named):
            pages = math.ceil((size + (not parent.is_digest)) / MEMBERS_PER_PAGE)
            self.outbox.want_pages(parent, "members", pages)
        if at_once or not is_open:
            self.outbox.touch(parent.id)
        else:
            self.outbox.touch_members(parent.id)
        self.touch_parent(parent.parent_id, at_once=at_once)

    def plan(self, id_: str) -> Plan | None:
        return next(iter(self._plans(plans.c.id == id_)), None)

    def plans_of(self, incident: Incident) -> list[Plan]:
        """Those of its current occurrence, oldest first."""
        return self._plans(plans.c.incident == incident.id, plans.c.proposed_at >= incident.opened_at.timestamp())

    def plans_in(self, cluster: str, states: Collection[PlanState]) -> list[Plan]:
        return self._plans(plans.c.cluster == cluster, plans.c.state.in_(states))

    def history_of(self, incident: str) -> list[Plan]:
        """The released plans of all its occurrences, oldest first."""
        return self._plans(plans.c.incident == incident, plans.c.released_at.is_not(None))

    def plans_released(self, cluster: str, within: float) -> list[Plan]:
        return self._plans(plans.c.cluster == cluster, plans.c.released_at >= self.now.timestamp() - within)

    def _plans(self, *where: ColumnElement[bool]) -> list[Plan]:
        query = select(plans.c.document).where(*where).order_by(plans.c.proposed_at, plans.c.id)
        return read_documents(self._connection, plans, query, Plan.model_validate_json)

    def add_plan(self, plan: Plan, actor: Actor) -> None:
        fixed = {"id": plan.id, "incident": plan.incident, "cluster": plan.cluster}
        row = _plan_row(plan)
        self._connection.execute(insert(plans).values(proposed_at=plan.proposed_at.timestamp(), **fixed, **row))
        self.audit(actor, plan.state, f"{plan.proposal.target}: {plan.proposal.title}", plan.incident, plan.id)
        self.outbox.touch(plan.incident)

    def step(self, plan: Plan, actor: Actor, step: str | None = None) -> Plan:
        """Store a changed copy of a plan, unless another change came first."""
        stepped = plan.but(version=plan.version + 1)
        query = update(plans).where(plans.c.id == plan.id, plans.c.version == plan.version).values(_plan_row(stepped))
        if not self._connection.execute(query).rowcount:
            raise ConflictError(plan.id)
        self.audit(actor, step or plan.state, plan.outcome or plan.proposal.title, plan.incident, plan.id)
        self.outbox.touch(plan.incident)
        return stepped

    def audit(self, actor: Actor, step: str, detail: str, incident: str | None, plan: str | None = None) -> None:
        cluster = select(incidents.c.cluster).where(incidents.c.id == incident).scalar_subquery()
        self._audit(func.coalesce(cluster, self._cluster), actor, step, detail, incident=incident, plan=plan)

    def _audit(self, cluster: object, actor: Actor, step: str, detail: str, **about: str | None) -> None:
        row = {"at": self.now.timestamp(), "actor": str(actor), "step": step, "detail": detail}
        self._connection.execute(insert(audit).values(cluster=cluster, **row, **about))

    def paused_by(self, cluster: str) -> str | None:
        actor: str | None = self._connection.scalar(select(pauses.c.actor).where(pauses.c.cluster == cluster))
        return actor

    def set_paused(self, cluster: str, paused: bool, actor: Actor) -> None:
        self._connection.execute(delete(pauses).where(pauses.c.cluster == cluster))
        if paused:
            insert_if_new(self._connection, pauses, cluster=cluster, actor=str(actor))
        self._audit(cluster, actor, "paused" if paused else "resumed", f"Fixes in {cluster}")

    def incident_view(self, incident: Incident, *, can_open_issue: bool) -> IncidentView:
        deliveries = {delivery.part: delivery for delivery in self.outbox.of(incident.id)}
        card, issue = deliveries.get("card"), deliveries.get("issue")
        members = worst_first(self.groups.members(incident.id))
        roots = set() if incident.is_digest else {one.id for one in (incident, *members)}
        return IncidentView(
            incident=incident,
            plans=tuple(self.plans_of(incident)),
            card=card.remote if card else None,
            issue=issue.remote if issue else None,
            issue_wanted=issue is not None,
            can_open_issue=can_open_issue,
            troubles=self.outbox.troubles(incident.id) + self.notices.troubles(incident.id),
            members=tuple(one for one in members if not (one.root and one.root.id in roots)),
            folded_victims=tuple(one for one in members if one.root and one.root.id in roots),
            root_card=self._card_showing(incident.root.id) if incident.root else None,
            silence=next((one for one in self.silences.active(incident.cluster)[::-1] if one.covers(incident)), None),
            notes=self.outbox.notes(incident.id),
        )

    def links_to(self, id_: str) -> tuple[Remote | None, Remote | None]:
        """The card that shows an incident, and its issue."""
        return self._card_showing(id_), next((one.remote for one in self.outbox.of(id_) if one.part == "issue"), None)

    def _card_showing(self, id_: str) -> Remote | None:
        for incident in self.groups.briefs([id_]):
            if incident.parent_id:
                return self._card_showing(incident.parent_id)
        return next((one.remote for one in self.outbox.of(id_) if one.part == "card"), None)


def _plan_row(plan: Plan) -> dict[str, object]:
    released_at = plan.released_at.timestamp() if plan.released_at else None
    return {
        "state": plan.state,
        "version": plan.version,
        "released_at": released_at,
        "document": plan.model_dump_json(),
    }
