"""The real image, installed with the real chart in the lab. Only `make chart-test` runs this file."""

import json
import os
import secrets
import subprocess
from pathlib import Path

import pytest

from tests.cluster.harness import FAILURES, KUBECONFIG, LAB, apply, get, kubectl
from tests.cluster.running import APPROVER
from tests.standins.slack import SlackStandIn
from tests.support.helm import CHART, ROOT, helm
from tests.support.postgres import Postgres
from tests.support.waiting import eventually

NODE = "10.88.0.1"  # Where pods reach the stand-ins.
HUNGRY = FAILURES[0]
STARTER = (ROOT / "bot" / "cli" / "commands" / "starter.toml").read_text()


class Release:
    """podmedic in a namespace of its own. It may fix things in `shop`, and not in `bank`."""

    def __init__(self, slack):
        self.slack = slack
        suffix = secrets.token_hex(3)
        self.home, self.shop, self.bank = names = [f"{name}-{suffix}" for name in ("podmedic", "shop", "bank")]
        for name in names:
            kubectl("create", "namespace", name)
        kubectl("label", "namespace", self.home, "pod-security.kubernetes.io/enforce=restricted")
        self.secret("tokens", SLACK_BOT_TOKEN=slack.bot_token, SLACK_APP_TOKEN=slack.app_token)
        self.config = {
            "cluster": {"name": "lab"},
            "incidents": {"group_wait": "2s", "storm_size": 0},
            "slack": {"channel": slack.channel, "api_url": slack.api_url, "approvers": [APPROVER]},
            "remediation": {"namespaces": [self.shop], "verify_for": "5s"},
        }
        image = {"repository": "lab.test/podmedic", "tag": "1"}
        self.values = {"image": image, "existingSecret": "tokens", "config": self.config}

    def kubectl(self, *arguments):
        return kubectl("-n", self.home, *arguments)

    def secret(self, name, **keys):
        apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": keys}, self.home)

    def helm(self, *arguments, values=None):
        done = helm(*arguments, "-n", self.home, "--kubeconfig", KUBECONFIG, values=values)
        print(done.stdout)
        assert done.returncode == 0, done.stderr

    def install(self, *, wait=True):
        waiting = ("--wait", "--timeout=90s") if wait else ()
        self.helm("upgrade", "--install", "podmedic", CHART, *waiting, values=self.values)

    def exec(self, *command):
        output = self.kubectl("exec", "deploy/podmedic", "--", *command)
        print("$", *command, f"\n{output}")
        return output

    def as_bot(self, *arguments):
        return kubectl(f"--as=system:serviceaccount:{self.home}:podmedic", *arguments)

    def pods(self):
        return {pod["metadata"]["name"]: pod for pod in get(self.home, "pods")["items"]}

    def log(self):
        """Of every pod. Each line must be JSON."""
        lines = self.kubectl("logs", "-l", "app.kubernetes.io/name=podmedic", "--tail=-1").splitlines()
        return "\n".join(json.loads(line)["message"] for line in lines)

    def sync_volumes(self):
        """The kubelet would do it within a minute or so. Any change of the pod makes it do so now."""
        self.kubectl("annotate", "pods", "--all", "--overwrite", f"touched={secrets.token_hex(4)}")

    def cards(self, namespace):
        return [card for card in self.slack.messages() if f" {namespace}/" in card.text]

    async def card(self, namespace, *words, button=None):
        def shown():
            cards = self.cards(namespace)
            assert len(cards) == 1, f"{len(cards)} cards for {namespace}"
            assert all(word in cards[0].content for word in words), cards[0].content
            assert button is None or button in cards[0].buttons, cards[0].content
            return cards[0]

        return await eventually(shown)

    async def heal(self, card):
        await self.slack.aclick(card, "approve", APPROVER)
        print((await self.card(self.shop, "stayed healthy", "Resolved")).content)
        deployment = get(self.shop, "deployment", "stream-operator")
        assert deployment["spec"]["template"]["spec"]["containers"][1]["resources"]["limits"]["memory"] == "256Mi"
        assert deployment["status"]["readyReplicas"] == 1
        assert get(self.shop, "events", "--field-selector", "source=podmedic")["items"]


class NodePostgres(Postgres):
    def start(self):
        with (self._folder / "data" / "pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet trust\n")
        options = f"-h 127.0.0.1,{NODE} -p {self.port} -k {self._folder} -F"
        self._run("pg_ctl", "start", "--wait", "--options", options, "--log", self._folder / "log")


@pytest.fixture
def release():
    lab = [ROOT / "tests" / "cluster" / "lab" / "lab", "load", os.environ["PODMEDIC_TEST_ARCHIVE"]]
    subprocess.run(["flock", Path(LAB, "load.lock"), *lab], check=True, env=os.environ | {"LAB_STATE": LAB})
    with SlackStandIn(host=NODE) as slack:
        release = Release(slack)
        yield release
        print(release.kubectl("get", "pods,pvc,events"))
        print(release.kubectl("logs", "-l", "app.kubernetes.io/name=podmedic", "--tail=60", "--prefix"))


