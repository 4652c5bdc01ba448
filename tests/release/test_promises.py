"""What later releases must keep: the public surface, and the files that earlier ones stored."""

import dataclasses
import inspect
import json
from pathlib import Path

import pytest
import typer
from matplotlib.figure import Figure

import coldchain
from coldchain.exports.formats import FORMATS
from coldchain.platform.keys import TABLES, TOP_KEYS
from coldchain.platform.model import PRESETS
from coldchain.simulator.policy import PARTS
from generators.recipe import Recipe
from generators.structure.shapes import SHAPES
from generators.timing.cold_starts import PROVIDERS
from pipeline.cli.main import app
from pipeline.studies.definition import Definition
from tests.release.pinning import WORKFLOW
from tests.support.command import command_json
from trace_adapters.ingestion import ADAPTERS
from trace_adapters.logs.roles import ROLES

HERE = Path(__file__).parent
V1 = HERE / "v1"
# These lines may go but never appear, since a new required argument breaks callers. All others may only appear.
REQUIRED = "required: "


def parameters(name, function):
    """That each exists, its position if it has one, and its default if it has one."""
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{name}({parameter.kind.name.lower()})"
            continue
        yield f"{name}({parameter.name})"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{name}({parameter.name}) at {position}"
        if parameter.default is parameter.empty:
            yield f"{REQUIRED}{name}({parameter.name})"
        else:
            yield f"{name}({parameter.name}={parameter.default!r})"


def python_surface():
    for name in coldchain.__all__:
        value = getattr(coldchain, name)
        yield name
        if inspect.ismodule(value):
            yield from (line for own in value.__all__ for line in parameters(f"{name}.{own}", getattr(value, own)))
            continue
        if not inspect.isclass(value):
            yield from parameters(name, value)
            continue
        fields = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
        ours = [base for base in value.__mro__ if base.__module__ != "builtins"]
        members = [*(member for base in ours for member in vars(base)), *fields]
        for member in [member for member in members if not member.startswith("_")]:
            yield f"{name}.{member}"
            if inspect.isroutine(method := getattr(value, member, None)) and callable(method):
                yield from parameters(f"{name}.{member}", method)


def keyword_surface():
    tables = {f"ingest {name}": adapter.options.model_fields for name, adapter in ADAPTERS.items()} | PARTS
    tables |= {
        "generate": Recipe.model_fields,
        "study file": Definition.model_fields,
        "shape": SHAPES,
        "export": FORMATS,
        "role": ROLES,
        "preset": PRESETS,
        "platform": TOP_KEYS,
    }
    tables |= {f"platform {name}": keys for name, keys in TABLES.items()}
    tables |= {f"setup {name}": provider.runtimes for name, provider in PROVIDERS.items()}
    yield from (f"{kind}: {name}" for kind, names in tables.items() for name in names)
    for name, command in typer.main.get_command(app).commands.items():
        yield from (
            f"coldchain {name} {flag}"
            for option in command.params
            for flag in (*option.opts, *option.secondary_opts)
            if flag[0] == "-"
        )
        yield f"coldchain {name}"
        yield from (f"{REQUIRED}coldchain {name}({option.name})" for option in command.params if option.required)


def keys_in(value, depth=3):
    """Dotted, through the first item of each list."""
    inner = value[0] if isinstance(value, list) and value else value
    for key, below in inner.items() if isinstance(inner, dict) and depth else ():
        yield key
        if key != "ledger":  # its reasons are prose
            yield from (f"{key}.{name}" for name in keys_in(below, depth - 1))
        else:
            yield from (f"{key}.{name}" for name in below)


