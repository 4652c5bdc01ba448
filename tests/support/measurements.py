"""The samples that were measured on real platforms, as profiles. The benchmarks read them from here too."""

import pandas as pd

from coldchain import calibrate, generate, ingest, validate

LAMBDA_COLUMNS = {
    "time": "client_start_time:s",
    "duration": "aws_duration:ms",
    "observed-latency": "client_elapsed_time:s",
    "cold": "is_cold",
    "environment": "inst_id",
}
CALL_COLUMNS = {"duration": "Duration:ms", "time": "UTCTimestamp:s", "memory": "Memory Size:MB"}


def lambda_runs(traces, folder):
    """By the day that each began."""
    return {
        path.name[5:10]: ingest("table", path, folder / path.name[:10], function="f", columns=LAMBDA_COLUMNS)
        for path in sorted((traces / "lambda-2020").glob("*.csv.gz"))
    }


def each_left_out(runs):
    """Each run, validated on a platform that was calibrated on the others."""
    results = {}
    for name, run in runs.items():
        fitted = calibrate([other for other in runs.values() if other is not run], platform="aws-lambda")
        results[name] = validate(run, platform=fitted.platform)
    return results


def step_functions(traces, application, folder, seed=0):
    """The profile of its functions' calls, and its measured executions set beside those drawn from its definition."""
    samples = traces / "step-functions"
    calls = ingest("table", samples / f"{application}_Lambda_Logs.csv.gz", folder / "calls", columns=CALL_COLUMNS)
    times = {"start": "Start:s", "end": "End:s"}
    measured = ingest("table", samples / f"{application}_SFN_Logs.csv", folder / "runs", function="all", columns=times)
    instance = generate(calls, workflow=samples / f"{application}.json", seed=seed)
    return calls, validate(measured, platform="aws-step-functions", instance=instance)


def in_milliseconds(figures):
    return (pd.Series(figures)[["mean", "p95"]].astype(float) / 1000).tolist()


def openwhisk_run(traces, name, folder):
    columns = {"duration": "run_ms", "observed-latency": "latency_s", "cold": "cold", "cold-start": "setup_ms"}
    columns |= {"environment": "container", "machine": "invoker"}
    return ingest("table", traces / "openwhisk" / f"{name}.csv", folder / name, columns=columns)


def fitted_openwhisk(traces, folder, output=None):
    """The platform that the four runs with 60 users give, and the profile of the first."""
    names = ("sharding", "round-robin", "bounded-loads", "random-forward")
    runs = [openwhisk_run(traces, f"60-{name}", folder) for name in names]
    return calibrate(runs, output, platform={"machines": {"count": 8, "memory": "10GiB"}}).platform, runs[0]
