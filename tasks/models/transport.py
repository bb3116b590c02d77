"""HTTP, on the dispatcher's loop.

The transport is called directly, because httpx's client and its own pool are several times
slower. So the proxy, the connect timeout and the limit on a reply's size are supplied here.
"""

import asyncio
import atexit
import json
import os
import ssl
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any
from urllib.request import getproxies, proxy_bypass

import httpx
import orjson

from evalmill.tasks.models.calls import CallError, Fault

MAX_REPLY_BYTES = 32 * 2**20
_EXTENSIONS = {"timeout": {"connect": 30}}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(slots=True)
class Reply:
    status: int
    headers: dict[str, str]
    body: bytes

    @property
    def text(self) -> str:
        kind = [(b"content-type", self.headers.get("content-type", "").encode("latin-1"))]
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
        self._proxy = proxies.get(url.scheme) or proxies.get("all")
        self._authorities = os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR")

    async def send(
        self,
        method: str,
        url: httpx.URL,
        headers: httpx.Headers,
        body: bytes,
        most_bytes: int = MAX_REPLY_BYTES,
    ) -> Reply:
        request = httpx.Request(method, url, headers=headers, content=body, extensions=_EXTENSIONS)
        try:
            transport = _transport(self._proxy, self._authorities)
            return await _read(await transport.handle_async_request(request), most_bytes)
        except CallError:
            raise
        except Exception as error:
            raise self._translate(error) from None

    def _translate(self, error: Exception) -> CallError:
        from aiohttp import ClientConnectorError

        cause = error.__cause__ or error
        if isinstance(cause, ssl.SSLError):
            advice = "SSL_CERT_FILE names a file of other authorities to trust."
            return CallError(Fault.FATAL, f"{cause} {advice}")
        unreachable = isinstance(cause, ClientConnectorError) or isinstance(
            error, httpx.ConnectTimeout
        )
        if unreachable:
            why = getattr(cause, "strerror", None) or "timed out"
            return CallError(Fault.UNREACHABLE, f"Cannot connect to {self._origin}: {why}.")
        return CallError(Fault.FAULTY, f"The connection to {self._origin} broke: {cause!s:.200}")


async def _read(response: httpx.Response, most_bytes: int) -> Reply:
    raw = response.headers.raw
    headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in raw}
    stream = response.stream
    assert isinstance(stream, httpx.AsyncByteStream)
    chunks, size = [], 0
    try:
        # httpx's decoders take a twentieth of a run's time even with nothing to decode.
        async for chunk in response.aiter_bytes() if "content-encoding" in headers else stream:
            chunks.append(chunk)
            if (size := size + len(chunk)) > most_bytes:
                raise CallError(Fault.ROW, f"The reply is over {most_bytes >> 20} MB.")
    finally:
        await stream.aclose()
    return Reply(response.status_code, headers, b"".join(chunks))


@lru_cache(maxsize=256)
def parse_url(url: str) -> httpx.URL:
    return httpx.URL(url)


@cache
def _transport(proxy: str | None, _authorities: object) -> httpx.AsyncBaseTransport:
    """httpx reads the authorities from the environment itself, but only here."""
    from httpx_aiohttp import AiohttpTransport

    transport = AiohttpTransport(
        limits=httpx.Limits(max_connections=None, keepalive_expiry=4),
        proxy=httpx.Proxy(proxy if "://" in proxy else f"http://{proxy}") if proxy else None,
    )
    loop = asyncio.get_running_loop()
    atexit.register(lambda: asyncio.run_coroutine_threadsafe(transport.aclose(), loop).result(5))
    return transport