def json_surface(folder):
    cluster, instance = "--machines 2 --capacity 1GiB", V1 / "instance.parquet"
    (folder / "s.toml").write_text(
        f'seeds = 2\nclusters = {{machines = 1, capacity = "1GiB"}}\nworkloads = {{file = "{instance}"}}'
    )
    (folder / "flow.json").write_text(json.dumps(WORKFLOW))
    settled = "--branch 'Again?:Pause=0.3' --map-width Each=2 --tasks 9"
    for label, line in {
        "ingest": f"ingest table {V1}/log.csv -o {folder}/p",
        "generate": f"generate -o {folder}/w.parquet",
        "generate --workflow": f"generate {V1}/profile --workflow {folder}/flow.json {settled} -o {folder}/w.parquet",
        "simulate": f"simulate {instance} {cluster}",
        "run": f"run table {V1}/log.csv --tasks 9 {cluster}",
        "size": f"size {instance} --p95 1s --capacity 1GiB --max-machines 1",
        "size --cheapest": f"size {instance} --p95 9s --platform aws-lambda --seeds 1",
        "study": f"study {folder}/s.toml -o {folder}/s",
        "export": f"export {instance} --to csv -o {folder}/w.csv",
        "platform": "platform",
        **{f"platform {name}": f"platform {name}" for name in ("aws-lambda", "aws-step-functions", "knative")},
        "calibrate": f"calibrate {V1}/profile -o {folder}/fitted.toml",
        "validate": f"validate {V1}/profile --platform aws-lambda",
        "stub": f"stub -o {folder}/stub",
        "replay": f"replay {instance} --url http://127.0.0.1:9 --dry-run",
        "inspect --against": f"inspect {instance} --against {V1}/profile",
        **{f"inspect {name}": f"inspect {V1}/{name}" for name in ("instance.parquet", "profile", "schedule", "study")},
    }.items():
        yield from (f"{label} --json: {key}" for key in keys_in(command_json(line)))


def column_surface(folder):
    """Of the tables that Python gets, and the study that `json_surface` left in the folder."""
    run = coldchain.schedule(V1 / "instance.parquet", platform="aws-lambda")
    study, profile = coldchain.Study.load(folder / "s"), coldchain.Profile.load(folder / "p")
    tables = {
        **{f"schedule {name}": getattr(run, name) for name in ("tasks", "environments", "jobs", "metadata")},
        "blame": run.blame(),
        **{f"study {name}": getattr(study, name) for name in ("results", "tails", "metadata")},
        **{f"study {name}": getattr(study, name)() for name in ("summary", "compare", "front")},
        **{f"profile {name}": getattr(profile, name)() for name in ("families", "runs", "links")},
        "fidelity": coldchain.fidelity(V1 / "instance.parquet", profile)["field"].tolist(),
    }
    yield from (f"{label}: {column}" for label, table in tables.items() for column in table)


def breaks(released, surface):
    lost = {line for line in released - surface if not line.startswith(REQUIRED)}
    demanded = {line for line in surface - released if line.startswith(REQUIRED)}
    return lost | {line for line in demanded if line.removeprefix(REQUIRED).partition("(")[0] in released}


def test_all_that_was_released_is_still_there(tmp_path):
    surface = {*python_surface(), *keyword_surface(), *json_surface(tmp_path), *column_surface(tmp_path)}
    (tmp_path / "surface.txt").write_text("".join(f"{line}\n" for line in sorted(surface)))
    assert not breaks(set((HERE / "surface.txt").read_text().splitlines()), surface)


@pytest.mark.parametrize(
    ("changed", "is_break"),
    [
        (lambda a, b=1, *, c=None, d=2: 0, False),
        (lambda a, b=2, *, c: 0, True),
        (lambda a, b, *, c: 0, True),
        (lambda b=1, a=0, *, c: 0, True),
        (lambda a, b=1, *, c, d: 0, True),
        (lambda a, b=1: 0, True),
    ],
)
def test_only_what_a_caller_would_notice_is_a_break(changed, is_break):
    released, surface = ({"f", *parameters("f", function)} for function in (lambda a, b=1, *, c: 0, changed))
    assert bool(breaks(released, surface)) == is_break


def test_version_1_files_open_whole():
    profile, instance = coldchain.Profile.load(V1 / "profile"), coldchain.Instance.load(V1 / "instance.parquet")
    schedule, study = coldchain.Schedule.load(V1 / "schedule"), coldchain.Study.load(V1 / "study")
    tables = {
        "families": profile.families(),
        "runs": profile.runs(),
        "instance": instance.to_frame(),
        **{name: getattr(schedule, name) for name in ("tasks", "environments", "jobs")},
        "results": study.results,
    }
    for name, expected in json.loads((V1 / "contents.json").read_text()).items():
        assert json.loads(tables[name][expected["columns"]].to_json(orient="split", index=False)) == expected, name
    assert coldchain.generate(profile, replay=True).hash == instance.hash == schedule.metadata["instance_hash"]
    assert sorted(map(len, profile.workflows())) == [1, 2]
    assert len(study.summary()) == len(study.compare()) == 2


