"""People's requests against a real store."""

import asyncio
import secrets
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from bot.commands.requests import RequestHandler
from bot.config import Config
from bot.fixes.executor import FixExecutor
from bot.model.errors import RequestDenied
from bot.model.plan import PODMEDIC, RESTARTED_AT, Actor, Change, GitEdit, Plan, Proposal
from bot.model.snapshot import Ref
from bot.store.db.database import Store
from tests.support.waiting import eventually

ANN, BOB, EVE = (Actor(via="slack", id=name) for name in ("UANN", "UBOB", "UEVE"))
RAISE = Change(
    section="containers", container="app", path=("resources", "limits", "memory"), before="30Mi", after="1Gi"
)


class Office:
    def __init__(self, path):
        self.path, self.store = path, Store(f"sqlite:///{path}")
        self.configure()

    def configure(self, everything=("UANN", "UBOB"), **remediation):
        self.config = Config(slack={"approvers": list(everything)}, remediation={"namespaces": ["*"]} | remediation)
        self.handler = RequestHandler(self.config, self.store)

    async def add(self, name="web", namespace="shop", action="raise-memory", title="Raise it", **fields):
        now, target = datetime.now(UTC), Ref("Deployment" if namespace else "Node", namespace, name)
        change = Change(path=RESTARTED_AT, before=None, after="now") if action == "restart" else RAISE
        proposal = Proposal(action=action, target=target, uid="u", title=title, changes=(change,))
        usual = {"id": secrets.token_hex(5), "incident": name, "cluster": "default", "proposal": proposal}
        plan = Plan(**usual | {"proposed_at": now, "expires_at": now + timedelta(hours=1)} | fields)
        await self.store.run(lambda tx: tx.add_plan(plan, PODMEDIC))
        return plan

    async def applied(self, name="web", minutes_ago=1, state="verified", **fields):
        then = datetime.now(UTC) - timedelta(minutes=minutes_ago)
        return await self.add(name, state=state, released_at=then, **{"applied_at": then} | fields)

    async def read(self, id_):
        return await self.store.run(lambda tx: tx.plan(id_))

    async def do(self, verb, plan, actor=ANN):
        await getattr(self.handler, verb)(plan.ticket, actor)
        return await self.read(plan.id)

    async def refuses(self, verb, plan, words, actor=ANN):
        """The person hears why, the audit log has the same words, and the plan is as it was."""
        before = await self.read(plan.id)
        with pytest.raises(RequestDenied, match=words) as refusal:
            await self.do(verb, plan, actor)
        assert self.audit[-1] == (str(actor), "refused", plan.id, str(refusal.value))
        assert await self.read(plan.id) == before

    @property
    def audit(self):
        with closing(sqlite3.connect(self.path)) as store:
            return store.execute("SELECT actor, step, plan, detail FROM audit ORDER BY id").fetchall()

    @property
    def steps(self):
        return [row[:2] for row in self.audit if row[1] not in ("proposed", "refused")]


@pytest.fixture
def office(tmp_path):
    made = Office(tmp_path / "store.db")
    with closing(made.store):
        yield made


@pytest.mark.parametrize("verb", ["approve", "apply", "reject", "undo"])
async def test_nobody_may_decide_by_default(office, verb):
    office.configure(everything=[])
    await office.refuses(verb, await office.add(), "You are not an approver")


async def test_a_grant_holds_only_for_its_namespaces_and_actions_together(office):
    restarts = {"who": ["UEVE"], "namespaces": ["team-*"], "actions": ["restart"]}
    office.configure(nodes=True, approvers=[restarts, {"who": ["UEVE"], "namespaces": ["shop"]}])
    await office.refuses("approve", await office.add(namespace="bank"), "not an approver for the namespace bank", EVE)
    await office.refuses("approve", await office.add(namespace="team-a"), "may not approve `raise-memory`", EVE)
    await office.refuses("approve", await office.add(namespace=""), "not an approver for nodes", EVE)
    for plan in (await office.add(namespace="team-a", action="restart"), await office.add()):
        assert (await office.do("approve", plan, EVE)).released_by == EVE


async def test_a_group_member_and_a_named_terminal_user_may_approve(office):
    office.configure(approvers=[{"who": ["SONCALL", "terminal:ops"]}])
    assert office.handler.groups == ("SONCALL",)
    plan = await office.add()
    await office.refuses("approve", plan, "not an approver", EVE.but(groups=("SOTHER",)))
    await office.refuses("approve", plan, 'Add "terminal:UANN"', Actor(via="terminal", id="UANN"))
    for actor in (EVE.but(groups=("SONCALL",)), Actor(via="terminal", id="ops")):
        assert (await office.do("approve", await office.add(actor.id), actor)).released_by == actor


