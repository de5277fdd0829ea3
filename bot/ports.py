"""What the loops need of the outside. `bot.app` supplies the adapters, which match these by shape."""

from collections.abc import AsyncIterator, Callable, Sequence
from datetime import datetime
from typing import Literal, Protocol

from bot.model.delivery import Content, Delivery, IncidentView, MessageKind, Remote
from bot.model.health import Outage, OutageDelivery
from bot.model.incident import Incident
from bot.model.issue_thread import Comment, Issue, IssueEvent, Step
from bot.model.notice import Abilities, Notice
from bot.model.plan import Plan, Proposal, PullRequest
from bot.model.record import Json
from bot.model.requests import Excerpt, Name
from bot.model.snapshot import Ref, Snapshot


class Observer(Protocol):
    """Reads a cluster. Raises RetryableError when it is away, and PermanentError when we may not read."""

    async def watch(self, wake: Callable[[Ref], None]) -> None:
        """Run for ever, calling `wake` with each top workload that may be failing. Never raises for an outage."""

    async def suspects(self) -> list[Ref]:
        """The workloads that may be failing now, from one listing and one round of logs. For use without `watch`."""

    async def collect(self, target: Ref, *, ready_logs: bool = False, from_watches: bool = False) -> Snapshot:
        """A scrubbed snapshot. Parts that cannot be read are named in its `blind`.

        With `ready_logs` it also holds the recent errors of Ready pods, which alone open no incident.
        With `from_watches` it may be made of what the watches hold, and then says so.
        """

    def blind_spots(self) -> list[str]:
        """What cannot be watched or listed at present, and the remedy."""


class Directory(Protocol):
    """Looks up what people name. Raises as an Observer does. Among `namespaces`, an empty one stands for all."""

    async def find(self, name: Name, namespaces: Sequence[str]) -> list[tuple[Ref, Ref]]:
        """Each object of that name, with its top workload."""

    def custom_kinds(self, word: str) -> Sequence[str]:
        """Those that kubectl might take this word for, as far as they are known without a request."""

    async def names(self, namespaces: Sequence[str]) -> list[Ref]:
        """Some of the top workloads, for suggestions."""

    async def log(self, ref: Ref, container: str | None, previous: bool) -> Excerpt:
        """Of the pod and container that look worst, unless they are named. Raises RequestDenied if there is none."""


class ObjectReader(Protocol):
    async def read(self, ref: Ref) -> Json | None:
        """The object as it is now, unscrubbed, so never to be stored. None if it does not exist."""


class Writer(ObjectReader, Protocol):
    """Changes a cluster. Raises Rejected for any 4xx but 429, and RetryableError when the outcome is unknown."""

    async def pods(self, workload: Json) -> list[Json]:
        """All pods of a workload as they are now, unscrubbed."""

    async def all_of(self, kind: str, namespace: str) -> list[Json]:
        """A LimitRange, ResourceQuota, Service, EndpointSlice or Node list. Nodes hold only what sizing needs."""

    async def announce(self, obj: Json, key: str, reason: str, message: str) -> None:
        """Leave an Event on an object, once for each key."""

    async def disown(self, ref: Ref) -> None:
        """Give up our claim on the fields that we patched, so that its owner's next apply meets no conflict."""

    async def patch(self, ref: Ref, patch: Json | list[Json], *, dry_run: bool = False) -> Json:
        """A strategic merge patch (dict) or JSON patch (list), with strict field validation. Returns the result."""

    async def delete(self, ref: Ref, *, uid: str, resource_version: str | None = None, dry_run: bool = False) -> None:
        """Delete under preconditions. An object that is already gone is no error."""


class PullRequests(Protocol):
    """Puts a proposal's changes into Git. Raises NoPlan for an unclear place, RetryableError or PermanentError."""

    async def preview(self, proposal: Proposal) -> str:
        """The diff that `open` would commit. Writes nothing."""

    async def open(self, plan: Plan, incident: Incident) -> PullRequest:
        """Safe to repeat after a crash. Raises NoPlan if the edit is no longer the approved one."""

    async def follow(self, plan: Plan) -> PullRequest:
        """`plan.pull` as it is now."""


class Tracker(Protocol):
    """One repository's issues. Raises RetryableError, PermanentError, or Gone for an issue that is no longer there."""

    @property
    def requests(self) -> int:
        """How many were made through this tracker."""

    @property
    def exhausted(self) -> bool:
        """So little is left of the rate limit that a pass should end while it can still leave its bookmark."""

    @property
    def remaining(self) -> int | None:
        """The requests left in the rate limit, if there is one."""

    def now(self) -> datetime:
        """By GitHub's clock, as of its last answer."""

    async def issues(
        self, state: Literal["open", "closed", "all"], *, since: datetime | None = None, label: str | None = None
    ) -> list[Issue]:
        """With pull requests. All of them, or an error."""

    def closed_pages(self, label: str = "") -> AsyncIterator[list[Issue]]:
        """With pull requests, the latest to be opened first. Each page is fetched when it is asked for."""

    async def issue(self, number: int) -> Issue: ...

    async def comments(self, number: int) -> tuple[Comment, ...]:
        """Oldest first."""

    async def events(self, number: int) -> tuple[IssueEvent, ...]:
        """Oldest first."""

    async def is_maintainer(self, login: str) -> bool:
        """Whether they have the triage role or more."""

    async def labels(self) -> dict[str, str]:
        """The descriptions, by name in lower case."""

    async def describe_label(self, name: str, description: str) -> None:
        """Creates it if need be."""

    @property
    def repo(self) -> str: ...

    @property
    def pushed_at(self) -> datetime | None:
        """The last push to any branch, if that is known without a request."""

    async def file(self, path: str) -> bytes | None:
        """From the default branch. None if there is none, or the credentials may not read files."""

    def is_attachment(self, url: str) -> bool:
        """Whether the address is one of GitHub's own for attached files."""

    async def attachment(self, url: str) -> bytes | None:
        """None if it is too large, gone or private."""

    async def perform(self, issue: Issue, step: Step) -> None:
        """A comment's `value` is its whole body. A missing label is created."""


class Sink(Protocol):
    """Shows incidents somewhere. Its calls raise RetryableError or PermanentError, and `update` also Gone."""

    @property
    def parts(self) -> tuple[MessageKind, ...]: ...

    def render(self, delivery: Delivery, view: IncidentView) -> Content:
        """Pure. A `details` part is asked for only once `view.card` is set."""

    async def find(self, delivery: Delivery, view: IncidentView) -> Remote | None:
        """What we already sent with `delivery.key`, under our own authorship."""

    async def create(self, delivery: Delivery, view: IncidentView, content: Content) -> Remote: ...

    async def update(self, delivery: Delivery, view: IncidentView, content: Content) -> None:
        """Make `delivery.remote` show the content."""


class OutageOutlet(Protocol):
    async def send_outage(self, outage: Outage, before: OutageDelivery) -> None:
        """Tells that podmedic has no view, or has it again. `before` is what it was sent. Raises as an Outlet does."""


class Outlet(Protocol):
    """Turns a notice into a request. What is due, in which order and how often is decided in `bot.notify`."""

    @property
    def abilities(self) -> Abilities: ...

    async def send(self, notice: Notice) -> None:
        """Tries once, with a time limit. The same notice comes again after an error or a crash.

        Raises RetryableError, Revoked if everything will be refused, or PermanentError if this notice is.
        The error's text is logged, stored and shown, so it holds no secret.
        """
