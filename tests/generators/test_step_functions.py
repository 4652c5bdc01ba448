"""Definitions as AWS runs and bills them."""

import json

import numpy as np
import pandas as pd
import pytest

from coldchain import ColdchainError, generate, ingest, remake, simulate
from generators.workflows import executions
from tests.support.command import command
from tests.support.doubts import told_when_simulating
from tests.support.measurements import CALL_COLUMNS
from tests.support.workflows import choice, ending, latency, machine, profile_of, shares, task

FAIL = {"Type": "Fail"}


def each(items, following=None, **more):
    return {"Type": "Map", "ItemProcessor": items, **ending(following), **more}


def timed_profile(folder, **times):
    """Calls of a second and 512 MiB, at those seconds."""
    rows = [(name, float(time), 1000, 512) for name, own in times.items() for time in own]
    return ingest(
        "table", pd.DataFrame(rows, columns=["function", "time_s", "duration_ms", "memory_mib"]), folder / "p"
    )


def on_aws(instance):
    return simulate(instance, platform="aws-step-functions").iloc[0]


@pytest.mark.parametrize(
    ("mode", "limit", "rounds"), [(None, 0, 3), ("INLINE", 100, 3), ("INLINE", 30, 4), ("DISTRIBUTED", 0, 1)]
)
def test_an_inline_map_runs_forty_items_at_once(tmp_path, mode, limit, rounds):
    items = machine(work=task()) | ({"ProcessorConfig": {"Mode": mode}} if mode else {})
    definition = machine(Each=each(items, MaxConcurrency=limit))
    instance = generate(
        profile_of(tmp_path, work=5), workflow=definition, map_width={"Each": 101}, setup="0", tasks=101
    )
    assert latency(instance) == 100 * rounds


@pytest.mark.parametrize(
    ("definition", "said"),
    [
        (machine(a=task("Each"), Each=each(machine(b=task()), MaxConcurrency="{% $lanes %}")), "limits on concurrency"),
        (machine(a=task("Each"), Each=each(machine(b=task()), maxConcurrency=2)), "maxConcurrency in 'Each'"),
        (machine(a=task(Retry=[{}])), "retries are ignored"),
        (machine(a=task()) | {"TimeoutSeconds": 5}, "timeouts are ignored"),
        (machine(a=task(Parameters={"InvocationType.$": "$.how"})), "invocation types"),
        ({"definition": json.dumps(machine(a=task())), "type": "EXPRESS"}, "Express workflow"),
        (machine(a=task()), "all executions arrive at once"),
    ],
)
def test_what_is_left_out_is_told_to_whoever_simulates(tmp_path, definition, said):
    profile = profile_of(tmp_path, a=5, b=10)
    instance = generate(profile, workflow=definition, tasks=9)
    assert said in told_when_simulating(instance, tmp_path)
    assert remake(instance, profile).metadata == instance.metadata


def test_a_callback_needs_its_time_and_still_calls_its_function(tmp_path):
    definition = machine(ask=task("b", Resource="arn:aws:states:::lambda:invoke.waitForTaskToken"), b=task())
    profile = profile_of(tmp_path, ask=5, b=5)
    with pytest.raises(ColdchainError, match="--wait 'ask=1h'"):
        generate(profile, workflow=definition)
    instance = generate(profile, workflow=definition, wait={"ask": "5s"}, setup="0", tasks=3)
    assert latency(instance) == 5100 and shares(instance) == {"ask": 1, "(waiting)": 1, "b": 1}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"Parameters": {"FunctionName": "slow", "InvocationType": "Event"}}, "asynchronous calls of 'First'"),
        ({"Resource": "arn:aws:states:::aws-sdk:lambda:getFunction", "Parameters": {"FunctionName": "slow"}}, "--wait"),
    ],
)
def test_a_request_that_awaits_no_function_takes_only_the_overhead(tmp_path, fields, said):
    definition = machine(First=task("b", **fields), b=task())
    instance = generate(profile_of(tmp_path, slow=5, b=5), workflow=definition, setup="0", tasks=2)
    assert "slow" not in shares(instance) and on_aws(instance)["mean"] == pytest.approx(137_600, abs=2)
    assert said in told_when_simulating(instance, tmp_path)