@pytest.mark.parametrize("namespace", ["kube-system", "bank", ""])
async def test_no_approver_reaches_a_protected_or_unlisted_namespace_or_a_node(office, namespace):
    office.configure(namespaces=["shop", "kube-*"])
    await office.refuses("approve", await office.add(namespace=namespace), "no longer allows fixes")


async def test_a_plan_of_another_cluster_in_the_same_store_is_refused(office):
    await office.refuses("approve", await office.add(cluster="prod"), "for the cluster prod")


async def test_an_altered_ticket_matches_nothing(office):
    plan, other = await office.add(), await office.add("api")
    for ticket in ("", plan.id, f"{plan.id}:{other.proposal.digest}", f"{plan.ticket}\n", "\0\ud800:x", "a" * 10**6):
        with pytest.raises(RequestDenied, match="matches no plan"):
            await office.handler.approve(ticket, ANN)
        assert office.audit[-1][:2] == ("slack:UANN", "refused")
    assert office.steps == []


async def test_two_approvals_take_two_people(office):
    office.configure(approvals=2)
    plan = await office.add()
    assert (await office.do("approve", plan)).state == "proposed"
    await office.refuses("approve", plan, "needs someone else", ANN.but(groups=("SNEW",)))
    await office.refuses("apply", plan, "not approved yet", BOB)
    assert (await office.do("approve", plan, BOB)).released_by == BOB
    assert office.steps == [("slack:UANN", "approval 1 of 2"), ("slack:UBOB", "approved")]


async def test_clicks_from_two_processes_at_once_release_a_plan_once(office):
    plan = await office.add()
    with closing(Store(f"sqlite:///{office.path}")) as second:
        handlers = [office.handler, RequestHandler(office.config, second)]
        clicks = [handler.approve(plan.ticket, actor) for actor in (ANN, BOB) * 3 for handler in handlers]
        answers = await asyncio.gather(*clicks, return_exceptions=True)
    assert sorted(map(str, answers)) == ["None", *["This plan is already approved."] * 11]
    assert len(office.steps) == 1


async def test_with_separate_apply_an_approval_releases_nothing(office):
    office.configure(separate_apply=True, apply_within="12h")
    plan = await office.do("approve", await office.add())
    assert plan.awaits_apply
    assert plan.expires_at > datetime.now(UTC) + timedelta(hours=11)
    await office.refuses("approve", plan, "waits for Apply", BOB)
    await office.refuses("apply", plan, "not an approver", EVE)
    assert (await office.do("apply", plan, BOB)).released_by == BOB
    for verb in ("apply", "reject"):
        await office.refuses(verb, plan, "already approved")
    assert office.steps == [("slack:UANN", "approved"), ("slack:UBOB", "released")]


async def test_a_rejection_is_final_even_after_approval(office):
    office.configure(separate_apply=True)
    plan = await office.do("approve", await office.add())
    assert (await office.do("reject", plan, BOB)).rejected_by == BOB
    for verb in ("approve", "apply"):
        await office.refuses(verb, plan, "already rejected")


@pytest.mark.parametrize(("verb", "state"), [("approve", "proposed"), ("apply", "approved"), ("approve", "expired")])
async def test_an_expired_plan_is_refused_before_and_after_the_bot_notices(office, verb, state):
    await office.refuses(verb, await office.add(state=state, expires_at=datetime.now(UTC)), "has expired")


async def test_a_click_on_a_withdrawn_plan_hears_why_it_was_withdrawn(office):
    plan = await office.add(state="stale", outcome="It was edited.")
    await office.refuses("approve", plan, r"is out of date\. It was edited\.")


async def test_the_cooldown_holds_back_the_same_workload_only(office):
    await office.applied(minutes_ago=4)
    await office.refuses("approve", await office.add(), r"changed 4m.* ago\. Its cooldown ends in [56]m")
    assert (await office.do("approve", await office.add("api"))).released_at


@pytest.mark.parametrize(
    "earlier", [{"minutes_ago": 11}, {"state": "ineffective"}, {"state": "failed", "applied_at": None}]
)
async def test_no_cooldown_follows_a_fix_that_is_old_did_not_help_or_was_not_written(office, earlier):
    await office.applied(**earlier)
    assert (await office.do("approve", await office.add())).released_at


@pytest.mark.parametrize("state", ["verified", "untested"])
async def test_no_cooldown_holds_back_the_next_step_after_a_fix_whose_failure_came_back(office, state):
    await office.applied(minutes_ago=6, state=state)
    await office.refuses("approve", await office.add(), "cooldown")  # The same fix again.
    assert (await office.do("approve", await office.add(title="Raise it further"))).released_at


@pytest.mark.parametrize(
    "earlier", [{"incident": "of its sidecar"}, {"state": "verifying"}, {"state": "reverted"}, {"undone_by": "undo"}]
)
async def test_the_cooldown_holds_back_another_fix_unless_the_first_one_was_in_effect_and_failed(office, earlier):
    await office.applied(**earlier)
    await office.refuses("approve", await office.add(title="Raise it further"), "cooldown")


