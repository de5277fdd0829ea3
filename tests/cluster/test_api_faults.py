"""The real process, with the API server failing in every way that we know."""

import asyncio
import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.cluster.harness import FAILURES, LAB, apply, crash_api_server, get, kubectl
from tests.cluster.proxy import Proxy
from tests.cluster.running import APPROVER
from tests.support.lab_workloads import CRASH, SLEEP, deployment, pod, pod_spec, wait
from tests.support.waiting import eventually

BLIND = "No view of the cluster"


@pytest.fixture
def proxy(bot, tmp_path):
    with Proxy(tmp_path) as running:
        bot.environment["KUBECONFIG"] = str(running.kubeconfig)
        yield running


@pytest.fixture(autouse=True)
def _quick_to_resolve(bot):
    """So that one misread answer would show as a resolution."""
    bot.config["incidents"] |= {"group_wait": "1s", "resolve_after": "2s"}


def break_(namespace, *names):
    """Deployments that fail without a pause and cost the node nothing."""
    items = [deployment(name, SLEEP, securityContext={"runAsNonRoot": True, "runAsUser": 0}) for name in names]
    for name, item in zip(names, items, strict=True):
        item["spec"]["selector"]["matchLabels"] = item["spec"]["template"]["metadata"]["labels"] = {"app": name}
    apply({"apiVersion": "v1", "kind": "List", "items": items}, namespace)


async def mend(namespace, name):
    patch = {"spec": {"template": {"spec": {"securityContext": None}}}}
    kubectl("patch", "-n", namespace, "deployment", name, "-p", json.dumps(patch))
    await wait(namespace, "--for=condition=Available", f"deployment/{name}")


async def status(bot, *words, without=()):
    """Wait until `/podmedic status` says so."""

    async def says():
        before = len(bot.slack.ephemerals)
        await bot.slack.acommand("status", APPROVER)
        text = (await eventually(lambda: bot.slack.ephemerals[before:]))[0].content
        assert all(word in text for word in words) and not any(word in text for word in without), text
        return text

    return await eventually(says, every=1)


async def told_once(bot, still_open, resolved=()):
    """One card for each and no other, and no resolution or reopening that should not be."""
    for name in still_open:
        assert "Resolved" not in (await bot.card(name)).content
    for name in resolved:
        await bot.card(name, "Resolved")
    await eventually(lambda: all(bot.slack.thread(card.ts) or "Resolved" in card.text for card in bot.cards))
    assert bot.stop() == 0
    assert len(bot.cards) == len(still_open) + len(resolved), [card.text for card in bot.cards]
    assert sorted(re.findall(r"/([\w-]+): \S+ is resolved", bot.output)) == sorted(resolved)
    for card in bot.cards:
        replies = [reply.text for reply in bot.slack.thread(card.ts)]
        assert len(set(replies)) == len(replies) and ("Resolved" in card.text or len(replies) == 1), replies


def is_watch(request):
    return request.is_watch


def listings(proxy, plural):
    """The pages asked for by full listings."""
    asked = [one for one in proxy.requests if one.path.endswith(f"/{plural}")]
    return [one for one in asked if set(one.query) in ({"limit"}, {"limit", "continue"})]


def error_line(code, message="no", **details):
    found = {"kind": "Status", "code": code, "message": message, "details": details}
    return json.dumps({"type": "ERROR", "object": found}).encode() + b"\n"


# The answer to a watch, the least wait before the next, and how many listings it is worth.
WATCH_FAULTS = {
    "http-429": ({"status": 429, "headers": {"Retry-After": "2"}}, 2, 0),
    "line-429": ({"status": 200, "body": error_line(429, retryAfterSeconds=2)}, 2, 0),
    "http-504": ({"status": 504, "body": b"<html>Gateway Timeout"}, 0.25, 0),
    "line-504": ({"status": 200, "body": error_line(504)}, 0.25, 0),
    "empty": ({"status": 200, "body": b""}, 0.25, 0),
    "half-a-line": ({"status": 200, "body": b'{"type": "DELETED", "object": {"meta'}, 0.25, 0),
    "http-410": ({"status": 410}, 0.25, 1),
    "line-410": ({"status": 200, "body": error_line(410)}, 0.25, 1),
}


