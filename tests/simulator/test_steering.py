"""Users' routers and scalers, the built-in ones, and what they may know."""

import random
import runpy
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import coldchain
from coldchain import ColdchainError, ColdchainWarning, Instance, Policy, Router, Scaler, schedule, simulate
from coldchain.simulator.plugins import controller
from coldchain.simulator.policy import PARTS
from tests.support.checker import violations
from tests.support.instances import calls, crowd, instance_of
from tests.support.platforms import random_case

EXAMPLES = Path(__file__).parents[2] / "examples"
S = 1_000_000


def latencies(instance, policy, **options):
    return list(schedule(instance, policy=policy, **({"platform": {}} | options)).jobs["latency"])


def rule(*bases, **members):
    return type("Mine", bases, members)


class Whimsical(Router, Scaler):
    """Does whatever is legal, at random."""

    interval = 3

    def __init__(self):
        self.rng = random.Random(0)

    def route(self, task, cluster):
        return self.rng.choice([None, self.ANYWHERE, *cluster.environments(task.family)])

    def tick(self, cluster):
        family = self.rng.choice(cluster.families)
        cluster.start(family, self.rng.choice([None, *cluster.machines]), evict=self.rng.random() < 0.5)
        for environment in cluster.environments(self.rng.choice(cluster.families)):
            if not environment.is_permanent and self.rng.random() < 0.3:
                cluster.remove(environment)


@pytest.mark.parametrize("first_seed", range(0, 240, 40))
def test_the_checker_passes_every_router_and_scaler_with_any_other_parts(first_seed):
    checked = 0
    for seed in range(first_seed, first_seed + 40):
        instance, platform = random_case(seed, draws=True)
        rng, has_machines = random.Random(seed), bool(platform["machines"])
        parts = [rng.choice(list(PARTS[name])) for name in ("order", "eviction", "waiting", "dependencies", "reuse")]
        routers = list(PARTS["routing"]) if has_machines else ["usual", "quickest", "activator"]
        policies = [Policy(*parts, rng.choice(routers), rng.choice(["on-demand", "orion"])), Policy(*parts, Whimsical)]
        policies += ["steady", *[f"{rng.choice(['ow', 'openwhisk'])}+{parts[1]}"] * has_machines]
        for policy in policies:
            try:
                run = schedule(instance, platform=platform, policy=policy, knowledge=rng.choice(["exact", "noisy:1"]))
            except ColdchainError as error:
                assert "minimum" in str(error) or "of memory" in str(error) or "one machine" in str(error)
                break
            assert not violations(instance.to_frame(), run.tasks, run.environments, platform), (seed, policy)
            checked += 1
    assert checked > 60


@pytest.mark.parametrize(
    "policy", ["knative", "knative+sjf+wait+jit", "openwhisk+histogram+greedy-dual", "ow+histogram"]
)
def test_and_those_that_need_real_time(policy):
    for seed in range(6):
        instance, cluster = crowd(seed)
        platform = {"machines": [{"count": cluster["machines"], "memory": cluster["capacity"]}]}
        platform["environments"] = {"concurrency": [1, 2, 4, "unlimited"][seed % 4], "maximum": 3}
        run = schedule(instance, platform=platform, policy=policy)
        assert not violations(instance.to_frame(), run.tasks, run.environments, platform)
        assert simulate(instance, platform=platform, policies=policy, chunk=1)["mean"][0] == run.jobs["latency"].mean()


class PlainHermod(Router):
    def route(self, task, cluster):
        warm = {environment.machine for environment in cluster.environments(task.family) if environment.has_place}
        able = [m for m in cluster.machines if m.number in warm or m.unused + m.idle >= task.family.memory]

        def merit(machine):
            standing = (1, machine.tasks > 0) if machine.load < machine.cores else (0, -machine.load / machine.cores)
            return standing, machine.number in warm

        return max(able, key=merit, default=None)


