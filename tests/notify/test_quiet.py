"""One message for each real problem, and none otherwise."""

import asyncio

from bot.model.k8s.tags import Tags
from tests.support.notifying import ANN, CRASH, OOM, OTHER, REGISTRY, REPO, TEAM, many, named, over
from tests.support.recordings import again, of_scenario

PULL, NODE, NO_ROOM = map(of_scenario, ("image-pull-failing", "node-not-ready", "insufficient-resources"))


def at(snapshot, other, minutes=0):
    return again(snapshot, seconds=int((other.taken_at - snapshot.taken_at).total_seconds()) + 60 * minutes)


async def test_a_shared_cause_is_one_card_and_one_issue_that_stay_open_while_any_member_is(world):
    first, *others = many(REGISTRY, 6)
    await world.start(issues=True)
    await world.see(first, *others[:2])
    await world.settled()
    await world.restart()
    await world.see(*others[2:], over(first))
    (card,), (issue,) = await world.settled(), world.github.issues(REPO)
    assert "Resolved" not in card.text
    assert "Failing since" in issue["body"]
    assert all(f"/app-{number}`" in issue["body"] for number in range(6))
    assert all(f"/app-{number}`" in world.everything(card) for number in range(6))
    await world.see(*map(over, others))
    (card,), (issue,) = await world.settled(), world.github.issues(REPO)
    assert "Resolved" in card.text
    assert "Resolved at" in issue["body"]


async def test_a_card_that_began_as_a_symptom_takes_in_its_causes_other_victims(world):
    await world.start()
    symptom = named(PULL, "first")
    await world.see(symptom)
    await world.settled()
    cause = (
        named(at(REGISTRY, PULL, 1), "first")
        .model_dump_json()
        .replace(REGISTRY.target.namespace, PULL.target.namespace)
    )
    await world.see(PULL.model_validate_json(cause), *many(REGISTRY, 12))
    (card,) = await world.settled()
    assert "app-11" in world.everything(card)


async def test_a_member_with_a_new_diagnosis_gets_its_own_card(world):
    await world.start()
    first, second = many(REGISTRY, 2)
    await world.see(first, second)
    changed = (
        named(at(OOM, REGISTRY, 1), "app-1").model_dump_json().replace(OOM.target.namespace, REGISTRY.target.namespace)
    )
    await world.see(OOM.model_validate_json(changed))
    assert ["oom-killed" in card.content for card in await world.settled()] == [False, True]


async def test_nodes_lost_together_and_the_pods_that_they_strand_are_one_card(world):
    stranded = [one.but(lost_nodes=("node-0",)) for one in many(at(NO_ROOM, NODE, 5), 10)]
    await world.start(*stranded, *many(NODE, 3, "node"))
    (card,) = await world.settled()
    assert "node-not-ready" in card.content
    assert all(name in world.everything(card) for name in ("node-0", "node-1", "node-2", "app-9"))
    await world.see(named(at(NO_ROOM, NODE, 5), "too-large"), named(again(NODE, days=1), "node-9"))
    assert len(await world.settled()) == 3


async def test_pods_that_stay_pending_with_the_node_back_get_their_own_card(world):
    pending = [named(at(NO_ROOM, NODE, 5), name) for name in ("recovers", "stays")]
    await world.start(NODE, *(one.but(lost_nodes=(NODE.target.name,)) for one in pending))
    await world.settled()
    await world.see(again(pending[0], seconds=20), over(NODE).but(objects=()), over(pending[0]))
    assert len(await world.settled()) == 1
    await world.see(again(pending[1], minutes=10))
    node, own = await world.settled()
    assert ("Resolved" in node.text, "/stays" in own.text) == (True, True)


async def test_a_flapping_shared_cause_keeps_its_card_whoever_fails_first(world):
    victims = many(REGISTRY, 3)
    await world.start()
    await world.see(*victims, *map(over, victims))
    await world.settled()
    await world.see(*(again(one, hours=2) for one in victims[::-1]))
    cards = [one for one in await world.settled() if not one.thread_ts]
    assert (["Resolved" in card.text for card in cards], len(world.slack.broadcasts())) == ([False], 1)


async def test_a_silenced_card_does_not_hide_other_victims(world):
    first, *others = many(REGISTRY, 3)
    await world.start(first)
    await world.settled()
    await world.silence(600, name="app-0")
    await world.see(*others)
    assert len(await world.settled()) == 2


