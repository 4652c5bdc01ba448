"""The workload that a log saw, with the calls that failed, and as long as a closed loop needs it."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from coldchain.errors import ShortSetupWarning
from coldchain.instance.model import Instance
from coldchain.platform.model import Platform
from coldchain.profile.model import Profile
from coldchain.profile.observations import Observations
from coldchain.units import Amount
from generators.generation import generate
from pipeline.validation.failures import never_ran

_UNITS = {"time_unit": "us", "memory_unit": "MiB"}
_PAST_A_TIMEOUT = 1.1


def replayed(profile: Profile, log: Observations, platform: Platform, setup: Amount | None = None) -> Instance:
    """The profile's own arrivals and durations. Setups are left to the platform, unless a model is named."""
    with warnings.catch_warnings(action="ignore", category=ShortSetupWarning):
        instance = generate(profile, replay=True, setup=setup or "0")
    if not log.has_failed.any():
        return instance
    stored = profile.read_observed().take(log.runs["row"].to_numpy()).to_pandas()
    frame = stored[["job", "task", "family", "parents", *stored.columns.intersection(["app", "cpu"])]].assign(
        arrival=log.runs["submit"].round(),
        duration=stored["duration"] if profile.facts.adapter == "replay" else _full_durations(log.runs, platform),
    )
    known = instance.to_frame().groupby("family", observed=True)[["memory", "setup"]].first()
    for name in ("memory", "setup"):
        frame[name] = frame["family"].map(known[name]).fillna(round(known[name].median()))
    return replace(Instance.from_frame(frame, **_UNITS), header=instance.header)


def _full_durations(calls: pd.DataFrame, platform: Platform) -> "pd.Series[float]":
    """A call that timed out needed longer than it had. One that never ran is like the others of its family."""
    durations = calls["duration"].where((calls["duration"] > 0) & ~never_ran(calls))
    if any("timeout" in table for _, table in platform.tables()):
        took = durations.fillna(calls["observed_latency"])
        longest_ok = durations.where(calls["outcome"] == "ok").groupby(calls["family"]).transform("max")
        was_cut = (calls["outcome"] == "timeout") | ((calls["outcome"] == "error") & (took >= longest_ok))
        # A call that was cut short may also have been set up inside that time, so its own duration says too little.
        longest_cut = took.where(was_cut).groupby(calls["family"]).transform("max")
        durations = durations.mask(was_cut, np.ceil(_PAST_A_TIMEOUT * longest_cut))
    rng, everyones = np.random.default_rng(0), durations.dropna()
    for _, own in durations.groupby(calls["family"]):
        known = own.dropna() if own.notna().any() else everyones
        durations[own.index[own.isna()]] = rng.choice(known, own.isna().sum())
    return durations


def repeated(instance: Instance, times: int) -> Instance:
    """Its jobs in their order, over and over, so that users do not run out of them."""
    frame, period = instance.to_frame(), instance.census.span + 1
    job = pd.factorize(frame["job"])[0]
    copies = [frame.assign(job=job + n * instance.jobs, arrival=frame["arrival"] + n * period) for n in range(times)]
    return replace(Instance.from_frame(pd.concat(copies, ignore_index=True), **_UNITS), header=instance.header)