@pytest.mark.parametrize("parts", ["fifo", "sjf+min-time+wait+jit"])
def test_a_router_in_python_gives_the_schedule_of_the_built_in_one(parts):
    instance = coldchain.generate(tasks=1500, families=30, setup="2-9", length="1-5", rate="0.45", cv=3, cpu="1")
    platform = {"machines": [{"count": 4, "memory": 30, "cores": 2}, {"count": 2, "memory": 20, "cores": 1}]}
    ours, theirs = (schedule(instance, platform=platform, policy=Policy(parts, by)) for by in ("hermod", PlainHermod))
    assert ours.tasks.equals(theirs.tasks) and ours.environments.equals(theirs.environments)
    assert ours.tasks["contention"].any() and ours.environments["removed"].notna().any()


def test_a_router_can_wait_set_a_timer_and_join_a_full_environments_line():
    class Batcher(Router):
        def route(self, task, cluster):
            if task.now < task.arrival + 5:
                return cluster.wake_in(task.arrival + 5 - task.now)
            return (*cluster.environments(task.family), cluster.machines[0])[0]

    assert latencies(calls([0, 1], 10, 2), Batcher) == [17, 26]
    line = rule(Router, route=lambda self, task, cluster: (*cluster.environments(task.family), self.ANYWHERE)[0])
    run = schedule(calls([0, 1, 1], 10, 2), machines=1, capacity=1, policy=Policy(line, "sjf"))
    assert list(run.tasks["start"]) == [2, 12, 22]


def test_a_scaler_can_start_remove_and_forbid():
    class Shifts(Scaler):
        interval, on_demand = 10, False

        def tick(self, cluster):
            for environment in cluster.environments("f"):
                cluster.remove(environment)
            if cluster.queue("f"):
                cluster.start("f")

    run = schedule(calls([0, 0, 0], 6, 3), platform={}, policy=Shifts)
    assert list(run.tasks["start"]) == [3, 9, 13]
    assert run.environments[["created", "removed"]].head(1).to_numpy().tolist() == [[0, 15]]


def test_greedy_dual_gives_a_prewarmed_environment_the_clock_of_its_own_setup():
    class Once(Scaler):
        interval = 70

        def tick(self, cluster):
            if cluster.now == 70:
                cluster.start("dear", evict=True)

    setups = [("dear", 0, 6), ("b", 20, 4), ("c", 40, 4), ("d", 60, 5), ("e", 100, 4), ("dear", 120, 6)]
    rows = [(job, 0, family, at, 1, 1, setup, []) for job, (family, at, setup) in enumerate(setups)]
    run = schedule(instance_of(rows), machines=1, capacity=2, policy=Policy("greedy-dual", Once))
    # At 100, d has 6 + 5. The new one has 8 + 6, and would have 4 + 6 on the clock of c, which it replaced.
    assert not run.tasks["cold"].iloc[-1]


def test_openwhisk_counts_a_prewarmed_environment_as_used_when_its_setup_ends():
    minutes = [("f", 30 * call) for call in range(40)] + [("g", 30 * 39 + 10), ("h", 30 * 39 + 28), ("f", 30 * 40)]
    rows = [(job, 0, family, at * 60 * S, 1000, 1, S, []) for job, (family, at) in enumerate(minutes)]
    run = schedule(instance_of(rows, time_unit="us"), machines=1, capacity=2, policy="openwhisk+histogram")
    assert list(run.tasks["cold"].iloc[-4:]) == [False, True, True, False]


@pytest.mark.parametrize(
    ("policy", "machine", "warning"),
    [("hermod", {}, "sees none"), ("bounded-hash+best-fit", {"cores": 2}, "placement .* is not asked")],
)
def test_a_part_that_can_have_no_effect_is_warned_of(policy, machine, warning):
    with pytest.warns(ColdchainWarning, match=warning):
        simulate(calls([0], 1, 1), platform={"machines": [{"count": 2, "memory": 4, **machine}]}, policies=policy)