def test_a_wait_is_a_transition_and_no_call(tmp_path):
    definition = machine(f=task("Pause"), Pause={"Type": "Wait", "Seconds": 86400, "Next": "g"}, g=task())
    result = on_aws(generate(timed_profile(tmp_path, f=[0], g=[1]), workflow=definition, setup="0", tasks=3))
    assert result["cost"] == pytest.approx(3 * 2.5e-5 + 2 * (2e-7 + 0.5 * 1.66667e-5), rel=1e-9)
    assert result["cold_starts"] == 2


def test_every_state_is_billed(tmp_path):
    both = {"Type": "Parallel", "Branches": [machine(f=task()), machine(Skip={"Type": "Pass", "End": True})]}
    definition = machine(Both=both | {"Next": "Which"}, Which=choice("Done"), Done={"Type": "Succeed"})
    instance = generate(timed_profile(tmp_path, f=[0]), workflow=definition, setup="0", tasks=7, rate="1/s")
    expected = 7 * (5 * 2.5e-5 + 2e-7 + 0.5 * 1.66667e-5)
    assert on_aws(instance)["cost"] == pytest.approx(expected, rel=1e-9)
    assert simulate(instance, platform="aws-step-functions", chunk=2)["cost"][0] == pytest.approx(expected, rel=1e-9)


def test_a_measured_application_costs_what_its_states_do(traces, tmp_path):
    calls = ingest("table", traces / "step-functions/App8_Lambda_Logs.csv.gz", tmp_path / "p", columns=CALL_COLUMNS)
    instance = generate(calls, workflow=traces / "step-functions/App8.json", setup="0")
    assert on_aws(instance)["cost"] == pytest.approx(8.29, rel=0.01)


@pytest.mark.parametrize("name", ["${PriceArn}", {"Fn::GetAtt": ["Price", "Arn"]}])
def test_a_placeholder_is_given_its_family(tmp_path, name):
    profile, definition = profile_of(tmp_path, price_x1=5, other=5), machine(P=task(Parameters={"FunctionName": name}))
    with pytest.raises(ColdchainError, match=r"--call 'P=FAMILY'.*other, price_x1"):
        generate(profile, workflow=definition)
    assert shares(generate(profile, workflow=definition, call={"P": "price_x1"}, tasks=3)) == {"price_x1": 1}


YAML = """\
StartAt: No  # a name, as is the date
States:
  No: {Type: Pass, Next: 2024-03-01}
  2024-03-01:
    Type: Task
    Resource: !GetAtt Price.Arn
    End: true
"""