async def test_two_fixes_of_one_workload_are_never_applied_at_once(office):
    office.configure(cooldown="0s")
    await office.do("approve", await office.add())
    await office.refuses("approve", await office.add(), "Another fix of .*web is being applied")


async def test_the_hourly_cap_counts_fixes_under_way_and_says_when_it_lifts(office):
    office.configure(hourly_cap=2, cooldown="3h")
    await office.applied("old", minutes_ago=61)
    await office.applied("recent", minutes_ago=40)
    await office.do("approve", await office.add("api"))
    await office.refuses("approve", await office.add(), "cap of 2 fixes an hour is reached. Try again in (19|20)m")


async def test_undo_is_one_click_past_cooldown_cap_and_second_approver(office):
    office.configure(hourly_cap=1, approvals=2, separate_apply=True)
    plan = await office.applied()
    undo = await office.read((await office.do("undo", plan)).undone_by)
    assert (undo.state, undo.released_by) == ("approved", ANN)
    assert undo.proposal.changes == (RAISE.but(before="1Gi", after="30Mi"),)
    await office.refuses("undo", plan, "already undone", BOB)
    await office.refuses("undo", undo, "An undo cannot be undone")


async def test_what_was_not_applied_or_cannot_be_taken_back_has_no_undo(office):
    await office.refuses("undo", await office.add(), "nothing to undo")
    await office.refuses("undo", await office.applied(action="restart"), "cannot be undone")


async def test_any_approver_pauses_and_only_one_for_all_namespaces_resumes(office):
    office.configure(approvers=[{"who": ["UEVE"], "namespaces": ["shop"]}])
    plan, done = await office.add(), await office.applied("api")
    with pytest.raises(RequestDenied, match="not an approver"):
        await office.handler.pause(True, Actor(via="slack", id="USTRANGER"))
    await office.handler.pause(True, EVE)
    await office.refuses("approve", plan, "paused by slack:UEVE")
    await office.refuses("undo", done, "paused by slack:UEVE")
    with pytest.raises(RequestDenied, match="only one for all namespaces"):
        await office.handler.pause(False, EVE)
    await office.handler.pause(False, ANN)
    await office.do("approve", plan)
    assert office.steps[1:] == [("slack:UEVE", "paused"), ("slack:UANN", "resumed"), ("slack:UANN", "approved")]


async def test_a_pause_in_the_config_cannot_be_lifted_by_a_person(office):
    office.configure(paused=True)
    with pytest.raises(RequestDenied, match="in the config"):
        await office.handler.pause(False, ANN)
    plan = await office.add()
    await office.refuses("approve", plan, "`remediation.paused`")
    assert (await office.do("reject", plan)).state == "rejected"


async def carried_out(office, plan):
    """With no cluster to write to, so a plan can end only before its write."""
    woken = []
    running = asyncio.create_task(FixExecutor(office.config, office.store, None, None, woken.append, None).run())
    try:
        await eventually(lambda: woken, 10, every=0.02)
    finally:
        running.cancel()
    return await office.read(plan.id)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"paused": True}, "are paused"),
        ({"everything": ["UBOB"]}, "no longer allows"),
        ({"protected_namespaces": ["shop"]}, "no longer allows"),
        ({"approvals": 2}, "asks for 2 approvals"),
    ],
)
async def test_the_rules_are_checked_again_between_the_click_and_the_write(office, change, words):
    plan = await office.do("approve", await office.add())
    office.configure(**change)
    ended = await carried_out(office, plan)
    assert ended.state == "stale"
    assert words in ended.outcome


async def test_an_undo_that_does_not_go_ahead_can_be_asked_for_again(office):
    plan = await office.do("undo", await office.applied(state="ineffective"))
    await office.handler.pause(True, BOB)
    assert (await carried_out(office, plan)).can_undo
    assert office.steps[-2:] == [("podmedic:bot", "stale"), ("podmedic:bot", "undo failed")]


@pytest.mark.parametrize(("minutes_left", "state"), [(5, "stale"), (0, "expired")])
async def test_a_pull_request_is_not_tried_again_after_a_pause_or_its_expiry(office, minutes_left, state):
    in_git = (await office.add("api")).proposal.but(git=GitEdit(repo="acme/ops", file="api.yaml"))
    expires_at = datetime.now(UTC) + timedelta(minutes=minutes_left)
    plan = await office.applied(state="applying", proposal=in_git, approvals=(ANN,), expires_at=expires_at)
    await office.handler.pause(True, BOB)
    ended = await carried_out(office, plan)
    assert ended.state == state
    assert "may have left a branch" in ended.outcome
