"""kill -9, over and over, while workloads break, are approved and heal. Exits 1 if anything is lost or doubled.

Run: tests/cluster/lab/lab with .venv/bin/python -m benchmarks.kills --kills 1000 --seed 1

It covers Slack, GitHub, PagerDuty, a webhook and Teams. A chat takes no key, so its repeats are counted and allowed.
The seed fixes the order of the steps that are aimed at, and the random moments. The cluster's own timing still varies.
"""

import argparse
import asyncio
import itertools
import math
import random
import secrets
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.cluster.harness import kubectl
from tests.cluster.killing import CLICK, IN_CLUSTER, IN_GITHUB, IN_OUTLETS, IN_SLACK, MOMENTS, Killer, killer_of
from tests.cluster.ledger import fail_jobs
from tests.cluster.outlet_ledger import outlets_of
from tests.cluster.running import REPO, Bot
from tests.standins.github import GitHubStandIn
from tests.standins.slack import SlackStandIn
from tests.support.waiting import eventually

STEPS = [*itertools.product((*IN_SLACK, *IN_GITHUB, *IN_OUTLETS, *IN_CLUSTER), MOMENTS), CLICK, CLICK, CLICK]
LANES, STORM_SIZE = 3, 9
LANE_PACE = 35  # Seconds between a lane's workloads, so that they never make a storm.
STORM_EVERY = 150
RANDOM_SHARE = 0.35
LONGEST_LIFE = 4  # Seconds, of a process that is killed at a random moment, from before its imports.
WAIT_FOR_STEP = 4  # Seconds, from when it watches.
# Most processes watch for a second. If all did, none would get as far as the oldest of the open incidents.
LONG_LIFE, LONG_LIFE_EVERY = 6, 7  # Seconds of watching, for one process in so many.


class Outcome(NamedTuple):
    has_failed: bool
    done: Counter[str]
    hits: Counter[str]
    counts: Counter[str]
    repeats: Counter[str]


class Run:
    def __init__(self, killer: Killer, seed: int, patience: float) -> None:
        self.killer, self.lab_bot, self.ledger = killer, killer.lab_bot, killer.ledger
        self.random, self.patience = random.Random(seed), patience
        self.healed: list[str] = []
        self.recurred: list[str] = []
        self.jobs: list[str] = []
        self.is_over = asyncio.Event()

    async def kill(self, count: int) -> None:
        killer = self.killer
        while killer.kills < count:
            if len(killer.aims) < len(STEPS) // 4:
                left = {(aim.what, aim.moment) for aim in killer.aims}
                for step in self.random.sample(STEPS, len(STEPS)):
                    if step not in left:
                        killer.aim(*step)
            is_random, life = self.random.random() < RANDOM_SHARE, self.random.uniform(0, LONGEST_LIFE)
            if killer.kills % LONG_LIFE_EVERY == LONG_LIFE_EVERY - 1:
                await killer.spare(LONG_LIFE, self.patience)
            elif not is_random:
                await killer.started(self.patience)
            await killer.kill_next(life if is_random else WAIT_FOR_STEP + life)
            print(".", end="", flush=True)
        self.is_over.set()
        await killer.cease()

    async def rest(self, seconds: float) -> None:
        try:
            await asyncio.wait_for(self.is_over.wait(), seconds)
        except TimeoutError:
            return

    async def until(self, check: Callable[[], object]) -> None:
        """Patience counts from the last kill. Until then, edits may wait behind new messages that come too fast."""
        while not self.is_over.is_set():
            with suppress(AssertionError):
                await eventually(check, 5, every=1)
                return
        await eventually(check, self.patience, every=1)

    async def treat(self, lane: int) -> None:
        """The first lane has StatefulSets, whose fix also deletes a pod. The second breaks each workload again."""
        for number in itertools.count():
            if self.is_over.is_set():
                return
            began, name = time.monotonic(), f"{'app' if lane else 'set'}-{lane}-{number:03}"
            await asyncio.to_thread(self.lab_bot.create, name)
            await self.heal(name)
            if lane == 1:
                await self.lab_bot.set_limit(name, "30Mi")
                await self.until(lambda name=name: "back 2" in self.ledger.notes(name))
                await self.is_told(name)
                self.recurred.append(name)
            await self.lab_bot.kubectl("scale", self.lab_bot.kind(name), name, "--replicas=0")
            await self.rest(began + LANE_PACE - time.monotonic())

    async def heal(self, name: str) -> None:
        await self.until(lambda: self.ledger.messages(self.ledger.incident(name)["id"], "reminder"))
        await self.is_told(name)
        await self.killer.approve(name, self.patience)
        await self.until(lambda: self.lab_bot.plan(name)["state"] not in ("approved", "applying", "verifying"))
        await self.lab_bot.healed_once(name)
        await self.until(lambda: "fixed 1" in self.ledger.notes(name))
        await self.is_told(name)
        self.healed.append(name)

    async def is_told(self, name: str) -> None:
        """A failure that ends before its page is sent rightly pages nobody, which would hide a loss."""
        await self.until(lambda: self.killer.outlets.is_current(name))

    async def storms(self) -> None:
        while not self.is_over.is_set():
            names = [f"job-{len(self.jobs) + number:03}" for number in range(STORM_SIZE + 2)]
            await asyncio.to_thread(fail_jobs, self.lab_bot.namespace, *names)
            self.jobs += names
            await self.rest(STORM_EVERY)

    async def play(self, kills: int) -> dict[str, int]:
        await self.killer.bot.start()
        async with asyncio.TaskGroup() as tasks:
            for work in (self.kill(kills), self.storms(), *map(self.treat, range(LANES))):
                tasks.create_task(work)
        whole = dict.fromkeys(("healed", "charted", "reminded"), self.healed)
        counts = await eventually(lambda: self.ledger.check([*self.healed, *self.jobs], **whole), 180, every=2)
        counts |= await eventually(lambda: self.killer.outlets.check(self.healed, self.jobs), 180, every=2)
        deleted = [request.path.rpartition("/")[2] for request in self.lab_bot.proxy.accepted("DELETE", "/pods/.*")]
        assert sorted(deleted) == sorted(f"{name}-0" for name in self.healed if name.startswith("set-")), deleted
        assert "Traceback" not in self.killer.bot.output, "the bot logged a traceback"
        return counts | {"pods deleted": len(deleted)}