def test_a_rule_sees_the_queue_the_dag_the_load_and_extra_columns():
    seen = {}

    def route(self, task, cluster):
        if task.number == 1:
            (parent,), (child,), machine = task.parents, task.children, cluster.machines[0]
            seen.update(
                parent=(parent.machine, parent.end, parent.duration, parent.columns["tenant"]),
                child=(child.machine, child.end, child.duration, child.release, child.remaining_path),
                edges=sorted(task.graph().edges),
                queue=[waiting.number for waiting in cluster.queue()],
                machine=(machine.cores, machine.load, machine.tasks),
                in_flight=cluster.in_flight("b"),
            )
        return None if task.number == 4 and task.now < 9 else self.ANYWHERE

    rows = [(0, 0, "a", 0, 4, 1, 0, []), (0, 1, "b", 0, 2, 1, 0, [0]), (0, 2, "b", 0, 7, 1, 0, [1])]
    rows += [(1, 0, "a", 0, 20, 1, 0, []), (2, 0, "b", 1, 9, 1, 0, [])]
    frame = instance_of(rows).to_frame().assign(tenant=list("vwxyz"), cpu=0.5)
    platform = {"machines": [{"memory": 9, "cores": 4}]}
    simulate(Instance.from_frame(frame), platform=platform, policies=rule(Router, route=route), knowledge="family-mean")
    assert seen == {
        "parent": (0, 4, 4, "v"),
        "child": (None, None, 6, None, 6),
        "edges": [(0, 1), (1, 2)],
        "queue": [4],
        "machine": (4, 0.5, 1),
        "in_flight": 2,
    }


def _remove_twice(self, cluster):
    environment = cluster.start("a")
    cluster.remove(environment)
    cluster.remove(environment)


@pytest.mark.parametrize(
    ("base", "members", "message"),
    [
        (Router, {"route": lambda self, task, cluster: 0}, r"Mine.route returned 0, but must return an environment"),
        (Router, {"route": lambda self, task, cluster: None}, r"Mine.route left 2 tasks waiting"),
        (Router, {"route": lambda self, task, cluster: cluster.wake_in(1)}, r"In Mine.route .*would never end"),
        (Router, {"route": lambda self, task, cluster: cluster.wake_in(0)}, r"In Mine.route .*above 0"),
        (Router, {"route": lambda self, task, cluster: cluster.remove(cluster.start("a"))}, r"route .*Only a Scaler"),
        (Router, {"route": lambda self, task, cluster: cluster.machines[1]}, r"Mine.route sent task 1 .*too little"),
        (
            Router,
            {"route": lambda self, task, cluster: (*cluster.environments("a"), self.ANYWHERE)[0]},
            r"Mine.route sent task 1 .*is of 'a', not of 'b'",
        ),
        (Scaler, {"tik": print}, r"Mine has none of a scaler's methods"),
        (Scaler, {"tick": lambda *_: 0, "interval": 0}, r"Mine.interval: It must be above 0"),
        (Scaler, {"tick": lambda *_: 0, "interval": "2s"}, r"Mine.interval: .*abstract units"),
        (Scaler, {"tick": lambda *_: 0, "on_demand": False}, r"Mine.tick .*left 2 tasks waiting"),
        (Scaler, {"tick": lambda *_: 0, "on_demand": False, "interval": 1}, r"Mine.tick keeps the run from ending"),
        (Scaler, {"tick": _remove_twice, "interval": 1}, r"In Mine.tick \(.*test_steering.py, line \d+\): .* removed"),
        (Scaler, {"joined": lambda self, task, cluster: cluster.start("c")}, r"In Mine.joined .*Unknown family 'c'"),
        (Scaler, {"ended": lambda self, task, cluster: 1 / 0}, r"Mine.ended raised ZeroDivisionError"),
    ],
)
def test_a_mistake_is_named_by_its_method(monkeypatch, base, members, message):
    monkeypatch.setattr(controller, "_MOST_STUCK", 50)
    instance = instance_of([(0, 0, "a", 0, 3, 1, 1, []), (1, 0, "b", 0, 3, 1, 1, [])])
    platform = {"machines": [{"memory": 9}, {"memory": 1}]}
    with pytest.raises(ColdchainError, match=message):
        simulate(instance, platform=platform, policies=rule(base, **members))


@pytest.mark.parametrize("time", ["10min", timedelta(minutes=10), 600 * S])
def test_a_lifetime_can_have_a_unit(time):
    instance = calls([0, 600 * S, 1202 * S], 1, S, time_unit="us")
    assert latencies(instance, rule(coldchain.KeepAlive, lifetime=lambda *_: time)) == [S + 1, 1, S + 1]


