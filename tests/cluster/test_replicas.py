"""Replicas on one PostgreSQL, each behind a proxy of its own, so that every write has a known author."""

import asyncio
import signal
import time
from contextlib import ExitStack
from types import SimpleNamespace

import aiohttp
import psycopg
import pytest

from bot.store.db.tables import metadata
from tests.cluster.harness import get, kubectl
from tests.cluster.proxy import Proxy
from tests.cluster.running import APPROVER, Bot
from tests.cluster.same_failure import LabBot, is_fix
from tests.support.prometheus import TOKEN, free_port
from tests.support.waiting import eventually

NOTE_WRITERS = """
CREATE TABLE writers (name text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN INSERT INTO writers VALUES (current_setting('application_name')); RETURN NULL; END $$
"""


class Replica(Bot):
    def __init__(self, name, folder, namespace, like, url, proxy):
        super().__init__(folder, namespace, like.slack, like.github)
        self.name, self.proxy, self.address = name, proxy, f"127.0.0.1:{free_port()}"
        self.config |= {"store": {"url": f"{url}?application_name={name}"}, "http": {"listen": self.address}}
        self.config["cluster"] |= {"lease": f"{namespace}/podmedic", "requests_per_second": 100}
        self.config["remediation"] |= {"hourly_cap": 100, "verify_for": "2s"}
        self.environment |= {
            "KUBECONFIG": str(proxy.kubeconfig),
            "SLACK_SIGNING_SECRET": self.slack.signing_secret,
            "ALERTMANAGER_TOKEN": TOKEN,
        }

    def gets_the_clicks(self):
        self.slack.request_url = f"http://{self.address}/slack/events"

    async def says(self, words, times=1):
        """The seconds until it has."""
        began = time.monotonic()
        await eventually(lambda: self.output.count(words) >= times, 60, every=0.05)
        return time.monotonic() - began

    async def http(self, method, path, **options):
        async with aiohttp.request(method, f"http://{self.address}{path}", **options) as response:
            return response.status, await response.text()

    async def exit_code(self):
        return await asyncio.to_thread(self.process.wait, 60)


class SharedLabBot(LabBot):
    def __init__(self, replicas, namespace, url):
        proxies = SimpleNamespace(accepted=lambda *what: [x for one in replicas for x in one.proxy.accepted(*what)])
        super().__init__(replicas[0], namespace, proxies)
        self.url = url

    def sql(self, query, *values):
        with psycopg.connect(self.url, autocommit=True) as store:
            result = store.execute(query, values or None)
            return result.fetchall() if result.description else None

    def _query(self, query, name):
        return self.sql(query.replace("?", "%s"), self.plan_id(name))


@pytest.fixture
def replica(bot, namespace, postgres_url, tmp_path):
    with ExitStack() as stack:

        def finish(one):
            one.kill()
            print(f"=== {one.name}\n{one.output}")
            assert "Traceback" not in one.output

        def make(name, url=postgres_url):
            (folder := tmp_path / name).mkdir()
            one = Replica(name, folder, namespace, bot, url, stack.enter_context(Proxy(folder)))
            stack.callback(finish, one)
            return one

        yield make