def test_a_stored_schedule_is_still_what_its_policy_gives():
    stored = coldchain.Schedule.load(V1 / "schedule")
    again = coldchain.schedule(V1 / "instance.parquet", machines=1, capacity="1GiB", policy=stored.metadata["policy"])
    assert again.tasks.equals(stored.tasks)


def test_a_stored_instance_remakes_from_its_stored_profile_or_from_its_log_ingested_again(tmp_path):
    stored = coldchain.Instance.load(V1 / "instance.parquet")
    assert coldchain.Profile.load(V1 / "profile").metadata["hash"] == stored.metadata["recipe"]["profile_hash"]
    for profile in (V1 / "profile", coldchain.ingest("table", V1 / "log.csv", tmp_path / "p")):
        assert coldchain.remake(stored, profile).hash == stored.hash


def test_a_version_2_schedule_opens_whole_and_is_what_its_platform_gives():
    stored = coldchain.Schedule.load(HERE / "v2/schedule")
    again = coldchain.schedule(V1 / "instance.parquet", platform=stored.metadata["platform"])
    assert all(getattr(again, name).equals(getattr(stored, name)) for name in ("tasks", "environments", "jobs"))
    assert stored.tasks["contention"].any() and stored.environments["permanent"].any()


def test_a_version_3_schedule_has_its_attempts_and_an_earlier_one_lacks_only_when_they_were_placed():
    stored, earlier = (coldchain.Schedule.load(HERE / version / "schedule") for version in ("v3", "v2"))
    again = coldchain.schedule(V1 / "instance.parquet", platform=stored.metadata["platform"])
    assert all(getattr(again, name).equals(getattr(stored, name)) for name in ("tasks", "attempts", "jobs"))
    assert earlier.attempts["placed"].isna().all()
    assert earlier.attempts.drop(columns="placed").equals(stored.attempts.drop(columns="placed"))


def test_a_version_4_schedule_keeps_its_failures():
    stored = coldchain.Schedule.load(HERE / "v4/schedule")
    again = coldchain.schedule(V1 / "instance.parquet", platform=stored.metadata["platform"])
    tables = ("tasks", "attempts", "environments", "jobs")
    assert all(getattr(again, name).equals(getattr(stored, name)) for name in tables)
    assert 0 < stored.failed < 1 and stored.tasks["attempts"].max() == 2


def test_the_optional_parts_of_version_1_open_too():
    summary, study = coldchain.Profile.load(V1 / "summary"), coldchain.Study.load(V1 / "study-with-tails")
    assert coldchain.generate(summary, arrivals="per-family", tasks=20).jobs == 20
    assert study.tails["latency"].max() == study.results["max"][0] and "aws-lambda" in study.method
    assert study.summary()["slo_misses"].notna().all()


def test_a_study_from_before_costs_and_tails_can_be_shown_and_drawn():
    study = coldchain.Study.load(V1 / "study")
    assert len(coldchain.readable(study)) == len(study.front()) == 2 and "<table" in study._repr_html_()
    for draw in (coldchain.plots.split, coldchain.plots.front):
        assert draw(study, ax=Figure().subplots()).has_data()


def test_stored_platforms_open_whole_and_give_what_they_gave():
    fitted, sized = (coldchain.Platform.load(V1 / f"{name}.toml") for name in ("fitted", "sized"))
    assert fitted.fitted_to == (coldchain.Profile.load(V1 / "profile").metadata["hash"],)
    figures = [
        coldchain.simulate(V1 / "instance.parquet", platform=platform).loc[0, ["mean", "cost"]].tolist()
        for platform in (fitted, sized)
    ]
    assert figures == [pytest.approx([842000, 1.4073984e-05]), pytest.approx([606666.67, 0.00014175144])]


@pytest.mark.parametrize(("name", "profile"), [("workflow", V1 / "profile"), ("per-family", "bundled:azure-2019")])
def test_stored_recipes_remake(name, profile):
    stored = coldchain.Instance.load(V1 / f"{name}.parquet")
    assert coldchain.remake(stored, profile).to_frame()[list(stored.to_frame())].equals(stored.to_frame())
