"""Slack's Web API, with each call sent once and its failures put in our terms."""

import logging
import re
import time
from collections.abc import Awaitable, Callable
from typing import Any, Literal, NamedTuple, ParamSpec
from urllib.parse import urlsplit

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.config import Secrets
from bot.model.errors import Gone, InputError, PermanentError, RetryableError, Revoked
from bot.model.record import Json
from bot.runtime.backoff import retry_after
from bot.runtime.fencing import check_fence
from bot.runtime.proxy import is_direct

log = logging.getLogger(__name__)

P = ParamSpec("P")
Method = Callable[..., Awaitable[AsyncSlackResponse]]

# The SDKs log whole payloads and socket addresses below this level.
SDK_LOG = logging.getLogger("bot.slack.sdk")
SDK_LOG.setLevel(logging.WARNING)

_BAD_TOKEN = {
    "invalid_auth",
    "not_authed",
    "token_revoked",
    "token_expired",
    "account_inactive",
    "not_allowed_token_type",
}
_UNFIT = {"invalid_blocks", "invalid_blocks_format", "msg_too_long", "msg_blocks_too_long", "metadata_too_large"}
_GONE = {
    "message_not_found",
    "cant_update_message",
    "edit_window_closed",
    "thread_not_found",
    "cannot_reply_to_message",
}
_LIMITED = {"ratelimited", "rate_limited"}
_PASSING = {
    "fatal_error",
    "internal_error",
    "service_unavailable",
    "request_timeout",
    "team_added_to_org",
    "org_login_required",
    "external_channel_migrating",
    "update_failed",
}
# Other words, in the methods' references, for a channel that takes no message from the bot.
_SAME_AS = {
    "is_inactive": "is_archived",
    "posting_to_channel_denied": "restricted_action",
    "restricted_action_read_only_channel": "restricted_action",
    "restricted_action_thread_only_channel": "restricted_action",
}
_CHANNEL_STATES = {
    "channel_not_found": "does not exist, or is private and lacks the bot",
    "not_in_channel": "lacks the bot (/invite it)",
    "is_archived": "is archived",
    "restricted_action": "does not let the bot post",
    "missing_scope": "is of a kind that the bot may not read",
}
_REMEDIES = {
    "channel_not_found": "Slack finds no channel {channel}. Set `slack.channel` to the channel's id, like C0123456789, "
    "which is at the foot of its About tab. If the channel is private, /invite the bot to it.",
    "not_in_channel": "The Slack bot is not in channel {channel}. Type /invite there and pick the bot.",
    "is_archived": "Slack channel {channel} is archived. Unarchive it, or change `slack.channel`.",
    "restricted_action": "The bot may not post in Slack channel {channel}. Ask an admin to allow it.",
    "no_such_subteam": "Slack finds no user group {usergroup}. Check its id in the config.",
    "plan_upgrade_required": "This Slack plan has no user groups. List user ids in the config instead.",
}
BOT_TOKEN_REMEDY = "Copy the Bot User OAuth Token (xoxb-) from the app's OAuth & Permissions page."
_APP_TOKEN_REMEDY = "Make an app-level token (xapp-) with `connections:write` on the app's Basic Information page."


class Unfit(PermanentError):
    """Slack refused a message for its form or size. A simpler one may pass."""


class BadChannel(PermanentError):
    """Slack refused a call for its channel."""

    def __init__(self, remedy: str, code: str) -> None:
        super().__init__(remedy)
        self.state = _CHANNEL_STATES[code]


class Identity(NamedTuple):
    team: str
    user: str
    bot: str | None  # None: the token is a person's.
    url: str
    scopes: frozenset[str] | None  # None: Slack did not say.
    enterprise: str | None  # The Enterprise organisation that the workspace is part of.


def archived(channel: str) -> str:
    return _REMEDIES["is_archived"].format(channel=channel)


def missing_scope(scope: str) -> str:
    return f"The Slack bot lacks the scope `{scope}`. Add it on the app's OAuth & Permissions page, and reinstall it."


def rotated(name: Literal["slack_bot_token", "slack_app_token"], rejected: str | None) -> str | None:
    """The token that its file holds now, if that is another one."""
    try:
        token: str | None = getattr(Secrets.load(), name)
    except InputError:
        return None  # The file is being replaced.
    if not token or token == rejected or not re.fullmatch(r"[!-~]+", token):
        return None
    log.info("Using the new %s.", name.upper())
    return token


