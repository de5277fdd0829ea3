"""A proxy on loopback before the test cluster's API server. It records requests, and can hold, drop or fail them."""

import asyncio
import base64
import json
import re
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

from tests.cluster.harness import kubectl


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: object
    status: int | None = None  # The API server's answer. None: it did not get there.
    updates: int = 0  # What a watch has delivered, without bookmarks.
    at: float = field(default_factory=time.monotonic)
    muted: bool = False  # From now on nothing of the answer gets through, not even its end.

    @property
    def is_watch(self):
        return "watch" in self.query

    @property
    def is_dry_run(self):
        return "dryRun" in self.query or (isinstance(self.body, dict) and bool(self.body.get("dryRun")))


@dataclass
class Fault:
    method: str
    path: str  # A pattern for the end of the path.
    when: object = None  # A further test of the Request.
    times: int | None = 1  # None: until it is released.
    after: bool = False  # The API server carries the request out, and the fault strikes its reply. A conflict passes.
    status: int | None = None
    body: bytes | None = None  # With `status`: what to answer in the place of a Status.
    headers: dict = field(default_factory=dict)
    silent: bool = False  # With `status`: send the head of the answer, and then nothing.
    verdict: str | None = None  # "pass" or "drop". None: hold.
    caught: list = field(default_factory=list)
    is_over: bool = False

    def release(self):
        """Let what it holds go on, even if the sender is gone, and catch no more."""
        self.verdict, self.is_over = "pass", True

    def drop(self):
        """Cut the connections that it holds, and catch no more."""
        self.verdict, self.is_over = "drop", True

    def claims(self, request):
        fits = request.method == self.method and re.search(f"{self.path}$", request.path) and not request.is_dry_run
        if not fits or self.is_over or self.times == 0 or (self.when and not self.when(request)):
            return False
        self.times = self.times and self.times - 1
        return True

    def unclaim(self):
        if self.times is not None:
            self.times += 1


class Proxy:
    """Point the bot at `kubeconfig`. It acts as the administrator, or as `token`. Faults spare dry runs."""

    def __init__(self, folder):
        config = json.loads(kubectl("config", "view", "--minify", "--flatten", "-o", "json"))
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self._server, self._admin_token = cluster["server"], user.get("token")
        self._tls, self._admin_tls = (ssl.create_default_context(cadata=authority) for _ in range(2))
        if "client-key-data" in user:
            pem = folder / "admin.pem"
            pem.write_bytes(b"".join(base64.b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key")))
            self._admin_tls.load_cert_chain(pem)
        self.kubeconfig = folder / "proxy-kubeconfig"
        self.token = None
        self.passes_credentials = False  # Act as whoever the client says it is.
        self.requests = []
        self._streams = {}
        self._faults = []

    def __enter__(self):
        self._loop = asyncio.new_event_loop()  # Its own, since tests block theirs with kubectl.
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        for fault in self._faults:
            fault.drop()
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def hold(self, method, path, **options):
        self._faults.append(fault := Fault(method, path, **options))
        return fault

    def drop(self, method, path, **options):
        return self.hold(method, path, verdict="drop", **options)

    def answer(self, method, path, status, **options):
        return self.hold(method, path, verdict="pass", status=status, **options)

    def watches(self, path):
        """Those that are open."""
        streams = list(self._streams.values())
        return [one for one, transport in streams if re.search(f"{path}$", one.path) and not transport.is_closing()]

    def cut(self, path=""):
        """Break the open watches, so that the next ones meet the faults."""
        for request, transport in list(self._streams.values()):
            if re.search(f"{path}$", request.path):
                self._loop.call_soon_threadsafe(transport.abort)

    def accepted(self, method, path):
        """The requests that the API server carried out."""
        found = [one for one in self.requests if one.method == method and re.search(f"{path}$", one.path)]
        return [one for one in found if one.status and one.status < 300 and not one.is_dry_run]

    async def _start(self):
        unlimited = aiohttp.TCPConnector(limit=0)
        self._session = aiohttp.ClientSession(connector=unlimited, timeout=aiohttp.ClientTimeout())
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.2)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        config = {
            "clusters": [{"name": "proxy", "cluster": {"server": f"http://127.0.0.1:{self._runner.addresses[0][1]}"}}],
            "users": [{"name": "proxy", "user": {"token": "unused"}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
            "current-context": "proxy",
        }
        self.kubeconfig.write_text(json.dumps(config))

    async def _stop(self):
        await self._session.close()
        await self._runner.cleanup()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _handle(self, incoming):
        with suppress(aiohttp.ClientError, ConnectionError):
            return await self._forward(incoming, await incoming.read())
        if incoming.transport:
            incoming.transport.abort()
        return web.Response()

    async def _forward(self, incoming, body):
        request = Request(incoming.method, incoming.path, dict(incoming.query), json.loads(body) if body else None)
        self.requests.append(request)
        fault = next((fault for fault in self._faults if fault.claims(request)), None)
        if fault and not fault.after and (answer := await _strike(fault, request, incoming)) is not None:
            return answer
        headers = {
            name: incoming.headers[name]
            for name in ("Accept", "Content-Type", "User-Agent")
            if name in incoming.headers
        }
        if self.passes_credentials:
            theirs = [one for one in incoming.headers.items() if one[0].startswith(("Authorization", "Impersonate-"))]
            headers = [*headers.items(), *theirs]
        elif token := self.token or self._admin_token:
            headers["Authorization"] = f"Bearer {token}"
        url = self._server + incoming.raw_path
        tls = self._tls if self.token or self.passes_credentials else self._admin_tls
        async with self._session.request(request.method, url, data=body or None, headers=headers, ssl=tls) as reply:
            request.status = reply.status
            if fault and fault.after and reply.status == 409:  # A status update came first, and the bot will try again.
                fault.unclaim()
            elif fault and fault.after and (answer := await _strike(fault, request, incoming)) is not None:
                return answer
            outgoing = web.StreamResponse(status=reply.status, headers={"Content-Type": reply.content_type})
            await outgoing.prepare(incoming)
            if request.is_watch and incoming.transport:
                self._streams[id(request)] = request, incoming.transport
            try:
                async for chunk in reply.content.iter_any():
                    if not request.muted:
                        await outgoing.write(chunk)
                        request.updates += request.is_watch * (chunk.count(b"\n") - chunk.count(b'{"type":"BOOKMARK"'))
            finally:
                self._streams.pop(id(request), None)
            if request.muted:
                await _until_closed(incoming)
            return outgoing


async def _until_closed(incoming):
    while True:
        if not incoming.transport:
            raise ConnectionResetError
        await asyncio.sleep(0.1)


async def _strike(fault, request, incoming):
    """The answer to give in the API server's place, if any."""
    fault.caught.append(request)
    while fault.verdict is None:
        await asyncio.sleep(0.02)
    if fault.verdict == "drop":
        raise ConnectionResetError
    if fault.status is None:
        return None
    if fault.silent:
        await web.StreamResponse(status=fault.status).prepare(incoming)
        await _until_closed(incoming)
    if fault.body is not None:
        return web.Response(body=fault.body, status=fault.status, headers=fault.headers)
    status = {"kind": "Status", "code": fault.status, "message": f"the proxy answered {fault.status}"}
    return web.json_response(status, status=fault.status, headers=fault.headers)
