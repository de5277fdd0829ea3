"""Who may decide on a plan, and when a write may go ahead."""

from collections.abc import Collection, Sequence
from datetime import datetime
from fnmatch import fnmatchcase

from bot.model.errors import RequestDenied
from bot.model.k8s.objects import dig
from bot.model.k8s.units import Duration
from bot.model.plan import SETTLED, UNDER_WAY, Actor, Plan
from bot.model.record import Json
from bot.model.settings.core import Approvers, RemediationConfig
from bot.model.snapshot import Ref

OPT_OUT = "podmedic/fixes"
HOUR = 3600
_CLOSED = {
    "applying": "is already being applied",
    "verifying": "is already applied",
    "untested": "is already applied",
    "ineffective": "was already applied, and did not help",
    "stale": "is out of date",
    "failed": "has failed",
}


def grants(slack_approvers: Collection[str], settings: RemediationConfig) -> list[Approvers]:
    return [Approvers(who=tuple(slack_approvers)), *settings.approvers]


def matches(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def in_scope(target: Ref, settings: RemediationConfig) -> bool:
    if not target.namespace:
        return settings.nodes and target.kind == "Node"
    return matches(target.namespace, settings.namespaces) and not is_protected(target, settings)


def is_protected(target: Ref, settings: RemediationConfig) -> bool:
    return bool(target.namespace) and matches(target.namespace, settings.protected_namespaces)


def opted_out(*objects: Json | None) -> str | None:
    """Any value but a clear yes opts out, so that a misspelt "off" is still safe."""
    for obj in filter(None, objects):
        value = dig(obj, "metadata", "annotations", OPT_OUT)
        if value is not None and str(value).strip().lower() not in ("on", "true", "yes", "enabled"):
            return f"The {obj['kind']} {obj['metadata']['name']} opts out with the annotation `{OPT_OUT}`."
    return None


def why_not_permitted(target: Ref, obj: Json | None, namespace: Json | None) -> str | None:
    """`namespace` is None if it could not be read, and then it may well opt out."""
    if target.namespace and namespace is None:
        return opted_out(obj) or (
            f"podmedic may not read the Namespace {target.namespace}, so it cannot tell whether that opts out. "
            "Grant it `get` on `namespaces` there."
        )
    return opted_out(obj, namespace)


def why_out_of_scope(target: Ref, settings: RemediationConfig) -> str:
    if not target.namespace:
        return "Fixes of nodes are off. `remediation.nodes` turns them on."
    if is_protected(target, settings):
        return "The namespace is among `remediation.protected_namespaces`."
    return "Fixes are off here. Add the namespace to `remediation.namespaces` to get them."


def rights_of(actor: Actor, approvers: Sequence[Approvers]) -> list[Approvers]:
    """Raises RequestDenied if there are none."""
    names = {actor.id, *actor.groups} if actor.via == "slack" else {str(actor)}
    if rights := [grant for grant in approvers if not names.isdisjoint(grant.who)]:
        return rights
    if actor.via == "terminal":
        raise RequestDenied(f'You are not an approver. Add "{actor}" to `who` under `[[remediation.approvers]]`.')
    raise RequestDenied(
        "You are not an approver. See `slack.approvers` and `remediation.approvers` in podmedic's config."
    )


def check_authority(plan: Plan, actor: Actor, approvers: Sequence[Approvers], settings: RemediationConfig) -> None:
    target, action = plan.proposal.target, plan.proposal.action
    place = f"the namespace {target.namespace}" if target.namespace else "nodes"
    here = [grant for grant in rights_of(actor, approvers) if matches(target.namespace, grant.namespaces)]
    if not here:
        raise RequestDenied(f"You are not an approver for {place}.")
    if not any(action in grant.actions or not grant.actions for grant in here):
        raise RequestDenied(f"You may not approve `{action}` for {place}.")
    if not in_scope(target, settings):
        raise RequestDenied(f"The config no longer allows fixes for {place}.")


def check_open(plan: Plan, now: datetime) -> None:
    is_open = plan.state == "proposed" or plan.awaits_apply
    if plan.state == "expired" or (is_open and now >= plan.expires_at):
        raise RequestDenied("This plan has expired. If the failure lasts, the card will offer a new one.")
    if not is_open:
        state = _CLOSED.get(plan.state, f"is already {plan.state.replace('_', ' ')}")
        raise RequestDenied(f"This plan {state}. {plan.outcome}".strip())


def check_pause(paused_by: str | None, settings: RemediationConfig) -> None:
    if settings.paused:
        raise RequestDenied("Fixes are paused by `remediation.paused` in the config.")
    if paused_by:
        raise RequestDenied(f"Fixes were paused by {paused_by}. An approver can resume them with `podmedic resume`.")


def check_pace(plan: Plan, recent: Sequence[Plan], settings: RemediationConfig, now: datetime) -> None:
    """`recent` holds the cluster's plans that were released within the last hour or cooldown."""
    ages = [
        (other, (now - other.released_at).total_seconds())
        for other in recent
        if other.released_at and not other.proposal.undoes and (other.applied_at or other.state in UNDER_WAY)
    ]
    for other, age in ages:
        if other.proposal.target != plan.proposal.target:
            continue
        if other.state in ("approved", "applying"):
            raise RequestDenied(f"Another fix of {plan.proposal.target} is being applied.")
        if age < settings.cooldown and not _is_next_step(plan, other):
            raise RequestDenied(
                f"{plan.proposal.target} was changed {Duration(age)} ago. "
                f"Its cooldown ends in {Duration(settings.cooldown - age)}."
            )
    within_hour = sorted(age for _, age in ages if age < HOUR)
    if len(within_hour) >= settings.hourly_cap:
        wait = Duration(HOUR - within_hour[settings.hourly_cap - 1])
        raise RequestDenied(f"The cap of {settings.hourly_cap} fixes an hour is reached. Try again in {wait}.")


def _is_next_step(plan: Plan, earlier: Plan) -> bool:
    """Whether `earlier` did not help. If its failure came back only later, the same fix again is no next step."""
    has_returned = earlier.state in SETTLED and earlier.incident == plan.incident and not earlier.undone_by
    # By title, since `repeats` misses a second restart, whose change holds a new time.
    return earlier.state == "ineffective" or (has_returned and earlier.proposal.title != plan.proposal.title)
