"""What a study costs over bare simulation, and what a second core gives."""

import tempfile
from functools import partial
from itertools import product
from statistics import median

import coldchain
from benchmarks.measuring import timed
from coldchain.instance.windows import Window
from coldchain.platform.resolved import ResolvedPlatform
from coldchain.progress import ignore
from coldchain.simulator.runs.assembly import Assembly
from coldchain.simulator.schedulers.knowledge_setting import KnowledgeSetting
from pipeline.studies.paper import FAMILIES, LENGTHS, SETUPS, paper_definition
from tests.support.baseline import CLUSTERS


def bare():
    """Generate each instance and run the engine on it. Nothing is measured or stored."""
    policies = coldchain.Policy.paper()
    for number, (families, setup, length) in enumerate(product(FAMILIES, SETUPS, LENGTHS)):
        instance = coldchain.generate(families=families, setup=setup, length=length, seed=number)
        window = Window.whole(instance.columns)
        knowledge = KnowledgeSetting.of("exact", number, instance.time_unit, instance.census, list)
        for machines, capacity in CLUSTERS:
            platform = ResolvedPlatform.of(coldchain.Platform().replacing(machines, capacity), instance)
            assembly = Assembly(window, platform, instance.census, number, knowledge)
            for policy in policies:
                assembly.begin(policy, ignore, records_placed=False)
                assembly.engine.finish()


def studied(workers, **changes):
    with tempfile.TemporaryDirectory() as folder:
        coldchain.study(paper_definition(False) | {"seeds": 1} | changes, folder, workers=workers, report=False)


def one_round():
    """A twentieth of the paper's grid each way, then a study so small that it is all start-up."""
    tiny = partial(studied, 2, workloads={"tasks": 10}, policies="fifo")
    loop, one, two, start_up = (timed(work)[1] for work in (bare, partial(studied, 1), partial(studied, 2), tiny))
    print(f"Bare loop {loop:.1f} s, one worker {one:.1f} s, two workers {two:.1f} s, start-up {start_up:.1f} s")
    return one / loop, one / two, one / (two - start_up)


if __name__ == "__main__":
    overhead, gross, net = map(median, zip(*(one_round() for _ in range(3)), strict=True))
    print(f"Medians: one worker takes {overhead:.2f}× the bare loop's time.", end=" ")
    print(f"Two are {net:.2f}× as fast as one, or {gross:.2f}× with start-up.")
