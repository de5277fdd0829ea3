"""Kills the bot from outside, at the moment when Slack, GitHub, an outlet or the API server sees a chosen request."""

import asyncio
import json
import math
import re
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.cluster.ledger import Ledger
from tests.cluster.running import APPROVER
from tests.cluster.same_failure import is_fix, lab_bot_of
from tests.standins.holds import Hold
from tests.support.waiting import eventually

# The request is lost with the process; it arrives after the process has died; it took effect, and its reply is lost.
MOMENTS = ("unsent", "in flight", "accepted")
IN_SLACK = ("card", "details", "members", "reminder", "chart", "card edit")
IN_GITHUB = ("issue", "issue edit", "closing comment", "recurrence comment")
IN_CLUSTER = ("fix", "event", "disowning", "pod deletion")
IN_OUTLETS = ("page", "page resolution", "webhook event", "webhook resolution", "chat message", "chat resolution")
CLICK = ("click", "acknowledged")
STORMS = "C0STORMS"  # The channel of the Jobs, so that their digests take in no workload that is to be fixed.
_END = re.compile(rb'"(?:incident\.resolved|resolve)"|Resolved')
_COMPANY = 0.5  # Seconds for which a step is held, so that the same kill may hit one in another service too.
_LATEST = 15  # Seconds after which a write in flight to Slack arrives, if it has not been repeated by then.


@dataclass
class _Aim:
    what: str
    moment: str
    hold: object


