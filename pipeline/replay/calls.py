"""One HTTP call: what is sent, and what is read of its reply."""

import json
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

import aiohttp

from coldchain import limits
from coldchain.units import SECOND
from pipeline.replay.addresses import Endpoint
from pipeline.replay.plan import ReplayPlan

# With no --timeout, a call may take this much more than its duration and setup.
GRACE = 60 * SECOND
_MOST_READ = 1 << 16
# A call sent as the server closes an idle connection would fail, and is never retried. So we close first: gunicorn
# waits 2 s, and the gateways that serve https wait a minute or more.
_IDLE_SECONDS, _IDLE_SECONDS_WITH_TLS = 1.0, 30.0
# The first match names the cause. An error's own text may quote the address, so it is never shown.
_CAUSES: list[tuple[type[Exception] | tuple[type[Exception], ...], str]] = [
    (TimeoutError, "timeout"),
    (aiohttp.ClientSSLError, "TLS error"),
    (aiohttp.ClientConnectorDNSError, "unknown host"),
    (aiohttp.ClientConnectorError, "no connection"),
    ((aiohttp.ClientConnectionError, aiohttp.ClientPayloadError, OSError), "connection lost"),
    (aiohttp.ClientError, "malformed reply"),
]


@dataclass(slots=True)
class Reply:
    failure: str | None = None
    environment: str | None = None
    cold: bool | None = None
    duration: int | None = None


def open_session(plan: ReplayPlan) -> aiohttp.ClientSession:
    """aiohttp never repeats a POST. Cookies are dropped, since they could pin calls to one environment."""
    is_secure = all(endpoint.address.scheme == "https" for endpoint in plan.endpoints.values())
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            limit=0, keepalive_timeout=_IDLE_SECONDS_WITH_TLS if is_secure else _IDLE_SECONDS
        ),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


async def post(session: aiohttp.ClientSession, endpoint: Endpoint, body: bytes, seconds: float) -> Reply:
    timeout = aiohttp.ClientTimeout(total=seconds, ceil_threshold=float("inf"))
    try:
        async with session.post(
            endpoint.address, data=body, headers=endpoint.headers, allow_redirects=False, timeout=timeout
        ) as response:
            text = b""
            while not response.content.at_eof():
                piece = await response.content.readany()
                if len(text) <= _MOST_READ:
                    text += piece
    except (TimeoutError, aiohttp.ClientError, OSError) as error:
        return Reply(next(cause for kind, cause in _CAUSES if isinstance(error, kind)))
    if response.status == HTTPStatus.ACCEPTED:  # as OpenWhisk answers when its wait runs out
        return Reply("HTTP 202, accepted but not finished")
    return _read(text) if 200 <= response.status < 300 else Reply(f"HTTP {response.status}")


def _read(text: bytes) -> Reply:
    """A field of the wrong kind counts as missing."""
    fields = None
    with suppress(ValueError, RecursionError):
        fields = json.loads(text) if len(text) <= _MOST_READ else None
    if not isinstance(fields, dict):
        return Reply()
    environment, cold, duration = fields.get("environment"), fields.get("cold"), fields.get("duration_us")
    return Reply(
        None,
        str(environment)[:256].encode(errors="replace").decode() if type(environment) in (str, int) else None,
        bool(cold) if cold in (True, False) else None,
        round(duration) if isinstance(duration, int | float) and 0 <= duration <= limits.TIME else None,
    )
