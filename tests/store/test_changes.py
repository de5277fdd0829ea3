"""A loop with nothing to do sleeps until the store is written to."""

import asyncio
from contextlib import closing

import pytest

from bot.store.db import changes
from bot.store.db.database import Store
from tests.support.stores import note


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(changes, "POLL_EVERY", 0.02)


@pytest.mark.parametrize("writer", ["same", "other"])
@pytest.mark.parametrize("place", ["sqlite", "postgres_url", "pooled_url"])
async def test_a_write_wakes_every_waiting_loop(request, tmp_path, place, writer):
    url = f"sqlite:///{tmp_path}/podmedic.db" if place == "sqlite" else request.getfixturevalue(place)
    with closing(Store(url, "prod")) as store, closing(Store(url, "prod")) as other:
        loops = [store.subscribe() for _ in range(3)]
        async with asyncio.timeout(20):
            await asyncio.gather(*(one.wait(600) for one in loops))  # The first look is news to all.
            before = await store.run(lambda tx: tx.data_version())
            await (store if writer == "same" else other).run(note("hello"))
            await asyncio.gather(*(one.wait(600) for one in loops))
        assert await store.run(lambda tx: tx.data_version()) != before


async def test_reading_wakes_nobody(tmp_path):
    url = f"sqlite:///{tmp_path}/podmedic.db"
    with closing(Store(url, "prod")) as store, closing(Store(url, "prod")) as other:
        loop = store.subscribe()
        await loop.wait(600)
        waiting = asyncio.create_task(loop.wait(600))
        for _ in range(5):
            for one in (store, other):
                await one.run(lambda tx: tx.open_incidents("prod"))
            await asyncio.sleep(0.03)
        assert not waiting.done()
        loop.wake()
        await waiting
