"""One request, for the outlets that speak HTTP themselves."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp

from bot.model.errors import RetryableError
from bot.model.settings.outlets import HTTP_URL
from bot.runtime.backoff import retry_after
from bot.runtime.fencing import check_fence
from bot.runtime.proxy import proxy_for

WITHIN: float = 15  # Seconds. The least that Standard Webhooks recommends.
_MAX_BYTES = 4096


class PostOutcome(NamedTuple):
    status: int
    text: str  # The start of the body. It may repeat a secret.
    wait: float | None  # From Retry-After.


def is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(re.fullmatch(HTTP_URL, url) and parts.hostname and parts.port != 0)
    except ValueError:
        return False


async def post(service: str, url: str, body: bytes, headers: Mapping[str, str] | None = None) -> PostOutcome:
    return await _request("POST", service, url, body, {"Content-Type": "application/json", **(headers or {})})


async def get(service: str, url: str) -> PostOutcome:
    return await _request("GET", service, url, None, {})


async def _request(method: str, service: str, url: str, body: bytes | None, headers: Mapping[str, str]) -> PostOutcome:
    """Raises RetryableError if no answer comes. aiohttp's own errors are dropped, since they hold the address."""
    headers = {"User-Agent": "podmedic", **headers}
    check_fence()
    try:
        # A connection each: notices are rare, and one that was kept open may have died since.
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=WITHIN)) as session,
            session.request(
                method, url, data=body, headers=headers, proxy=proxy_for(url), allow_redirects=False
            ) as response,
        ):
            text = "" if response.ok else await _start_of(response)
            return PostOutcome(response.status, text, retry_after(response.headers.get("Retry-After", "")) or None)
    except TimeoutError:
        reason = f"did not answer within {WITHIN:g} s. Check the network and HTTPS_PROXY."
    except aiohttp.ClientConnectorCertificateError:
        reason = "has a certificate that is not trusted. For a private authority, set SSL_CERT_FILE."
    except (aiohttp.ClientError, ValueError) as error:
        reason = f"cannot be reached ({type(error).__name__}). Check its address, the network and HTTPS_PROXY."
    raise RetryableError(f"{service} {reason}")


async def _start_of(response: aiohttp.ClientResponse) -> str:
    data = b""
    while len(data) < _MAX_BYTES and (more := await response.content.read(_MAX_BYTES)):
        data += more
    return data.decode(errors="replace")
