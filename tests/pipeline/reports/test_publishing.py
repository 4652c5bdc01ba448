"""Tables, figures and the method, in forms fit for a paper."""

import re
import shutil
import subprocess

import pandas as pd
import pytest
from matplotlib.figure import Figure

from coldchain import ColdchainError, Policy, Study, generate, ingest, latex, plots, readable, schedule, simulate, study
from pipeline.reports.markup import as_latex, as_markdown, latex_table, markdown_table
from tests.support.instances import instance_of

ODD = ["a_b&c%d#e", r"$x^{2$ \input{no}", "[1]*<b>|~", "(Żółć) 函数 -- ą"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    frame = generate("bundled:google-2011", tasks=600, families=4, median_duration="1s", rate="1/s").to_frame()
    frame["family"] = frame["family"].cat.rename_categories(ODD)
    policies = [Policy(parts, name=name) for parts, name in zip(("fifo", "sjf", "ow", "steady"), ODD, strict=True)]
    definition = {"name": ODD[0], "workloads": {"name": ODD[1], "instance": frame}, "policies": policies, "seeds": 3}
    study(definition | {"clusters": {"machines": [3, 6], "capacity": "16GiB"}, "slo": "20s"}, folder)
    return folder


def compiled(folder, body):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("LaTeX is not installed")
    page = r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=60cm\begin{document}"
    (folder / "paper.tex").write_text(f"{page}\n{body}\n\\end{{document}}\n", encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=folder, capture_output=True, timeout=100)
    assert done.returncode == 0, done.stdout[-600:]
    return subprocess.run(["pdftotext", "-layout", "paper.pdf", "-"], cwd=folder, capture_output=True, text=True).stdout


def test_a_studys_latex_compiles_with_odd_names(folder, tmp_path):
    tables = sorted((folder / "tables").glob("*.tex"))
    assert {"latency", "ranking", "blame", "front", "method", "latency-column"} <= {path.stem for path in tables}
    text = compiled(tmp_path, "\n\n".join(path.read_text(encoding="utf-8") for path in tables))
    assert "b&c%d#e" in text and r"\input{no}" in text and "<b>|" in text


def test_every_character_compiles_at_the_start_of_a_row(tmp_path):
    rows = pd.DataFrame({"x": [chr(code) + "a" for code in (*range(0x250), *range(0x2000, 0x2070), 0x1F600)]})
    assert "U+1F600" in compiled(tmp_path, latex_table(rows.tail(1), "\n") + "\n" + latex_table(rows, "x"))


def test_users_text_stays_text():
    assert as_latex("50% of $a_b -- Ż\n函") == r"50\% of \$a\_b -{}- \.{Z} U+51FD"
    assert as_markdown("[x](http://y) <b>|`") == r"\[x\](http\://y) \<b\>\|\`"
    lines = markdown_table(pd.DataFrame({"a|b": ODD, "n": ["1 (0.5–2)"] * 4}), "").splitlines()
    assert lines[3] == "|---|--:|" and {len(re.findall(r"(?<!\\)\|", line)) for line in lines[2:]} == {3}


def test_tables_have_units_and_intervals(folder):
    row = Study.load(folder).summary().iloc[2]
    text = (folder / "tables/latency.md").read_text(encoding="utf-8")
    assert "p95 (s)" in text and "misses (%)" in text
    assert "{:.3g} ({:.3g}–{:.3g})".format(*row[["mean", "mean_low", "mean_high"]] / 1e6) in text


def test_pictures_come_first_and_are_saved_at_column_width_too(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert page.rindex("<img") < page.index("<h2>Method") < page.index("<table")
    for name in ("tail", "sweep-machines", "front", "split"):
        assert b"/MediaBox [ 0 0 239.76 " in (folder / f"figures/{name}-column.pdf").read_bytes()


@pytest.mark.parametrize(
    "draw",
    [plots.tail, plots.front, plots.split, lambda done, ax: plots.sweep(done, "machines", "p99", ax=ax)],
)
def test_a_stored_studys_figures_go_on_the_users_axes(folder, draw, tmp_path):
    figure = Figure()
    untouched, ax = figure.subplots(2)
    assert draw(Study.load(folder), ax=ax) is ax
    assert ax.has_data() and not untouched.has_data() and len(figure.axes) == 2
    with pytest.warns(UserWarning, match="Glyph"):
        figure.savefig(tmp_path / "figure.svg")  # the lone brace between the $ signs would fail as a formula


def test_policies_differ_by_line_and_marker_and_the_points_are_the_summarys(folder):
    done = Study.load(folder)
    lines = plots.sweep(done, "machines", ax=Figure().subplots()).get_lines()[:4]
    assert len({line.get_linestyle() for line in lines}) == len({line.get_marker() for line in lines}) == 4
    assert list(lines[1].get_ydata()) == list(done.summary().query("policy == @ODD[1]")["p95"] / 1e6)
    bars = plots.split(done, "all", where={"machines": 6, "capacity": "16GiB"}, ax=Figure().subplots()).patches
    assert sum(bar.get_width() for bar in bars[::4]) == pytest.approx(done.summary()["mean"][4] / 1e6)
    with pytest.raises(ColdchainError, match="Choose from: 3, 6"):
        plots.split(done, where={"machines": 40})


def test_the_figures_of_schedules_and_instances():
    instance = instance_of([(job, 0, "f", 0, 10 * job + 10, 1, 0, []) for job in range(4)])
    run = schedule(instance, machines=1, capacity=4, policy="fifo")
    curve = plots.tail(run, ax=Figure().subplots()).get_lines()[0].get_xydata()
    assert curve.tolist() == [[40, 0.25], [30, 0.5], [20, 0.75], [10, 1]]
    assert [bar.get_width() for bar in plots.gantt(run, ax=Figure().subplots()).patches[4:]] == [10, 20, 30, 40]
    drawn = generate("bundled:google-2011", tasks=300, shape="fork-join")
    assert len(plots.distribution(drawn, "bundled:google-2011", "memory", ax=Figure().subplots()).get_lines()) == 2
    graph = next(drawn.graphs())
    assert len(plots.job(graph, ax=Figure().subplots()).patches) == graph.number_of_edges()


def test_the_method_says_what_was_measured_and_what_was_made_up(tmp_path):
    (tmp_path / "log.csv").write_text("function,duration_ms,time_s,memory_mib\nf,5,0,128\nf,7,9,128\n")
    profile = ingest("table", tmp_path / "log.csv", tmp_path / "p")

    def method(name, **workload):
        definition = {"workloads": {"profile": profile, **workload}, "platforms": "aws-lambda", "seeds": 2}
        return study(definition, tmp_path / name, report=False).method

    replayed, drawn = method("replayed", replay=True), method("drawn", tasks=50, rate=["1/s", "2/s"])
    assert "functions, durations, memory sizes and arrivals were measured" in replayed
    assert "setup times were made up" in replayed and "“aws-lambda”" in replayed
    assert "job graphs, setup times and arrivals were made up" in drawn and "rate 1/s or 2/s" in drawn


def test_the_method_lists_every_swept_value_and_group_of_machines(tmp_path):
    groups = [{"count": 3, "memory": 20, "cores": 2}, {"memory": 20, "cores": 64}]
    workloads = {"tasks": 50, "families": [5, None], "applications": 3, "skew": [0, 2]}
    definition = {"workloads": workloads, "platforms": {"machines": groups}, "seeds": 1, "policies": "fifo"}
    method = study(definition, tmp_path / "s", report=False).method
    assert all(words in method for words in ("families 5 or the default", "skew 0.0 or 2.0", "machines.2.cores 64"))


def test_platforms_are_compared_under_their_own_policies_and_cold_tasks_can_be_drawn(tmp_path):
    instance = generate("bundled:google-2011", tasks=300, families=5, median_duration="1s", rate="1/s")
    small = {"extends": "knative", "name": "small", "machines": [{"count": [4, 8], "memory": "64GiB"}]}
    done = study({"workloads": instance, "platforms": ["aws-lambda", small], "seeds": 1}, tmp_path / "s", report=False)
    assert list(done.results["policy"]) == ["own"] * 3
    sized = {"extends": "knative", "machines": [{"count": 4, "memory": "64GiB"}]}
    alone = [simulate(instance, platform=one)["mean"][0] for one in ("aws-lambda", sized)]
    assert list(done.results["mean"][:2]) == alone
    ax = plots.sweep(done, "machines.count", "cold_share", where={"platform": "small"}, ax=Figure().subplots())
    assert list(ax.get_lines()[0].get_ydata()) == pytest.approx(list(100 * done.results["cold_share"][1:]))
    assert r"cold tasks (\%) & idle memory" in latex(readable(done, ["cold_share", "idle_memory_time"]))
