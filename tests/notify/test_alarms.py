"""What pings although the failure already has a card."""

from datetime import timedelta

import pytest

from bot.model.plan import PODMEDIC
from tests.support.incidents import PLAN
from tests.support.notifying import ANN, CRASH, OOM, over
from tests.support.recordings import again


async def write(world, snapshot, state, id_="fix", seconds=1, **proposal):
    incident, at = await world.incident(snapshot), snapshot.taken_at + timedelta(seconds=seconds)
    times = dict.fromkeys(("proposed_at", "released_at"), at) | {"applied_at": None if state == "applying" else at}
    plan = PLAN.but(id=id_, incident=incident.id, cluster="default", state=state, released_by=ANN, **times)
    await world.store.run(lambda tx: tx.add_plan(plan.but(proposal=plan.proposal.but(**proposal)), PODMEDIC))


async def pings(world):
    await world.settled()
    return [one.text for one in world.slack.broadcasts()]


async def test_a_return_after_a_fix_pings_once_however_often_it_flaps(world):
    await world.start(OOM, mention=["here"])
    await world.settled()
    await write(world, OOM, "untested")
    await world.see(over(OOM, 1), again(OOM, minutes=2))
    (text,) = await pings(world)
    assert text.startswith("<!here> <@U0ANN> 🔁 Failing again after the fix")
    await world.see(over(OOM, 20), again(OOM, minutes=21))
    assert await pings(world) == [text]
    assert "It came back after a fix" in world.slack.messages()[0].content


async def test_a_fix_that_did_not_help_pings_though_acknowledged_and_its_undo_does_not(world):
    await world.start(OOM)
    await world.settled()
    incident = await world.incident(OOM)
    await world.store.run(lambda tx: tx.acknowledge(incident.id, ANN))
    await write(world, OOM, "ineffective")
    await world.see(again(OOM, minutes=1))
    (text,) = await pings(world)
    await write(world, OOM, "verified", "undo", 70, undoes="fix")
    await world.see(again(OOM, minutes=2))
    assert await pings(world) == [text] and "did not help" in text


async def test_a_return_after_an_undo_pings_and_the_card_says_who_undid_it(world):
    await world.start(OOM)
    await world.settled()
    await write(world, OOM, "verified")
    await world.see(over(OOM, 1))
    await write(world, OOM, "verified", "undo", 70, undoes="fix")
    await world.see(again(OOM, minutes=2))
    (text,) = await pings(world)
    assert "after the undo" in text and "Undone by <@U0ANN>" in world.slack.messages()[0].content


@pytest.mark.parametrize("had_resolved", [False, True])
async def test_a_return_while_the_undo_is_being_applied_is_not_blamed_on_the_fix(world, had_resolved):
    await world.start(OOM)
    await world.settled()
    await write(world, OOM, "verified")
    if had_resolved:
        await world.see(over(OOM, 1))
    await write(world, OOM, "applying", "undo", 110, undoes="fix")
    await world.see(again(OOM, minutes=2))
    assert len(await pings(world)) == (1 if had_resolved else 0)  # A recurrence is told at once.
    written = {"state": "verified", "applied_at": OOM.taken_at + timedelta(seconds=111)}
    await world.store.run(lambda tx: tx.step(tx.plan("undo").but(**written), PODMEDIC))
    await world.see(again(OOM, minutes=3))
    (text,) = await pings(world)
    assert "after the undo" in text


async def test_a_spread_to_all_replicas_pings_once_unless_it_is_part_of_the_outbreak(world):
    def failing(snapshot, count, seconds):
        return again(snapshot, seconds=seconds).but(pods=3, unwell_pods=count)

    await world.start(failing(CRASH, 1, 0), failing(OOM, 1, 0))
    await world.settled()
    await world.see(failing(OOM, 3, 10), failing(OOM, 3, 300), failing(CRASH, 2, 100))
    assert await pings(world) == []
    await world.see(failing(CRASH, 3, 200))
    (text,) = await pings(world)
    await world.see(failing(CRASH, 2, 300), failing(CRASH, 3, 400))
    assert await pings(world) == [text] and f"Now all pods fail: {CRASH.target}" in text


async def test_a_return_between_the_verdict_and_the_resolution_pings(world):
    await world.start(OOM)
    await world.settled()
    await write(world, OOM, "verified")
    await world.see(again(OOM, minutes=2))
    (text,) = await pings(world)
    assert "Failing again after the fix" in text
