from datetime import UTC, datetime, timedelta

import pytest

from bot.actions.raise_memory import LIMIT
from bot.actions.restart import service_of
from bot.fixes.policy.offers import has_cleared, is_due, route, with_history, without_leftovers
from bot.fixes.policy.patches import other_values
from bot.incidents.lifecycle import reconcile
from bot.model.errors import NoPlan
from bot.model.incident import Owner
from bot.model.k8s.units import parse_time
from bot.model.plan import UNDER_WAY, Change, Plan, Proposal
from bot.model.settings.core import IncidentsConfig, RemediationConfig
from bot.model.snapshot import Ref
from tests.support.recordings import findings, recorded

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def raising(before="30Mi", after="256Mi", **fields):
    change = Change(section="containers", container="manager", path=LIMIT, before=before, after=after)
    usual = {"action": "raise-memory", "target": Ref("Deployment", "shop", "web"), "container": "manager"}
    return Proposal(uid="u", title="Raise it", changes=(change,), **usual | fields)


def plan(state, proposal=None, **fields):
    times = {"proposed_at": NOW, "expires_at": NOW + timedelta(hours=1)}
    return Plan(id="p", incident="i", cluster="c", proposal=proposal or raising(), state=state, **times, **fields)


@pytest.mark.parametrize("state", UNDER_WAY)
def test_nothing_is_offered_beside_a_plan_under_way(state):
    assert not is_due(raising(after="1Gi"), [plan(state)], NOW)


def test_a_rejection_stands_for_that_change_and_an_expired_offer_is_renewed():
    tomorrow = NOW + timedelta(days=1)
    assert not is_due(raising(), [plan("rejected")], tomorrow)
    assert is_due(raising(after="1Gi"), [plan("rejected")], tomorrow)
    assert is_due(raising(), [plan("expired"), plan("stale")], NOW)


def test_a_refused_write_stays_on_the_card_briefly_and_is_then_offered_again():
    failed = [plan("failed", released_at=NOW)]
    assert [is_due(raising(), failed, NOW + timedelta(seconds=s)) for s in (5, 90)] == [False, True]


def test_an_owned_workload_gets_a_live_patch_only_as_stopgap_allows():
    owned = raising(owner=Owner(type="argocd", name="shop"))
    with pytest.raises(NoPlan, match="Argo CD application shop"):
        route(owned, RemediationConfig())
    assert route(owned, RemediationConfig(stopgap=["argocd"])) == owned


@pytest.mark.parametrize("workload", ["shop/web", "shop/Deployment/web", "*/w*"])
def test_a_mapped_workload_goes_to_git_except_for_a_restart(workload):
    settings = RemediationConfig(git=[{"workload": workload, "repo": "a/b", "file": "{namespace}/{name}.yaml"}])
    assert route(raising(), settings).git.file == "shop/web.yaml"
    assert route(raising(action="restart"), settings).git is None


def test_growth_gets_one_stopgap():
    history = [plan("ineffective", raising(stopgap=True), applied_at=NOW)]
    with pytest.raises(NoPlan, match="outgrown a stopgap"):
        with_history(raising("256Mi", "512Mi", stopgap=True), history, NOW)


def test_a_change_that_was_tried_is_never_offered_as_new():
    undone = plan("reverted", applied_at=NOW, undone_by="u")
    assert with_history(raising(), [undone], NOW).cautions == ("This was applied before, and then undone.",)
    assert with_history(raising(after="1Gi"), [undone.but(in_vain=True)], NOW).cautions == ()
    with pytest.raises(NoPlan, match="was tried, and did not help"):
        with_history(raising(), [undone.but(in_vain=True)], NOW + timedelta(hours=23))
    assert "did not help" in with_history(raising(), [undone.but(in_vain=True)], NOW + timedelta(days=2)).cautions[0]


