import fcntl
import os
import secrets
from itertools import zip_longest
from pathlib import Path

import pytest

from tests.cluster.harness import KUBECONFIG, kubectl
from tests.cluster.running import REPO, Bot
from tests.standins.github import GitHubStandIn
from tests.standins.slack import SlackStandIn

HERE = Path(__file__).parent
NO_CLUSTER = "needs a cluster: set PODMEDIC_TEST_KUBECONFIG, or see tests/cluster/lab/README.md"


def _in_order(tests):
    """Long tests first, by wave. A worker takes two tests at a time, so each long one is paired with a short one."""
    alone = [test for test in tests if test.get_closest_marker("alone")]
    long = [test for test in tests if test.get_closest_marker("wave")]
    long.sort(key=lambda test: test.get_closest_marker("wave").args)
    short = [test for test in tests if test not in long + alone]
    return [test for pair in zip_longest(long, short) for test in pair if test] + alone


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    ours = [item for item in items if HERE in item.path.parents]
    for item in ours:
        item.add_marker(pytest.mark.cluster)
        if not KUBECONFIG:
            item.add_marker(pytest.mark.skip(reason=NO_CLUSTER))
    items[:] = [item for item in items if HERE not in item.path.parents] + _in_order(ours)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"CI may skip no cluster test. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)  # Outermost, so that waiting does not count against the timeout.
def pytest_runtest_protocol(item):
    if not (hasattr(item.config, "workerinput") and item.get_closest_marker("cluster")):
        return (yield)
    shared = Path(item.config.option.basetemp).parent
    with (shared / "queue.lock").open("w") as queue, (shared / "cluster.lock").open("w") as cluster:
        fcntl.flock(queue, fcntl.LOCK_EX)  # Holds newcomers back while a test waits to be alone.
        fcntl.flock(cluster, fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
        return (yield)


@pytest.fixture
def kubeconfig():
    return Path(KUBECONFIG)


@pytest.fixture
def namespace():
    name = f"test-{secrets.token_hex(4)}"
    kubectl("create", "namespace", name)
    kubectl("wait", "-n", name, "--for=create", "serviceaccount/default")
    yield name
    kubectl("delete", "namespace", name, "--ignore-not-found", "--wait=false")  # A test may have deleted it.


@pytest.fixture
def bot(tmp_path, namespace):
    """Not started yet, so that the test can change its config."""
    with SlackStandIn() as slack, GitHubStandIn() as github:
        github.add_repo(REPO, private=True)
        running = Bot(tmp_path, namespace, slack, github)
        yield running
        running.kill()
        print(running.output)
        assert "Traceback" not in running.output
