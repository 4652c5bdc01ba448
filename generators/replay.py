"""The trace's own runs, as they came."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coldchain import limits
from coldchain.arrays import first_rows, grouping_order, offsets_of, spans
from coldchain.errors import ColdchainError, warn
from coldchain.instance.graph import Graph
from coldchain.instance.table_form import encode, locate_parents
from coldchain.profile.call_times import job_arrivals, kinds_of
from coldchain.profile.counted_calls import copy_numbers, counted_calls
from coldchain.profile.model import Profile
from coldchain.units import MINUTE
from generators.catalogue import Catalogue
from generators.draft import Draft, DraftSeries, one_task_jobs
from generators.recipe import Recipe
from generators.sampling import COPY_MARK
from generators.timing.own_calls import delays, spreading
from generators.timing.trace_arrivals import TraceArrivals


class CountsReplay(DraftSeries):
    """With `tasks`, only the first that many by arrival."""

    def __init__(self, recipe: Recipe, catalogue: Catalogue, profile: Profile) -> None:
        self._recipe, self.catalogue, self._profile = recipe, catalogue, profile
        self.expected_tasks = _wanted(recipe, int(catalogue.table["runs"].to_numpy()[catalogue.kinds].sum()))
        self._last_minute = None
        if recipe.tasks and not recipe.families:  # later minutes are then not drawn at all, which changes the draws
            minutes = TraceArrivals.of(profile)
            self._last_minute = minutes.times[np.searchsorted(minutes.counts.cumsum(), self.expected_tasks)] // MINUTE

    def __iter__(self) -> Iterator[Draft]:
        profile, jobs, origin = self._profile, 0, None
        parts = profile.read_parts("counts")
        if self._last_minute is not None:
            parts = (part.filter(pc.field("minute") <= self._last_minute) for part in parts)
        spread = partial(spreading, self._recipe)
        for entry, time in counted_calls(parts, profile.family_index, self.catalogue.kinds, spread):
            origin, left = time[0] if origin is None else origin, self.expected_tasks - jobs
            yield one_task_jobs(self.catalogue, entry[:left], time[:left] - origin, jobs)
            jobs += len(entry)
            if jobs >= self.expected_tasks:
                return


def replay_runs(recipe: Recipe, catalogue: Catalogue, profile: Profile) -> Draft:
    """With `tasks`, only the first that many by arrival."""
    limits.require_within("Runs to replay (ingest a shorter window)", profile.facts.totals["runs"], limits.TASKS)
    runs = profile.read_runs()
    if recipe.families:
        runs = _sampled(runs, recipe, catalogue, profile)
    total, wanted = len(runs), _wanted(recipe, len(runs))
    if recipe.replay_as == "runs":
        runs = runs.take(np.argsort(runs["start"].to_numpy(), kind="stable")[:wanted])
        start = runs["start"].to_numpy()
        draft = one_task_jobs(catalogue, kinds_of(runs["family"], pd.Index(catalogue.names)), start - start[0])
        return replace(draft, extras=_extras(runs), duration=runs["duration"].to_numpy())

    job = encode(runs["job"])[0]
    arrival = job_arrivals(runs, job, profile)[job]
    keys = [job, arrival]
    if wanted < total and profile.facts.totals["edges"]:  # a job that is cut short must keep its first tasks
        children, parents, _ = locate_parents(job, *(runs[name].combine_chunks() for name in ("task", "parents")))
        keys.insert(0, Graph(offsets_of(np.bincount(children, minlength=total)), parents).levels())
    if profile.facts.findings.get("dependencies"):
        warn(
            "This replay leaves out the trace's dependencies between jobs, so a job can run before its parents end. "
            "--replay-as runs keeps their real start times, and --shape trace their edges."
        )
    order = np.lexsort(keys)[:wanted]
    runs, arrival = runs.take(order), arrival[order]
    job, job_ids = encode(runs["job"])
    task_ids = runs["task"].combine_chunks()
    if pc.max(runs["attempt"]).as_py():
        suffix = pc.if_else(pc.equal(runs["attempt"], 0), None, runs["attempt"].cast(pa.string())).combine_chunks()
        task_ids = pc.binary_join_element_wise(task_ids.cast(pa.string()), suffix, "#", null_handling="skip")
    children, parents, _ = locate_parents(job, task_ids, runs["parents"].combine_chunks())

    return Draft(
        catalogue,
        job_ids,
        task_ids,
        job,
        kinds_of(runs["family"], pd.Index(catalogue.names)),
        offsets_of(np.bincount(children, minlength=len(job))),
        parents,
        _extras(runs),
        runs["duration"].to_numpy(),
        arrival[np.append(True, job[1:] != job[:-1])] - arrival[0],
    )


def _wanted(recipe: Recipe, total: int) -> int:
    if total < (recipe.tasks or 0):
        warn(f"The profile has only {total:,} runs, so the replay has fewer tasks than asked.")
    return min(recipe.tasks or total, total)


def _sampled(runs: pa.Table, recipe: Recipe, catalogue: Catalogue, profile: Profile) -> pa.Table:
    """The runs of the catalogue's entries, under their names."""
    kind, job = kinds_of(runs["family"], profile.family_index), encode(runs["job"])[0]
    if recipe.replay_as != "runs" and (kind != kind[first_rows(job, job.max() + 1)][job]).any():
        raise ColdchainError(
            "This trace's jobs call several families, so leaving some out would break them. "
            "Add --replay-as runs, or drop families."
        )
    sizes = np.bincount(kind)
    counts = sizes[catalogue.kinds]
    limits.require_within("Runs to replay", counts.sum(), limits.TASKS)
    entry = np.repeat(np.arange(len(counts)), counts)
    rows = grouping_order(kind)[spans(offsets_of(sizes)[catalogue.kinds], counts)]
    order = np.argsort(rows, kind="stable")
    runs, entry = runs.take(rows[order]), entry[order]
    changes = {"family": catalogue.name_array.take(entry)}
    copy = copy_numbers(catalogue.kinds)[entry]
    if copy.any():
        delay = delays(recipe, catalogue.kinds, len(sizes))[entry]
        changes |= {name: pc.add(runs[name], delay) for name in ("submit", "start")}
        number = pa.array(copy + 1).cast(pa.string())
        changes["job"] = pc.binary_join_element_wise(runs["job"].cast(pa.string()), number, COPY_MARK)
    return pa.table({name: changes.get(name, runs[name]) for name in runs.column_names})


def _extras(runs: pa.Table) -> dict[str, pa.Array]:
    return {name: runs[name].combine_chunks() for name in ("app", "cpu", "output") if name in runs.column_names}
