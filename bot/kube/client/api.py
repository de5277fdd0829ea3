"""The one path that every request to the API server takes: rate limit, credentials, timeouts and errors."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Annotated, Any
from urllib.parse import urlencode

import aiohttp
import msgspec
from multidict import CIMultiDict

from bot.kube.client.connections import Connections
from bot.kube.client.credentials import Credentials
from bot.kube.client.discovery import KindRegistry
from bot.kube.client.resources import path_of
from bot.model.errors import InputError, Rejected, RetryableError
from bot.model.record import Json
from bot.model.snapshot import Ref
from bot.runtime.backoff import retry_after
from bot.runtime.fencing import check_fence
from bot.runtime.rate_limit import RateLimiter

Query = Mapping[str, str | int]
TIMEOUT = 30
CONNECT_TIMEOUT = 10
# For a stream to open. This is longer than the 15 s that idle connections are kept, so a retry gets a new one.
OPEN_TIMEOUT = 20
PAGE_SIZE = 250
LONGEST_LINE = 2**25  # Far more than the API server stores in one object.
LONGEST_HOLD = 10
_LONGEST_RETRY_AFTER = 300
_JSON = "application/json, */*"
# The server leaves out all but the metadata. These offer no other form, so it can never answer with whole objects.
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_ONE_KIND_WAITS = "storage is (re)initializing"  # A 429 that lasts as long as the kind's conversion webhook is down.


class ListMeta(msgspec.Struct, rename={"version": "resourceVersion", "next": "continue"}):
    version: Annotated[str, msgspec.Meta(min_length=1)]
    next: str = ""


class Page(msgspec.Struct):
    """No field has a default, so that no other answer reads as an empty list."""

    metadata: ListMeta
    items: list[msgspec.Raw] | None


class _Details(msgspec.Struct, rename="camel"):
    retry_after_seconds: int | None = None


class _ApiStatus(msgspec.Struct):
    message: str
    kind: str = ""
    details: _Details | None = None


def decode(body: bytes, shape: Any = dict) -> Any:
    try:
        return msgspec.json.decode(body, type=shape)
    except msgspec.DecodeError as error:
        if not body:
            raise RetryableError("the answer was empty") from error
        raise RetryableError(f"the answer is cut off or not from a Kubernetes API server ({error})") from error


def decode_object(body: bytes) -> Json:
    found: Json = decode(body)
    if not (isinstance(found.get("metadata"), dict) and found["metadata"].get("name")):
        raise RetryableError("the answer is not the object that was asked for")
    return found


def failure(status: int, body: bytes, asked: str = "") -> RetryableError | Rejected:
    try:
        said = msgspec.json.decode(body, type=_ApiStatus)
    except msgspec.DecodeError:
        said = _ApiStatus(f"HTTP {status}")
    if status == 404 and said.kind != "Status":  # A gateway's own 404 does not mean that the object is gone.
        return RetryableError("HTTP 404, and not from a Kubernetes API server")
    if 400 <= status < 500 and status not in (408, 429):
        return Rejected(said.message, status)
    if said.details and said.details.retry_after_seconds is not None:  # An error inside a watch has no header.
        asked = asked or str(said.details.retry_after_seconds)
    return RetryableError(said.message, retry_after(asked, _LONGEST_RETRY_AFTER))


class KubeApi:
    """Raises Rejected for any 4xx but 408 and 429, and RetryableError for every other failure."""

    def __init__(self, credentials: Credentials, requests_per_second: float) -> None:
        self.credentials = credentials
        self._connections = Connections(credentials)
        self._limit = RateLimiter(requests_per_second, burst=2 * requests_per_second + 1)
        self.host: str = credentials.settings.host
        self.requests = 0
        self.kinds = KindRegistry(self._negotiated)

    async def close(self) -> None:
        await self._connections.close()

    async def request(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: Any = None,
        timeout: float = TIMEOUT,
        *,
        accept: str = _JSON,
    ) -> bytes:
        limits = aiohttp.ClientTimeout(total=timeout, sock_connect=CONNECT_TIMEOUT)
        async with self._open(method, path, query, body, limits, accept) as response:
            return await response.read()

    async def _negotiated(self, path: str, accept: str) -> bytes:
        limits = aiohttp.ClientTimeout(total=CONNECT_TIMEOUT)
        async with self._open("GET", path, None, None, limits, accept) as response:
            return await response.read()

    async def read(self, ref: Ref, timeout: float = TIMEOUT) -> Json | None:
        try:
            return decode_object(await self.request("GET", path_of(ref, self.kinds.get(ref.kind)), timeout=timeout))
        except Rejected as error:
            if error.status == 404:
                return None
            raise

    async def pages(self, path: str, query: Query | None = None, *, metadata_only: bool = False) -> AsyncIterator[Page]:
        accept = METADATA_LIST if metadata_only else _JSON
        query = {"limit": PAGE_SIZE, **(query or {})}
        while True:
            page: Page = decode(await self.request("GET", path, query, accept=accept), Page)
            yield page
            page.items = None  # They hold the whole answer, which would stay while the next one is read.
            if not page.metadata.next:
                return
            query = {**query, "continue": page.metadata.next}

    async def items(self, path: str, query: Query | None = None) -> AsyncIterator[bytes]:
        async for page in self.pages(path, query):
            for item in page.items or ():
                yield bytes(item)

    async def lines(
        self, path: str, query: Query, silence: float, *, metadata_only: bool = False
    ) -> AsyncGenerator[list[bytes], None]:
        """A stream's whole lines, in batches; an empty one says that it is open. aiohttp's reader refuses long ones."""
        limits = aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_TIMEOUT, sock_read=silence)
        async with self._open("GET", path, query, None, limits, METADATA if metadata_only else _JSON) as response:
            yield []
            rest = bytearray()
            async for chunk in response.content.iter_any():
                *lines, last = chunk.split(b"\n")
                if lines:
                    if rest:
                        lines[0], rest = b"".join((rest, lines[0])), bytearray()
                    yield lines
                rest += last
                if len(rest) > LONGEST_LINE:
                    raise RetryableError("the stream has a line without an end")
            if rest:
                yield [bytes(rest)]

    @asynccontextmanager
    async def _open(
        self, method: str, path: str, query: Query | None, body: Any, limits: aiohttp.ClientTimeout, accept: str = _JSON
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = f"{self.host}{path}?{urlencode(query or {})}"
        in_use = AsyncExitStack()
        try:
            await self.credentials.refresh()
            response = await self._send(method, url, body, limits, accept, in_use)
            if response.status == 401:  # Nothing was done, so even a write is safe to send again.
                response.close()
                await self._renew()
                response = await self._send(method, url, body, limits, accept, in_use)
            async with response:
                if response.status >= 300:
                    error = failure(response.status, await response.read(), response.headers.get("Retry-After", ""))
                    is_overloaded = response.status == 429 and _ONE_KIND_WAITS not in str(error)
                    if is_overloaded and isinstance(error, RetryableError):  # Slow down every request.
                        self._limit.hold(time.monotonic() + min(error.wait or 1, LONGEST_HOLD))
                    raise error
                yield response
        except TimeoutError as error:
            raise RetryableError("the API server did not answer in time") from error
        except aiohttp.ClientHttpProxyError as error:  # Its own text has the proxy's address, with any password.
            raise RetryableError(f"the proxy answered HTTP {error.status}") from None
        except aiohttp.ClientConnectorError as error:
            raise RetryableError(f"no connection to {error.host}:{error.port} ({_reason(error.os_error)})") from error
        except (aiohttp.ClientPayloadError, aiohttp.ServerDisconnectedError) as error:
            raise RetryableError("the connection to the API server was cut") from error
        except (aiohttp.ClientError, OSError) as error:
            raise RetryableError(str(error) or type(error).__name__) from error
        finally:
            await in_use.aclose()

    async def _send(
        self, method: str, url: str, body: Any, limits: aiohttp.ClientTimeout, accept: str, in_use: AsyncExitStack
    ) -> aiohttp.ClientResponse:
        await asyncio.sleep(self._limit.reserve(time.monotonic()))
        client = await in_use.enter_async_context(self._connections.client())
        headers = CIMultiDict([("Accept", accept), ("User-Agent", "podmedic")])
        headers.extend(self.credentials.headers())
        if method == "PATCH":
            style = "json-patch" if isinstance(body, list) else "strategic-merge-patch"
            headers["Content-Type"] = f"application/{style}+json"
        if method != "GET":
            check_fence()
        self.requests += 1
        async with asyncio.timeout(None if limits.total else OPEN_TIMEOUT):
            reply = await client.call_api(method, url, headers, body, _request_timeout=limits)
        response: aiohttp.ClientResponse = reply.response
        return response

    async def _renew(self) -> None:
        try:
            await self.credentials.renew()
        except InputError as error:
            raise Rejected(str(error), 401) from error


def _reason(error: OSError) -> str:
    if isinstance(error, ConnectionRefusedError):
        return "refused"
    return getattr(error, "verify_message", None) or error.strerror or type(error).__name__
