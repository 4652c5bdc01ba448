"""An instance before its times are settled, and how one is drawn from a catalogue."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from coldchain import limits
from coldchain.arrays import Ints
from coldchain.instance.windows import joined_structure
from coldchain.profile.model import Profile
from generators.catalogue import Catalogue
from generators.recipe import Recipe
from generators.structure.choice import Applications, job_source
from generators.structure.job_sources import draw_jobs
from generators.structure.templates import ANY_FAMILY, Stamped, Template, stamp

_PAPER_TASKS, PROFILE_TASKS = 1_000, 10_000


@dataclass(frozen=True)
class Draft:
    catalogue: Catalogue
    job_ids: pa.Array
    task_ids: pa.Array
    job: Ints
    entry: Ints  # each task's family, as an entry of the catalogue
    parent_start: Ints
    parents: Ints
    extras: dict[str, pa.Array] = field(default_factory=dict)
    # Only a draft of whole jobs, or from the trace's own calls, has these already.
    duration: Ints | None = None
    arrival: Ints | None = None
    fixed_duration: Ints | None = None  # a workflow's waits, and 0 for other tasks


class DraftSeries(ABC):
    """A draft that comes in pieces of whole jobs, in order of arrival, afresh each time that it is iterated."""

    catalogue: Catalogue
    expected_tasks: int

    @abstractmethod
    def __iter__(self) -> Iterator[Draft]: ...

    def joined(self) -> Draft:
        what = "Tasks held in memory (keep fewer families or tasks, or neither rescale nor pace, and use `stream`)"
        limits.require_within(what, self.expected_tasks, limits.TASKS)
        return joined_drafts(list(self))


def joined_drafts(drafts: list[Draft]) -> Draft:
    if len(drafts) == 1:
        return drafts[0]
    job, parent_start, parents = joined_structure(drafts)

    def joined(name: str) -> Ints | None:
        parts = [getattr(draft, name) for draft in drafts]
        return None if parts[0] is None else np.concatenate(parts)

    return Draft(
        drafts[0].catalogue,
        pa.concat_arrays([draft.job_ids for draft in drafts]),
        pa.concat_arrays([draft.task_ids for draft in drafts]),
        job,
        np.concatenate([draft.entry for draft in drafts]),
        parent_start,
        parents,
        {name: pa.concat_arrays([draft.extras[name] for draft in drafts]) for name in drafts[0].extras},
        joined("duration"),
        joined("arrival"),
    )


def one_task_jobs(catalogue: Catalogue, entry: Ints, arrival: Ints, first_job: int = 0) -> Draft:
    jobs, zeros = np.arange(len(entry), dtype=np.int32), np.zeros(len(entry) + 1, np.int32)
    ids = pa.array(np.arange(first_job, first_job + len(entry))), pa.array(np.zeros(len(entry), np.int64))
    return Draft(catalogue, *ids, jobs, entry, zeros, zeros[:0], arrival=arrival)


def synthesize(recipe: Recipe, catalogue: Catalogue, shapes_from: Profile | None, jobs: int | None) -> Draft:
    source = job_source(recipe, catalogue, shapes_from)
    if recipe.applications:
        applications = Applications.of(source, recipe, catalogue)
        source, catalogue = applications.source, applications.with_any_functions(catalogue)
    tasks = None if jobs else recipe.tasks or (PROFILE_TASKS if catalogue.profile else _PAPER_TASKS)
    templates, picks = draw_jobs(source, recipe.stream("jobs"), tasks, jobs or 0)
    rows = stamp(templates, picks)
    entry = np.where(rows.family == ANY_FAMILY, catalogue.draw(recipe.stream("family"), len(rows.job)), rows.family)
    return stamped_draft(recipe, catalogue, templates, picks, rows, entry)


def stamped_draft(
    recipe: Recipe, catalogue: Catalogue, templates: list[Template], picks: Ints, rows: Stamped, entry: Ints
) -> Draft:
    extras = {}
    if recipe.applications:
        app = np.array([template.app for template in templates], np.int32)[picks][rows.job]
        extras["app"] = pa.DictionaryArray.from_arrays(app, [f"app-{i}" for i in range(recipe.applications)])
    states = np.array([template.states for template in templates])
    if states.any():
        extras["states"] = pa.array(np.where(rows.task == 0, states[picks][rows.job], 0))
    job_ids = pa.array(np.arange(len(picks)))
    return Draft(
        catalogue,
        job_ids,
        pa.array(rows.task),
        rows.job,
        entry,
        rows.parent_start,
        rows.parents,
        extras,
        fixed_duration=rows.fixed_duration,
    )
