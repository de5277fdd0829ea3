"""The pods of a workload, and choosing the few that stand for all of them."""

from collections import Counter
from collections.abc import AsyncIterator
from typing import NamedTuple

import msgspec

from bot.kube.client.api import KubeApi, decode
from bot.kube.client.resources import selector_of
from bot.kube.collect.owners import MADE_BY, Owners
from bot.kube.watch.pod_status import Named, Pod, decode_pod
from bot.model.k8s.kinds import JOBS, PODS
from bot.model.k8s.objects import has_condition
from bot.model.k8s.revisions import is_finished
from bot.model.record import Json
from bot.model.snapshot import Ref

SAMPLE = 3  # Pods per snapshot, or up to twice as many if they fail in different ways.


class Candidate(NamedTuple):
    pod: Pod
    raw: bytes
    troubles: tuple[str, ...]
    suspect: bool  # It had a Warning, or logged an error.
    gone: bool = False


def sample(candidates: list[Candidate]) -> list[Candidate]:
    """One pod for each way of failing in each revision, then the other unwell ones, then the rest; the newest first.

    A healthy pod of any other revision is added, as proof that its revision works.
    No name comes twice, since findings know pods by name: a StatefulSet's dead pod must not be taken for its successor.
    """

    def rank(candidate: Candidate) -> tuple[bool, bool, bool, float]:
        meta = candidate.pod.metadata
        created = meta.creation_timestamp.timestamp() if meta.creation_timestamp else 0
        return not candidate.troubles, not candidate.suspect, candidate.gone or bool(meta.deletion_timestamp), -created

    seen: Counter[tuple[str, ...]] = Counter()
    distinct: list[Candidate] = []
    others: list[Candidate] = []
    by_name: dict[str, Candidate] = {}
    for candidate in sorted(candidates, key=rank):
        by_name.setdefault(candidate.pod.metadata.name, candidate)
    for candidate in by_name.values():
        way = (candidate.pod.revision, *candidate.troubles)
        seen[way] += 1
        telling = candidate.troubles or candidate.suspect
        (distinct if telling and seen[way] == 1 else others).append(candidate)
    chosen = (distinct + others)[: max(SAMPLE, min(len(distinct), 2 * SAMPLE))]
    shown = {candidate.pod.revision for candidate in chosen}
    return chosen + [one for one in others if not one.troubles and one.pod.revision not in shown][:1]


async def jobs_of(api: KubeApi, cron_job: Ref) -> list[Json]:
    """Newest first."""
    jobs = [
        JOBS.typed(decode(raw))
        async for raw in api.items(JOBS.path(cron_job.namespace))
        if decode(raw, Named).metadata.controller == cron_job
    ]
    return sorted(jobs, key=lambda job: job["metadata"]["creationTimestamp"], reverse=True)


def other_runs(jobs: list[Json], current: list[Json]) -> list[Json]:
    """What shows whether a CronJob keeps its schedule: the oldest runs that are under way, and the last successes."""
    active = [job for job in jobs if not is_finished(job)][-SAMPLE:]
    completed = [job for job in jobs if has_condition(job, "Complete")][:SAMPLE]
    kept = (job for job in active + completed if job not in current)
    return [{key: job[key] for key in ("apiVersion", "kind", "metadata", "status")} for job in kept]


async def pods_of(api: KubeApi, owners: Owners, target: Ref, workload: Json | None) -> AsyncIterator[tuple[Pod, bytes]]:
    """Selectors overlap, so they only narrow the search and ownership decides."""
    if target.kind == "Pod":
        if workload:
            raw = msgspec.json.encode(workload)
            yield decode_pod(raw), raw
        return
    selector = "job-name" if target.kind == "CronJob" else selector_of(workload) if workload else ""
    async for raw in api.items(PODS.path(target.namespace), {"labelSelector": selector}):
        pod = decode_pod(raw)
        if await belongs(owners, pod.owner, target):
            yield pod, raw


async def belongs(owners: Owners, owner: Ref, target: Ref) -> bool:
    if target.kind in MADE_BY.get(owner.kind, ()):
        return await owners.top(owner) == target
    return owner == target
