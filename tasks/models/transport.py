"""HTTP, on the dispatcher's loop.

aiohttp sends, since a request through httpx costs about twice the processor time, even with
aiohttp as its transport. httpx still parses addresses and decodes text.
"""

import asyncio
import atexit
import json
import os
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any
from urllib.request import getproxies, proxy_bypass

import httpx
import orjson
import yarl

from evalmill.tasks.models.calls import CallError, Fault

if TYPE_CHECKING:
    import aiohttp

MAX_REPLY_BYTES = 32 * 2**20
_CONNECT_TIMEOUT_S = 30
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def text(self) -> str:
        kind = [(b"content-type", self.headers.get("content-type", "").encode(errors="replace"))]
        return httpx.Response(self.status, headers=kind, content=self.body).text

    def json(self) -> Any:
        """None if the body is no JSON."""
        try:
            return orjson.loads(self.body)
        except orjson.JSONDecodeError:
            pass
        try:
            # A model cut off inside an emoji leaves half a surrogate pair, which orjson refuses.
            value = json.loads(self.text.removeprefix("\ufeff"), parse_constant=lambda _: None)
        except (ValueError, RecursionError):
            return None
        halves = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
        return json.loads(halves.decode("utf-16", "replace"))


class Connections:
    """The way to one server."""

    def __init__(self, url: httpx.URL) -> None:
        self._origin = f"{url.scheme}://{url.netloc.decode()}"
        proxies = {} if url.host in _LOOPBACK or proxy_bypass(url.host) else getproxies()
        proxy = proxies.get(url.scheme) or proxies.get("all")
        self._proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy
        self._authorities = os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR")

    async def send(
        self,
        method: str,
        url: httpx.URL,
        headers: Mapping[str, str],
        body: bytes,
        most_bytes: int = MAX_REPLY_BYTES,
    ) -> Reply:
        try:
            async with _session(self._authorities).request(
                method,
                # Or aiohttp would undo the escapes that keep a case's text in its place.
                yarl.URL(str(url), encoded=True),
                headers=headers,
                data=body or None,
                allow_redirects=False,
                proxy=self._proxy,
            ) as response:
                received = bytearray()
                while not response.content.at_eof():
                    received += await response.content.readany()
                    if len(received) > most_bytes:
                        raise CallError(Fault.ROW, f"The reply is over {most_bytes >> 20} MB.")
                return Reply(response.status, response.headers, bytes(received))
        except CallError:
            raise
        except Exception as error:
            raise self._translate(error) from None

    def _translate(self, error: Exception) -> CallError:
        import aiohttp

        if isinstance(error, ssl.SSLError):
            advice = "SSL_CERT_FILE names a file of other authorities to trust."
            return CallError(Fault.FATAL, f"{error} {advice}")
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            why = error.strerror or "timed out"
            return CallError(Fault.UNREACHABLE, f"Cannot connect to {self._origin}: {why}.")
        # These two errors would print an address, and a proxy's may hold its password.
        if isinstance(error, aiohttp.InvalidURL):
            return CallError(Fault.FATAL, f"The address of {self._origin} or its proxy is invalid.")
        cause = error.message if isinstance(error, aiohttp.ClientResponseError) else error
        return CallError(Fault.FAULTY, f"The connection to {self._origin} broke: {cause!s:.200}")


@lru_cache(maxsize=256)
def parse_url(url: str) -> httpx.URL:
    return httpx.URL(url)


@cache
def _session(_authorities: object) -> "aiohttp.ClientSession":
    """httpx reads the authorities from the environment itself, but only here."""
    import aiohttp

    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=4, ssl=httpx.create_ssl_context())
    session = aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(connect=_CONNECT_TIMEOUT_S),
    )
    loop = asyncio.get_running_loop()
    atexit.register(lambda: asyncio.run_coroutine_threadsafe(session.close(), loop).result(5))
    return session
