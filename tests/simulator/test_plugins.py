"""What users' rules can do and see."""

import math
import runpy

import pandas as pd
import pytest

import coldchain
from coldchain import ColdchainError, Scaler, schedule, simulate
from tests.support.instances import calls, instance_of
from tests.support.manual import ROOT

S = 1_000_000


def test_a_rule_hears_of_starts_failures_and_setups_and_hands_back_figures():
    heard = []

    class Listener(Scaler):
        def task_started(self, task, cluster):
            heard.append((cluster.now, "started", task.attempt))

        def task_failed(self, task, outcome, cluster):
            heard.append((cluster.now, outcome, cluster.machines[0].speed))

        def environment_ready(self, environment, cluster):
            heard.append((cluster.now, "ready", environment.number))

        def gathered_figures(self):
            return {"heard": len(heard)}

    platform = {"machines": [{"memory": 1, "speed": 0.5}], "calls": {"timeout": 8, "retries": 1, "backoff": 5}}
    results = simulate(calls([0], 10, 2), platform=platform, policies=["fifo", Listener])
    assert sorted(heard) == [
        (2, "ready", 0),
        (2, "started", 0),
        (10, "timeout", 0.5),
        (15, "started", 1),
        (23, "timeout", 0.5),
    ]
    assert math.isnan(results["heard"][0]) and results["heard"][1] == 5
    Listener.gathered_figures = lambda self: {"p95": 1}
    with pytest.raises(ColdchainError, match="cannot call a figure 'p95'"):
        simulate(calls([0], 10, 2), platform=platform, policies=Listener)


def test_a_rule_starts_an_environment_with_its_own_setup():
    class Layers(coldchain.Router):
        def route(self, task, cluster):
            return cluster.start(task.family, setup=3)

    row = simulate(calls([0], 10, 50), platform={}, policies=Layers).iloc[0]
    assert (row["mean"], row["cold_starts"]) == (13, 1) and pd.isna(row["mean_bound"])


def test_the_example_that_shares_containers():
    borrower = runpy.run_path(str(ROOT / "examples" / "sharing.py"))["Borrower"]
    rows = [(job, 0, name, at * S, S, 1, 10 * S, []) for job, (name, at) in enumerate([("A", 0), ("B", 20), ("C", 60)])]
    run = schedule(instance_of(rows, time_unit="us"), platform={}, policy=borrower)
    assert list(run.jobs["latency"] / S) == [11, 11, 2] and run.metadata["figures"] == {"borrowed": 1}
    assert run.environments["converted_from"].tolist() == [pd.NA, pd.NA, 0] and run.environments["removed"][0] == 60 * S
    row = simulate(instance_of(rows, time_unit="us"), platform={}, policies=borrower).iloc[0]
    assert (row["cold_starts"], row["conversions"], row["cold_tasks"]) == (2, 1, 3)


def choices(jobs=20):
    """A, then B or C by turns, then D."""
    steps = [(job, task, name) for job in range(jobs) for task, name in enumerate(["A", "BC"[job % 2], "D"])]
    return instance_of([(job, task, name, 1000 * job, 20, 1, 10, [task - 1][:task]) for job, task, name in steps])


@pytest.mark.parametrize("policy", ["orion", "start", "jit", "thrifty"])
def test_with_hidden_branches_nothing_is_prepared_behind_a_choice_until_it_is_made(policy):
    def cold(knowledge):
        run = schedule(choices(), platform={}, keep_alive=100, policy=policy, knowledge=knowledge)
        return set(run.tasks.loc[run.tasks["cold"], "function"])

    assert cold("exact") == {"A"}
    assert cold("hidden-branches") == cold("Family-Mean + hidden_branches") == {"A", "B", "C"}


def test_nor_can_a_users_rule_see_behind_it():
    seen = {}

    class Peeker(coldchain.Order):
        def key(self, task):
            seen[task.family.name] = len(task.children), len(task.graph()), task.remaining_work, task.remaining_path
            return 0

    simulate(choices(2), platform={}, policies=Peeker, knowledge="hidden-branches")
    assert seen == {"A": (0, 1, 20, 20), "B": (1, 3, 40, 40), "C": (1, 3, 40, 40), "D": (0, 3, 20, 20)}
