"""Judges whether a fix worked. Only pods that have the change and started after it count as proof."""

from datetime import datetime, timedelta

from bot.actions.base import may_delete
from bot.actions.raise_memory import LIMIT
from bot.actions.restore_replicas import REPLICAS
from bot.actions.table import ACTIONS
from bot.fixes.policy.patches import carries, is_new, value_at
from bot.model.k8s.objects import condition_of, container_statuses, dig, has_condition, is_deleting, last_exit
from bot.model.k8s.units import Duration, Quantity, between, parse_time
from bot.model.plan import SETTLED, Change, Plan
from bot.model.record import Json

_READY_TIMEOUT = 900  # Seconds for the new pods to become ready.
_CLOCK_SKEW = timedelta(seconds=2)  # Kubernetes rounds times to seconds, and its clock is not ours.
_NO_NEW_POD = (
    "No pod has started since the change, so nothing shows that a new one can. "
    "If the cause lies outside the pod template, as in a ConfigMap, the failure returns with the next pod."
)
_STUCK = ("ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")


def stuck_pods(plan: Plan, workload: Json, pods: list[Json]) -> list[Json]:
    """The pods that keep a StatefulSet from rolling out."""
    # A pod deleted before the controller has seen the new template would come back with the old one.
    if not plan.proposal.replaces_pods or not is_observed(workload) or not carries(workload, plan.proposal):
        return []
    return [pod for pod in pods if not is_new(pod, plan.proposal) and may_delete(pod)]


def is_observed(workload: Json) -> bool:
    return bool(dig(workload, "status", "observedGeneration") == workload["metadata"].get("generation"))


def watch_for(plan: Plan, verify_for: Duration) -> Duration:
    """How long to watch: 1.5 times as long as the container ran, times the factor by which its memory was raised."""
    stretch = 1.5
    for change in plan.proposal.changes:
        before, after = Quantity.parse(change.before), Quantity.parse(change.after)
        if change.path == LIMIT and before and after:
            stretch *= min(after / before, 4)
    return Duration(max(verify_for, (plan.period or 0) * stretch))


def how_reverted(plan: Plan, obj: Json | None) -> str | None:
    proposal = plan.proposal
    if obj is None or obj["metadata"]["uid"] != proposal.uid:
        return f"{proposal.target} was deleted."
    if carries(obj, proposal):
        return None
    if proposal.rollback:
        return "A newer rollout replaced it."
    lost = [change for change in proposal.changes if not carries(obj, proposal.but(changes=(change,)))]
    if plan.state in SETTLED:  # Once a fix is verified, a still higher value does not count as a revert.
        lost = [change for change in lost if not _is_surpassed(change, value_at(obj, change))]
    # Someone, or an autoscaler, may choose another number of replicas. Only zero takes the fix back.
    lost = [change for change in lost if not (change.path == REPLICAS and change.after and value_at(obj, change))]
    if not lost:
        return None
    change = lost[0]
    value, who = value_at(obj, change), _last_writer(obj)
    if change.path == REPLICAS:  # Scaling goes through a subresource, so the last writer of the spec may be another.
        return f"It was scaled to {value} since."
    shown = "removed it" if value is None else "changed it" if isinstance(value, dict) else f"set it to {value}"
    return f"`{'.'.join(change.path)}` no longer has our value: {who} {shown}."


def _is_surpassed(change: Change, value: object) -> bool:
    ours, theirs = Quantity.parse(str(change.after)), Quantity.parse(str(value))
    return ours is not None and theirs is not None and theirs > ours


def _last_writer(obj: Json) -> str:
    entries = dig(obj, "metadata", "managedFields") or []
    others = [entry for entry in entries if not entry.get("subresource") and "f:spec" in entry.get("fieldsV1", ())]
    latest = max(others, key=lambda entry: entry.get("time") or "", default=None)
    return f"`{latest['manager']}`" if latest and latest.get("manager") not in (None, "podmedic") else "something"