@pytest.mark.wave(4)
async def test_a_watch_misses_nothing_and_lists_again_only_when_its_version_has_expired(bot, namespace, proxy):
    about = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace, "name": "any"}
    event = {"apiVersion": "v1", "kind": "Event", "involvedObject": about, "type": "Normal"}
    two_pages = {
        "apiVersion": "v1",
        "kind": "List",
        "items": [event | {"metadata": {"name": f"e{n}"}} for n in range(251)],
    }
    kubectl("create", "-n", namespace, "-f", "-", stdin=json.dumps(two_pages))
    for code in (429, 410):
        proxy.answer("GET", "/events", code, when=lambda one: "continue" in one.query)
    await bot.start()
    await eventually(lambda: proxy.watches("/events"))
    assert ["continue" in one.query for one in listings(proxy, "events")] == [False, True, True, False, True]

    for name, (answer, least_wait, relists) in WATCH_FAULTS.items():
        await eventually(lambda: [one for one in proxy.watches("/pods") if one.query["timeoutSeconds"] != "2"])
        before = len(listings(proxy, "pods"))
        fault = proxy.answer("GET", "/pods", when=is_watch, **answer)
        retry = proxy.hold("GET", "/pods", when=is_watch)
        proxy.cut("/pods")
        await eventually(lambda retry=retry: retry.caught)
        break_(namespace, name)
        await eventually(lambda name=name: get(namespace, "pods", "-l", f"app={name}")["items"])
        retry.release()
        assert retry.caught[0].at - fault.caught[0].at >= least_wait, name
        assert len(listings(proxy, "pods")) - before == relists, name
    await told_once(bot, list(WATCH_FAULTS))


READ_FAULTS = {
    "get-empty": (200, b""),
    "get-no-object": (200, b"{}"),
    "get-no-route": (404, b"404 page not found"),
    "get-busy": (429, None),
    "list-empty": (200, b""),
    "list-no-items": (200, b'{"kind": "Status", "metadata": {}, "status": "Success"}'),
    "list-cut-off": (200, b'{"metadata": {"resourceVersion": "1"}, "items": ['),
    "list-late": (504, None),
}


async def test_a_bad_answer_resolves_nothing(bot, namespace, proxy):
    break_(namespace, *READ_FAULTS)
    await bot.start()
    for name in READ_FAULTS:
        await bot.card(name)
    faults = []
    for name, (code, body) in READ_FAULTS.items():
        path, selector = (f"/deployments/{name}", None) if name.startswith("get") else ("/pods", f"app={name}")
        fits = lambda one, selector=selector: one.query.get("labelSelector") == selector  # noqa: E731
        faults.append(proxy.answer("GET", path, code, body=body, when=fits, times=None))
    await eventually(lambda: all(len(fault.caught) >= 3 for fault in faults))
    for fault in faults:
        fault.release()
    await told_once(bot, list(READ_FAULTS))


@pytest.mark.wave(4)
async def test_a_silent_connection_is_noticed_and_nothing_resolves_until_the_watch_is_back(bot, namespace, proxy):
    break_(namespace, "mended")
    await bot.start()
    await eventually(lambda: proxy.watches("/pods"))
    await bot.card("mended")
    silence = proxy.answer("GET", "/pods", 200, when=is_watch, silent=True, times=None)
    for watch in proxy.watches("/pods"):
        watch.muted = True
    break_(namespace, "unseen")
    await status(bot, BLIND, "did not answer in time")
    await mend(namespace, "mended")
    mended_at = len(proxy.requests)
    await eventually(lambda: sum(one.path.endswith("/deployments/mended") for one in proxy.requests[mended_at:]) > 4)
    await status(bot, BLIND, "1 open incident")
    silence.release()
    await status(bot, without=[BLIND])
    await told_once(bot, ["unseen"], ["mended"])
    assert bot.output.count("Cannot list and watch pods") == 1