@pytest.mark.parametrize(
    ("address", "found"),
    [("db:5432", ("shop", "db")), ("db.bank.svc.cluster.local:1", ("bank", "db")), ("10.0.0.1:80", ("shop", None))],
)
def test_an_address_names_its_service(address, found):
    assert service_of(address, "shop") == found


def up_for(seconds, ran_for):
    """The recorded kill, five minutes of back-off, and a container that is running now."""
    snapshot = recorded("stream-operator")
    found, killed = findings(snapshot), snapshot.taken_at

    def at(offset):
        return f"{killed + timedelta(seconds=offset):%Y-%m-%dT%H:%M:%SZ}"

    for pod in snapshot.of_kind("Pod"):
        pod["status"]["conditions"] = [{"type": "Ready", "status": "True", "lastTransitionTime": at(300)}]
        for status in pod["status"]["containerStatuses"]:
            status["ready"] = True
            status["state"] = {"running": {"startedAt": at(300)}}
            status["lastState"] = {"terminated": {"startedAt": at(-ran_for), "finishedAt": at(0)}}
    return found, snapshot.but(taken_at=killed + timedelta(seconds=300 + seconds))


@pytest.mark.parametrize(("seconds", "ran_for", "cleared"), [(1, 2, False), (40, 2, True), (3600, 7200, False)])
def test_a_failure_has_cleared_once_the_container_far_outlives_its_last_run(seconds, ran_for, cleared):
    assert has_cleared(raising(), *up_for(seconds, ran_for)) is cleared


def test_a_failure_whose_cause_does_not_show_for_a_moment_has_not_cleared():
    snapshot = recorded("stream-operator")
    (found,) = findings(snapshot)
    assert not has_cleared(raising(), [found.but(playbook="crash-loop", level="symptom", action=None)], snapshot)


def test_the_failure_of_another_container_does_not_keep_a_plan_alive():
    snapshot = recorded("stream-operator")
    assert not has_cleared(raising(), findings(snapshot), snapshot)
    assert has_cleared(raising(container="rbac-proxy"), findings(snapshot), snapshot)


@pytest.mark.parametrize(("state", "seconds", "kept"), [("verified", 2, 0), ("verified", -2, 1), ("reverted", 2, 1)])
def test_a_kill_from_before_a_verified_fix_resolved_the_incident_does_not_reopen_it(state, seconds, kept):
    snapshot = recorded("stream-operator")
    (found,) = findings(snapshot)
    (incident,) = reconcile("c", [], [found], snapshot, IncidentsConfig())
    resolved = incident.but(id="i", state="resolved", resolved_at=found.seen_at + timedelta(seconds=seconds))
    assert len(without_leftovers([found], [resolved], [plan(state)], snapshot)) == kept


@pytest.mark.parametrize(
    ("written", "healthy", "kept"),
    [(-1, -1, 1), (60, -1, 0), (-1, 1, 0)],
    ids=["a new pod", "an old pod", "before the watch, as by a StatefulSet's last pod of that name"],
)
def test_a_kill_that_is_reported_only_after_the_fix_was_verified_counts_if_it_is_a_new_pods(written, healthy, kept):
    snapshot = recorded("stream-operator")
    (found,) = findings(snapshot)
    (incident,) = reconcile("c", [], [found], snapshot, IncidentsConfig())
    resolved = incident.but(id="i", state="resolved", resolved_at=found.seen_at + timedelta(seconds=2))
    (pod,) = snapshot.of_kind("Pod")
    fix = plan(
        "verified",
        released_at=parse_time(pod["metadata"]["creationTimestamp"]) + timedelta(seconds=written),
        healthy_since=found.seen_at + timedelta(seconds=healthy),
    )
    assert len(without_leftovers([found], [resolved], [fix], snapshot)) == kept


def test_a_value_that_a_reviewer_changed_is_named():
    workload = recorded("stream-operator").workload
    assert other_values(workload, raising()) == []
    assert other_values(workload, raising(before="20Mi")) == ["manager: resources.limits.memory: 20Mi -> 30Mi"]