def test_a_lifetime_that_looks_like_seconds_is_warned_of():
    with pytest.warns(ColdchainWarning, match='counts microseconds. For seconds, write "600s"'):
        latencies(calls([0], 1, 1, time_unit="us"), rule(coldchain.KeepAlive, lifetime=lambda *_: 600))


def test_openwhisk_takes_an_eviction_and_a_keep_alive():
    rows = [(0, 0, "dear", 0, 1, 1, 9, []), (1, 0, "cheap", 10, 1, 1, 1, []), (2, 0, "new", 20, 1, 1, 1, [])]
    instance, cluster = instance_of([*rows, (3, 0, "dear", 30, 1, 1, 9, [])]), {"machines": 1, "capacity": 2}
    brief = Policy("openwhisk+min-time", rule(coldchain.KeepAlive, lifetime=lambda *_: 15))
    assert [latencies(instance, p, **cluster)[3] for p in ("openwhisk", "openwhisk+min-time", brief)] == [10, 1, 10]
    assert brief.name == "openwhisk+min-time+Mine"


def test_orion_has_later_stages_ready_in_time_and_no_sooner():
    instance = instance_of([(0, task, "abc"[task], 0, 20, 1, 5, [task - 1] * (task > 0)) for task in range(3)])
    run = schedule(instance, platform={}, policy="orion")
    assert list(run.environments["created"]) == [0, 20, 40] and list(run.jobs["latency"]) == [65]


def test_edf_goes_by_the_deadline_or_else_by_the_earliest_end():
    instance = instance_of([(job, 0, "f", 0, duration, 1, 0, []) for job, duration in enumerate((5, 3, 4))])
    dated = Instance.from_frame(instance.to_frame().assign(deadline=[1, 50, None]))
    assert [latencies(one, "edf", machines=1, capacity=1) for one in (instance, dated)] == [[12, 3, 7], [5, 12, 9]]


def test_a_hedge_takes_whichever_is_free_first():
    rows = [(job, 0, "f", at, duration, 1, 10, []) for job, (at, duration) in enumerate([(0, 2), (11, 90), (13, 1)])]
    instance = instance_of(rows)
    assert latencies(instance, "fifo") == [12, 100, 1]
    assert latencies(instance, "hedge") == [12, 91, 9]


def test_on_cores_the_routers_differ_as_their_papers_say():
    instance = coldchain.generate(
        "bundled:azure-2019", tasks=20_000, length="1", rate="60/s", cpu="1", median_duration="100ms"
    )
    cores = round(instance.to_frame()["duration"].mean() / S * 60 / 0.4 / 12, 1)
    platform = {"machines": [{"count": 12, "memory": "64GiB", "cores": cores}]}
    runs = {
        name: schedule(instance, platform=platform, policy=name) for name in ("fifo", "ow", "hermod", "bounded-hash")
    }
    mean = {name: run.jobs["latency"].mean() for name, run in runs.items()}
    assert max(mean["hermod"], mean["bounded-hash"]) < 0.8 * min(mean["ow"], mean["fifo"])
    assert runs["hermod"].tasks["machine"].nunique() <= runs["bounded-hash"].tasks["machine"].nunique()
    assert len(runs["bounded-hash"].environments) < len(runs["hermod"].environments)


def test_near_inputs_fetches_less():
    instance = coldchain.generate(tasks=2000, families=5, length="5", rate="0.05", output_size="20")
    platform = {"machines": [{"count": 8, "memory": 60}], "calls": {"bandwidth": 1}}
    spread, near = simulate(instance, platform=platform, policies=["least-loaded", "least-loaded+near-inputs"])[
        "mean_transfer"
    ]
    assert near < spread / 10


@pytest.mark.parametrize(
    ("name", "column", "most"),
    [("autoscaler", "idle_memory_time", 0.6), ("prewarmer", "cold_tasks", 0.8), ("dag_router", "mean_transfer", 0.5)],
)
def test_each_example_has_its_effect(monkeypatch, name, column, most):
    results = []
    monkeypatch.setattr(
        coldchain, "simulate", lambda *given, **more: results.append(simulate(*given, **more)) or results[0]
    )
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    without, with_it = results[0][column]
    assert with_it < most * without
    assert len((EXAMPLES / f"{name}.py").read_text().splitlines()) < 40


