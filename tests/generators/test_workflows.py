import json

import pytest

from coldchain import ColdchainError, ColdchainWarning, generate, ingest, remake
from tests.support.command import command
from tests.support.workflows import choice, latency, machine, profile_of, shares, task

LOOP = machine(fetch=task("Done?"), **{"Done?": choice("fetch", "Kind")}, Kind=choice("a", "b"), a=task(), b=task())
MAP = machine(
    split=task("Each"), Each={"Type": "Map", "ItemProcessor": machine(work=task()), "Next": "join"}, join=task()
)


def test_chances_are_solved_from_the_counts_and_executions_follow_them(tmp_path):
    profile = profile_of(tmp_path, fetch=125, a=30, b=70)
    instance = generate(profile, workflow=LOOP, setup="0")
    chances = instance.metadata["recipe"]["workflow"]["chances"]
    assert chances == {"Done?": {"fetch": 0.2, "Kind": 0.8}, "Kind": {"a": 0.3, "b": 0.7}}
    assert shares(instance) == pytest.approx({"fetch": 1.25, "a": 0.3, "b": 0.7}, rel=0.04)
    assert latency(instance) == pytest.approx(225, rel=0.01)
    assert remake(instance, profile).hash == instance.hash
    changed = generate(profile, workflow=LOOP, branch={"Kind:a": 0.9})
    assert shares(changed) == pytest.approx({"fetch": 1.25, "a": 0.9, "b": 0.1}, rel=0.08)


def test_parallel_waits_and_passes(tmp_path):
    branches = [machine(a=task("b"), b=task()), machine(Skip={"Type": "Pass", "End": True}), machine(c=task())]
    definition = machine(
        Both={"Type": "Parallel", "Branches": branches, "Next": "Pause"},
        Pause={"Type": "Wait", "Seconds": 2, "Next": "Named otherwise"},
        **{"Named otherwise": task(Parameters={"FunctionName": "arn:aws:lambda:us-east-1:1:function:d:live"})},
    )
    instance = generate(profile_of(tmp_path, a=5, b=5, c=5, d=5), workflow=definition, setup="1s", tasks=5)
    frame = instance.to_frame()
    assert frame["family"].tolist() == ["a", "b", "c", "(waiting)", "d"]
    assert [list(parents) for parents in frame["parents"]] == [[], [0], [], [1, 2], [3]]
    assert latency(instance) == 3 * 1100 + 2000


def test_a_maps_width_is_solved_or_given_and_its_concurrency_is_kept(tmp_path):
    profile = profile_of(tmp_path, split=10, work=45, join=10)
    assert shares(generate(profile, workflow=MAP))["work"] == pytest.approx(4.5, rel=0.01)
    limited = json.loads(json.dumps(MAP).replace('"Map"', '"Map", "MaxConcurrency": 3'))
    assert latency(generate(profile, workflow=limited, map_width={"Each": 7}, setup="0", tasks=90)) == 500


@pytest.mark.parametrize(
    ("definition", "options", "message"),
    [
        (machine(Which=choice("a", "Skip"), a=task(), Skip={"Type": "Succeed"}), {}, "settle the chances of 'Which'"),
        (machine(Each={"Type": "Map", "Iterator": machine(a=task()), "End": True}), {}, "settle the width of 'Each'"),
        (LOOP, {"branch": {"Done?:fetch": 1}}, r"loop through the state 'Done\?' cannot end"),
        (machine(a=task("b"), b=task("a")), {}, "loop through the state 'a' cannot end"),
        (LOOP, {"branch": {"Kind:a": 0.5, "Kind:b": 0.6}}, "add up to 1.1"),
        (LOOP, {"branch": {"Kind:c": 0.5}}, "Did you mean 'Kind:"),
        (machine(mail=task()), {}, "'mail' has no calls"),
        (machine(Pause={"Type": "Wait", "SecondsPath": "$.s", "Next": "a"}, a=task()), {}, "--wait 'Pause=5s'"),
        (machine(a=task("gone")), {}, "Unknown state 'gone'"),
        ({"a": 1}, {}, "not in the Amazon States Language"),
        (LOOP, {"shape": "chain"}, "shape"),
    ],
)
def test_what_is_not_settled_is_named(tmp_path, definition, options, message):
    with pytest.raises(ColdchainError, match=message):
        generate(profile_of(tmp_path, fetch=125, a=30, b=70), workflow=definition, **options)


def test_what_is_ignored_and_counts_that_do_not_fit_are_said(tmp_path):
    profile = profile_of(tmp_path, a=100, b=200)
    with pytest.warns(ColdchainWarning, match="retries are ignored"):
        generate(profile, workflow=machine(a=task(Retry=[{"ErrorEquals": ["States.ALL"]}])))
    with pytest.warns(ColdchainWarning, match="counts do not fit"):
        generate(profile, workflow=machine(a=task("b"), b=task()))


def test_the_command_prints_the_chances(tmp_path):
    profile_of(tmp_path, fetch=125, a=30, b=70)
    (tmp_path / "flow.json").write_text(json.dumps(LOOP))
    line = f"generate {tmp_path}/p --workflow {tmp_path}/flow.json --branch Kind:a=0.25 -o {tmp_path}/w.parquet"
    assert "75" in next(row for row in command(line).out.splitlines() if "Kind" in row and " b " in row)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("checkout-processing-workflow", {}),
        ("data-processing-tf", {"map_width": {"IterateS3Objects": 3}}),
        (
            "cqrs",
            {
                "branch": {
                    "Command Query Router:Loop Order Items": 0.5,
                    "Command Query Router:Fail": 0,
                    "Query Router:Fail": 0,
                },
                "map_width": {"Loop Order Items": 2},
            },
        ),
    ],
)
def test_real_definitions(traces, tmp_path, name, options):
    path = traces / f"step-functions/other/{name}.asl.json"
    tasks = set()
    json.loads(path.read_text(), object_hook=lambda found: tasks.update(task_names(found)) or found)
    rows = "".join(f'"{state}",100\n' for state in sorted(tasks))
    (tmp_path / "log.csv").write_text("function,duration_ms\n" + rows * 10)
    instance = generate(ingest("table", tmp_path / "log.csv", tmp_path / "p"), workflow=path, **options)
    assert len(tasks & set(shares(instance))) >= len(tasks) - 2 > 0


def task_names(found):
    return [name for name, state in found.items() if isinstance(state, dict) and state.get("Type") == "Task"]
