"""Predictions of systems that are overloaded, each fitted to some runs and judged on others.

Name parts to run only those: openwhisk, nginx. The second needs `nginx` on the PATH, and serves on 127.0.0.1.
"""

import getpass
import shutil
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

import coldchain
from benchmarks.live import poisson_calls
from benchmarks.measuring import traces
from tests.support.measurements import fitted_openwhisk, openwhisk_run
from tests.support.servers import free_port, gunicorn, running

NGINX = """
user {user}; daemon off; pid nginx.pid; error_log off; events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    limit_conn_zone $server_port zone=all:1m;
    server {{
        listen 127.0.0.1:{port};
        location / {{ limit_conn all 12; proxy_read_timeout {timeout}; proxy_pass {upstream}; }}
    }}
}}
"""
# With ample threads nothing queues. With eight workers, four calls can wait in gunicorn's backlog.
SERVERS = {"64 threads": (("--threads", 64), "250ms"), "8 workers": (("-w", 8), "400ms")}
LOOPS = {"open": {}, "closed": {"users": 24, "think": "0s-200ms"}}


def openwhisk(folder):
    platform, sharding = fitted_openwhisk(traces(), folder)
    for users in (60, 70):
        busy = platform.to_dict() | {"clients": {"users": users, "think": "0s-1s"}}
        for policy, name in (("openwhisk", "sharding"), ("round-robin", "round-robin")):
            run = openwhisk_run(traces(), f"{users}-{name}", folder / "judged")
            checks = [
                coldchain.validate(run, platform=busy, instance=calls, policy=policy, seed=32 * seed)
                for seed in range(4)
                for calls in [coldchain.generate(sharding, length="1", tasks=8000, seed=seed)]
            ]
            errors = pd.DataFrame([check.errors for check in checks]).astype(float).mean()
            mean = sum(check.predicted["mean"] for check in checks) / len(checks) / 1e6
            shown = ", ".join(f"{name} {errors[name]:+.0%}" for name in ("mean", "p95", "cold_starts", "throughput"))
            print(f"{run.path.name}: a mean of {mean:.1f} s for {checks[0].observed['mean'] / 1e6:.1f} s; {shown}")


@contextmanager
def limited_server(folder, options, timeout):
    with gunicorn(folder, *options) as upstream:
        port = free_port()
        settings = NGINX.format(user=getpass.getuser(), port=port, timeout=timeout, upstream=upstream)
        (folder / "nginx.conf").write_text(settings)
        with running([shutil.which("nginx"), "-p", folder, "-e", "stderr", "-c", "nginx.conf"], folder, port) as url:
            time.sleep(2)  # for the workers to import
            yield url


def nginx(folder):
    coldchain.stub(folder)
    for server, (options, timeout) in SERVERS.items():
        with limited_server(folder, options, timeout) as url:
            for loop, clients in LOOPS.items():
                runs = []
                for seed in (1, 2):
                    instance = poisson_calls(seed, 15, {"f": 100}, 0.1, cpu=0)
                    runs.append(coldchain.replay(instance, folder / f"run-{seed}", url=url, **clients))
                    time.sleep(1)  # for calls that timed out to end
                base = {"policy": "fifo", "clients": clients}
                fitted = coldchain.calibrate(runs[0].profile, platform=base)
                check = coldchain.validate(runs[1].profile, platform=fitted, instance=instance)
                print(
                    f"{server}, {loop} loop: {check.predicted['failed']:.1%} fail for {check.observed['failed']:.1%} "
                    f"{runs[1].failures}; mean of the rest {check.errors['mean']:+.1%}\n  fitted: {fitted.fitted}"
                )


if __name__ == "__main__":
    warnings.simplefilter("ignore", coldchain.ColdchainWarning)
    for part in sys.argv[1:] or ["openwhisk", "nginx"]:
        with tempfile.TemporaryDirectory() as scratch:
            globals()[part](Path(scratch))
