"""Whether and how to offer a change, given who owns the workload and what was tried before."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

from bot.actions.raise_memory import LIMIT
from bot.actions.table import ACTIONS
from bot.fixes.policy.verification import is_fresh
from bot.model.errors import NoPlan
from bot.model.evidence import Evidence, Fact
from bot.model.finding import Finding
from bot.model.incident import Incident
from bot.model.k8s.objects import condition_of, container_statuses, dig, has_condition, items, last_exit, pod_spec
from bot.model.k8s.units import Quantity, between, parse_time
from bot.model.plan import SETTLED, UNDER_WAY, GitEdit, Plan, Proposal
from bot.model.record import Json
from bot.model.settings.core import RemediationConfig
from bot.model.snapshot import Snapshot

_SHORTEST_GROWTH = 15  # Seconds. A container that is killed sooner needs more memory to start; it has no leak.
_SHORTEST_HEALTHY, _DEFAULT_HEALTHY = 30, 60  # Seconds without a failure before it counts as cleared.
_RETRY_INEFFECTIVE_AFTER = timedelta(days=1)  # By then, whatever kept the fix from helping may have changed.
_RETRY_FAILED_AFTER = timedelta(minutes=1)  # Long enough to read the error on the card.


def route(proposal: Proposal, settings: RemediationConfig, workload: Json | None = None) -> Proposal:
    """Make it a pull request if `remediation.git` maps it. Raises NoPlan if its owner would undo a live change."""
    target = proposal.target
    names = f"{target.namespace}/{target.name}", f"{target.namespace}/{target.kind}/{target.name}".lower()
    for source in settings.git if proposal.changes and ACTIONS[proposal.action].edits_manifest else ():
        if fnmatchcase(names[source.workload.count("/") - 1], source.workload.lower()):
            file = source.file.replace("{namespace}", target.namespace).replace("{name}", target.name)
            git = GitEdit(repo=source.repo, file=file, branch=source.branch, key=source.key)
            listed = items(pod_spec(workload or {}), proposal.changes[0].section or "")
            containers = tuple(str(container.get("name")) for container in listed)
            exclusive = not set("*?[") & set(source.workload.rpartition("/")[2])
            return proposal.but(git=git.but(exclusive=exclusive, containers=containers))
    if proposal.owner and proposal.owner.type not in settings.stopgap:
        raise NoPlan(f"{proposal.owner} manages this and would undo a live change. Make the change there.")
    return proposal


def with_history(proposal: Proposal, history: Sequence[Plan], now: datetime) -> Proposal:
    """Refuse, or add a caution to, a change that was tried before. `history` holds the incident's released plans."""
    applied = [plan for plan in history if plan.applied_at and not plan.proposal.undoes and not plan.undone_by]
    for plan in applied if proposal.stopgap else ():
        if plan.proposal.stopgap and _limit_set_by(plan) == Quantity.parse(proposal.changes[0].before):
            raise NoPlan(
                "Its memory grows, and it has outgrown a stopgap too. Another raise would only put off the next kill."
            )
    if (earlier := earlier_attempt(proposal, history)) is None:
        return proposal
    if earlier.in_vain or earlier.state == "ineffective":
        if now - earlier.written_after < _RETRY_INEFFECTIVE_AFTER:
            raise NoPlan(f"This was tried, and did not help: {proposal.title}.")
        disposition = "it did not help"
    else:
        disposition = "then undone" if earlier.undone_by else "something changed it back"
    return proposal.but(cautions=(f"This was applied before, and {disposition}.", *proposal.cautions))


def earlier_attempt(proposal: Proposal, history: Sequence[Plan]) -> Plan | None:
    """The latest write of the same change. A revision is known by its hash, since a roll-back renumbers it."""

    def key(one: Proposal) -> tuple[object, ...]:
        return one.changes, one.deletes, one.rollback and (one.rollback.start.label, one.rollback.end.label)

    applied = (plan for plan in reversed(history) if plan.applied_at and not plan.proposal.undoes)
    return next((plan for plan in applied if key(plan.proposal) == key(proposal)), None)


def _limit_set_by(plan: Plan) -> Quantity | None:
    return next((Quantity.parse(change.after) for change in plan.proposal.changes if change.path == LIMIT), None)


