import time

import pytest

from bot.kube.collect.workload_pods import Candidate, sample
from bot.kube.watch.events import EventFilter
from bot.kube.watch.pod_cache import PodCache
from bot.kube.watch.pod_status import SLOW_START, decode_pod
from bot.model.snapshot import Ref
from tests.support.kube_objects import EVER, HEALTHY, now, raw, recorded


@pytest.fixture
def noticed():
    return []


@pytest.fixture
def index(noticed):
    return PodCache(noticed.append, EVER)


@pytest.mark.parametrize("workload", ["stream-operator", "db-zone1", "release-controller", "catalog"])
def test_a_failure_is_noticed_once_however_often_it_is_listed(index, noticed, workload):
    index.put(raw(recorded(workload)))
    index.put(raw(recorded(workload)))
    assert [ref.name.startswith(workload) and ref.kind != "Pod" for ref in noticed] == [True]


def test_an_old_death_of_a_ready_pod_is_not_noticed(noticed):
    pod = recorded("release-controller")
    pod["status"]["containerStatuses"][0]["lastState"]["terminated"]["finishedAt"] = "2020-01-01T00:00:00Z"
    PodCache(noticed.append, 3600).put(raw(pod))
    assert noticed == []


def test_a_pod_that_a_shutdown_left_behind_is_never_noticed(index, noticed):
    pod = recorded("catalog")
    pod["status"] |= {"phase": "Failed", "reason": "Terminated"}
    index.put(raw(pod))
    index.sweep(time.time() + 2 * SLOW_START)
    assert noticed == []


def test_a_relist_notices_that_an_unwell_pod_has_gone(index, noticed):
    index.put(raw(recorded("catalog")))
    index.put(raw(recorded(HEALTHY)))
    index.listing("")
    index.listed("")
    assert len(noticed) == 2 and noticed[0] == noticed[1]
    assert list(index.operators()) == []


def test_a_relist_of_one_namespace_leaves_the_others(index):
    index.put(raw(recorded(HEALTHY)))
    index.listing("other")
    index.listed("other")
    assert [container for _, _, container in index.operators()] == ["manager"]


def test_being_stopped_with_the_pod_is_no_failure(index, noticed):
    pod = recorded(HEALTHY)
    pod["metadata"]["deletionTimestamp"] = now()
    pod["status"]["phase"] = "Failed"
    pod["status"]["containerStatuses"][0]["state"] = {"terminated": {"exitCode": 137, "finishedAt": now()}}
    index.remove(raw(pod))
    assert noticed == [] and index.dead_pods("demo") == []


def test_a_pod_that_stays_unready_is_noticed_late_and_again_when_it_recovers(index, noticed):
    pod = recorded(HEALTHY)
    pod["status"]["conditions"] = [{"type": "Ready", "status": "False", "lastTransitionTime": now()}]
    index.put(raw(pod))
    index.sweep(time.time() + SLOW_START / 2)
    assert noticed == []
    index.sweep(time.time() + SLOW_START + 1)
    index.put(raw(recorded(HEALTHY)))
    assert len(noticed) == 2


def test_a_custom_resource_that_borrows_a_built_in_kinds_name_is_no_workload():
    pod = recorded("db-zone1")
    pod["metadata"]["ownerReferences"][0]["apiVersion"] = "apps.example.com/v1"
    assert decode_pod(raw(pod)).owner == Ref("Pod", "demo", "db-zone1-0")


@pytest.mark.parametrize(("reason", "wakes"), [("Unhealthy", 1), ("Killing", 1), ("Started", 0)])
def test_an_alarming_event_is_noticed_even_if_it_comes_before_its_pod(index, noticed, reason, wakes):
    pod, event = recorded(HEALTHY), recorded("catalog", "Event", reason=reason)
    event["involvedObject"]["name"] = pod["metadata"]["name"]
    EventFilter(index, noticed.append, EVER).put(raw(event))
    index.put(raw(pod))
    assert len(noticed) == wakes


def candidate(name, troubles, *, gone=False):
    pod = recorded(HEALTHY)
    pod["metadata"]["name"] = name
    return Candidate(decode_pod(raw(pod)), b"", troubles, False, gone)


def test_the_sample_holds_each_way_of_failing_before_any_repeat():
    ways = [()] * 5 + [("common",)] * 50 + [("rare",)]
    chosen = sample([candidate(f"web-{number}", troubles) for number, troubles in enumerate(ways)])
    assert [one.troubles for one in chosen] == [("common",), ("rare",), ("common",)]


@pytest.mark.parametrize(("successor", "is_gone"), [((), True), (("ImagePullBackOff",), False)])
def test_the_sample_holds_a_dead_pod_or_its_successor_of_the_same_name_and_never_both(successor, is_gone):
    chosen = sample([candidate("db-0", successor), candidate("db-1", ()), candidate("db-0", ("OOMKilled",), gone=True)])
    assert [(one.pod.metadata.name, one.gone) for one in chosen] == [("db-0", is_gone), ("db-1", False)]
