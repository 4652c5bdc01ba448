"""Where jobs' graphs come from: a shape, a fixed list, or a weighted mix of those."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from coldchain import limits
from coldchain.arrays import Floats, Ints
from coldchain.errors import ColdchainError
from coldchain.units import parse_count_range
from generators.recipe import Recipe
from generators.structure.shapes import SHAPES
from generators.structure.templates import ANY_FAMILY, Template

# networkx builds about this many tasks' worth of distinct graphs per shape. Further jobs reuse them.
_DISTINCT_TASKS = 20_000
_LEAST_VARIANTS = 8
DEFAULT_DENSITY = 0.2


class JobSource(ABC):
    """Job number `k` of the source has `sizes[k]` tasks, and is drawn with probability `weights[k]`."""

    sizes: Ints
    weights: Floats

    @abstractmethod
    def template(self, number: int) -> Template: ...

    def remainder(self, number: int, size: int) -> Template:
        """What stands in for a last job that has room for only `size` tasks."""
        return self.template(number).cut(size)

    def first_families(self) -> Ints:
        """The family that each job names for its first task, or ANY_FAMILY."""
        return np.full(len(self.sizes), ANY_FAMILY)


class Listed(JobSource):
    def __init__(self, templates: Sequence[Template], weights: Sequence[float] | Floats) -> None:
        self._templates = templates
        self.sizes = np.array([len(template.parents) for template in templates])
        self.weights = np.array(weights, float) / np.sum(weights)

    def template(self, number: int) -> Template:
        return self._templates[number]

    def first_families(self) -> Ints:
        return np.array([template.families[0] for template in self._templates])


class Shaped(JobSource):
    def __init__(self, name: str, recipe: Recipe, default_length: str) -> None:
        self._name, self._recipe = name, recipe
        length = recipe.length or default_length
        low, high = parse_count_range(length, "length", 1, limits.JOB_SIZE)
        self._depth = parse_count_range(recipe.depth or f"1-{limits.JOB_SIZE}", "depth", 1, limits.JOB_SIZE)
        self._width = recipe.width or limits.JOB_SIZE
        sizes = [size for size in range(low, high + 1) if SHAPES[name].depths(size, self._depth, self._width)]
        if not sizes:
            raise ColdchainError(
                f"No {name} job has length {length}, depth {recipe.depth or 'any'} and width up to "
                f"{recipe.width or 'any'}. "
                + (
                    "It needs at least 4 tasks and an odd depth of at least 3."
                    if SHAPES[name].must_fork
                    else "Loosen one."
                )
            )
        variants = 1 if name == "chain" else max(_DISTINCT_TASKS // sum(sizes), _LEAST_VARIANTS)
        self.sizes = np.repeat(sizes, variants)
        self.weights = np.full(len(self.sizes), 1 / len(self.sizes))
        self._rng = random.Random(int(recipe.stream(f"edges of {name}").integers(2**63)))

    def template(self, number: int) -> Template:
        size = int(self.sizes[number])
        return self._build(self._name, size, SHAPES[self._name].depths(size, self._depth, self._width))

    def remainder(self, number: int, size: int) -> Template:
        shape = SHAPES[self._name]
        depths = shape.depths(size, self._depth, self._width) or shape.depths(size, (1, self._depth[1]), self._width)
        return self._build(self._name, size, depths) if depths else self._build("chain", size, range(size, size + 1))

    def _build(self, name: str, size: int, depths: range) -> Template:
        if self._recipe.depth is None:  # unasked, jobs are about as deep as wide, not near chains
            usual = 2 * math.isqrt(size) + 1
            depths = range(depths.start, min(depths.stop, usual + 1), depths.step) or depths[:1]
        density = DEFAULT_DENSITY if self._recipe.density is None else self._recipe.density
        return Template.of(SHAPES[name].build(size, self._rng.choice(depths), self._width, density, self._rng))


class Mixed(JobSource):
    def __init__(self, sources: Sequence[JobSource], shares: Sequence[float]) -> None:
        self._sources = sources
        self._ends = np.cumsum([len(source.sizes) for source in sources])
        self.sizes = np.concatenate([source.sizes for source in sources])
        self.weights = np.concatenate(
            [s.weights * share / sum(shares) for s, share in zip(sources, shares, strict=True)]
        )

    def template(self, number: int) -> Template:
        source, own_number = self._locate(number)
        return source.template(own_number)

    def remainder(self, number: int, size: int) -> Template:
        source, own_number = self._locate(number)
        return source.remainder(own_number, size)

    def first_families(self) -> Ints:
        return np.concatenate([source.first_families() for source in self._sources])

    def _locate(self, number: int) -> tuple[JobSource, int]:
        index = int(np.searchsorted(self._ends, number, "right"))
        return self._sources[index], number - int(self._ends[index]) + len(self._sources[index].sizes)


def draw_jobs(source: JobSource, rng: np.random.Generator, tasks: int | None, jobs: int) -> tuple[list[Template], Ints]:
    """Templates, and the one that each job uses: exactly `tasks` tasks or, if that is None, `jobs` jobs."""
    mean_size = float(source.sizes @ source.weights)
    limits.require_within("Tasks", tasks or jobs * mean_size, limits.TASKS)
    picks = rng.choice(len(source.sizes), math.ceil(tasks / mean_size) if tasks else jobs, p=source.weights)
    last = []
    if tasks:
        while source.sizes[picks].sum() < tasks:
            picks = np.append(picks, rng.choice(len(source.sizes), len(picks) // 10 + 10, p=source.weights))
        whole = int(np.searchsorted(np.cumsum(source.sizes[picks]), tasks, "right"))
        left = tasks - int(source.sizes[picks[:whole]].sum())
        if left:
            last = [(int(picks[whole]), left)]
        picks = picks[:whole]
    used, picks, uses = np.unique(picks, return_inverse=True, return_counts=True)
    templates, edges = [], 0
    for number, count in zip(used.tolist(), uses.tolist(), strict=True):
        templates.append(source.template(number))
        edges += count * sum(map(len, templates[-1].parents))
        limits.require_within("Edges, at the least", edges, limits.EDGES)
    templates += [source.remainder(*job) for job in last]
    return templates, np.append(picks, np.full(len(last), len(used)))
