"""Many failing workloads under one bot, with the clicks that a person on call would make."""

import asyncio
import json
import re
import time

from tests.cluster.running import APPROVER
from tests.cluster.scenarios.scenario import Scenario
from tests.support.waiting import eventually

PATIENCE = 150


def empty_scenarios(*names):
    """For `staged`: a namespace each, with nothing in it yet."""
    return [Scenario(name, f"Deployment/{name}", [], "") for name in names]


class FailingWorkload:
    def __init__(self, bot, stage, name):
        self.bot, self.stage, self.name = bot, stage, name
        self.apply, self.kubectl = stage.apply, stage.kubectl
        self.seen = []

    async def get(self, *what):
        return json.loads(await self.kubectl("get", *what, "-o", "json"))

    async def template(self, kind):
        return (await self.get(kind, self.name))["spec"]["template"]

    async def pods(self):
        return (await self.get("pods", "-l", f"app={self.name}"))["items"]

    async def rolled_out(self, kind):
        await self.kubectl("rollout", "status", f"{kind}/{self.name}")

    async def card(self, *words, button=None):
        def shown():
            about = re.compile(rf"[/ `]{self.name}(?![\w-])")
            cards = [card for card in self.bot.cards if about.search(card.text)]
            assert len(cards) == 1, f"{len(cards)} cards"
            content = cards[0].content
            assert all(word in content for word in words), f"not all of {words} in:\n{content}"
            assert button is None or button in cards[0].buttons, f"no {button} in:\n{content}"
            self.seen.append(content)
            return cards[0]

        return await eventually(shown, PATIENCE, every=0.5)

    async def click(self, button, *words):
        await self.bot.slack.aclick(await self.card(*words, button=button), button, APPROVER)

    async def heal(self, *words):
        await self.click("approve", *words)
        return await self.card("Fix verified")

    async def pinged(self, words):
        """A reply in the channel tells the approver."""
        thread = (await self.card()).ts

        def told():
            texts = [one.text for one in self.bot.slack.broadcasts() if one.thread_ts == thread]
            assert any(words in text and f"<@{APPROVER}>" in text for text in texts), f"no {words} in {texts}"
            return texts

        self.seen += await eventually(told, PATIENCE, every=0.5)

    async def refused(self, *words):
        assert "approve" not in (await self.card(*words)).buttons

    async def wrote(self, *reasons):
        """These Events, and no others, say what podmedic did to it."""

        async def left():
            about = f"source=podmedic,involvedObject.name={self.name}"
            events = (await self.get("events", "-A", "--field-selector", about))["items"]
            events = [one for one in events if one["metadata"]["namespace"] in (self.stage.namespace, "default")]
            assert sorted(event["reason"] for event in events) == list(reasons)
            return all(APPROVER in event["message"] for event in events)

        await eventually(left, 15, every=2)


async def treat(cases):
    """Runs each story on its case, all at once, and names every one that fails."""

    async def told(story, case):
        start = time.monotonic()
        try:
            await story(case)
        except AssertionError as error:
            return f"{story.__name__} ({case.name}): {error}"
        finally:
            print(f"=== {story.__name__}, {time.monotonic() - start:.0f} s", *case.seen, sep="\n\n")

    failures = await asyncio.gather(*(told(story, case) for story, case in cases.items()))
    answers = [f"A click was answered: {one.content}" for one in next(iter(cases.values())).bot.slack.ephemerals]
    assert not any(failures), "\n\n".join(filter(None, [*failures, *answers]))
