"""A trace's own DAGs as sources of jobs, with the durations that belong to their steps."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from coldchain import limits
from coldchain.arrays import Ints, offsets_of
from coldchain.instance.table_form import encode
from coldchain.profile.call_times import job_arrivals, kinds_of
from coldchain.profile.model import Profile
from coldchain.profile.real_jobs import JOB_COLUMNS, RealJobs
from generators.structure.job_sources import JobSource
from generators.structure.templates import Scores, Template


class ResampledJobs(JobSource):
    """The real ones, each with its own durations. Those that begin with one family lie together, by size or by time."""

    def __init__(self, profile: Profile, by_time: bool) -> None:
        limits.require_within("Runs to draw from (use a summary)", profile.facts.totals["runs"], limits.TASKS)
        runs = profile.read_runs([*JOB_COLUMNS, "submit"])
        self._jobs = jobs = RealJobs.of(runs, profile.family_index)
        if by_time:
            key = job_arrivals(runs, encode(runs["job"])[0], profile)
        else:
            key = np.add.reduceat(jobs.duration, jobs.first_task[:-1])
        self._order = np.lexsort((key, jobs.kind[jobs.first_task[:-1]]))
        self.sizes = jobs.sizes[self._order]
        self.weights = np.full(len(self.sizes), 1 / len(self.sizes))

    def template(self, number: int) -> Template:
        jobs, job = self._jobs, self._order[number]
        own = slice(jobs.first_task[job], jobs.first_task[job + 1])
        return Template(jobs.parent_lists(job), jobs.kind[own].tolist(), durations=jobs.duration[own].tolist())

    def first_families(self) -> Ints:
        return self._jobs.kind[self._jobs.first_task[self._order]]


class ScoredWorkflows(JobSource):
    """The profile's workflows, whose steps have scores. Their families are rows of that profile."""

    def __init__(self, profile: Profile, steps: pa.Table) -> None:
        self._steps, self.kinds = steps, kinds_of(steps["family"], profile.family_index)
        self.sizes = np.bincount(steps["workflow"].to_numpy())
        self._first = offsets_of(self.sizes)
        self._jobs = steps["jobs"].to_numpy()[self._first[:-1]]
        self.weights = self._jobs / self._jobs.sum()
        self._means, self._spreads = steps["score"].to_numpy(), steps["spread"].to_numpy()
        self._together = steps["together"].to_numpy()[self._first[:-1]]

    def template(self, number: int) -> Template:
        own = slice(self._first[number], self._first[number + 1])
        scores = Scores(self._means[own].tolist(), self._spreads[own].tolist(), float(self._together[number]))
        return Template(self._steps["parents"][own].to_pylist(), self.kinds[own].tolist(), scores=scores)

    def first_families(self) -> Ints:
        return self.kinds[self._first[:-1]]

    def usual_togetherness(self) -> float:
        """The correlation between the scores of two tasks of a job, over all the workflows."""
        means, mean_squares, spreads, spread_squares = (
            np.add.reduceat(values, self._first[:-1])
            for values in (self._means, self._means**2, self._spreads, self._spreads**2)
        )
        products = means**2 - mean_squares + self._together * (spreads**2 - spread_squares)
        weights = self.weights * (self.sizes > 1) / np.maximum(self.sizes - 1, 1)
        pairs = float(weights @ (self.sizes * (self.sizes - 1)))
        return float(np.clip(weights @ products / pairs, 0, 1)) if pairs else 0.0


class RecurringWorkflows(ScoredWorkflows):
    """For applications. A workflow that was seen once is given a spread, or all its calls would be alike."""

    def __init__(self, profile: Profile, steps: pa.Table) -> None:
        super().__init__(profile, steps)
        self._usual = self.usual_togetherness()

    def template(self, number: int) -> Template:
        template = super().template(number)
        if template.scores is None or any(template.scores.spreads):
            return template
        half = 0.5**0.5  # of the variance stays with the step
        means = [half * mean for mean in template.scores.means]
        return replace(template, scores=Scores(means, [half] * len(means), self._usual))