async def test_five_failures_at_the_first_start_get_five_cards(world):
    await world.start(*many(OOM, 5))
    assert ["oom-killed" in card.content for card in await world.settled()] == [True] * 5


async def test_the_first_start_in_a_broken_cluster_is_one_digest_that_drops_nothing(world):
    failures = many(CRASH, 2) + many(OOM, 35, "hog") + many(REGISTRY, 5, "pull")
    await world.start(*failures)
    await world.settled()
    await world.restart()
    (digest,) = await world.settled()
    assert "42 failures with 3 causes" in digest.content
    listed = "\n".join(reply.content for reply in world.slack.thread(digest.ts))
    assert [listed.count(f"/{one.target.name}`") for one in failures] == [1] * 42
    await world.store.run(lambda tx: tx.ungroup(digest.buttons["show_card"]))
    assert len(await world.settled()) == 2
    await world.see(*map(over, failures))
    assert ["Resolved" in card.text for card in await world.settled()] == [True, True]


async def test_the_rest_of_a_storm_becomes_a_digest_and_other_channels_are_spared(world):
    await world.start(incidents={"storm_size": 3}, routes=[{"workloads": "lone", "channel": TEAM}])
    await world.see(*many(OOM, 9), named(OOM, "lone"))
    *cards, digest = await world.settled()
    assert (len(cards), len(world.slack.messages(TEAM))) == (3, 1)
    assert "6 failures" in digest.content


async def test_only_a_recurrence_after_an_hour_is_broadcast(world):
    await world.start()
    await world.see(OOM, over(OOM), again(OOM, minutes=20))
    await world.settled()
    await world.see(over(OOM, 40))
    assert not world.slack.broadcasts()
    await world.see(again(OOM, hours=2))
    await world.settled()
    await world.restart()
    (card,), (reply,) = [one for one in await world.settled() if not one.thread_ts], world.slack.broadcasts()
    assert (reply.thread_ts, "Failing again" in reply.text) == (card.ts, True)


async def test_a_reminder_comes_once_for_a_card_and_not_for_one_that_was_acknowledged(world):
    seen_to = named(OOM, "seen-to")
    await world.start(*many(REGISTRY, 3), seen_to, remind_after="1s", mention=["here", "S0ONCALL"])
    await world.settled()
    incident = await world.incident(seen_to)
    await world.store.run(lambda tx: tx.acknowledge(incident.id, ANN))
    (reminder,) = await world.until(world.slack.broadcasts)
    assert reminder.text.startswith("<!here> <!subteam^S0ONCALL>")
    assert "and 2 more" in reminder.text
    await world.see(*map(over, [*many(REGISTRY, 3), seen_to]), *many(again(REGISTRY, minutes=20), 3))
    await world.see(again(seen_to, minutes=20))
    await world.restart()
    await asyncio.sleep(0.4)
    await world.settled()
    assert world.slack.broadcasts() == [reminder]


async def test_after_a_restart_a_reminder_waits_only_for_its_own_workload_to_be_looked_at(world):
    checked, hanging = named(OOM, "checked"), named(REGISTRY, "hanging")
    await world.start(checked, hanging)
    await world.settled()
    await world.stop()
    collect, answered = world.collect, asyncio.Event()

    async def slowly(target, **how):
        if target == hanging.target:
            await answered.wait()
        return await collect(target, **how)

    world.collect = slowly
    await world.start(remind_after="1s")
    await world.until(world.slack.broadcasts)
    await asyncio.sleep(0.5)
    assert ["checked" in reminder.text for reminder in world.slack.broadcasts()] == [True]
    answered.set()
    await world.until(lambda: len(world.slack.broadcasts()) == 2)


async def test_a_digest_gets_one_reminder(world):
    await world.start(*many(OOM, 12), remind_after="1s")
    await world.until(world.slack.broadcasts)
    await world.settled()
    assert ["12 open" in reminder.text for reminder in world.slack.broadcasts()] == [True]


async def test_when_a_silence_ends_only_what_is_still_open_is_delivered(world):
    lasting, passing = many(OOM, 2)
    await world.start(issues=True)
    await world.silence(2)
    await world.see(lasting, passing, over(passing))
    await world.restart()
    assert (await world.settled(), world.github.issues(REPO)) == ([], [])
    await world.until(world.slack.messages)
    (card,), (issue,) = await world.settled(), world.github.issues(REPO)
    assert "app-0" in card.text and "app-0" in issue["title"]
    assert (await world.incident(passing)).state == "resolved"