def test_yaml_is_read_safely(tmp_path):
    profile_of(tmp_path, a=5)
    line = f"generate {tmp_path}/p --workflow {tmp_path}/f.yml --call 2024-03-01=a --tasks 3 -o {tmp_path}/w.parquet"
    for text, said in [
        (YAML, "Wrote"),
        (YAML + "  No: {Type: Fail}\n", "'No' is given twice"),
        ("StartAt: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ]:
        (tmp_path / "f.yml").write_text(text)
        outcome = command(line)
        assert said in outcome.out + outcome.err


@pytest.mark.parametrize(
    ("definition", "options", "rate"),
    [
        (machine(M=each(machine(b=task()))), {"map_width": {"M": 8}}, 0.5),
        (machine(C=choice("b", "W"), b=task(), W=task()), {"branch": {"C:b": 0.2}, "wait": {"W": "5ms"}}, 20),
        (machine(C=choice("b", "No"), b=task(), No={"Type": "Succeed"}), {"branch": {"C:b": 0.2}}, 4),
    ],
)
def test_the_rate_follows_what_the_user_settled(tmp_path, definition, options, rate):
    instance = generate(timed_profile(tmp_path, b=np.arange(800) / 4), workflow=definition, tasks=30_000, **options)
    assert instance.jobs / instance.to_frame()["arrival"].max() * 1e6 == pytest.approx(rate, rel=0.05)


@pytest.mark.parametrize("width", [3, 7, 49, 120])
def test_two_executions_are_enough_for_a_rate(tmp_path, width):
    profile = timed_profile(tmp_path, a=[0, 500], b=[1, 501] * width)
    instance = generate(profile, workflow=machine(a=task("M"), M=each(machine(b=task()))), tasks=1000 * (width + 1))
    assert instance.to_frame()["arrival"].max() / 1e9 == pytest.approx(501, rel=0.1)


def failing_map(**more):
    return machine(a=task("M"), M=each(machine(C=choice("F", "b"), F=FAIL, b=task()), "z", **more), z=task())


def test_counts_do_not_settle_a_fail_inside_a_map(tmp_path):
    profile = profile_of(tmp_path, a=1000, b=9000, z=349)
    with pytest.raises(ColdchainError, match="settle the width"):
        generate(profile, workflow=failing_map())
    instance = generate(profile, workflow=failing_map(), map_width={"M": 10}, tasks=100_000)
    assert shares(instance) == pytest.approx({"a": 1, "b": 9, "z": 0.9**10}, rel=0.04)
    with pytest.raises(ColdchainError, match="settle the chances"):  # items that never began hide among the failed
        generate(profile, workflow=failing_map(MaxConcurrency=2), map_width={"M": 10})


def test_a_fail_stops_the_items_that_have_not_begun(tmp_path):
    options = {"map_width": {"M": 4}, "branch": {"C:F": 0.5}, "tasks": 60_000}
    instance = generate(profile_of(tmp_path, a=9, b=9, z=9), workflow=failing_map(MaxConcurrency=1), **options)
    assert shares(instance) == pytest.approx({"a": 1, "b": 15 / 16, "z": 1 / 16}, rel=0.08)


def test_a_fail_in_one_branch_ends_the_execution(tmp_path):
    branches = [machine(C=choice("F", "a"), F=FAIL, a=task()), machine(b=task())]
    definition = machine(Both={"Type": "Parallel", "Branches": branches, "Next": "z"}, z=task())
    instance = generate(profile_of(tmp_path, a=70, b=100, z=70), workflow=definition, tasks=20_000)
    assert shares(instance) == pytest.approx({"a": 0.7, "b": 1, "z": 0.7}, rel=0.03)


def test_a_rare_branch_keeps_its_chance_beyond_the_pool(tmp_path, monkeypatch):
    monkeypatch.setattr(executions, "_POOL_STEPS", 3000, raising=False)
    definition = machine(M=each(machine(b=task()), "C"), C=choice("c", "Done"), c=task(), Done={"Type": "Succeed"})
    options = {"workflow": definition, "map_width": {"M": 17}, "branch": {"C:c": 0.01}, "tasks": 34_020}
    profile = profile_of(tmp_path, b=9, c=9)
    for seed in range(3):
        assert shares(generate(profile, seed=seed, **options)) == {"b": 17, "c": 0.01}


def test_a_large_definition_is_solved_as_a_small_one_is(tmp_path):
    states = {}
    for i in range(100):
        following = f"C{i + 1}" if i < 99 else None
        states |= {f"C{i}": choice(f"a{i}", f"b{i}"), f"a{i}": task(following), f"b{i}": task(following)}
    counts = {f"a{i}": 1 + i % 9 for i in range(100)} | {f"b{i}": 9 - i % 9 for i in range(100)}
    chances = generate(profile_of(tmp_path, **counts), workflow=machine(**states), tasks=9).metadata["recipe"][
        "workflow"
    ]
    assert [chances["chances"][f"C{i}"][f"a{i}"] for i in range(100)] == [(1 + i % 9) / 10 for i in range(100)]
    with pytest.raises(ColdchainError, match="settle the chances of 'C99'"):
        skips = {name: {"Type": "Succeed"} for name in ("a99", "b99")}
        generate(profile_of(tmp_path, **counts), workflow=machine(**states | skips))


@pytest.mark.parametrize("seconds", [1e300, -1, float("nan")])
def test_an_impossible_wait_is_refused(tmp_path, seconds):
    definition = machine(Pause={"Type": "Wait", "Seconds": seconds, "Next": "a"}, a=task())
    with pytest.raises(ColdchainError, match="Seconds of 'Pause'"):
        generate(profile_of(tmp_path, a=1), workflow=definition)