class SlackApi:
    """Calls raise RetryableError, PermanentError or Gone."""

    def __init__(self, token: str, url: str, session: aiohttp.ClientSession) -> None:
        # The SDK's default handler resends after a dropped connection, which posts twice.
        self.client = AsyncWebClient(
            token, base_url=url.rstrip("/") + "/", session=session, retry_handlers=[], logger=SDK_LOG
        )
        self._host = urlsplit(url).hostname or ""
        if is_direct(self._host):  # The SDK obeys HTTPS_PROXY but not NO_PROXY.
            self.client.proxy = None
        self._identity: Identity | None = None
        self._held_until: dict[str, float] = {}

    async def identity(self) -> Identity:
        if self._identity is None:
            reply = await self._send(self.client.auth_test)
            listed = {name.lower(): value for name, value in reply.headers.items()}.get("x-oauth-scopes")
            scopes = None if listed is None else frozenset(listed.replace(",", " ").split())
            self._identity = Identity(
                reply["team_id"],
                reply["user_id"],
                reply.get("bot_id"),
                reply["url"],
                scopes,
                reply.get("enterprise_id"),
            )
        return self._identity

    async def call(self, method: Callable[P, Awaitable[AsyncSlackResponse]], *args: P.args, **named: P.kwargs) -> Json:
        """`method` is one of `client`'s own, which know where Slack wants each token and argument."""
        data = (await self._send(method, *args, **named)).data
        return data if isinstance(data, dict) else {}

    async def _send(self, method: Method, *args: Any, **named: Any) -> AsyncSlackResponse:
        used = self.client.token
        try:
            return await self._send_once(method, *args, **named)
        except Revoked:
            if "app_token" in named:
                raise
            if token := rotated("slack_bot_token", self.client.token):
                self.client.token, self._identity = token, None
            if self.client.token == used:
                raise
        return await self._send_once(method, *args, **named)  # A rejected call took no effect.

    async def _send_once(self, method: Method, *args: Any, **named: Any) -> AsyncSlackResponse:
        name = method.__name__.replace("_", ".")
        if (wait := self._held_until.get(name, 0) - time.monotonic()) > 0:
            raise RetryableError("Slack asked us to slow down.", wait)
        check_fence()
        try:
            return await method(*args, **named)
        except SlackApiError as error:
            raise self._translate(name, named, error.response) from error
        except (aiohttp.ClientError, OSError) as error:
            raise RetryableError(f"Slack at {self._host} did not answer ({type(error).__name__}).") from error

    def _translate(self, method: str, args: Json, response: object) -> Exception:
        if not isinstance(response, AsyncSlackResponse):
            return RetryableError(f"Slack at {self._host} sent a reply that is not JSON.")
        body = response.data if isinstance(response.data, dict) else {}
        status, code = response.status_code, str(body.get("error", ""))
        if status == 429 or code in _LIMITED:
            asked = retry_after(str(response.headers.get("Retry-After", "")))
            wait = 30 if asked is None else asked
            self._held_until[method] = time.monotonic() + wait
            return RetryableError("Slack asked us to slow down.", wait)
        if status >= 500 or status == 408 or code in _PASSING:
            return RetryableError(f"Slack is having trouble ({code or f'HTTP {status}'}).")
        if not code:
            return PermanentError(f"{self._host} did not answer as Slack does (HTTP {status}). Check `slack.api_url`.")
        return _refusal(method, _SAME_AS.get(code, code), args, body)


def _refusal(method: str, code: str, args: Json, body: Json) -> Exception:
    if code in _GONE:
        return Gone(f"The Slack message is gone ({code}).")
    if code in _UNFIT:
        return Unfit(f"Slack refused the message ({code}).")
    if method.startswith("apps.") and (code in _BAD_TOKEN or code == "missing_scope"):
        return Revoked(f"Slack rejected SLACK_APP_TOKEN ({code}). {_APP_TOKEN_REMEDY}")
    if code in _BAD_TOKEN:
        return Revoked(f"Slack rejected SLACK_BOT_TOKEN ({code}). {BOT_TOKEN_REMEDY}")
    if code == "missing_scope":
        remedy = missing_scope(body.get("needed", f"for {method}"))
        return BadChannel(remedy, code) if method.startswith("conversations.") else PermanentError(remedy)
    if code in _REMEDIES:
        remedy = _REMEDIES[code].format(channel=args.get("channel"), usergroup=args.get("usergroup"))
        return BadChannel(remedy, code) if code in _CHANNEL_STATES else PermanentError(remedy)
    return PermanentError(f"Slack refused {method} ({code}).")
