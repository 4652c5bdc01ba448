import itertools
import random

import networkx as nx
import pytest

from coldchain import ingest
from tests.support.google_trace import FINISH, SUBMIT, job_event, run_events, write_2011

END = 50_000


def test_real_pipelines_are_found_at_a_low_false_discovery_rate(google):
    findings = google.metadata["findings"]
    assert findings["linked_pairs"] >= 55
    assert findings["false_discovery_rate"] < 0.05
    assert findings["share_of_runs_in_workflows"] == pytest.approx(0.004, abs=0.001)
    assert google.metadata["origins"]["parents"] == "inferred"
    assert all(nx.is_directed_acyclic_graph(workflow) for workflow in google.workflows())


class Trace:
    def __init__(self, seed):
        self.rng, self.events, self.ids = random.Random(seed), [], itertools.count(1)

    def job(self, family, user, submit, length):
        job = next(self.ids)
        self.events += [
            job_event(submit, job, SUBMIT, family, user),
            job_event(submit + length, job, FINISH, family, user),
        ]
        return submit + length

    def add_independent_jobs(self):
        rng = self.rng
        for family in range(20):
            for _ in range(100):
                self.job(f"random-{family}", f"user-{family % 3}", rng.uniform(700, END), rng.expovariate(1 / 100))
        for _ in range(9000):  # so frequent that one has nearly always just finished
            self.job("chatty", "busy", rng.uniform(700, END), 3)
        for _ in range(60):
            self.job("bystander", "busy", rng.uniform(700, END), 500)
        for user, (period, jitter) in enumerate(itertools.product((60, 300, 1800), (0, 0.3, 2))):
            for tick in range(700, END, period):  # two timers, the second always just after the first's job ends
                self.job(f"first-{user}", f"timer-{user}", tick + rng.uniform(0, jitter), 20 + rng.uniform(0, jitter))
                if rng.random() < 0.9:
                    self.job(f"second-{user}", f"timer-{user}", tick + 25 + rng.uniform(0, jitter), 15)

    def mine(self, tmp_path):
        return ingest(
            "google-2011", write_2011(tmp_path / "t", run_events(1, 0, 700, 710), self.events, 10), tmp_path / "p"
        )


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_found_among_independent_jobs_periodic_ones_included(tmp_path, seed):
    trace = Trace(seed)
    trace.add_independent_jobs()
    assert trace.mine(tmp_path).links().empty


def test_planted_pipelines_are_found_and_cycles_are_broken(tmp_path):
    trace = Trace(7)
    trace.add_independent_jobs()

    def after(time, family, user):
        return trace.job(family, user, time + trace.rng.uniform(0.5, 3), trace.rng.uniform(30, 200))

    for tick in range(700, END - 1000, 900):  # the head is on a timer, and the rest follow it
        extracted = after(tick, "extract", "user-0")
        after(after(extracted, "transform", "user-0"), "load", "user-0")
        after(extracted, "audit", "user-0")
    time = 700
    for _ in range(30):
        time = after(after(time, "ping", "looper"), "pong", "looper")
    profile = trace.mine(tmp_path)
    links = profile.links()
    assert set(zip(links["parent"], links["child"], links["kept"], strict=True)) == {
        ("extract", "transform", True),
        ("transform", "load", True),
        ("extract", "audit", True),
        ("ping", "pong", True),
        ("pong", "ping", False),
    }
    assert profile.metadata["findings"]["links_dropped_for_cycles"] == 29
    assert sorted(map(len, profile.workflows())) == [2, 4]
