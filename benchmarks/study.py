"""What a study costs over bare simulation, and what a second core gives. Start-up of the workers is included."""

import tempfile
from functools import partial
from itertools import product

import coldchain
from benchmarks.measuring import best_of
from coldchain.simulator.runner import Runner
from coldchain.simulator.setting import Setting
from pipeline.studies.paper import FAMILIES, LENGTHS, SETUPS, paper_definition
from tests.support.baseline import CLUSTERS

SEEDS = 4


def bare():
    """Generate each instance and run the engine on it. Nothing is measured or stored."""
    policies = coldchain.Policy.paper()
    for number, (families, setup, length, _) in enumerate(product(FAMILIES, SETUPS, LENGTHS, range(SEEDS))):
        instance = coldchain.generate(families=families, setup=setup, length=length, seed=number)
        for machines, capacity in CLUSTERS:
            runner = Runner(instance, Setting(machines, capacity, seed=number))
            for policy in policies:
                runner.run(policy)


def studied(workers):
    with tempfile.TemporaryDirectory() as folder:
        coldchain.study(paper_definition(False) | {"seeds": SEEDS}, folder, workers=workers, report=False)


if __name__ == "__main__":
    times = best_of(1, bare=bare, one=partial(studied, 1), two=partial(studied, 2))
    loop, one, two = (wall for _, wall in times.values())
    print(
        f"One worker: {one / loop:.2f}× the time of a bare loop ({loop:.0f} s). Two workers: "
        f"{one / two:.2f}× as fast as one."
    )
