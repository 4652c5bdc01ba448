"""The function that `coldchain replay` calls. It needs only Python 3.9 or later.

    WSGI (Knative, Cloud Run)   main:app
    Functions Framework         http_function
    Lambda                      main.lambda_handler
    OpenWhisk                   main

It takes a JSON object with `duration_us`, `cpu`, `setup_us` and `memory_mib`, and replies with `environment`, `cold`
and the `duration_us` that it really took. Each process is one environment.
"""

from __future__ import annotations

import base64
import hashlib
import json
import math
import os
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

EMULATE_SETUP = False
HOLD_MEMORY = False
# Anyone who can reach this function can ask for these, so keep them low.
MOST_DURATION_US = 60_000_000
MOST_MEMORY_MIB = 1024
MOST_CPU = 16
MOST_BODY_BYTES = 65_536

_JSON = {"Content-Type": "application/json"}
_SLICE_SECONDS = 0.01
# Hashing this much releases the interpreter's lock, so calls in threads really compete for cores.
_WORK = bytes(8192)


class _Process:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.process = 0
        self.name = ""
        self.held: list[bytes] = []

    def prepare(self, setup: float, memory_mib: int) -> bool:
        """Returns whether the call is cold. Calls that come during the setup wait for it."""
        with self.lock:
            is_cold = self.process != os.getpid()  # a server may fork after the import
            if is_cold:
                self.process, self.name = os.getpid(), uuid.uuid4().hex
            set_up_by = time.perf_counter() + setup * is_cold
            while len(self.held) < memory_mib:
                self.held.append(b"x" * 2**20)
            _sleep_until(set_up_by)
        return is_cold


_ENVIRONMENT = _Process()


def run(call: Any) -> dict[str, Any]:
    """Raises ValueError if the call is malformed or asks too much."""
    if not isinstance(call, dict) or "duration_us" not in call:
        raise ValueError("Send a JSON object with duration_us.")
    duration, cpu = _number(call, "duration_us", 0, MOST_DURATION_US) / 1e6, _number(call, "cpu", 1, MOST_CPU)
    setup = _number(call, "setup_us", 0, MOST_DURATION_US) / 1e6 if EMULATE_SETUP else 0
    memory = _number(call, "memory_mib", 0, MOST_MEMORY_MIB) if HOLD_MEMORY else 0
    is_cold = _ENVIRONMENT.prepare(setup, int(memory))
    began = time.perf_counter()
    threads = max(math.ceil(cpu), 1)
    helpers = [threading.Thread(target=_work, args=(duration, cpu / threads)) for _ in range(threads - 1)]
    for helper in helpers:
        helper.start()
    _work(duration, cpu / threads)
    for helper in helpers:
        helper.join()
    took = round((time.perf_counter() - began) * 1e6)
    return {"environment": _ENVIRONMENT.name, "cold": is_cold, "duration_us": took}


def _number(call: dict[str, Any], name: str, default: float, most: float) -> float:
    value = call.get(name, default)
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 <= value <= most:
        raise ValueError(f"{name} must be a number from 0 to {most}.")
    return value


def _work(seconds: float, share: float) -> None:
    """Spin for that share of the time, and sleep for the rest. Spinning counts CPU time, so contention slows it."""
    slices = max(math.ceil(seconds / _SLICE_SECONDS), 1) if 0 < share < 1 else 1
    spun_until, owed_sleep = time.thread_time(), 0.0
    for _ in range(slices):
        spun_until += seconds * share / slices
        while time.thread_time() < spun_until:
            hashlib.sha256(_WORK)
        wake = time.perf_counter() + owed_sleep + seconds * (1 - share) / slices
        _sleep_until(wake)
        owed_sleep = wake - time.perf_counter()  # below 0, since sleeps overshoot


def _sleep_until(moment: float) -> None:
    left = moment - time.perf_counter()
    if left > 0:
        time.sleep(left)


def _answer(body: str | bytes) -> tuple[int, str]:
    try:
        if len(body) > MOST_BODY_BYTES:
            raise ValueError(f"The body may have at most {MOST_BODY_BYTES} bytes.")
        return 200, json.dumps(run(json.loads(body)))
    except (ValueError, RecursionError) as error:
        return 400, json.dumps({"error": str(error)})


def app(environ: dict[str, Any], start_response: Callable[..., Any]) -> list[bytes]:
    """WSGI. A GET is a health check, and leaves the environment cold."""
    status, reply = 200, "{}"
    if environ["REQUEST_METHOD"] == "POST":
        given = str(environ.get("CONTENT_LENGTH") or "")
        # Without a length, only a server that marks the body's end can be read from safely.
        if_unstated = MOST_BODY_BYTES if environ.get("wsgi.input_terminated") else 0
        length = int(given) if given.isdecimal() else if_unstated
        status, reply = _answer(environ["wsgi.input"].read(min(length, MOST_BODY_BYTES + 1)))
    headers = [*_JSON.items(), ("Content-Length", str(len(reply)))]
    start_response("200 OK" if status == 200 else "400 Bad Request", headers)
    return [reply.encode()]


application = app  # the name that uWSGI and mod_wsgi look for


def http_function(request: Any) -> tuple[str, int, dict[str, str]]:
    """Google's Functions Framework."""
    status, reply = _answer(request.get_data() if (request.content_length or 0) <= MOST_BODY_BYTES else b"")
    return reply, status, _JSON


def lambda_handler(event: Any, context: Any = None) -> dict[str, Any]:
    """AWS Lambda, behind a function URL or API Gateway, or invoked directly."""
    if not (isinstance(event, dict) and ("requestContext" in event or "body" in event)):
        return run(event)
    body = event.get("body") or ""
    status, reply = _answer(base64.b64decode(body) if event.get("isBase64Encoded") else body)
    return {"statusCode": status, "headers": _JSON, "body": reply}


def main(arguments: dict[str, Any]) -> dict[str, Any]:
    """OpenWhisk, which merges the body into the arguments. It takes a result with `error` for a failure."""
    try:
        return run(arguments)
    except ValueError as error:
        return {"error": str(error)}