def verify(plan: Plan, obj: Json | None, pods: list[Json], verify_for: Duration, now: datetime) -> Plan:
    proposal = plan.proposal
    if proposal.deletes and (obj is None or proposal.target.kind != "StatefulSet"):
        left = sum(not is_new(pod, proposal) for pod in pods)
        done = plan.but(state="untested", outcome="Deleted. That starts no pod, so there is nothing to watch.")
        return plan.but(outcome=f"{left} still terminating.") if left else done
    if (reverted := how_reverted(plan, obj)) or obj is None:
        return plan.but(state="reverted", outcome=reverted)
    if proposal.undoes:
        settled = not proposal.replaces_pods or (is_observed(obj) and not stuck_pods(plan, obj, pods))
        return plan.but(state="verified", outcome="The earlier values are back.") if settled else plan
    if verdict := ACTIONS[proposal.action].verify(plan, obj, pods, verify_for, now):
        return verdict
    new = [pod for pod in pods if is_new(pod, proposal) and not is_deleting(pod)]
    if failure := next(filter(None, (_failure(plan, pod) for pod in new)), None):
        return plan.but(state="ineffective", outcome=failure)
    if obj["kind"] == "CronJob":
        runs = (pod for pod in new if is_fresh(plan, pod) and dig(pod, "status", "phase") == "Succeeded")
        run = next((pod["metadata"]["name"] for pod in runs), None)
        outcome = f"The next run completed, in {run}." if run else "Waiting for the next run to complete."
        return plan.but(state="verified" if run else "verifying", outcome=outcome)
    is_rolled_out = is_observed(obj) and all(pod in new or is_deleting(pod) for pod in pods)
    return _verify_pods(plan, obj, new, watch_for(plan, verify_for), now, is_rolled_out=is_rolled_out)


def is_fresh(plan: Plan, pod: Json) -> bool:
    """Whether the pod started after the change. A roll-back can keep old pods, which prove nothing."""
    created = parse_time(dig(pod, "metadata", "creationTimestamp"))
    return created is not None and created >= plan.written_after - _CLOCK_SKEW


def _failure(plan: Plan, pod: Json) -> str | None:
    since, name = (plan.applied_at or plan.proposed_at) - timedelta(seconds=1), pod["metadata"]["name"]
    for status in container_statuses(pod):
        if plan.proposal.container not in (None, status.get("name")):
            continue
        if (waiting := dig(status, "state", "waiting", "reason")) in _STUCK:
            return f"{status['name']} does not start in {name}: {waiting}."
        ended = last_exit(status) or {}
        # A clean exit is a failure too if it was restarted, as after a liveness probe's SIGTERM.
        bad = ended.get("exitCode") or ended.get("reason") == "OOMKilled" or dig(status, "lastState", "terminated")
        if bad and (parse_time(ended.get("finishedAt")) or since) >= since:
            ran_for = between(parse_time(ended.get("startedAt")), parse_time(ended.get("finishedAt")))
            after = f", after {ran_for}" if ran_for else ""
            how = f"{ended.get('reason')}, exit code {ended.get('exitCode')}"
            return f"{status['name']} failed again in {name}{after}: {how}."
    return None


def _verify_pods(
    plan: Plan, workload: Json, new: list[Json], watch: Duration, now: datetime, *, is_rolled_out: bool
) -> Plan:
    wanted = dig(workload, "status", "desiredNumberScheduled") or dig(workload, "spec", "replicas") or 1
    if plan.proposal.replaces_pods and dig(workload, "spec", "updateStrategy", "type") == "OnDelete":
        wanted = len(new) or 1  # Its healthy pods keep the old template.
    if dig(workload, "spec", "replicas") == 0:
        return plan.but(healthy_since=None, outcome="It is scaled to zero, so there are no pods to watch yet.")
    unready = [pod for pod in new if not has_condition(pod, "Ready")]
    ready = min(wanted, len(new) - len(unready))
    fresh = min(wanted, sum(is_fresh(plan, pod) and has_condition(pod, "Ready") for pod in new))
    count = f"{ready} of {wanted} {'new pods' if fresh == ready else 'pods'}"
    if ready < wanted and not (ready and _all_created_after(unready, plan.healthy_since)):
        waited = between(plan.applied_at, now) or Duration(0)
        if waited > _READY_TIMEOUT + watch:
            return plan.but(state="ineffective", outcome=f"Only {count} are ready after {waited}.")
        refused = condition_of(workload, "ReplicaFailure")
        return plan.but(
            healthy_since=None, outcome=f"{count} are ready." + (" The API server refuses more." if refused else "")
        )
    if not fresh:
        is_starting = any(is_fresh(plan, pod) for pod in unready)
        if (is_rolled_out and not is_starting) or (between(plan.applied_at, now) or 0) > _READY_TIMEOUT + watch:
            return plan.but(state="untested", healthy_since=None, outcome=_NO_NEW_POD)
        return plan.but(healthy_since=None, outcome="No pod that started after the change is ready yet.")
    since = plan.healthy_since or now
    if (now - since).total_seconds() < watch:
        return plan.but(healthy_since=since, outcome=f"{count} are ready. Watching for {watch}.")
    outcome = f"{count} stayed healthy: no recurrence in {watch}."
    older = f" {fresh} of them started after the change." if fresh < ready else ""
    return plan.but(state="verified", outcome=outcome + older)


def _all_created_after(pods: list[Json], since: datetime | None) -> bool:
    """Whether they were all created during the watch, as by a scale-up or a drain. Those are no new failure."""
    return since is not None and all(
        (parse_time(dig(pod, "metadata", "creationTimestamp")) or since) > since for pod in pods
    )