def account(namespace, name):
    kubectl("create", "-n", namespace, "serviceaccount", name)
    return kubectl("create", "-n", namespace, "token", name).strip()


def allow(namespace, *resources):
    """For every service account of the namespace."""
    rbac, metadata = {"apiVersion": "rbac.authorization.k8s.io/v1"}, {"name": "bot"}
    rules = [
        {"apiGroups": ["", "apps"], "resources": resources, "verbs": ["get", "list", "watch"]},
        {
            "apiGroups": ["apps", "batch", "policy", "autoscaling"],
            "resources": ["*"],
            "verbs": ["get", "list", "watch"],
        },
    ]
    subjects = [{"kind": "Group", "name": f"system:serviceaccounts:{namespace}"}]
    binding = {"kind": "RoleBinding", "subjects": subjects, "roleRef": {"kind": "Role", "name": "bot"}}
    for manifest in ({"kind": "Role", "rules": rules}, binding):
        apply(rbac | {"metadata": metadata} | manifest, namespace)


def log_in(proxy, user):
    config = json.loads(proxy.kubeconfig.read_text())
    config["users"][0]["user"] = user
    proxy.kubeconfig.write_text(json.dumps(config))
    proxy.passes_credentials = True


async def test_rights_come_and_go_and_the_token_file_rotates(bot, namespace, proxy, tmp_path):
    others, denied = (
        ("pods", "pods/log", "persistentvolumeclaims"),
        f"Cannot list and watch events in namespace {namespace}",
    )
    allow(namespace, *others)
    (tmp_path / "token").write_text(account(namespace, "first"))
    log_in(proxy, {"tokenFile": "token"})
    break_(namespace, "without-events")
    await bot.start()
    await status(bot, denied, "Grant podmedic's account list and watch on events")
    await bot.card("without-events")
    tries = await eventually(lambda: len(listings(proxy, "events")) >= 4 and listings(proxy, "events"))
    assert tries[3].at - tries[2].at >= 1 and bot.output.count(denied) == 1
    assert "Cannot list and watch nodes" not in bot.output  # It is confined, so that is as intended.

    allow(namespace, *others, "events")
    (tmp_path / "token").write_text(account(namespace, "second"))
    kubectl("delete", "-n", namespace, "serviceaccount", "first")
    await status(bot, without=[" events "])
    await eventually(lambda: any(one.status == 401 for one in proxy.requests))
    break_(namespace, "rotated")
    await bot.card("rotated")

    allow(namespace, *others)
    await eventually(lambda: proxy.cut("/events") or bot.output.count(denied) == 2, every=1)  # Or when the watch ends.
    await status(bot, denied, ":second", without=[BLIND])
    await told_once(bot, ["without-events", "rotated"])


