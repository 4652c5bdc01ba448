"""The search for what to set."""

from itertools import product

import numpy as np
import pytest

from coldchain import ColdchainError, ColdchainWarning, Platform, generate, simulate, size, study
from generators.similar import SimilarWorkloads
from pipeline.sizing import search
from tests.support.command import command, command_json
from tests.support.instances import calls, instance_of, markovian

SECOND = 1_000_000
REAL = {"time_unit": "us", "memory_unit": "MiB"}
BY_USE = {"policy": "fifo", "prices": {"gib_second": 1, "minimum_gib_second": 0.05, "call": 0.01}}
KEEP_ALIVES = ["1s", "30s", "2min"]


def three_functions(seed, length=1):
    """A busy small one, a rare large one and one between, with setups that alone would pass 1.5 s."""
    rng, rows = np.random.default_rng(seed), []
    kinds = [("busy", 128, 60), ("rare", 2048, 8), ("usual", 512, 20)]
    for first, (_, _, count) in enumerate(kinds):
        for arrival in rng.integers(0, 900 * SECOND, count).tolist():
            job = len(rows)
            for task in range(length):
                name, memory, _ = kinds[(first + task) % 3]
                duration = int(rng.integers(SECOND // 10, SECOND // 2))
                rows.append((job, task, name, arrival, duration, memory, 2 * SECOND, [task - 1] * (task > 0)))
    return instance_of(rows, **REAL)


@pytest.mark.parametrize(
    ("target", "column", "most"),
    [({"p99": 480}, "p99", 480), ({"slo": 300, "misses": "6%"}, "slo_misses", 0.06)],
)
def test_the_fewest_machines_for_p99_or_for_a_share_of_misses(target, column, most):
    instance = markovian(4000, 4, 100, 0)
    figures = [simulate(instance, machines=m, capacity=1, policies="fifo", slo=300)[column][0] for m in range(1, 11)]
    answer = size(instance, capacity=1, max_machines=10, policies="fifo", **target).iloc[0]
    assert 4 < answer["machines"] == 1 + next(m for m, figure in enumerate(figures) if figure <= most)
    assert answer[column] == figures[answer["machines"] - 1]


@pytest.mark.parametrize("enumerated", [0, 10_000], ids=["by the knapsack", "by trying all"])
@pytest.mark.parametrize(("seed", "length", "misses"), [(0, 1, 0.05), (1, 1, 0.15), (2, 1, 0.3), (3, 2, 0.2)])
def test_the_search_finds_the_cheapest_of_all_settings(seed, length, misses, enumerated, monkeypatch):
    monkeypatch.setattr(search, "_ENUMERATED", enumerated)
    instance, enough = three_functions(seed, length), []
    for picks in product(product(KEEP_ALIVES[::2], range(3)), repeat=3):
        families = {
            name: {"keep_alive": time, "minimum": minimum}
            for name, (time, minimum) in zip(("busy", "rare", "usual"), picks, strict=True)
        }
        row = simulate(instance, platform=BY_USE | {"families": families}, slo="1.5s").iloc[0]
        if row["slo_misses"] <= misses:
            enough.append((round(row["cost"], 6), row["idle_memory_time"]))
    answer = size(instance, slo="1.5s", misses=misses, platform=BY_USE, keep_alives=KEEP_ALIVES[::2], seeds=1).iloc[0]
    row = simulate(instance, platform=answer["platform"], slo="1.5s").iloc[0]
    assert row["slo_misses"] <= misses
    assert (row["cost"], row["idle_memory_time"]) == pytest.approx(min(enough))
    assert len(set(enough)) > 5


def test_a_minimum_goes_to_the_family_that_it_pays_for():
    answer = size(three_functions(0), slo="1.5s", misses="35%", platform=BY_USE, keep_alive="1s", seeds=1).iloc[0]
    assert answer["families"] == {"busy": {"minimum": 1}}
    assert answer["base_slo_misses"] > 0.8 and answer["cost"] > answer["base_cost"]


def test_with_machines_the_fewest_are_found_and_then_the_least_idle_memory():
    platform = {"machines": [{"memory": "2GiB"}], "prices": {"machine_hour": 1}}
    options = {"slo": "1.5s", "misses": 0.02, "platform": platform, "policies": "fifo", "max_machines": 6}
    assert size(three_functions(0), **options)["machines"].isna().all()  # three first calls are cold, of 88
    answer = size(three_functions(0), cheapest=True, seeds=1, keep_alives=KEEP_ALIVES, **options).iloc[0]
    assert answer["found"] and answer["machines"] == 2
    assert simulate(three_functions(0), platform=answer["platform"], slo="1.5s")["slo_misses"][0] <= 0.02


def test_a_setting_that_suits_only_the_searched_seed_is_not_confirmed():
    instance = generate(tasks=400, families=1, length=1, setup=50, rate=0.01, seed=3)
    options = {"slo": 10, "keep_alives": [300, "forever"], "platform": {"policy": "fifo"}}

    def misses(workload):
        return simulate(workload, platform=options["platform"], keep_alive=300, slo=10)["slo_misses"][0]

    others = np.mean([misses(SimilarWorkloads.of(instance, []).draw(number)) for number in range(1, 6)])
    assert misses(instance) < others
    with pytest.warns(ColdchainWarning, match="misses the target on fresh seeds"):
        lucky = size(instance, seeds=1, misses=misses(instance), **options).iloc[0]
    assert (lucky["keep_alive"], lucky["found"], lucky["confirmed"]) == ("300", True, False)
    assert (lucky["slo_misses"], lucky["fresh_slo_misses"]) == pytest.approx((misses(instance), others))
    assert size(instance, misses=1.5 * others, **options)["confirmed"][0]


def test_an_impossible_target_is_said_to_be_so():
    with pytest.warns(ColdchainWarning, match="nothing meets the target.*even with no cold start"):
        answer = size(calls([0, 100, 200], 10, 5), p95=9, platform={"policy": "fifo"}).iloc[0]
    assert not (answer["found"] or answer["confirmed"])
    assert answer["p99"] == 10


def test_fresh_workloads_keep_the_functions_and_change_the_luck():
    instance = generate("bundled:google-2011", tasks=2000, families=20, median_duration="1s", rate="2/s", seed=7)
    edited = type(instance).from_frame(instance.to_frame().head(900).query("job < job.max()"), **REAL)
    for source, kind in ((instance, "generated"), (edited, "resampled")):
        similar = SimilarWorkloads.of(source, [])
        frames = [one.to_frame().astype({"family": str}) for one in (source, similar.draw(1), similar.draw(2))]
        setups = [dict(zip(frame["family"], frame["setup"], strict=True)) for frame in frames]
        assert similar.kind == kind and len({tuple(frame["arrival"]) for frame in frames}) == 3
        assert all(setups[0].get(name, setup) == setup for name, setup in setups[1].items())
        assert len(frames[1]) == pytest.approx(len(frames[0]), rel=0.25)
        assert np.ptp(frames[1]["arrival"]) == pytest.approx(np.ptp(frames[0]["arrival"]), rel=0.25)


def test_the_command_leaves_lambdas_keep_alive_and_writes_a_platform_that_meets_the_target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    three_functions(0).save("w.parquet")
    outcome = command("size w.parquet --platform aws-lambda --p99 1s -o cheap.toml")
    assert "the keep-alive as it is" in outcome.out and "Confirmed" in outcome.out and "per 30 days" in outcome.out
    assert Platform.load("cheap.toml").to_dict()["environments"]["keep_alive"] == "300s-350s"
    assert command_json("simulate w.parquet --platform cheap.toml")["results"][0]["p99"] <= SECOND
    assert command_json("size w.parquet --platform aws-lambda --p99 1s")["results"][0]["confirmed"] is True
    assert "its own source" in command("size w.parquet --platform cheap.toml --p99 1s -o cheap.toml").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give a target"),
        ({"misses": 0.1}, "--slo"),
        ({"slo": 5, "misses": 5}, "like 0.01 or 1%"),
        ({"p99": 5, "seeds": 3}, "Add --cheapest"),
        ({"p99": 5, "cheapest": True, "keep_alives": ["soon"]}, "keep-alives"),
        ({"p99": 5, "cheapest": True, "profiles": "bundled:google-2011"}, "not made from"),
    ],
)
def test_a_bad_question_is_refused(options, message):
    with pytest.raises(ColdchainError, match=message):
        size(calls([0, 9], 1, 1), capacity=1, **options)


