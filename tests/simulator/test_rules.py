"""The engine against the written rules: worked examples, a literal simulator and a schedule checker."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from coldchain import Instance, Policy, schedule, simulate
from coldchain.simulator.policy import PARTS
from coldchain.simulator.schedulers.routes import hashed_routes, pairwise_coprime_steps, paper_routes
from tests.support.checker import violations
from tests.support.instances import calls, instance_of, tangle
from tests.support.literal import Literal

BLOCKING = [
    (0, 0, "A", 0, 10, 1, 0, []),
    (0, 1, "B", 0, 1, 3, 0, [0]),
    (1, 0, "C", 0, 1, 1, 0, []),
    (1, 1, "B", 0, 1, 3, 0, [0]),
]
CHAIN = [(0, 0, "A", 0, 3, 1, 10, []), (0, 1, "B", 0, 4, 1, 10, [0])]
TIMER = [(0, 0, "A", 0, 2, 3, 6, []), (1, 0, "B", 0, 1, 2, 1, []), (2, 0, "A", 1, 1, 3, 6, [])]
PAPER = list(
    product(
        ["fifo", "ef", "sjf", "sw", "rt"],
        ["lru", "min-time", "min-family"],
        ["nowait", "wait"],
        ["def", "start", "stbr"],
    )
)


@pytest.mark.parametrize(
    ("instance", "capacity", "keep_alive", "policy", "latencies"),
    [
        (instance_of(BLOCKING), 5, None, "fifo", [11, 2]),
        (instance_of(BLOCKING), 5, None, "fifo+start", [11, 12]),
        (instance_of(CHAIN), 2, None, "fifo", [27]),
        (instance_of(CHAIN), 2, None, "fifo+start", [17]),
        (calls([0, 3, 3], 2, 10), 3, None, "fifo", [12, 12, 12]),
        (calls([0, 3, 3], 2, 10), 3, None, "fifo+wait", [12, 11, 12]),
        (calls([0, 71, 133], 2, 10), 1, 60, "fifo", [12, 2, 12]),
        (instance_of(TIMER), 4, None, "fifo+wait", [8, 10, 16]),
    ],
)
def test_worked_examples(instance, capacity, keep_alive, policy, latencies):
    run = schedule(instance, machines=1, capacity=capacity, policy=policy, keep_alive=keep_alive)
    assert list(run.jobs["latency"]) == latencies


def assert_same(run, literal):
    expected = [(literal.where[x].number, literal.end[x]) for x in range(len(literal.tasks))]
    assert list(zip(run.tasks["environment"], run.tasks["end"], strict=True)) == expected, run
    made = [
        (e.family, e.machine, e.created, None if pd.isna(e.removed) else e.removed)
        for e in run.environments.itertuples()
    ]
    assert made == [(e.family, e.machine, e.created, e.removed) for e in literal.environments], run


@pytest.mark.parametrize("seed", range(30))
def test_the_papers_90_policies_equal_the_literal_simulator(seed):
    instance, cluster = tangle(seed)
    frame = instance.to_frame()
    assert len(PAPER) == 90
    for parts in PAPER:
        assert_same(schedule(instance, policy="+".join(parts), **cluster), Literal(frame, **cluster).run(*parts))


@given(
    st.integers(0, 10**6),
    st.sampled_from(["fifo", "ef", "sjf", "sw", "rt", "critical-path", "learned"]),
    st.sampled_from(PAPER),
    st.sampled_from(list(PARTS["placement"])),
)
def test_further_parts_equal_the_literal_simulator(seed, order, paper, placement):
    instance, cluster = tangle(seed)
    for dependencies in ("jit", paper[3]):
        parts = order, paper[1], paper[2], dependencies, placement
        assert_same(
            schedule(instance, policy="+".join(parts), **cluster), Literal(instance.to_frame(), **cluster).run(*parts)
        )


@pytest.mark.parametrize("seed", [2, 8, 28, 356])
def test_learned_hears_of_the_ends_of_one_moment_by_environment(seed):
    instance, cluster = tangle(seed)
    literal = Literal(instance.to_frame(), **cluster).run("learned", "lru", "nowait", "def")
    assert_same(schedule(instance, policy="learned", **cluster), literal)


@pytest.mark.parametrize("seed", range(150))
def test_thriftys_parts_equal_the_literal_simulator(seed):
    instance, cluster = tangle(seed, tick=10)
    frame = instance.to_frame()
    for parts in ("fifo greedy-dual nowait def", "sw lru patient start", "rt greedy-dual patient ahead"):
        assert_same(
            schedule(instance, policy=parts.replace(" ", "+"), **cluster), Literal(frame, **cluster).run(*parts.split())
        )
    # A family's standing keeps the mean duration that it was worked out with, so here that mean never moves.
    frame["arrival" if seed % 2 else "duration"] = 16
    for parts in ("payoff lru nowait def", "payoff greedy-dual patient ahead"):
        run = schedule(Instance.from_frame(frame), policy=parts.replace(" ", "+"), **cluster)
        assert_same(run, Literal(frame, **cluster).run(*parts.split()))


@pytest.mark.parametrize(("policy", "draw"), [("ow", paper_routes), ("openwhisk", hashed_routes)])
@given(seed=st.integers(0, 10**6))
def test_openwhisk_policies_equal_the_literal_simulator(policy, draw, seed):
    instance, cluster = tangle(seed)
    frame = instance.to_frame()
    routes = draw(seed, np.full(frame["family"].nunique(), -1), cluster["machines"])
    literal = Literal(frame, **cluster).run_openwhisk(
        routes, routes.fallbacks(len(frame)), faithful=policy == "openwhisk"
    )
    assert_same(schedule(instance, policy=policy, seed=seed, **cluster), literal)


def test_openwhisk_steps_are_the_greedy_pairwise_coprime_list():
    assert [list(pairwise_coprime_steps(machines)) for machines in (1, 2, 9, 10)] == [[1], [1], [1, 2, 5, 7], [1, 3, 7]]


@pytest.mark.parametrize("knowledge", ["exact", "family-mean"])
@given(st.integers(0, 10**6))
def test_a_run_is_not_affected_by_the_runs_before_it(knowledge, seed):
    instance, cluster = tangle(seed)
    policies = ["thrifty", "ef+wait+stbr", "openwhisk", "learned+greedy-dual+jit", "ow", "sw+min-family+wait"]
    forwards, backwards = (
        simulate(instance, policies=p, knowledge=knowledge, **cluster) for p in (policies, policies[::-1])
    )
    pd.testing.assert_frame_equal(forwards, backwards[::-1].reset_index(drop=True))


def broken_rules(instance, run):
    platform = {"machines": [{"count": run.metadata["machines"], "memory": run.metadata["capacity"]}]}
    return violations(instance.to_frame(), run.tasks, run.environments, platform)


@pytest.mark.parametrize("seed", range(3))
def test_the_checker_passes_every_policy_of_the_paper(seed):
    instance, cluster = tangle(100 + seed)
    for policy in Policy.paper():
        assert broken_rules(instance, schedule(instance, policy=policy, **cluster)) == set()


@pytest.mark.parametrize("knowledge", ["exact", "family-mean"])
@given(st.integers(0, 10**6), st.tuples(*(st.sampled_from(list(parts)) for parts in PARTS.values())))
def test_every_mix_of_parts_is_valid_and_respects_the_bounds(knowledge, seed, parts):
    assume("kpa" not in parts or {"histogram", "round-robin"}.isdisjoint(parts))  # those mixes are refused
    instance, cluster = tangle(seed, tick=60_000_000, time_unit="us")
    cluster["keep_alive"] = None if cluster["keep_alive"] is None else f"{cluster['keep_alive']}min"
    policies = ["+".join(parts), "thrifty", "openwhisk"]
    for policy in policies:
        run = schedule(instance, policy=policy, knowledge=knowledge, **cluster)
        assert broken_rules(instance, run) == set()
        split = run.jobs[["queueing", "cold_start", "execution"]]
        assert (split >= 0).all(axis=None)
        assert list(split.sum(axis=1)) == list(
            run.tasks.groupby("job", sort=False)["end"].max() - run.jobs["arrival"].to_numpy()
        )
    results = simulate(instance, policies=[*policies, "paper"], knowledge=knowledge, warmup=seed % 3 / 4, **cluster)
    assert (results["mean"] >= results["mean_bound"]).all()
    assert (results["p95"] >= results["p95_bound"]).all()


@pytest.mark.parametrize(
    ("kind", "table", "row", "changes"),
    [
        ("precedence", "tasks", 1, {"start": 12, "end": 16}),
        ("places", "tasks", 2, {"environment": 0}),
        ("setup", "tasks", 0, {"start": 9, "end": 12}),
        ("work", "tasks", 1, {"end": 16}),
        ("machine", "tasks", 0, {"machine": 1}),
        ("cold", "tasks", 0, {"cold": False}),
        ("coverage", "tasks", 0, {"task": 7}),
        ("family", "environments", 0, {"family": "B"}),
        ("removal", "environments", 0, {"removed": 12}),
        ("memory", "environments", 2, {"created": 0, "ready": 10}),
    ],
)
def test_the_checker_rejects_each_kind_of_broken_schedule(kind, table, row, changes):
    instance = instance_of([*CHAIN, (1, 0, "A", 0, 3, 1, 10, []), (2, 0, "C", 50, 1, 2, 0, [])])
    run = schedule(instance, machines=1, capacity=2, policy="fifo+wait+start")
    assert broken_rules(instance, run) == set()
    for column, value in changes.items():
        getattr(run, table).loc[row, column] = value
    assert kind in broken_rules(instance, run)
