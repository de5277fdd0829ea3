"""Diagnoses every unhealthy workload once."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from bot.diagnosis.diagnose import diagnose
from bot.diagnosis.playbook.catalogue import Catalogue
from bot.evidence.from_snapshot import read_snapshot
from bot.model.errors import InputError, PermanentError, Rejected, RetryableError
from bot.model.evidence import Evidence, Fact
from bot.model.finding import Diagnosis
from bot.model.snapshot import Ref
from bot.ports import ObjectReader, Observer

_AT_ONCE = 4


async def missing_namespaces(cluster: ObjectReader, names: Sequence[str]) -> list[str]:
    """A sentence for each, since a misspelt namespace would look healthy. Raises InputError if all are missing."""
    missing = []
    for name in names:
        with suppress(Rejected, PermanentError, RetryableError):  # The scan reports an outage, or missing rights.
            if await cluster.read(Ref("Namespace", "", name)) is None:
                missing.append(f'There is no namespace "{name}".')
    if missing and len(missing) == len(names):
        raise InputError(f"{' '.join(missing)} Check the spelling and the context with `kubectl get namespaces`.")
    return missing


async def survey(
    observer: Observer, playbooks: Catalogue, targets: Sequence[Ref] | None = None
) -> tuple[Diagnosis, list[str]]:
    """The findings, and what could not be read. The targets are by default all that look unhealthy."""
    facts: list[Fact] = []
    blind: list[str] = []
    turn = asyncio.Semaphore(_AT_ONCE)

    async def look(target: Ref) -> None:
        try:
            async with turn:
                snapshot = await observer.collect(target)
        except (RetryableError, PermanentError) as error:
            blind.append(f"{target}: {error}")
        else:
            facts.extend(read_snapshot(snapshot).facts)
            blind.extend(snapshot.blind)

    try:
        targets = await observer.suspects() if targets is None else targets
    except (RetryableError, PermanentError) as error:
        raise InputError(f"Cannot list the cluster: {error}") from error
    await asyncio.gather(*map(look, targets))
    facts.sort(key=lambda fact: (fact.subject.namespace or "", fact.subject.workload or ""))
    return diagnose(Evidence(tuple(facts), live=True), playbooks), sorted({*observer.blind_spots(), *blind})