def test_the_front_drops_a_keep_alive_that_buys_nothing(tmp_path):
    instance = calls(range(0, 20_000, 100), 10, 50)
    definition = {"workloads": instance, "policies": "fifo", "seeds": 1, "platforms": [{}], "slo": 20}
    late = instance_of([*instance.to_frame().to_numpy().tolist(), (999, 0, "g", 90_000, 10, 1, 0, [])])
    front = study(definition | {"workloads": late, "keep_alive": [0, 50, 200, "none"]}, tmp_path / "s").front()
    assert list(front["on_front"]) == [True, False, True, False]
    assert set(front["expense_kind"]) == {"idle_memory_time"}
    assert list(front["slo_misses"]) == pytest.approx(np.array([200, 100, 1, 1]) / 201)
    assert (tmp_path / "s/figures/front.pdf").exists()


def test_the_front_is_of_cost_where_cost_varies(tmp_path):
    platform = BY_USE | {"environments": {"keep_alive": "1s", "minimum": [0, 1, 2, 3]}}
    definition = {"workloads": three_functions(0), "platforms": [platform], "seeds": 1}
    front = study(definition, tmp_path / "s", report=False).front()
    assert list(front["expense"]) == list(front["cost"])
    assert front["p95"][0] > front["p95"][1] > front["p95"][2] == front["p95"][3]
    assert list(front["on_front"]) == [True, True, True, False]


