"""GitHub's REST API as plain JSON, off the event loop, with the model's errors."""

import asyncio
import contextvars
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from email.utils import parsedate_to_datetime
from typing import Any

import requests
from github import Auth, Github, GithubException, GithubIntegration
from github.GithubObject import GithubObject
from github.Repository import Repository
from requests.adapters import Retry

from bot.github.client.paging import Headers, Pager
from bot.github.client.rate_limit import Limits
from bot.model.errors import Gone, PermanentError, RetryableError, Revoked
from bot.model.record import Json
from bot.runtime.backoff import retry_after
from bot.runtime.fencing import check_fence

TIMEOUT = 15
DEFAULT_WAIT = 60  # What GitHub asks for when a limit names no time.

# PyGithub's default resends a POST after a 5xx, which opens duplicates. It also takes these redirects for success.
_NO_RETRY = Retry(
    total=0, read=False, status_forcelist=(302, 303, 307, 308), allowed_methods=None, respect_retry_after_header=False
)

Call = Callable[[Repository], object]


class Forbidden(PermanentError):
    """The credentials are good, but may not do this."""


class Invalid(PermanentError):
    """GitHub refused the content of a request."""


class Throttled(RetryableError):
    """A rate limit refused the request, so it took no effect."""


class GitHubApi:
    """Calls raise RetryableError, PermanentError, or Gone for anything that is not there. Nothing is ever resent.

    One thread does all the work: PyGithub's client is not thread-safe, and GitHub asks for serial requests.
    """

    def __init__(self, url: str, limits: Limits | None = None, timeout: int | None = None) -> None:
        self._timeout = timeout
        self.url = url.rstrip("/")
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="github")
        self._client: Github | None = None
        self.limits = limits or Limits()
        self.is_rejected = False  # GitHub has rejected the credentials since they were last set.

    async def authenticate(self, auth: Auth.Auth) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._replace_client, auth)

    def close(self) -> None:
        self._thread.submit(self._close_client)
        self._thread.shutdown(wait=False)

    async def token(self) -> str | None:
        """An App's is renewed if need be."""
        auth = self._client and self._client.requester.auth
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, lambda: auth.token if auth else None)
        except (GithubException, OSError) as error:
            raise RetryableError("GitHub did not renew the App's token.") from error

    async def call(self, verb: str, repo: str, work: Call) -> Any:
        """Runs PyGithub's methods on a lazy repository, and returns the JSON of the object that they return.

        `work` must come to one request, of this verb: `lambda repo: repo.get_issue(7).create_comment("Hello")`.
        """
        return (await self._run(verb, lambda client: _answer(work(client.get_repo(repo)))))[1]

    async def user(self) -> Any:
        return (await self._run("GET", lambda client: _answer(client.get_user())))[1]

    async def installation(self, repo: str) -> Any:
        """Only while signed in as the App itself."""

        def find(client: Github) -> tuple[Headers, Any]:
            with closing(GithubIntegration(**client.requester.kwargs)) as app:
                return _answer(app.get_repo_installation(*repo.split("/", 1)))

        return (await self._run("GET", find))[1]

    async def graphql(self, query: str, **variables: str) -> Any:
        """For reading what the REST API does not tell."""
        return (await self._run("GET", lambda client: client.requester.graphql_query(query, variables)))[1]["data"]

    def items(self, path: str, **query: str | int) -> AsyncIterator[Json]:
        """Every item of a list, fetched a page at a time."""
        return Pager(self.request, path).items(**query)

    async def write(self, verb: str, path: str, body: Json | None = None) -> Any:
        return (await self.request(verb, path, {}, body))[1]

    async def request(self, verb: str, path: str, query: Json, body: Json | None) -> tuple[Headers, Any]:
        """For what PyGithub has no method for, or only one that costs another request."""
        return await self._run(verb, lambda client: client.requester.requestJsonAndCheck(verb, path, query, input=body))

    async def _run(self, verb: str, work: Callable[[Github], tuple[Headers, Any]]) -> tuple[Headers, Any]:
        if verb != "GET":
            await asyncio.sleep(self.limits.book_write(verb))
        context = contextvars.copy_context()  # It holds the fence.
        return await asyncio.get_running_loop().run_in_executor(self._thread, context.run, self._send, work)

    def _close_client(self) -> None:
        if self._client:
            self._client.close()

    def _replace_client(self, auth: Auth.Auth) -> None:
        self._close_client()
        self.is_rejected = False
        self._client = Github(
            auth=auth,
            base_url=self.url,
            user_agent="podmedic",
            timeout=self._timeout or TIMEOUT,
            retry=_NO_RETRY,
            lazy=True,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )

    def _send(self, work: Callable[[Github], tuple[Headers, Any]]) -> tuple[Headers, Any]:
        assert self._client, "authenticate() comes first"
        if (wait := self.limits.quiet_until - time.monotonic()) > 0:
            raise Throttled("GitHub's rate limit is used up.", wait)
        check_fence()
        try:
            headers, data = work(self._client)
        except GithubException as error:
            self.limits.observe(error.headers or {})
            failure = _translate(error)
            self.is_rejected = isinstance(failure, Revoked)
            if isinstance(failure, RetryableError) and failure.wait:
                self.limits.quiet_until = time.monotonic() + failure.wait
            raise failure from error
        except requests.exceptions.SSLError as error:
            hint = "If it has a private certificate authority, set REQUESTS_CA_BUNDLE."
            raise RetryableError(f"The TLS connection to GitHub at {self.url} failed. {hint}") from error
        except (requests.exceptions.RetryError, RuntimeError) as error:  # A redirect that is not followed.
            remedy = "Check the repository's name and github.api_url, and restart."
            raise PermanentError(
                f"{self.url} redirects elsewhere, as for a repository that has moved. {remedy}"
            ) from error
        except (OSError, ValueError) as error:
            raise RetryableError(f"GitHub at {self.url} did not answer ({type(error).__name__}).") from error
        remaining, limit = self._client.requester.rate_limiting  # Some methods return no headers. -1: unknown.
        left = {"x-ratelimit-remaining": str(remaining), "x-ratelimit-limit": str(limit)} if limit >= 0 else {}
        self.limits.observe({**left, **headers})
        if headers and data is not None and "json" not in headers.get("content-type", ""):  # Such as a sign-in page.
            raise PermanentError(f"{self.url} does not answer like GitHub's API. Check github.api_url.")
        return headers, data