class TestKnowledge:
    def told(self, instance, knowledge, **options):
        seen = {}
        order = rule(coldchain.Order, key=lambda _, task: seen.setdefault(task.number, task).duration)
        simulate(instance, platform={}, policies=order, knowledge=knowledge, **options)
        return np.array([seen[number].duration for number in range(len(instance))]), seen[0].family.mean_duration

    def test_noise_is_lognormal_and_follows_the_seed_alone(self):
        instance = calls(range(4000), S, 0)
        told, mean = self.told(instance, "noisy:0.5")
        assert (np.log(told / S).mean(), np.log(told / S).std()) == pytest.approx((0, 0.5), abs=0.02)
        assert mean == round(told.mean())
        assert (told == self.told(instance, "noisy:0.5", chunk=900)[0]).all()
        assert (told != self.told(instance, "noisy:0.5", seed=1)[0]).mean() > 0.99

    def test_a_column_holds_the_users_predictions(self):
        frame = calls([0, 0], S, 0).to_frame().assign(guess=[5, 7], guess_ms=[2, 0], text=["1s", "3 ms"])
        instance = Instance.from_frame(frame, time_unit="us")
        told = [list(self.told(instance, f"column:{name}")[0]) for name in ("guess", "Guess_ms", "text")]
        assert told == [[5, 7], [2000, 1], [S, 3000]]

    def test_perfect_predictions_and_no_noise_are_exact_knowledge(self):
        frame = crowd(1)[0].to_frame()
        instance = Instance.from_frame(frame.assign(truth=frame["duration"]), time_unit="us")
        runs = [
            simulate(instance, **crowd(1)[1], knowledge=k)["mean"]
            for k in ("exact", "noisy:0", "column:truth", "noisy:2")
        ]
        assert runs[0].equals(runs[1]) and runs[0].equals(runs[2]) and not runs[0].equals(runs[3])

    def test_both_can_be_swept(self, tmp_path):
        frame = coldchain.generate(tasks=300).to_frame()
        Instance.from_frame(frame.assign(backwards=11 - frame["duration"])).save(tmp_path / "w.parquet")
        knowledge = ["exact", "noisy:0.3", "column:backwards"]
        definition = {"workloads": {"file": str(tmp_path / "w.parquet")}, "clusters": {"machines": 1, "capacity": 10}}
        results = coldchain.study(
            definition | {"knowledge": knowledge, "policies": "sjf", "seeds": 2}, tmp_path / "s"
        ).results
        assert results.groupby("knowledge", sort=False)["mean"].nunique().to_dict() == dict(
            zip(knowledge, (1, 2, 1), strict=True)
        )

    @pytest.mark.parametrize(
        ("knowledge", "message"),
        [
            ("noisy", "needs its error's sigma"),
            ("noisy:-1", "from 0"),
            ("column:", "name the column"),
            ("column:x", "has no column 'x'"),
            ("column:gaps", "is blank"),
        ],
    )
    def test_mistakes(self, knowledge, message):
        instance = Instance.from_frame(calls([0, 0], 1, 0).to_frame().assign(gaps=pd.array([1, None])))
        with pytest.raises(ColdchainError, match=message):
            simulate(instance, platform={}, knowledge=knowledge)


@pytest.mark.parametrize(("slow", "fast"), [({"speed": 0.25}, {}), ({"cores": 1}, {"cores": 4})])
def test_quickest_takes_a_better_machine_wherever_it_is_listed(slow, fast):
    frame = instance_of([(0, 0, "f", 0, 100, 1, 1, [])]).to_frame().assign(cpu=4)
    platform = {"machines": [{"memory": 1, "count": 3, **slow}, {"memory": 1, **fast}, {"memory": 1, **slow}]}
    assert schedule(frame, platform=platform, policy="fifo+quickest").jobs["latency"][0] == 101