class Killer:
    def __init__(self, lab_bot):
        self.lab_bot, self.bot, self.ledger = lab_bot, lab_bot.bot, Ledger(lab_bot.bot)
        self.aims, self.kills, self.hits, self.acked = [], 0, Counter(), 0
        self.outlets = None  # An OutletLedger, for the steps IN_OUTLETS.
        self._flying, self._starts = [], 0

    def aim(self, what, moment):
        self.aims.append(_Aim(what, moment, self._hold(what, after=moment == "accepted")))

    def _hold(self, what, after):
        slack, github, proxy = self.bot.slack, self.bot.github.faults, self.lab_bot.proxy
        match what:
            case "click":
                return Hold(None)
            case "chart":
                return slack.hold("files.completeUploadExternal", after=after)
            case "card edit":
                return slack.hold("chat.update", lambda args: "-card-" in str(args["metadata"]), after=after)
            case "issue":
                return github.hold("POST", "/issues$", bool, after=after)  # The check at start has no body.
            case "issue edit":
                return github.hold("PATCH", r"/issues/\d+$", after=after)
            case "closing comment" | "recurrence comment":
                kind = "note fixed" if what == "closing comment" else "note back"
                return github.hold("POST", "/comments$", lambda body: kind in body["body"], after=after)
            case "fix" | "disowning":
                return proxy.hold(
                    "PATCH", "/apis/apps/.*", when=lambda one: is_fix(one) == (what == "fix"), after=after
                )
            case "event":
                return proxy.hold("POST", "/events", after=after)
            case _ if what in IN_OUTLETS:
                outlets = {"page": self.outlets.pagerduty, "webhook": self.outlets.webhook, "chat": self.outlets.chat}
                is_end = what.endswith("resolution")
                return outlets[what.split()[0]].hold(lambda post: bool(_END.search(post.body)) == is_end, after=after)
            case "pod deletion":
                return proxy.hold("DELETE", "/pods/.*", after=after)
        return slack.hold("chat.postMessage", lambda args: f"-{what}-" in str(args.get("metadata")), after=after)

    async def started(self, patience):
        """Waits for the present process to watch. On a busy machine, a fixed wait would kill each before it could."""

        def is_up():
            self._land()
            return self.bot.output.count("Watching") > self._starts or self._caught() or self.bot.process.poll()

        await eventually(is_up, patience, every=0.1)

    async def spare(self, seconds, patience):
        """Lets the present process watch for so long. A step that is aimed at stays held meanwhile."""
        await self.started(patience)
        until = time.monotonic() + seconds
        while time.monotonic() < until and self.bot.process.poll() is None:
            self._land()
            await asyncio.sleep(0.01)

    async def kill_next(self, within=math.inf):
        """At the next step that is aimed at, or else when the time is up. Then it starts the bot again."""
        deadline = time.monotonic() + within
        while not self._caught() and time.monotonic() < deadline:
            status = self.bot.process.poll()
            assert status in (None, -9), f"the bot ended by itself, with {status}:\n{self.bot.output[-3000:]}"
            self._land()
            await asyncio.sleep(0.01)
        if self._caught() and self.bot.process.poll() is None:
            await asyncio.sleep(_COMPANY)
        self.bot.kill()
        self.kills, self._starts = self.kills + 1, self.bot.output.count("Watching")
        await asyncio.sleep(0.05)  # For requests that had already left.
        self.hits["a random moment"] += not self._caught()
        for aim in self._caught():
            self.aims.remove(aim)
            self.hits[f"{aim.what}, {aim.moment}"] += 1
            if aim.moment != "in flight":
                aim.hold.drop()
            elif aim.what in IN_SLACK:
                self._flying.append((aim.hold, len(self.bot.slack.calls), time.monotonic() + _LATEST))
            else:
                aim.hold.release()
        self.bot.spawn()

    def _caught(self):
        return [aim for aim in self.aims if aim.hold.caught]

    def _land(self):
        """A write in flight to Slack arrives at the worst time: just after the next process has sent it again."""
        for flight in list(self._flying):
            hold, seen, latest = flight
            if time.monotonic() > latest or _subject(hold.caught[0]) in map(_subject, self.bot.slack.calls[seen:]):
                self._flying.remove(flight)
                hold.release()

    async def cease(self):
        for aim in self.aims:
            aim.hold.release()
        self.aims.clear()
        await asyncio.sleep(0.2)
        if self.bot.process.poll() == -9:  # A click was acknowledged just now.
            self.bot.spawn()
        while self._flying:
            self._land()
            await asyncio.sleep(0.01)

    async def approve(self, name, patience):
        """As a person would: again, whenever Slack says that the click did not get through."""

        def offer():
            card = self.ledger.card(name)
            assert "approve" in card.buttons and "256Mi" in card.content, card.content
            return card

        def click():
            with suppress(TimeoutError, ConnectionError):
                self.bot.slack.click(self.lab_bot.offers[name], "approve", APPROVER)
                if aim := next((aim for aim in list(self.aims) if aim.what == "click"), None):
                    self.bot.process.kill()
                    aim.hold.caught.append(name)
                return True
            return False

        self.lab_bot.offers[name] = await eventually(offer, patience)
        await eventually(lambda: asyncio.to_thread(click), patience)
        assert self.lab_bot.plan(name)["approvals"], f"the approval of {name} was acknowledged and is not stored"
        self.acked += 1


def _subject(call):
    return call.method, str(call.args.get("metadata")), call.args.get("thread_ts")


class _Memory(BaseHTTPRequestHandler):
    """Stands in for Prometheus, so that each memory kill gets a chart."""

    def do_GET(self):
        end = int(dict(parse_qsl(urlsplit(self.path).query))["end"])
        series = {"metric": {}, "values": [[end - ago, str(28 * 2**20)] for ago in (2, 1, 0)]}
        with suppress(ConnectionError):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": {"result": [series]}}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def killer_of(bot, namespace, folder, storm_size):
    """The bot posts every kind of message. Jobs are to be named `job-...`."""
    with lab_bot_of(bot, namespace, folder) as lab_bot, ThreadingHTTPServer(("127.0.0.1", 0), _Memory) as prometheus:
        threading.Thread(target=prometheus.serve_forever, daemon=True).start()
        bot.slack.add_channel(STORMS)
        bot.config["prometheus"] = {"url": f"http://127.0.0.1:{prometheus.server_port}"}
        bot.config["incidents"] = {"group_wait": "0s", "storm_size": storm_size}
        bot.config["slack"] |= {"remind_after": "1s", "routes": [{"workloads": ["job-*"], "channel": STORMS}]}
        bot.config["github"]["open_issues"] = True
        try:
            yield Killer(lab_bot)
        finally:
            prometheus.shutdown()
