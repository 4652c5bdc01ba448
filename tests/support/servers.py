"""Servers on 127.0.0.1 for live replays: real ones in processes of their own, and one that a test scripts."""

import json
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd

from coldchain import Instance


def workload(*rows, **columns):
    """Rows of job, task, family, arrival in ms, duration in ms, and parents."""
    frame = pd.DataFrame(rows, columns=["job", "task", "family", "arrival", "duration", "parents"])
    frame[["arrival", "duration"]] *= 1000
    frame = frame.assign(**({"memory": 128, "setup": 0} | columns))
    return Instance.from_frame(frame, time_unit="us", memory_unit="MiB")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def program(name):
    return str(Path(sys.executable).with_name(name))


@contextmanager
def running(arguments, folder, port=None):
    """`{port}` in the arguments is filled in. Yields the address, once it listens."""
    port = port or free_port()
    words = [str(word).replace("{port}", str(port)) for word in arguments]
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 30
            while not is_listening(port):
                assert process.poll() is None and time.monotonic() < deadline, f"{words[0]} did not start"
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.send_signal(signal.SIGINT)  # gunicorn and uWSGI both take this as "stop now, workers too"
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


def gunicorn(folder, *options, prefix=()):
    return running([*prefix, program("gunicorn"), "-b", "127.0.0.1:{port}", *options, "main:app"], folder)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls.append(call | {"path": self.path, "headers": dict(self.headers), "at": time.monotonic()})
        with suppress(OSError):
            self.server.behave(self, call)

    def reply(self, status=200, body=b"{}", **headers):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def sleeping(handler, call):
    time.sleep(call["duration_us"] / 1e6)
    handler.reply()


class Scripted(ThreadingHTTPServer):
    request_queue_size = 512


@contextmanager
def scripted(behave=sleeping):
    """The server has a `url`, the `calls` that it got, and `closing`, which a hanging call can wait for."""
    with Scripted(("127.0.0.1", 0), Handler) as server:
        server.calls, server.behave, server.closing = [], behave, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