async def test_a_plugin_is_run_again_when_its_token_expires_and_its_failure_is_told(bot, namespace, proxy, tmp_path):
    version, answer, runs = "client.authentication.k8s.io/v1", tmp_path / "answer", tmp_path / "runs"

    def grant(token, seconds):
        until = f"{datetime.now(UTC) + timedelta(seconds=seconds):%FT%TZ}"
        credential = {"token": token, "expirationTimestamp": until}
        answer.write_text(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": credential}))

    allow(namespace, "pods", "pods/log", "events")
    grant(token := account(namespace, "bot"), 1)
    script = f"cat {answer} 2>/dev/null || {{ echo session over >&2; exit 1; }}; echo >> {runs}"
    log_in(proxy, {"exec": {"apiVersion": version, "command": "sh", "args": ["-c", script]}})
    break_(namespace, "before")
    await bot.start()
    await bot.card("before")
    await eventually(lambda: len(runs.read_text()) > 1)
    assert not any(one.status == 401 for one in proxy.requests)

    grant("revoked", 3600)
    await eventually(lambda: any(one.status == 401 for one in proxy.requests))
    answer.unlink()
    proxy.cut()
    await status(bot, BLIND, "credential plugin failed", "session over")
    break_(namespace, "during")
    grant(token, 3600)
    await told_once(bot, ["before", "during"])
    assert token not in bot.output


def is_in_a_loop(namespace, name, started_within=3600):
    events = [one for one in get(namespace, "events")["items"] if one["involvedObject"]["name"].startswith(name)]
    latest = {one["reason"]: one for one in sorted(events, key=lambda one: one.get("lastTimestamp") or "")}
    started, backed_off = latest.get("Started"), latest.get("BackOff")
    since = f"{datetime.now(UTC) - timedelta(seconds=started_within):%FT%TZ}"
    if not (started and backed_off):
        return False
    return started["count"] >= 3 and backed_off["lastTimestamp"] >= started["lastTimestamp"] >= since


def is_replaced(namespace, name):
    pods = get(namespace, "pods", "-l", f"app={name}")["items"]
    return [one["spec"]["containers"][0]["command"][-1] for one in pods] == [SLEEP]


@pytest.mark.wave(4)
async def test_what_broke_or_healed_while_the_bot_was_down_is_told_when_it_returns(bot, namespace):
    break_(namespace, "healed", "lasting")
    await bot.start()
    await bot.card("healed")
    await bot.card("lasting")
    assert bot.stop() == 0

    apply(FAILURES[3].read_text().replace("sleep 20", "sleep 1"), namespace)
    for name, restarts in (("failed", "Never"), ("podless", "OnFailure")):  # The second deletes its pod as it gives up.
        spec = {"backoffLimit": 0, "template": {"spec": pod_spec(CRASH, restartPolicy=restarts)}}
        apply({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}, namespace)
    apply(pod("deleted", CRASH), namespace)
    for name in ("removed", "mended"):
        apply(json.dumps(deployment(name, CRASH)).replace("shared", name), namespace)
    apply({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "expired"}, "spec": spec}, namespace)
    await mend(namespace, "healed")
    await wait(namespace, "--for=condition=Failed", "job/failed", "job/podless", "job/expired")
    killed = ("pods", "-l", "app=release-controller")
    await wait(namespace, "--for=jsonpath={.status.containerStatuses[0].restartCount}=1", *killed)
    await wait(namespace, "--for=condition=Ready", *killed)
    for name in ("removed", "mended"):
        await eventually(lambda name=name: is_in_a_loop(namespace, name), every=1)
    # A bare pod's next run, 10 s after its last, might succeed for all that its events would say.
    await eventually(lambda: is_in_a_loop(namespace, "deleted", started_within=5), every=0.5)
    gone = ("pod/deleted", "deployment/removed", "job/expired", "--cascade=foreground")
    await asyncio.to_thread(kubectl, "delete", "-n", namespace, *gone)
    apply(json.dumps(deployment("mended", SLEEP)).replace("shared", "mended"), namespace)
    await eventually(lambda: is_replaced(namespace, "mended"), every=1)
    assert get(namespace, "pods", "-l", "job-name=podless")["items"] == []

    await bot.start()
    await bot.card("release-controller", "memory")
    for name in ("deleted", "removed", "expired"):
        await bot.card(name, "was deleted.")
    await told_once(
        bot, ["lasting", "failed", "podless"], ["healed", "release-controller", "deleted", "removed", "expired"]
    )


@pytest.mark.alone
@pytest.mark.skipif(not LAB, reason="only the lab's API server can be restarted")
async def test_the_bot_outlives_a_restart_of_the_api_server(bot, namespace):
    break_(namespace, "before")
    await bot.start()
    await bot.card("before")
    crash_api_server()  # It comes back without its history.
    await eventually(lambda: "Cannot list and watch" in bot.output)
    await eventually(lambda: kubectl("get", "--raw", "/readyz"), every=0.5)
    break_(namespace, "after")
    await bot.card("after")
    await status(bot, "2 open incidents", without=[BLIND])
    await told_once(bot, ["before", "after"])
