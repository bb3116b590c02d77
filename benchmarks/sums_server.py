"""A loopback OpenAI-compatible server that adds numbers, rightly for 80% of the questions.

It prints its port. GET /stats says what it has seen.
"""

import argparse
import asyncio
import math
import random
import re
import time
from collections import Counter

import orjson
import uvloop
from aiohttp import web


class Sums:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.chance = random.Random(0)
        self.answered: Counter[tuple[int, ...]] = Counter()
        self.requests = self.throttled = self.waiting = self.most_waiting = 0
        self.first = self.last = self.busy_s = 0.0
        self.tokens, self.refilled = float(options.limit or 0), time.monotonic()
        self.windows: Counter[int] = Counter()

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.method == "GET":
            return web.json_response(self.stats())
        prompt = str(orjson.loads(await request.content.read())["messages"][-1]["content"])
        self.requests += 1
        self.first = self.first or time.monotonic()
        if (refusal := self.refuse(request)) is not None:
            return refusal
        if self.options.median_s:
            latency = self.chance.lognormvariate(math.log(self.options.median_s), 0.8)
            self.busy_s += latency
            self.waiting += 1
            self.most_waiting = max(self.most_waiting, self.waiting)
            await asyncio.sleep(latency)
            self.waiting -= 1
        terms = tuple(map(int, re.findall(r"\d+", prompt)[-2:]))
        self.answered[terms] += 1
        self.last = time.monotonic()
        message = {"role": "assistant", "content": str(sum(terms) if terms[0] % 5 else 0)}
        reply = {
            **{"id": "1", "object": "chat.completion", "created": 0, "model": "m"},
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12},
        }
        return web.Response(body=orjson.dumps(reply), content_type="application/json")

    def refuse(self, request: web.BaseRequest) -> web.Response | None:
        if self.options.spent_quota:
            return _error(429, "insufficient_quota")
        if self.options.limit and not self.within_limit():
            self.throttled += 1
            return _error(429, "rate_limit_exceeded", {"retry-after": "1"})
        if self.chance.random() >= self.options.failing:
            return None
        status = self.chance.choice([500, 502, 503, None])
        if status is None and request.transport:
            request.transport.abort()
        if status == 502:
            return web.Response(status=502, text="<h1>Bad gateway</h1>", content_type="text/html")
        return _error(status or 500, "server_error")

    def within_limit(self) -> bool:
        now, limit = time.monotonic(), self.options.limit
        if self.options.fixed_windows:
            self.windows[int(now)] += 1
            return self.windows[int(now)] <= limit
        self.tokens, self.refilled = min(limit, self.tokens + (now - self.refilled) * limit), now
        allowed = self.tokens >= 1
        self.tokens -= allowed
        return allowed

    def stats(self) -> dict[str, float]:
        return {
            "requests": self.requests,
            "answered": len(self.answered),
            "answered_twice": self.answered.total() - len(self.answered),
            "throttled": self.throttled,
            "most_in_flight": self.most_waiting,
            "span_s": max(self.last - self.first, 0),
            "busy_s": self.busy_s,
        }


def _error(status: int, code: str, headers: dict[str, str] | None = None) -> web.Response:
    error = {"message": code.replace("_", " "), "type": code, "code": code}
    return web.json_response({"error": error}, status=status, headers=headers)


async def serve(options: argparse.Namespace) -> None:
    runner = web.ServerRunner(web.Server(Sums(options).handle, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--median-s", type=float, help="lognormal latency, with sigma 0.8")
    parser.add_argument("--limit", type=int, help="requests a second, from a token bucket")
    parser.add_argument(
        "--fixed-windows", action="store_true", help="count the limit by the second"
    )
    parser.add_argument("--failing", type=float, default=0, help="the share of requests that fail")
    parser.add_argument("--spent-quota", action="store_true")
    uvloop.run(serve(parser.parse_args()))