def run_batch(kills: int, seed: int, patience: float) -> Outcome:
    """One bot, with a namespace, a store and stand-ins of its own."""
    namespace, began = f"kills-{secrets.token_hex(3)}", time.monotonic()
    kubectl("create", "namespace", namespace)
    kubectl("wait", "-n", namespace, "--for=create", "serviceaccount/default")
    with tempfile.TemporaryDirectory() as folder, SlackStandIn() as slack, GitHubStandIn() as github:
        github.add_repo(REPO, private=True)
        bot = Bot(Path(folder), namespace, slack, github)
        with killer_of(bot, namespace, Path(folder), STORM_SIZE) as killer, outlets_of(killer.ledger) as outlets:
            killer.outlets = outlets
            run, counts, failure = Run(killer, seed, patience), {}, None
            try:
                counts = asyncio.run(run.play(kills))
            except (Exception, KeyboardInterrupt) as error:
                kept = shutil.copytree(folder, tempfile.mkdtemp(prefix="podmedic-kills-"), dirs_exist_ok=True)
                failure = f"{traceback.format_exc()}The bot's output and store are kept in {kept}."
                if isinstance(error, KeyboardInterrupt):
                    print(f"\nSeed {seed} was interrupted after healing {run.healed}:\n{failure}", flush=True)
                    raise
    kubectl("delete", "namespace", namespace, "--wait=false")
    verdict = f"FAILED:\n{failure}" if failure else "nothing lost or doubled."
    print(f"\nSeed {seed}: {killer.kills} kills in {time.monotonic() - began:.0f} s, {verdict}", flush=True)
    done = {"kills": killer.kills, "approvals": killer.acked, "fixes": len(run.healed), "recurred": len(run.recurred)}
    done["retired"] = sum(not call.error for call in slack.calls_to("chat.delete"))
    return Outcome(bool(failure), Counter(done), killer.hits, Counter(counts), Counter(outlets.repeats()))


def batch_sizes(kills: int, most: int, at_once: int) -> list[int]:
    """Whole rounds of like batches, so that none runs alone at the end."""
    count = math.ceil(kills / most)
    count = count if count <= at_once else math.ceil(count / at_once) * at_once
    return [len(range(first, kills, count)) for first in range(min(count, kills))]


def positive(written: str) -> int:
    if int(written) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(written)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=positive, default=100, help="in all")
    parser.add_argument("--seed", type=int, default=1, help="of the first batch; each other takes the next number")
    parser.add_argument("--batch", type=positive, default=100, help="the most kills of one bot")
    parser.add_argument("--at-once", type=positive, default=1, help="batches that run side by side")
    parser.add_argument(
        "--patience", type=positive, default=300, help="seconds that a step may take after the last kill"
    )
    options = parser.parse_args()
    sizes, began = batch_sizes(options.kills, options.batch, options.at_once), time.monotonic()
    with ProcessPoolExecutor(options.at_once) as pool:
        outcomes = list(pool.map(run_batch, sizes, itertools.count(options.seed), itertools.repeat(options.patience)))
    done, hits, counts, repeats = (
        sum((getattr(one, part) for one in outcomes), Counter()) for part in ("done", "hits", "counts", "repeats")
    )
    took = time.monotonic() - began
    print(f"\n{done['kills']} kills in {took:.0f} s, in {len(sizes)} batches. One can hit several steps:")
    for step, count in sorted(hits.items()):
        print(f"{count:4}  {step}")
    if failed := [seed for seed, one in enumerate(outcomes, options.seed) if one.has_failed]:
        print(f"FAILED with the seeds {failed}: something is lost, doubled or stuck. The cause is above.")
        return 1
    print(f"Approvals: {done['approvals']}, each stored when it was acknowledged.")
    print(f"Fixes: {done['fixes']}, each with one write, one Event and a whole audit log. {done['recurred']} recurred.")
    print("Exactly once:", ", ".join(f"{what} {count}" for what, count in counts.items()))
    print(f"Repeats that their key made harmless: PagerDuty {repeats['PagerDuty']}, webhook {repeats['webhook']}.")
    print(f"Repeats that the chat shows, since it takes no key: {repeats['chat']}.")
    print(f"Late duplicates that the bot deleted from Slack: {done['retired']}. Lost: 0. Otherwise doubled: 0.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
