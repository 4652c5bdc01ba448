"""Each task's duration, from its family's own distribution."""

import weakref

import numpy as np

from coldchain import limits
from coldchain.arrays import Floats, Ints, offsets_of
from coldchain.errors import ColdchainError
from coldchain.profile.call_times import kinds_of
from coldchain.profile.layout import PERCENTS, QUANTILES
from coldchain.profile.model import Profile

_CHUNK = 1 << 14  # stays in the cache
_KNOT_BELOW, _SLOPES = np.searchsorted(PERCENTS, np.arange(100), "right") - 1, 1 / np.diff(PERCENTS)
_SORTED_RUNS: weakref.WeakKeyDictionary[Profile, Ints] = weakref.WeakKeyDictionary()


class Quantiles:
    """Rows of PERCENTS, between which values lie on a log scale."""

    def __init__(self, table: Ints | Floats) -> None:
        logs = np.log(table)
        # Side by side, so that a draw reads memory once.
        self._log_and_rise = (logs + 1j * np.diff(logs, append=logs[:, -1:])).ravel()

    def at(self, rows: Ints, shares: Floats) -> Floats:
        # As np.interp would, to the last bit, but with a table in place of its search.
        percent = shares * 100
        below = _KNOT_BELOW.take(percent.astype(np.int64), mode="clip") + (percent >= PERCENTS[-2])
        position = _SLOPES.take(below) * (percent - PERCENTS.take(below)) + below
        knot = position.astype(np.int64)
        piece = self._log_and_rise.take(rows * np.int64(len(PERCENTS)) + knot)
        return np.asarray(np.exp(piece.real + (position - knot) * piece.imag))


class Durations:
    """One of the family's real runs or, where a profile has none, a point between its quantiles."""

    def __init__(self, profile: Profile, rng: np.random.Generator) -> None:
        self._profile, self._rng = profile, rng
        self._counts = profile.family_table["runs"].to_numpy()
        self._first_run = offsets_of(self._counts)
        self._quantiles = Quantiles(profile.family_table[QUANTILES].to_numpy())

    def draw(self, kinds: Ints) -> Ints:
        durations = np.empty(len(kinds), np.int64)
        for start in range(0, len(kinds), _CHUNK):
            rows = kinds[start : start + _CHUNK]
            durations[start : start + _CHUNK] = self.at(rows, self._rng.random(len(rows)))
        return durations

    def at(self, kinds: Ints, shares: Floats) -> Ints:
        """Those that outlast that share of their family's."""
        if self._profile.facts.kind != "runs":
            return np.rint(self._quantiles.at(kinds, shares)).astype(np.int64)
        counts = self._counts[kinds]
        ranks = np.minimum((shares * counts).astype(np.int64), counts - 1)
        return np.asarray(sorted_runs(self._profile)[self._first_run[kinds] + ranks])


def sorted_runs(profile: Profile) -> Ints:
    """All durations: family after family in the profile's order, each ascending."""
    if profile not in _SORTED_RUNS:
        limits.require_within("Runs to draw from (use a summary profile)", profile.facts.totals["runs"], limits.TASKS)
        kinds, durations = [], []
        for part in profile.read_parts("runs", ["family", "duration"]):
            kinds.append(kinds_of(part["family"], profile.family_index))
            durations.append(part["duration"].to_numpy())
        kind, duration = np.concatenate(kinds), np.concatenate(durations)
        if kind.min() < 0 or not np.array_equal(np.bincount(kind), profile.family_table["runs"]):
            raise ColdchainError(f"{profile.path}: families.parquet does not match runs/. Ingest again.")
        _SORTED_RUNS[profile] = duration[np.lexsort((duration, kind))]
    return _SORTED_RUNS[profile]
