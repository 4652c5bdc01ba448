"""The commands that show, fit, check and size a platform."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli.flags import flag
from pipeline.cli.options import (
    CAPACITY,
    AsJson,
    DetailOptions,
    Given,
    InstanceFile,
    ReportIn,
    RunOptions,
    Seed,
)

_SEARCH = "The cheapest setting"


def size(
    file: InstanceFile,
    *,
    p95: Annotated[str | None, flag("The latency to stay within, like 2s.", metavar="T")] = None,
    p99: Annotated[str | None, flag("The same, for p99.", metavar="T")] = None,
    misses: Annotated[str | None, flag("The share of jobs that may pass --slo, like 1%.", metavar="SHARE")] = None,
    capacity: Annotated[str | None, flag(CAPACITY, metavar="Q")] = None,
    max_machines: Annotated[int, flag("Try every count up to this. Default 64.")] = 64,
    simulation: RunOptions,
    seed: Seed = 0,
    cheapest: Annotated[
        bool, flag("Choose keep-alives and minimums too. Always, with no machines.", "--cheapest", panel=_SEARCH)
    ] = False,
    keep_alives: Annotated[str | None, flag("Choose among these: 1min,10min.", panel=_SEARCH, metavar="T,T")] = None,
    seeds: Annotated[int | None, flag("Meet the target on this many workloads. Default 5.", panel=_SEARCH)] = None,
    profile: Annotated[
        list[str] | None,
        flag("What the instance was made from, to draw more like it.", panel=_SEARCH, metavar="PROFILE"),
    ] = None,
    output: Annotated[
        Path | None, flag("Write the answer as a platform.", "-o", "--output", panel=_SEARCH, metavar="FILE.toml")
    ] = None,
    strict: Annotated[
        bool, flag("Exit with 3 if some policy has no setting that meets the target.", "--strict")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Find the machines, keep-alives and minimums that meet a latency target.

    Example: coldchain size w.parquet --p99 30s --capacity 64GiB
    """
    from pipeline.cli import result_views, terminal
    from pipeline.sizing import sizing

    options: Given = simulation | {"p95": p95, "p99": p99, "misses": misses, "capacity": capacity, "seed": seed}
    options |= {"cheapest": cheapest, "keep_alives": keep_alives and keep_alives.split(","), "seeds": seeds}
    answers = sizing.size(file, max_machines=max_machines, profiles=profile or (), output=output, **options)
    result_views.show_sizes(answers, max_machines, output, as_json)
    is_met = answers["confirmed"] if "confirmed" in answers else answers["machines"].notna()
    if strict:
        terminal.fail_if_any(
            [f"Nothing was found that meets the target under {name}." for name in answers["policy"][~is_met]]
        )


def platform(
    name: Annotated[str | None, typer.Argument(metavar="FILE|PRESET", help="With none, list the presets.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a preset to copy, or check a platform file. --json gives its keys with all that it extends.

    Example: coldchain platform aws-lambda > mine.toml
    """
    from pipeline.cli import result_views

    result_views.show_platform(name, as_json)


def calibrate(
    profiles: Annotated[list[str], typer.Argument(metavar="PROFILE...", help="Profiles with observations.")],
    output: Annotated[Path, flag("The platform file to write.", "-o", "--output", metavar="FILE.toml")],
    platform: Annotated[str | None, flag("What the data cannot tell stays as in this one.", metavar="BASE")] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a platform file to observed latencies, cold starts and environments.

    Example: coldchain calibrate monday tuesday --platform aws-lambda -o mine.toml
    """
    from pipeline.cli import validation_views
    from pipeline.validation import calibration

    validation_views.show_calibration(calibration.calibrate(profiles, output, platform=platform), output, as_json)


def validate(
    profile: Annotated[str, typer.Argument(metavar="PROFILE", help="A profile with observations.")],
    platform: Annotated[str, flag("The platform to check.", metavar="FILE|PRESET")],
    instance: Annotated[Path | None, flag("Simulate this, not the profile's own calls.", metavar="FILE")] = None,
    policy: Annotated[str | None, flag("Default: the platform's, or else fifo.", metavar="NAME")] = None,
    setup: Annotated[str | None, flag("For families that the platform gives none: 300ms, aws-lambda or trace.")] = None,
    seed: Seed = 0,
    output: ReportIn = None,
    strict: Annotated[bool, flag("Exit with 3 if the prediction is far from what was observed.", "--strict")] = False,
    as_json: AsJson = False,
    *,
    details: DetailOptions,
) -> None:
    """Replay what was observed on a platform, and set the prediction beside it.

    Example: coldchain validate wednesday --platform mine.toml -o check
    """
    from pipeline.cli import terminal, validation_views
    from pipeline.validation import validation

    result = validation.validate(
        profile, platform=platform, instance=instance, policy=policy, setup=setup, seed=seed, output=output, **details
    )
    validation_views.show_validation(result, output, as_json)
    terminal.fail_if_any([result.finding()] if strict and result.far else [])
