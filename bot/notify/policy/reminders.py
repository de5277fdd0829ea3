"""When people are notified again, and which messages a silence holds back."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Literal

from bot.model.delivery import BROADCASTS, Delivery, IncidentView
from bot.model.incident import Incident
from bot.model.silence import Silence
from bot.model.snapshot import Ref

_FORGOTTEN_AFTER = timedelta(hours=1)


def is_muted(incident: Incident, silences: Sequence[Silence]) -> bool:
    return bool(incident.ignored) or any(silence.covers(incident) for silence in silences)


def was_forgotten(group: Sequence[Incident], now: datetime) -> bool:
    """Whether all that a card shows has been over for so long that nobody would see an edit."""
    return all(one.resolved_at and now - one.resolved_at > _FORGOTTEN_AFTER for one in group)


def needs_reminder(
    group: Sequence[Incident],
    attended: Collection[str],
    silences: Sequence[Silence],
    before: datetime,
    unchecked: Collection[Ref] = (),
) -> bool:
    """`group` is what one card shows, its own incident first. `attended` holds the ids that people have acted on."""
    top = group[0]
    if top.id in attended or is_muted(top, silences) or (top.root and top.parent_id):
        return False

    def problem(incident: Incident) -> str:
        """A digest holds unrelated problems, so acting on one does not stop reminders for the others."""
        return incident.id if top.is_digest and incident.parent_id == top.id else incident.parent_id or top.id

    seen_to = {problem(one) for one in group if one.id in attended}
    return any(
        one.state == "open"
        and one.target not in unchecked
        and one.finding.severity == "critical"
        and not (one.root and one.root.ended_at)
        and max(one.opened_at, one.placement.at or one.opened_at) <= before
        and problem(one) not in seen_to
        and not is_muted(one, silences)
        for one in group
        if not one.is_digest
    )


def disposition(delivery: Delivery, view: IncidentView) -> Literal["send", "hold", "drop"]:
    """What becomes of a delivery that is due."""
    incident = view.incident
    is_new = delivery.remote is None and not delivery.attempted
    if delivery.recheck and not delivery.traits.lasting:
        return "send"  # To find a duplicate, which notifies nobody.
    # An acknowledgement does not mute the news that the failure has got worse.
    is_worse = delivery.part == "recurrence" and any(one.alarm for one in (incident, *view.members))
    if delivery.part in BROADCASTS and (incident.state == "resolved" or (incident.acknowledged_by and not is_worse)):
        return "drop" if is_new else "hold"
    if (view.silence or incident.ignored) and not delivery.requested:
        # An edit in Slack notifies nobody, and a card that may have been posted must be found.
        return "send" if delivery.traits.thread == "starts" and not is_new else "hold"
    if delivery.held and is_new and incident.state == "resolved":
        # Keep these: they are not requested again if it recurs in the same episode.
        return "hold" if delivery.traits.first else "drop"
    return "send"


def is_over(view: IncidentView) -> bool:
    """Whether nothing on its card still fails."""
    return all(one.state == "resolved" for one in (view.incident, *view.members))
