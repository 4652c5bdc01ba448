"""Reads from a run's records which jobs have ended, how long they took, and why. Compiled."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from coldchain.arrays import NEVER, Flags, Floats, Ints, blank, unset, view
from coldchain.instance.columns import Columns
from coldchain.instance.graph import Graph
from coldchain.results.highest import Highest
from coldchain.results.records import Records
from coldchain.results.states import ABANDONED, OK, OUTCOMES, SKIPPED
from coldchain.results.sums import Sum

# A latency, and its parts along the critical path. The rest is queueing, failed attempts and back-offs included.
SPLIT = ("latency", "cold_start", "execution", "overhead", "transfer", "contention")
_EXACT = 2**53  # whole numbers add up exactly in a float until here


def _cold_wait(records: Records, task: int) -> int:
    """How much of its environment's setup fell after the task's release. A task is cold if any did."""
    environment = records.environment[task]
    return max(records.ready[environment] - max(records.created[environment], records.release[task]), 0)


def _first_release(records: Records, task: int) -> int:
    return records.release[task] - (records.retrying[task] if len(records.retrying) else 0)


class JobReader:
    """For one window, and the records last read. Jobs count from the rank `skipped` on, in order of arrival."""

    def __init__(self, columns: Columns, ranks: Ints, skipped: int, path_length: Ints) -> None:
        jobs = len(columns.arrival)
        self.graph: Graph = columns.graph
        self.job_start: memoryview = view(columns.job_rows[0], np.int32)
        self.job_tasks: memoryview = view(columns.job_rows[1], np.int32)
        self.family: memoryview = view(columns.family, np.int32)
        self.duration: memoryview = view(columns.duration, np.int64)
        self.waiting_family = columns.waiting_family
        self.rank: memoryview = view(ranks, np.int64)
        self.path_length: memoryview = view(path_length, np.int64)
        self.skipped, self.last_end = skipped, 0
        self.outcome: memoryview = unset(jobs, np.uint8)  # or 0, until each of its tasks has its own
        self.latency: memoryview = unset(jobs, np.int64)  # until that outcome
        self.stay: memoryview = self.latency  # until its last attempt's end
        self.is_cold: memoryview = unset(len(columns.job), np.uint8)  # by task, of the jobs that have an outcome
        self.on_path: memoryview = unset(len(columns.job), np.uint8)
        # Of the counted jobs that have ended well, in as many first places. Others may reorder them.
        self.latencies: Ints = np.empty(jobs, np.int64)
        self.counted_latency: memoryview = self.latencies.data

    def read(self, records: Records, by_family: Any, slowdowns: Highest) -> dict[str, Sequence[float]]:
        """The sums of the jobs that have an outcome. Those of latency are of the counted ones that ended well.

        Each of their tasks adds its duration and its latency to its family's two places in `by_family`.
        """
        counted = last_end = tasks = cold_tasks = counted_cold_tasks = unhindered = 0
        latency = cold_start = execution = overhead = transfer = contention = 0
        sums, slowdown = [], Sum()
        is_simple, has_outcomes = len(self.family) == len(self.rank), len(records.job_outcome) > 0
        self.arrival: memoryview = records.arrival
        failures = self._read_failed(records) if has_outcomes else {}
        for job in range(len(self.rank)):
            if has_outcomes and self.outcome[job] != OK:
                continue
            last = job if is_simple else self._last_task(records, job)
            end = records.end[last]
            if end == NEVER:
                self.outcome[job] = self.latency[job] = 0
                continue
            own = end - self.arrival[job]
            self.outcome[job], self.stay[job] = OK, own
            self.latency[job], last_end, is_counted = own, max(last_end, end), self.rank[job] >= self.skipped
            if is_simple:  # single calls are most of the work in the largest runs, and have no path to follow
                release, size = _first_release(records, job), 1
                cold: int = self._note_task(records, job, is_counted, by_family)
                self.contention = records.contention[job] if len(records.contention) else 0
                self.execution, self.overhead = end - records.start[job] - self.contention, release - self.arrival[job]
                self.cold_start, self.transfer = _cold_wait(records, job) if cold else 0, 0
            else:
                cold, size = 0, self.job_start[job + 1] - self.job_start[job]
                for position in range(self.job_start[job], self.job_start[job + 1]):
                    cold += self._note_task(records, self.job_tasks[position], is_counted, by_family)
                self._walk_back(records, job, last, False)
            cold_tasks += cold
            if not is_counted:
                continue
            if latency + own > _EXACT:
                sums.append((latency, cold_start, execution, overhead, transfer, contention))
                latency = cold_start = execution = overhead = transfer = contention = 0
            latency, cold_start, execution = latency + own, cold_start + self.cold_start, execution + self.execution
            overhead, transfer = overhead + self.overhead, transfer + self.transfer
            contention, tasks, counted_cold_tasks = (
                contention + self.contention,
                tasks + size,
                counted_cold_tasks + cold,
            )
            self.counted_latency[counted] = own
            counted += 1
            if own == self.path_length[job]:
                ratio, unhindered = 1.0, unhindered + 1
            else:
                ratio = 1.0 * own / self.path_length[job]
                slowdown.add(ratio)
            if ratio > slowdowns.floor:
                slowdowns.offer(ratio)
        self.counted, self.last_end = counted, max(last_end, self.last_end) if has_outcomes else last_end
        sums.append((latency, cold_start, execution, overhead, transfer, contention))
        terms: dict[str, Sequence[float]] = dict(zip(SPLIT, zip(*sums, strict=True), strict=True))
        terms["slowdown"], terms["cold tasks"] = (unhindered, *slowdown.terms()), (cold_tasks,)
        terms["counted tasks"], terms["counted cold tasks"] = (tasks,), (counted_cold_tasks,)
        for name, count in failures.items():
            terms[name] = (*terms.get(name, ()), count)
        return terms

    def _read_failed(self, records: Records) -> dict[str, int]:
        """Note each job's outcome, and count what belongs to those that did not end well."""
        calls: memoryview = blank(SKIPPED + 1, np.int64)  # by the outcome of their last attempts
        failed = counted_failed = abandoned = cold = counted_cold = started = 0
        self.stay, self.last_end = unset(len(self.rank), np.int64), 0
        for job in range(len(self.rank)):
            self.outcome[job] = 0 if records.tasks_left[job] else records.job_outcome[job]
            self.latency[job] = records.job_end[job] - self.arrival[job] if self.outcome[job] else 0
            if self.outcome[job] <= OK:
                continue
            is_counted, last_end = self.rank[job] >= self.skipped, records.job_end[job]
            failed, counted_failed = failed + 1, counted_failed + is_counted
            abandoned += is_counted and self.outcome[job] == ABANDONED
            for position in range(self.job_start[job], self.job_start[job + 1]):
                task = self.job_tasks[position]
                has_started = records.start[task] != NEVER
                self.is_cold[task] = has_started and _cold_wait(records, task) > 0
                cold += self.is_cold[task]
                counted_cold += is_counted and self.is_cold[task]
                started += is_counted and has_started
                calls[records.state[task]] += self.family[task] != self.waiting_family
                last_end = max(last_end, records.end[task]) if records.state[task] != SKIPPED else last_end
            self.stay[job], self.last_end = last_end - self.arrival[job], max(self.last_end, last_end)
        counts = {"failed": failed, "counted failed": counted_failed, "abandoned": abandoned, "cold tasks": cold}
        counts |= {"counted cold tasks": counted_cold, "counted tasks": started}
        for outcome in range(OK + 1, SKIPPED + 1):
            counts[f"last {OUTCOMES[outcome - OK]}"] = calls[outcome]
        return counts

    def split(self, records: Records, floor: int, first_rank: int) -> Ints:
        """A row of SPLIT for each ok job that took `floor` or longer, from that rank on. It marks their paths."""
        slow: memoryview = view(np.flatnonzero(np.asarray(self.latency) >= max(floor, 1)), np.int64)
        cells: memoryview = unset(len(SPLIT) * len(slow), np.int64)
        self.on_path = blank(len(self.on_path), np.uint8)
        cell = 0
        for position in range(len(slow)):
            job = slow[position]
            if self.rank[job] >= first_rank and self.outcome[job] == OK:
                self._walk_back(records, job, self._last_task(records, job), True)
                cells[cell], cells[cell + 1], cells[cell + 2] = self.latency[job], self.cold_start, self.execution
                cells[cell + 3], cells[cell + 4], cells[cell + 5] = self.overhead, self.transfer, self.contention
                cell += 6
        return np.asarray(cells)[:cell].reshape(-1, len(SPLIT))

    def sums_from(self, records: Records, floor: int) -> list[float]:
        """The count and the sums of the rows that `split` would give for the counted jobs."""
        count = latency = cold_start = execution = overhead = transfer = contention = 0.0
        for job in range(len(self.rank)):
            if self.latency[job] >= floor and self.rank[job] >= self.skipped and self.outcome[job] == OK:
                self._walk_back(records, job, self._last_task(records, job), False)
                count, latency, cold_start = count + 1, latency + self.latency[job], cold_start + self.cold_start
                execution, overhead = execution + self.execution, overhead + self.overhead
                transfer, contention = transfer + self.transfer, contention + self.contention
        return [count, latency, cold_start, execution, overhead, transfer, contention]

    def marked_tasks(self) -> Flags:
        """Whether each is on a critical path that `split` last followed."""
        return np.asarray(self.on_path).view(bool)

    def waits(
        self, unhindered: Ints, area: Floats, quarter_ends: Sequence[float], batched: range, batch_size: int
    ) -> dict[str, Sequence[float]]:
        """A job's wait is its stay beyond its bound. `saturation.py` says what these sums are for."""
        ends: memoryview[float] = view(np.array(quarter_ends), np.float64)
        bound: memoryview = view(unhindered, np.int64)
        weight: memoryview[float] = view(area, np.float64)
        overdue: memoryview[float] = blank(len(ends), np.float64)
        weighted_overdue: memoryview[float] = blank(len(ends), np.float64)
        first_batched, weighted, squares = batched.start, 0.0, Sum()
        batches = [Sum() for _ in range(len(batched) // batch_size)]
        for job in range(len(self.rank)):
            wait = 1.0 * (self.stay[job] - bound[job]) if self.outcome[job] else 0.0
            if wait <= 0:
                continue
            weighted += wait * weight[job]
            if self.rank[job] >= first_batched:
                squares.add(wait * wait)
                _add_to(batches[(self.rank[job] - first_batched) // batch_size], wait)
            due, done = 1.0 * (self.arrival[job] + bound[job]), 1.0 * (self.arrival[job] + self.stay[job])
            for quarter in range(len(ends)):
                if due < ends[quarter]:
                    overdue[quarter] += min(done, ends[quarter]) - due
                    weighted_overdue[quarter] += (min(done, ends[quarter]) - due) * weight[job]
        terms: dict[str, Sequence[float]] = {"weighted wait": (weighted,), "squared wait": squares.terms()}
        for number, total in enumerate(batches):
            terms[f"batch {number}"] = total.terms()
        for quarter in range(len(ends)):
            terms[f"overdue {quarter}"] = (overdue[quarter],)
            terms[f"weighted overdue {quarter}"] = (weighted_overdue[quarter],)
        return terms

    def _note_task(self, records: Records, task: int, is_counted: bool, by_family: Any) -> bool:
        """Returns whether it was cold."""
        release, family = records.release[task], self.family[task]
        if is_counted:
            by_family[2 * family] += self.duration[task]
            by_family[2 * family + 1] += records.end[task] - _first_release(records, task)
        is_cold = records.start[task] > release and _cold_wait(records, task) > 0
        self.is_cold[task] = is_cold
        return is_cold

    def _last_task(self, records: Records, job: int) -> int:
        last = self.job_tasks[self.job_start[job]]
        for position in range(self.job_start[job] + 1, self.job_start[job + 1]):
            if records.end[self.job_tasks[position]] > records.end[last]:
                last = self.job_tasks[position]
        return last

    def _walk_back(self, records: Records, job: int, task: int, marks: bool) -> None:
        """From each task to the parent that ended last. The parts cover the time between their ends exactly."""
        running = cold_start = overhead = transfer = contention = 0
        while task >= 0:
            if marks:
                self.on_path[task] = True
            running += records.end[task] - records.start[task]
            cold_start += _cold_wait(records, task) if self.is_cold[task] else 0
            transfer += records.transfer[task] if len(records.transfer) else 0
            contention += records.contention[task] if len(records.contention) else 0
            latest = -1
            for edge in range(self.graph.parent_start[task], self.graph.parent_start[task + 1]):
                if latest < 0 or records.end[self.graph.parents[edge]] > records.end[latest]:
                    latest = self.graph.parents[edge]
            overhead += _first_release(records, task) - (self.arrival[job] if latest < 0 else records.end[latest])
            task = latest
        self.execution, self.cold_start = running - transfer - contention, cold_start
        self.overhead, self.transfer, self.contention = overhead, transfer, contention


def fairness(by_family: Any, waiting_family: int) -> float:
    """Jain's index of the functions' durations ÷ latencies, from what `read` added up."""
    count = total = squares = 0.0
    for family in range(len(by_family) // 2):
        if by_family[2 * family] and family != waiting_family:
            pace = by_family[2 * family] / by_family[2 * family + 1]
            count, total, squares = count + 1, total + pace, squares + pace * pace
    return min(total * total / (count * squares), 1.0) if count else 1.0


def _add_to(total: Sum, value: float) -> None:
    total.add(value)