@pytest.mark.wave(2)
async def test_one_replica_acts_through_a_pause_a_kill_and_a_stop(replica, namespace, postgres_url, pooled_url):
    a, b = replica("a", pooled_url), replica("b")  # One is behind PgBouncer, and each leads in turn.
    slack, lab_bot, names = a.slack, SharedLabBot([a, b], namespace, postgres_url), ("clicked", "paused", "killed")
    lab_bot.create(*names)
    await a.start()
    await a.says("Leading")
    await b.start()
    await b.says("Standing by")
    await lab_bot.offered(*names)
    lab_bot.sql(NOTE_WRITERS)
    for table in metadata.tables.keys() - {"views"}:  # Every replica writes whether it sees the cluster.
        lab_bot.sql(
            f"CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION note()"
        )

    # What the standby receives, the leader acts on.
    b.gets_the_clicks()
    assert await b.http("GET", "/readyz") == (200, "ok\nThis replica is a standby.\n")
    await slack.acommand(f"diagnose {namespace}/paused", APPROVER)
    await lab_bot.told(APPROVER, "oom-killed")
    await lab_bot.approve("clicked")
    labels = {"alertname": "CheckoutSlow", "namespace": namespace, "deployment": "killed"}
    for status in ("firing", "resolved"):
        alerts = {"alerts": [{"status": status, "labels": labels}]}
        assert (await b.http("POST", "/alertmanager", json=alerts, headers={"Authorization": f"Bearer {TOKEN}"}))[
            0
        ] == 200
        query = "SELECT 1 FROM incidents WHERE strpos(document, 'CheckoutSlow') > 0"
        await eventually(lambda status=status, query=query: bool(lab_bot.sql(query)) == (status == "firing"), 60)
    await lab_bot.healed_once("clicked")
    assert not [one for one in b.proxy.requests if one.method != "GET" and not one.is_dry_run]

    # The leader is paused with a fix that it has checked and is about to write.
    def is_applying(_):
        return lab_bot.plan("paused")["state"] == "applying"

    read = a.proxy.hold("GET", lab_bot.path("paused"), when=is_applying, after=True, times=None)
    await lab_bot.approve("paused")
    await eventually(lambda: read.caught)
    a.process.send_signal(signal.SIGSTOP)
    read.release()
    took = {"SIGSTOP": await b.says("Leading")}
    lab_bot.sql("DELETE FROM writers")
    sent = len(a.proxy.requests)
    await lab_bot.healed_once("paused")
    await a.card("paused", "Fix verified")
    await eventually(lambda: not lab_bot.sql("SELECT 1 FROM deliveries WHERE due_at < %s", time.time() + 2))
    b.process.send_signal(signal.SIGSTOP)  # For a moment, since Slack cannot tell the two apart.
    await asyncio.sleep(0.5)
    before = len(slack.calls)
    a.process.send_signal(signal.SIGCONT)
    await a.says("No longer leading")
    await asyncio.sleep(0.5)
    calls = slack.calls[before:]
    b.process.send_signal(signal.SIGCONT)
    await a.says("Standing by")
    assert [call for call in calls if call.method.startswith("chat.")] == []
    assert [one for one in a.proxy.requests[sent:] if one.method != "GET"] == []
    assert lab_bot.sql("SELECT DISTINCT name FROM writers") == [("b",)]

    # Its successor dies between a write and the record of it.
    a.gets_the_clicks()
    write = b.proxy.hold("PATCH", lab_bot.path("killed"), when=is_fix, after=True)
    await lab_bot.approve("killed")
    await eventually(lambda: write.caught)
    b.kill()
    took["kill -9"] = await a.says("Leading", 2)
    await b.start()
    await lab_bot.healed_once("killed")

    await b.says("Standing by", 2)
    a.process.terminate()
    took["SIGTERM"] = await b.says("Leading", 2)
    assert await a.exit_code() == 0
    assert get(namespace, "lease", "podmedic")["spec"]["leaseTransitions"] == 3
    for name in names:
        await a.card(name, "Fix verified")
        await lab_bot.healed_once(name)
    assert len(a.cards) == len(names)
    print("Seconds to the next leader:", {fault: round(seconds, 1) for fault, seconds in took.items()})
    assert max(took.values()) < 30


@pytest.mark.wave(3)
async def test_the_lease_is_refused_contested_deleted_and_out_of_reach(replica, namespace, postgres_url):
    only, rival, barred = replica("only"), replica("rival"), replica("barred")
    kubectl("create", "role", "pods", "-n", namespace, "--verb=get,list,watch", "--resource=pods")
    kubectl("create", "rolebinding", "pods", "-n", namespace, "--role=pods", f"--serviceaccount={namespace}:default")
    barred.proxy.token = kubectl("create", "token", "default", "-n", namespace).strip()
    with pytest.raises(RuntimeError, match="Grant podmedic's account get, create and update on leases"):
        await barred.start()
    assert await barred.exit_code() == 2

    await only.start()
    await only.says("Leading")
    kubectl("delete", "lease", "podmedic", "-n", namespace)
    rival.config["cluster"]["lease"] = f"{namespace}/another"
    await rival.start()
    assert await rival.exit_code() == 2
    assert "Give each cluster its own cluster.name" in rival.output
    assert "Leading" not in rival.output
    assert "No longer leading" not in only.output
    assert get(namespace, "lease", "podmedic")["spec"]["holderIdentity"] in only.output

    outage = [only.proxy.drop(method, "", times=None) for method in ("GET", "PUT", "POST")]
    await only.says("No longer leading")
    SharedLabBot([only], namespace, postgres_url).create("meanwhile")
    await only.says("Standing by: cannot use the Lease")
    assert (await only.http("GET", "/healthz"))[0] == 200
    for fault in outage:
        fault.release()
    await only.card("meanwhile", "oom-killed")
    await eventually(lambda: only.slack.connections == 1)

    with psycopg.connect(postgres_url) as hog:  # From here on, the store does not answer.
        hog.execute("LOCK TABLE claims")
        only.process.terminate()
        assert await asyncio.to_thread(only.process.wait, 30) == 0
    assert not get(namespace, "lease", "podmedic")["spec"].get("holderIdentity")
