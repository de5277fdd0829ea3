"""A workload of which only the events are left. They come from the lab's recordings."""

import copy
from datetime import timedelta

import pytest

from bot.incidents.deleted import findings_after_deletion
from bot.incidents.lifecycle import reconcile
from bot.model.k8s.units import parse_time
from bot.model.settings.core import IncidentsConfig
from tests.support.recordings import RECORDED, again, built_in, later, of_scenario

WELL = sorted(one.parent.name for kind in ("healthy", "quiet") for one in RECORDED.glob(f"{kind}-*/recording.json"))


def remains(name, runs=None):
    """With `runs`, as if it had gone on crashing: most recordings end at the first sign of their failure."""
    snapshot = of_scenario(name)
    events = snapshot.of_kind("Event")
    for event in events if runs else ():
        if event["reason"] in ("Started", "BackOff"):
            event["count"] = runs
        if event["reason"] == "BackOff":
            event["lastTimestamp"] = stamp(snapshot.taken_at + timedelta(seconds=1))
    return later(
        snapshot.but(objects=tuple(events), nearby=(), logs=(), pods=0, unwell_pods=0, deleted=True), minutes=9
    )


def stamp(moment):
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def followed_by(snapshot, reason, message, seconds, **about):
    last = copy.deepcopy(next(one for one in snapshot.objects if one["reason"] == "BackOff"))
    last["involvedObject"] |= about
    at = stamp(parse_time(last["lastTimestamp"]) + timedelta(seconds=seconds))
    last |= {"type": "Normal", "reason": reason, "message": message, "count": 1, "lastTimestamp": at}
    return snapshot.but(objects=(*snapshot.objects, last))


def look(snapshot, known=()):
    return reconcile("lab", known, findings_after_deletion(snapshot, known, built_in()), snapshot, IncidentsConfig())


@pytest.mark.parametrize(
    ("name", "playbook"),
    [("crash-loop", "crash-loop"), ("app-crash", "crash-loop"), ("job-failed", "job-failed")],
)
def test_it_is_reported_as_likely_with_nothing_to_run_and_then_closes_as_deleted(name, playbook):
    snapshot = remains(name, runs=5)
    assert snapshot.is_only_events
    (incident,) = look(snapshot)
    finding = incident.finding
    assert (finding.playbook, finding.verdict, finding.severity) == (playbook, "likely", "warning")
    assert incident.state == "open" and "only its events" in finding.summary and finding.evidence
    assert not finding.action and not finding.questions and "kubectl" not in finding.advice
    (closed,) = look(later(snapshot, seconds=30), [incident])
    assert (closed.state, closed.deleted) == ("resolved", True)


def test_it_is_told_once_through_restarts_and_again_if_it_fails_again():
    snapshot = remains("crash-loop", runs=5)
    closed = look(later(snapshot, seconds=30), look(snapshot))
    assert look(later(snapshot, minutes=20), closed) == closed
    (second,) = look(again(snapshot, minutes=30), closed)
    assert (second.state, second.occurrences) == ("open", 2)


@pytest.mark.parametrize("name", WELL)
def test_a_workload_that_was_well_is_not_reported(name):
    snapshot = remains(name)
    stop = {"type": "Normal", "reason": "Killing", "message": "Stopping container", "count": 1}
    stop["lastTimestamp"] = stamp(snapshot.taken_at)
    started = [one for one in snapshot.objects if one["reason"] == "Started"]
    stops = [one | stop for one in started if "initContainers" not in one["involvedObject"]["fieldPath"]]
    assert look(snapshot.but(objects=(*snapshot.objects, *stops))) == []  # The deletion stops whatever runs.


def test_a_race_at_the_start_is_not_reported():
    assert look(remains("crash-loop", runs=2)) == []


@pytest.mark.parametrize(
    ("reason", "message", "seconds", "is_reported"),
    [
        ("Killing", "Stopping container app", 5, True),
        ("Killing", "Stopping container app", 300, False),
    ],
)
def test_it_must_still_have_been_crashing_at_its_end(reason, message, seconds, is_reported):
    assert bool(look(followed_by(remains("crash-loop", runs=5), reason, message, seconds))) == is_reported


@pytest.mark.parametrize(
    ("kind", "seconds", "is_reported"),
    [
        *((kind, 0, True) for kind in ("Deployment", "Pod", "Job")),  # Events give whole seconds.
        *((kind, 10, True) for kind in ("Deployment", "StatefulSet", "DaemonSet")),
        *((kind, 10, False) for kind in ("Pod", "Job")),  # That run may have succeeded.
    ],
)
def test_a_last_run_that_nothing_stopped_has_ended_by_itself(kind, seconds, is_reported):
    snapshot = followed_by(remains("crash-loop", runs=5), "Started", "Started container app", seconds)
    assert bool(look(snapshot.but(target=snapshot.target._replace(kind=kind)))) == is_reported


@pytest.mark.parametrize("seconds", [0, 10])
def test_the_last_run_of_an_init_container_failed_unless_the_pod_went_on(seconds):
    snapshot = followed_by(remains("init-oom-killed", runs=5), "Started", "Started container", seconds)
    assert look(snapshot)
    assert look(followed_by(snapshot, "Pulled", "Already present", seconds, fieldPath="spec.containers{app}")) == []


def test_a_job_that_completed_after_its_crashes_is_not_reported():
    crashing = remains("crash-loop", runs=5)
    job = crashing.target._replace(kind="Job")
    ended = copy.deepcopy(crashing.objects[0]) | {"type": "Normal", "reason": "Completed", "message": "Job completed"}
    ended["involvedObject"] = {"kind": "Job", "name": job.name}
    assert look(crashing.but(target=job))
    assert look(crashing.but(target=job, objects=(*crashing.objects, ended))) == []
