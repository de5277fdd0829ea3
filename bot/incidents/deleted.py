"""Whether the events of a deleted workload show a failure that nobody was told of, and which."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from bot.diagnosis.diagnose import findings_in
from bot.diagnosis.findings import with_note
from bot.diagnosis.playbook.catalogue import Catalogue
from bot.evidence.facts.events import event_fact, regarding
from bot.model.evidence import Evidence, Fact, Subject
from bot.model.finding import Finding
from bot.model.incident import Incident
from bot.model.snapshot import Snapshot

_LOOP = 3  # Runs. Fewer may have lost a race with something that the container needs.
_RAN_ON = timedelta(seconds=30)  # A container that was stopped this long after its last back-off had recovered.
_MAY_FINISH = ("Job", "Pod")  # The containers of every other kind are restarted however they end.
_CLOCKS = timedelta(minutes=1)  # By how much a node's clock may be ahead of ours.
_NOTE = "It was deleted before podmedic could look at it, so only its events are left."
_ADVICE = "If it is deployed again unchanged, expect the same failure. Its logs are gone, unless you collect them."


def findings_after_deletion(snapshot: Snapshot, known: Sequence[Incident], playbooks: Catalogue) -> list[Finding]:
    """At most one. Events are judged as a paste of them is, since no status is left to check them against."""
    facts = list(_failures(snapshot))
    last = max((fact.at for fact in facts if fact.at and fact.values.get("type") == "Warning"), default=None)
    if last is None or any(not one.resolved_at or one.resolved_at + _CLOCKS >= last for one in known):
        return []
    return [_in_hindsight(one, last) for one in findings_in(Evidence(tuple(facts)), playbooks)[:1]]


def _failures(snapshot: Snapshot) -> Iterator[Fact]:
    """The events of a Job that gave up, and of each container that was still crashing at its end."""
    target = snapshot.target
    top = Subject("", target.namespace, target.kind, target.name)
    by_pod: dict[str | None, dict[str, list[Fact]]] = defaultdict(lambda: defaultdict(list))
    of_job: list[Fact] = []
    for event in snapshot.of_kind("Event"):
        about = regarding(event)
        subject = top._replace(pod=about.get("name")) if about.get("kind") == "Pod" else top
        fact = event_fact(event, subject, snapshot.taken_at, (about.get("kind"), about.get("name")))
        (by_pod[about.get("uid")][about.get("fieldPath") or ""] if subject.pod else of_job).append(fact)
    if _latest(of_job, "Completed"):
        return
    yield from (fact for fact in of_job if fact.values.get("type") == "Warning")
    for containers in by_pod.values():
        for path, facts in containers.items():
            yield from facts if _was_crashing(path, containers, target.kind) else ()


def _was_crashing(path: str, containers: Mapping[str, list[Fact]], kind: str) -> bool:
    """`containers` holds a pod's events by their `fieldPath`."""
    facts = containers[path]
    counts = (fact.values.get("count") for fact in facts if fact.values.get("reason") == "Started")
    backed_off, started = _latest(facts, "BackOff", "Back-off restarting"), _latest(facts, "Started")
    if not backed_off or not started or sum(count for count in counts if isinstance(count, int)) < _LOOP:
        return False
    stopped = _latest(facts, "Killing", "Stopping container")
    if stopped and stopped >= backed_off:
        return stopped - backed_off <= _RAN_ON
    if backed_off > started:
        return True
    # Nothing stopped its last run, so that ended by itself: too late for a back-off, or within the same second.
    if path.startswith("spec.initContainers"):
        others = (fact.at for other, of_other in containers.items() if other not in (path, "") for fact in of_other)
        return not any(at and at >= started for at in others)  # Had it succeeded, the next one would have begun.
    return backed_off == started or kind not in _MAY_FINISH


def _latest(facts: list[Fact], reason: str, opening: str = "") -> datetime | None:
    found = (one for one in facts if one.values.get("reason") == reason)
    return max((one.at for one in found if one.at and str(one.values.get("message")).startswith(opening)), default=None)


def _in_hindsight(finding: Finding, seen_at: datetime) -> Finding:
    """Nothing is left to fix or to ask about, so it wakes nobody, and is no root or victim of another failure."""
    finding = with_note(finding, _NOTE)
    return finding.but(
        verdict="likely",
        severity="info" if finding.severity == "info" else "warning",
        advice=_ADVICE,
        withheld=finding.withheld and finding.withheld.but(advice=None),
        questions=(),
        needs=(),
        provides=(),
        shared=None,
        seen_at=seen_at,
    )
