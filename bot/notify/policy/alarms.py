"""When a failure that already has a card is news again: it outlived a fix, or it spread to every pod."""

from collections.abc import Sequence
from datetime import datetime

from bot.model.incident import Alarm, Incident, LastFix
from bot.model.plan import Plan

_OUTBREAK = 60  # Seconds in which replicas that fail one after the other are all part of the first news.
_KEPT = 10


def last_fix(history: Sequence[Plan]) -> LastFix | None:
    """`history` holds the incident's released plans, oldest first."""
    plan = next((one for one in reversed(history) if _written_at(one)), None)
    if plan is None or (at := _written_at(plan)) is None:
        return None
    return LastFix(
        plan=plan.id,
        title=plan.proposal.title.removeprefix("Undo: "),
        disposition="undone" if plan.proposal.undoes else "reverted" if plan.state == "reverted" else "applied",
        by=str(plan.released_by) if plan.released_by else None,
        at=at,
    )


def _written_at(plan: Plan) -> datetime | None:
    """An undo can bring the failure back before its write is on record, and the fix is not to blame for that."""
    is_undoing = plan.state == "applying" and plan.proposal.undoes and not plan.proposal.git
    return plan.released_at if is_undoing else plan.applied_at


def with_alarm(before: Incident, incident: Incident, history: Sequence[Plan]) -> Incident:
    """Each reason counts once for each write, so that a failure that comes and goes does not ping each time."""
    incident = incident.but(last_fix=last_fix(history), alarms=before.alarms)
    plan = next((one for one in history if incident.last_fix and one.id == incident.last_fix.plan), None)
    alarm = _alarm(before, incident, plan) if incident.state == "open" else None
    if alarm is None or any(_is_repeat(alarm, earlier) for earlier in incident.alarms):
        return incident
    return incident.but(alarms=(*incident.alarms, alarm)[-_KEPT:])


def _is_repeat(alarm: Alarm, earlier: Alarm) -> bool:
    same = (alarm.reason, alarm.plan) == (earlier.reason, earlier.plan)
    return same and alarm.reason != "reopened" and (alarm.reason != "spread" or alarm.episode == earlier.episode)


def _alarm(before: Incident, incident: Incident, plan: Plan | None) -> Alarm | None:
    alarm = Alarm(
        reason="returned", plan=plan.id if plan else None, occurrence=incident.occurrences, episode=incident.episode
    )
    if incident.occurrences > before.occurrences:
        return alarm if plan else None
    if before.resolved_by:
        return alarm.but(reason="reopened")
    if plan and plan.state == "verifying" and not plan.proposal.undoes:
        return None  # Pods come and go during its rollout, and its verdict follows.
    has_lasted = (incident.last_seen - incident.opened_at).total_seconds() >= _OUTBREAK
    if (before.extent, incident.extent) == ("some", "all") and has_lasted:
        return alarm.but(reason="spread")
    if plan is None or plan.applied_at is None or plan.applied_at < incident.opened_at:
        return None
    if plan.state == "ineffective":
        return alarm.but(reason="ineffective")
    if plan.state == "verified" and not plan.proposal.undoes:  # It is back before the incident could resolve.
        return alarm if incident.last_seen > max(before.last_seen, plan.healthy_since or plan.applied_at) else None
    is_taken_back = plan.proposal.undoes or plan.state == "reverted"
    never_ended = any(
        one.plan in (plan.id, plan.proposal.undoes) and one.occurrence == incident.occurrences
        for one in incident.alarms
    )
    is_seen = incident.last_seen > max(before.last_seen, plan.applied_at)
    return alarm if is_taken_back and is_seen and not never_ended else None