def _answer(result: object) -> tuple[Headers, Any]:
    """A lazy object is fetched here. It never leaves the thread, where reading an attribute could send a request."""
    if not isinstance(result, GithubObject):
        return {}, None
    return {name: str(value) for name, value in result.raw_headers.items()}, result.raw_data


def _translate(error: GithubException) -> Exception:
    status, headers = error.status, error.headers or {}
    data = error.data if isinstance(error.data, dict) else {}
    message = " ".join(str(data.get("message") or f"HTTP {status}").split())[:300].rstrip(".")
    limited = "retry-after" in headers or headers.get("x-ratelimit-remaining") == "0" or "rate limit" in message.lower()
    if status == 429 or (status == 403 and limited):
        return Throttled("GitHub's rate limit is used up.", _wait(headers))
    if status >= 500 or status == 408:
        return RetryableError(f"GitHub answered with HTTP {status}.")
    if status == 401:
        return Revoked(f"GitHub rejected the credentials ({message}). Renew GITHUB_TOKEN, or the App's id and key.")
    if status == 403:
        needed = headers.get("x-accepted-github-permissions")
        return Forbidden(f"GitHub refused: {message}." + (f" Grant the permission {needed}." if needed else ""))
    if status == 410 and "disabled" in message.lower():
        return PermanentError("Issues are disabled in the GitHub repository. Enable them under Settings, Features.")
    if status in (404, 410):
        return Gone(message)
    return Invalid(f"GitHub refused the request: {message}. {str(data.get('errors', ''))[:300]}".strip())


def _wait(headers: Headers) -> float:
    if (asked := retry_after(headers.get("retry-after", ""))) is not None:
        return max(1, asked)
    try:
        if headers.get("x-ratelimit-remaining") == "0":
            # By GitHub's clock, since ours may be off.
            now = parsedate_to_datetime(headers["date"]).timestamp()
            return max(1, int(headers["x-ratelimit-reset"]) - now + 1)
    except (KeyError, ValueError):
        pass
    return DEFAULT_WAIT
