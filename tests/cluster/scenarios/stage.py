"""Playing scenarios on the test cluster, each in a namespace of its own, and clearing up after them."""

import asyncio
import json
import os
import re
import subprocess
from contextlib import ExitStack, asynccontextmanager, nullcontext
from pathlib import Path

import yaml

from bot.model.snapshot import Ref
from tests.cluster.harness import IMAGE, LAB, kubectl
from tests.cluster.scenarios.scenario import BUSYBOX, TOOLS
from tests.cluster.scenarios.servers import REGISTRY, registry
from tests.support.waiting import eventually

# What a scenario makes outside its namespace has a name that starts with the namespace's, or else is shared.
CLUSTER_WIDE = {
    "APIService",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
}


class Stage:
    def __init__(self, scenario, prefix):
        self.scenario = scenario
        self.namespace = f"{prefix}-{scenario.workload}".replace(".", "-")
        self.cleanup = ExitStack()
        self.tasks = []

    @property
    def target(self):
        if self.scenario.kind == "Node":
            return Ref("Node", "", self.namespace)
        namespace = "" if self.scenario.kind in CLUSTER_WIDE else self.namespace
        return Ref(self.scenario.kind, namespace, self.scenario.workload)

    async def play(self):
        for step in self.scenario.steps:
            await (step(self) if callable(step) else self.apply(step))

    async def kubectl(self, *arguments, stdin=None):
        arguments = [argument.replace("$NAMESPACE", self.namespace) for argument in arguments]
        return await asyncio.to_thread(kubectl, "-n", self.namespace, *arguments, stdin=stdin)

    async def until(self, pattern, *arguments):
        async def seen():
            return re.search(pattern, await self.kubectl(*arguments))

        await eventually(seen, timeout=120, every=3)

    async def apply(self, manifest, *flags):
        if isinstance(manifest, Path):
            manifest = manifest.read_text()
        text = manifest if isinstance(manifest, str) else json.dumps(manifest)
        text = text.replace("release-namespace: default", "release-namespace: $NAMESPACE")
        text = text.replace("$NAMESPACE", self.namespace).replace(BUSYBOX, IMAGE)
        await self.kubectl("apply", "--server-side", "--force-conflicts", *flags, "-f", "-", stdin=text)
        for obj in yaml.safe_load_all(text):
            if obj["kind"] in CLUSTER_WIDE:
                name = obj["metadata"]["name"]
                self.cleanup.callback(kubectl, "delete", obj["kind"], name, "--ignore-not-found", "--wait=false")

    def keep_running(self, coroutine):
        self.tasks.append(asyncio.create_task(coroutine))

    async def clear(self):
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        await asyncio.to_thread(self.cleanup.close)


@asynccontextmanager
async def staged(scenarios, prefix):
    """A stage for each scenario, ready to play."""
    stages = [Stage(scenario, prefix) for scenario in scenarios]
    if any(TOOLS in str(scenario.steps) for scenario in scenarios):
        lab = Path(__file__).parents[1] / "lab" / "lab"
        subprocess.run([lab, "load-tools"], check=True, stdout=subprocess.DEVNULL, env=os.environ | {"LAB_STATE": LAB})
    names = [stage.namespace for stage in stages]
    items = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in names]
    kubectl("create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    try:
        await eventually(lambda: set(names) <= set(kubectl("get", "serviceaccounts", "-A").split()), every=1)
        with registry() if any(REGISTRY in str(scenario.steps) for scenario in scenarios) else nullcontext():
            yield stages
    finally:
        await asyncio.gather(*(stage.clear() for stage in stages))
        kubectl("delete", "namespace", *names, "--ignore-not-found", "--wait=false")