def test_resampling_makes_up_no_gap_so_a_timer_needs_no_minimum():
    timer = calls(range(0, 21_600 * SECOND, 240 * SECOND), SECOND // 10, SECOND, **REAL)
    answer = size(timer, p95="500ms", platform="aws-lambda").iloc[0]
    assert answer["confirmed"] and answer["families"] == {} and answer["cost"] == answer["base_cost"]


def test_work_on_a_provisioned_environment_is_cheaper_so_a_busy_one_pays_for_itself():
    busy = calls(range(0, 1000 * SECOND, SECOND), SECOND * 9 // 10, 0, **REAL)
    answer = size(busy, p99="1h", platform="aws-lambda").iloc[0]
    assert answer["families"] == {"f": {"minimum": 1}}
    gib_seconds, requests = 900 / 1024, 1000 * 2e-7
    assert answer["base_cost"] == pytest.approx(requests + gib_seconds * 1.66667e-5)
    assert answer["cost"] - requests == pytest.approx(gib_seconds * 9.7222e-6 + 999.9 / 1024 * 4.1667e-6, rel=1e-5)


def test_the_platform_as_given_keeps_its_machines_and_minimums():
    platform = {
        "machines": [{"count": 8, "memory": "2GiB"}],
        "environments": {"minimum": 4},
        "prices": {"machine_hour": 1},
    }
    instance = three_functions(0)
    answer = size(instance, p95="1h", platform=platform, cheapest=True, max_machines=8, seeds=1, keep_alives="1s").iloc[
        0
    ]
    assert answer["machines"] == 1
    assert answer["base_cost"] == simulate(instance, platform=platform, policies="thrifty")["cost"][0]


def test_a_rule_file_stays_in_the_answer_and_misses_at_the_start_are_pointed_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rule.py").write_text(
        "import coldchain\nclass Long(coldchain.KeepAlive):\n def lifetime(s, e): return None"
    )
    instance = calls(range(0, 1000, 100), 10, 50)
    with pytest.warns(ColdchainWarning, match="only while the run begins"):
        size(instance, p99=10, platform={}, keep_alive=1, policies="rule.py:Long", output="cheap.toml")
    assert simulate(instance, platform="cheap.toml")["policy"][0] == "fifo+Long"


def test_a_saving_from_a_minimum_is_said_to_rest_on_the_load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, gap, is_said in (("busy", 1, True), ("idle", 100, False)):
        rows = [f"f,{call * gap},900" for call in range(1200)]
        (tmp_path / "log.csv").write_text("\n".join(["function,time_s,duration_ms", *rows]))
        command(f"ingest table log.csv -o {name}")
        command(f"generate {name} --replay --setup 50ms -o {name}.parquet")
        said = command(f"size {name}.parquet --platform aws-lambda --p99 2s").out
        assert "Confirmed" in said and ("only while the load stays" in said) == is_said


@pytest.mark.parametrize("named_in", ["a flag", "the platform"])
def test_the_answer_never_replaces_a_policys_code(tmp_path, monkeypatch, named_in):
    monkeypatch.chdir(tmp_path)
    code = "import coldchain\nclass Last(coldchain.Order):\n    def key(self, task):\n        return -task.number\n"
    (tmp_path / "pol.py").write_text(code)
    (tmp_path / "p.toml").write_text('policy = "pol.py:Last"' if named_in == "the platform" else 'policy = "fifo"')
    calls([0, 5], 1, 1).save("w.parquet")
    flag = "--policy pol.py:Last" if named_in == "a flag" else ""
    assert "is Python code" in command(f"size w.parquet --platform p.toml --p95 9 {flag} -o pol.py").err
    assert (tmp_path / "pol.py").read_text() == code


def test_a_target_that_is_already_met_is_said_first_with_what_the_answer_does(tmp_path):
    calls(range(0, 10**8, 10**6), 10**5, 10**5, time_unit="us", memory_unit="MiB").save(tmp_path / "w.parquet")
    (tmp_path / "p.toml").write_text('policy = "fifo"')
    outcome = command(f"size {tmp_path}/w.parquet --platform {tmp_path}/p.toml --p95 1s")
    assert outcome.out.startswith("As given, the platform already meets") and "cold starts" in outcome.out
    assert "2× as long, with 100 cold starts for 1." in outcome.err


def test_sizing_does_not_assume_that_more_machines_help():
    instance = generate(tasks=300, families=10, setup="100-200")
    p95 = [
        int(simulate(instance, machines=machines, capacity=10, policies="ow")["p95"][0]) for machines in range(1, 31)
    ]
    target = next(value for i, value in enumerate(p95) if max(p95[i:]) > value)
    enough = [value <= target for value in p95]
    answer = size(instance, p95=target, capacity=10, max_machines=30, policies="ow").iloc[0]
    assert answer["machines"] == enough.index(True) + 1 < answer["safe_machines"] == 31 - enough[::-1].index(False)
    assert size(instance, p95=1, capacity=10, max_machines=3)["machines"].isna().all()


def test_misses_in_a_spike_are_not_blamed_on_the_beginning(recwarn):
    """The spike has the jobs 100 to 190 of 1,000, so a warm-up of a fifth would hide it."""
    instance = calls([*range(0, 10_000, 100), *[10_000] * 90, *range(10_100, 91_100, 100)], 10, 50)
    answer = size(instance, p95=10, platform={}, keep_alive="forever", policies="fifo", seeds=1)
    assert not answer["already_met"][0]
    assert not [warning for warning in recwarn if "only while the run begins" in str(warning.message)]