def provide_a_volume(name):
    """The lab has no provisioner. Like a fresh disk, the folder belongs to root."""
    folder = Path(LAB, name)
    folder.mkdir(mode=0o755)
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["lab-node"]}
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": str(folder)},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
    }
    apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}, "default")


async def test_on_sqlite_it_diagnoses_everywhere_and_fixes_only_where_it_may(release):
    provide_a_volume(release.home)
    for namespace in (release.shop, release.bank):
        apply(HUNGRY, namespace)
    release.install()
    offer = await release.card(release.shop, "oom-killed", "30Mi", "256Mi", button="approve")
    assert "approve" not in (await release.card(release.bank, "oom-killed")).buttons
    await eventually(lambda: release.slack.thread(offer.ts))

    with pytest.raises(AssertionError, match='violates PodSecurity "restricted'):
        release.kubectl("run", "careless", "--image=lab.test/busybox:1")
    with pytest.raises(AssertionError, match="Read-only file system"):
        release.exec("touch", "/var/tmp/probe")
    with pytest.raises(AssertionError, match="Forbidden"):
        release.as_bot("-n", release.bank, "patch", "deployment/stream-operator", "-p", '{"spec": {"replicas": 0}}')
    with pytest.raises(AssertionError, match="Forbidden"):
        release.as_bot("-n", release.home, "get", "secrets")
    assert release.exec("cat", "/proc/1/comm") == "podmedic\n"
    assert release.shop in release.exec("podmedic", "incidents")

    # A changed config replaces the pod. The new one finds the store, so the old button works.
    (old,) = release.pods()
    follow = ["kubectl", "--kubeconfig", KUBECONFIG, "-n", release.home, "logs", "--follow", old]
    with subprocess.Popen(follow, stdout=subprocess.PIPE, text=True) as last_words:
        release.config["remediation"]["hourly_cap"] = 5
        release.install()
        assert json.loads(last_words.communicate(timeout=60)[0].splitlines()[-1])["message"] == "Stopped."
    await eventually(lambda: "Watching" in release.log() and old not in release.pods())
    await release.heal(offer)
    assert [len(release.cards(namespace)) for namespace in (release.shop, release.bank)] == [1, 1]
    assert len(release.slack.thread(offer.ts)) == 1

    # A new playbook does not replace it.
    (pod,) = release.pods()
    release.values["playbooks"] = {"inline": {"licence": STARTER}}
    release.install()
    await eventually(lambda: release.sync_volumes() or "Reloaded the playbooks" in release.log(), every=2)
    assert release.pods()[pod]["status"]["containerStatuses"][0]["restartCount"] == 0
    release.exec("podmedic", "doctor")
    assert "Traceback" not in release.kubectl("logs", pod)
    release.exec("cat", "/sys/fs/cgroup/memory/memory.stat")

    release.helm("uninstall", "podmedic")
    assert get(release.home, "pvc", "podmedic")["status"]["phase"] == "Bound"
    assert release.home not in kubectl("get", "clusterroles,clusterrolebindings,roles,rolebindings", "-A")


async def test_confined_it_waits_for_postgresql_the_standby_takes_over_and_tokens_rotate(release):
    with NodePostgres() as postgres:
        release.secret("database", uri=postgres.new_database().replace("127.0.0.1", NODE))
        release.values["postgresql"] = {"existingSecret": "database", "urlKey": "uri"}
        release.config["cluster"]["namespaces"] = [release.shop]
        apply(HUNGRY, release.shop)
        postgres.stop()
        release.install(wait=False)

        def is_waiting():
            refusals = get(release.home, "events", "--field-selector", "reason=Unhealthy")["items"]
            unready = {one["involvedObject"]["name"] for one in refusals if "statuscode: 503" in one["message"]}
            return len(unready) == 2

        await eventually(is_waiting, every=1)
        print(release.log())
        postgres.start()
        release.kubectl("rollout", "status", "deploy/podmedic")
        assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in release.pods().values()] == [0, 0]
        offer = await release.card(release.shop, "oom-killed", button="approve")
        assert release.home not in kubectl("get", "clusterroles,clusterrolebindings")
        with pytest.raises(AssertionError, match="Forbidden"):
            release.as_bot("-n", release.bank, "get", "pods")

        def leader():
            return get(release.home, "lease", "podmedic-lab")["spec"].get("holderIdentity", "").partition("_")[0]

        first = leader()
        assert first in release.pods()
        assert len(release.pods()) == 2
        release.kubectl("delete", "pod", first)
        await eventually(lambda: leader() in release.pods())
        release.kubectl("rollout", "status", "deploy/podmedic")

        bot_token, app_token = release.slack.rotate_tokens()
        release.secret("tokens", SLACK_BOT_TOKEN=bot_token, SLACK_APP_TOKEN=app_token)

        def mounted():
            release.sync_volumes()
            path = "/etc/podmedic/secrets/SLACK_BOT_TOKEN"
            return all(release.kubectl("exec", pod, "--", "cat", path) == bot_token for pod in release.pods())

        await eventually(mounted, every=2)
        await release.heal(offer)
        assert "Using the new SLACK_BOT_TOKEN" in release.log()
        release.exec("podmedic", "doctor")
        assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in release.pods().values()] == [0, 0]
        assert len(release.slack.messages()) == 1
