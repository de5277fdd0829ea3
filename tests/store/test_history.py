"""What the loops ask all day must not get slower as the history grows. Work is counted, and not the time."""

import asyncio
from contextlib import closing
from datetime import timedelta
from functools import partial

import pytest

from bot.controller.with_changes import save_changes
from bot.model.incident import Placement
from bot.model.snapshot import Ref
from bot.model.timeline.change import ObjectChange
from bot.store.db.database import Store
from tests.support.incidents import INCIDENT, TARGET, THEN
from tests.support.stores import sql

CHANGE = ObjectChange(id="new", kind="Deployment", namespace="shop", name="cart", type="edit", at=THEN)
QUERIES = {
    "saving a change": lambda tx: save_changes(tx, "prod", [CHANGE], {}),
    "the changes of objects": lambda tx: tx.timeline.of("prod", [TARGET, Ref("ConfigMap", "shop", "cart")]),
    "the changes nearby": lambda tx: tx.timeline.since("prod", THEN, namespace="shop", kinds=["Service"], limit=300),
    "the next delivery": lambda tx: tx.outbox.next_due("prod", ["card", "details"]),
    "whether any is pending": lambda tx: tx.outbox.is_idle("prod", ["card", "details"]),
    "a workload's incidents": lambda tx: tx.incidents_of("prod", TARGET),
    "open incidents": lambda tx: (tx.groups.open("prod"), tx.groups.waiting("prod")),
    "shared causes": lambda tx: tx.groups.leaders("prod", ["registry"]),
    "recent cards": lambda tx: tx.groups.arrivals("prod", "", 60),
    "reminders": lambda tx: tx.groups.unreminded("prod", tx.now),
}


def fill(tx, count):
    for number in range(count):
        old = INCIDENT.but(id=f"old-{number}", target=TARGET._replace(name=f"old-{number}"), state="resolved")
        tx.save_incident(old.but(placement=Placement(at=THEN)))
        tx.outbox.want(old, "card")
        at = THEN + timedelta(seconds=number)
        tx.timeline.add("prod", CHANGE.but(id=old.id, namespace="other", name=old.id, at=at))
    tx.save_incident(INCIDENT)


@pytest.fixture(scope="module")
def urls(tmp_path_factory):
    made = {count: f"sqlite:///{tmp_path_factory.mktemp('history')}/podmedic.db" for count in (2, 200)}
    for count, url in made.items():
        with closing(Store(url, "prod")) as store:
            asyncio.run(store.run(lambda tx, count=count: fill(tx, count)))
        sql(url, "UPDATE deliveries SET due_at = NULL, posted_at = 1")
    return made.values()


async def steps(url, query):
    def count(tx):
        taken = []
        query(tx)  # The first use also reads the schema.
        tx._connection.connection.driver_connection.set_progress_handler(lambda: taken.append(1), 1)
        query(tx)
        return len(taken)

    with closing(Store(url, "prod")) as store:
        return await store.run(count)


@pytest.mark.parametrize("name", QUERIES)
async def test_a_long_history_adds_no_work(urls, name):
    short, long = [await steps(url, QUERIES[name]) for url in urls]
    assert 0 < long < short + 100


async def test_postgresql_reads_few_rows_of_a_long_history(postgres_url):
    def rows_read(tx, query):
        read = "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables"
        before = tx._connection.exec_driver_sql(read).scalar()
        query(tx)
        return tx._connection.exec_driver_sql(read).scalar() - before

    with closing(Store(postgres_url, "prod")) as store:
        await store.run(lambda tx: fill(tx, 1000))  # With fewer, reading them all is the best plan.
        sql(postgres_url, "UPDATE deliveries SET due_at = NULL, posted_at = 1")
        sql(postgres_url, "ANALYZE")
        read = {name: await store.run(partial(rows_read, query=query)) for name, query in QUERIES.items()}
    assert sum(read.values()) > 0
    assert {name: count for name, count in read.items() if count > 100} == {}