def history_facts(evidence: Evidence, history: Sequence[Plan]) -> Iterator[Fact]:
    """Suspect a memory leak if a higher limit only delayed the next kill."""
    for fact in evidence.facts if history else ():
        ran_for = fact.values.get("ran_for")
        if fact.kind != "container" or not isinstance(ran_for, float) or ran_for < _SHORTEST_GROWTH:
            continue
        for plan in history:
            ours = plan.proposal.container == fact.subject.container and not plan.proposal.undoes
            if (
                ours
                and _limit_set_by(plan) == fact.values.get("memory_limit", 0)
                and ran_for >= 1.3 * (plan.period or 0)
            ):
                text = f"{fact.subject.container}: killed again after {ran_for}, though raised to {_limit_set_by(plan)}"
                yield Fact("history", fact.subject, {"outgrown": True}, "earlier fixes", text)


def without_leftovers(
    findings: Sequence[Finding], known: Sequence[Incident], history: Sequence[Plan], snapshot: Snapshot
) -> list[Finding]:
    """Drop findings from before a fix resolved their incident: an old pod's last kill can be reported late."""
    latest = {plan.incident: plan for plan in history}
    healed = {
        one.container: (one.resolved_at, fix)
        for one in known
        if one.resolved_at and (fix := latest.get(one.id)) and fix.state in SETTLED
    }

    def is_leftover(finding: Finding) -> bool:
        if not finding.seen_at or finding.container not in healed:
            return False
        resolved_at, fix = healed[finding.container]
        # A new pod's first kill can be reported late too, and that is no leftover.
        pods = (pod for pod in snapshot.of_kind("Pod") if pod["metadata"]["name"] in finding.pods)
        is_relapse = (
            fix.healthy_since and finding.seen_at > fix.healthy_since and any(is_fresh(fix, one) for one in pods)
        )
        return finding.seen_at <= resolved_at and not is_relapse

    return [one for one in findings if not is_leftover(one)]


def is_same(one: Proposal, other: Proposal) -> bool:
    """Whether two proposals make the same change, ignoring what a dry run or a preview fills in."""

    def key(proposal: Proposal) -> tuple[object, ...]:
        places = proposal.rollback and proposal.rollback.end.source, proposal.git and proposal.git.but(diff="")
        return proposal.uid, proposal.template_hash, proposal.changes, proposal.deletes, *places

    return key(one) == key(other)


def is_due(proposal: Proposal, plans: Sequence[Plan], now: datetime) -> bool:
    """Whether to offer it now. In one occurrence, a rejected change is never offered again, and a failed one later."""
    for plan in plans:
        if plan.state in UNDER_WAY:
            return False
        has_failed = plan.state == "failed" or (plan.pull and plan.state == "ineffective")
        until = (
            plan.released_at + _RETRY_FAILED_AFTER if plan.released_at and not plan.proposal.git else plan.expires_at
        )
        blocks = plan.state in ("proposed", "rejected") or (has_failed and now < until)
        if blocks and is_same(plan.proposal, proposal):
            return False
    return True


def has_cleared(proposal: Proposal, findings: Sequence[Finding], snapshot: Snapshot) -> bool:
    """Whether the finding is gone, or the pods have been ready for five times as long as they ran before failing."""
    matching = [
        one
        for one in findings
        if one.action and one.action.type == proposal.action
        if None in (one.container, proposal.container) or one.container == proposal.container
    ]
    if not matching:  # The runtime sometimes reports a memory kill as a plain error, and then only a symptom shows.
        return not any(one.level == "symptom" and one.container == (proposal.container or "") for one in findings)
    pods = snapshot.of_kind("Pod")
    if not proposal.container or not pods or not all(has_condition(pod, "Ready") for pod in pods):
        return False
    statuses = [one for pod in pods for one in container_statuses(pod) if one.get("name") == proposal.container]
    # Count from the latest start, since time in back-off is not healthy time.
    starts = [dig(status, "state", "running", "startedAt") for status in statuses]
    starts += [dig(condition_of(pod, "Ready"), "lastTransitionTime") for pod in pods]
    last_change = max(
        filter(None, [*map(parse_time, starts), *(one.seen_at for one in matching)]), default=snapshot.taken_at
    )
    ends = filter(None, map(last_exit, statuses))
    runs = [between(parse_time(end.get("startedAt")), parse_time(end.get("finishedAt"))) for end in ends]
    needed = max((max(_SHORTEST_HEALTHY, 5 * run) for run in runs if run is not None), default=_DEFAULT_HEALTHY)
    is_well = bool(statuses) and all(status.get("ready") for status in statuses)
    return is_well and (snapshot.taken_at - last_change).total_seconds() > needed