async def test_a_silenced_card_says_so_and_still_shows_its_resolution(world):
    await world.start(OOM)
    await world.settled()
    await world.silence(600, name=OOM.target.name)
    assert "silenced" in (await world.settled())[0].content.lower()
    await world.see(over(OOM))
    assert "Resolved" in (await world.settled())[0].text
    await world.see(again(OOM, hours=2))
    await world.settled()
    await world.see(over(OOM, 140))
    await world.unsilence()
    assert (len(await world.settled()), world.slack.broadcasts()) == (1, [])


async def test_ignored_incidents_are_recorded_with_the_reason_until_the_annotation_goes(world):
    ignored = [
        named(OOM, "all", annotations={"podmedic/ignore": "True"}),
        named(OOM, "some", annotations={"podmedic/ignore": "app-crash, oom-killed"}),
        named(OOM, "inherits").but(namespace_tags=Tags(annotations={"podmedic/ignore": "true"})),
        named(OOM, "by-rule", annotations={"acme.io/tier": "toy"}),
    ]
    other = named(OOM, "other", annotations={"podmedic/ignore": "app-crash"})
    await world.start(*ignored, other, incidents={"ignore": [{"annotations": {"acme.io/tier": "t*"}}]})
    assert ["/other" in card.text for card in await world.settled()] == [True]
    reasons = [(await world.incident(one)).ignored for one in ignored]
    assert ["podmedic/ignore" in reason for reason in reasons] == [True, True, True, False]
    await world.see(named(OOM, "all"))
    assert len(await world.settled()) == 2


async def test_the_workload_comes_before_the_namespace_the_routes_and_the_default(world):
    team = Tags(annotations={"podmedic/slack-channel": TEAM})
    await world.start(
        named(OOM, "r-own", annotations={"podmedic/slack-channel": OTHER}).but(namespace_tags=team),
        named(OOM, "r-inherits").but(namespace_tags=team),
        named(OOM, "r-routed"),
        named(OOM, "plain"),
        routes=[{"workloads": "r-*", "channel": OTHER}],
    )
    await world.settled()
    names = {
        channel: sorted(card.text.split("/")[1].split()[0] for card in world.slack.messages(channel))
        for channel in (OTHER, TEAM, world.slack.channel)
    }
    assert list(names.values()) == [["r-own", "r-routed"], ["r-inherits"], ["plain"]]


async def test_an_unusable_channel_falls_back_to_the_default_and_the_card_says_so(world):
    world.slack.add_channel("C0OLD", archived=True)
    world.slack.add_channel("C0OUT", member=False)
    world.slack.add_channel("D0ANN")
    why = {
        "C0NONE": "not exist",
        "C0OLD": "archived",
        "C0OUT": "/invite",
        "D0ANN": "channel's id",
        "U0ANN": "channel's id",
    }
    await world.start(*(named(OOM, one.lower(), annotations={"podmedic/slack-channel": one}) for one in why))
    cards = await world.settled()
    for channel, words in why.items():
        assert [words in card.content for card in cards if channel.lower() in card.text] == [True]
    assert not {call.args["channel"] for call in world.slack.calls_to("chat.postMessage")} & {"D0ANN", "U0ANN"}


async def test_a_card_whose_reply_was_lost_stays_in_its_channel_when_the_annotation_changes(world):
    world.slack.drop_reply()
    await world.start(named(OOM, "cart", annotations={"podmedic/slack-channel": TEAM}))
    await world.until(lambda: world.slack.messages(TEAM))
    await world.stop()
    await world.start(named(OOM, "cart", annotations={"podmedic/slack-channel": OTHER}))
    await world.until(lambda: world.slack.thread(world.slack.messages(TEAM)[0].ts))
    assert [len(world.slack.messages(channel)) for channel in (TEAM, OTHER, world.slack.channel)] == [1, 0, 0]


async def test_a_limit_on_edits_delays_no_new_card(world):
    await world.start(OOM)
    await world.settled()
    world.slack.fail_next(method="chat.update", status=429, retry_after=40)
    await world.see(over(OOM))
    await world.until(lambda: world.slack.calls_to("chat.update"))
    await world.see(CRASH)
    await world.until(lambda: len(world.slack.messages()) == 2)
    assert len(world.slack.calls_to("chat.update")) == 1
