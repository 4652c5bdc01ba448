"""Where a recipe's workload is plainly unlike its trace."""

from collections.abc import Iterator

import numpy as np

from coldchain.errors import Caveat
from coldchain.instance.columns import Columns
from coldchain.profile.model import Profile
from coldchain.units import MICROSECONDS, format_time
from generators.per_family import follows_workflows
from generators.recipe import Recipe
from generators.stratify import MEAN_TOLERANCE
from generators.structure.choice import is_shaped

# Fewer tasks say little, and a study's samples have only one.
_TELLING_TASKS = 200
_TELLING_SHARE = 0.25
_LEAST_SETUPS_IN_SPAN = 50


def realism_doubts(
    recipe: Recipe, profile: Profile, is_lent: bool, columns: Columns, duration_scale: float, arrival_scale: float
) -> Iterator[Caveat]:
    if len(columns.job) < _TELLING_TASKS or recipe.workflow:
        return
    span, setup = int(np.ptp(columns.arrival)), float(np.median(columns.setup[columns.family_sizes > 0]))
    is_compressed = arrival_scale < 1 and not (recipe.rate or recipe.span or recipe.load)
    if is_compressed and span < _LEAST_SETUPS_IN_SPAN * setup:
        yield Caveat(
            "squeezed arrivals",
            f"The trace's arrivals were rescaled along with its durations, so all come within "
            f"{format_time(span, MICROSECONDS)}, while a setup takes {format_time(setup, MICROSECONDS)}. "
            "Give a --rate or a --span, or use --draw jobs, which keeps their real times.",
        )
    if recipe.applications:
        yield from _unlike_mean(recipe, profile, columns, duration_scale)
    elif recipe.draws_jobs and is_shaped(recipe) and not (is_lent or follows_workflows(recipe, is_lent)):
        yield from _one_function_everywhere(columns, "With --applications")
    if recipe.draws_jobs or recipe.keeps_own_calls:
        return
    if not is_shaped(recipe) and profile.has_single_calls:
        yield Caveat(
            "made-up chains",
            "The trace has only single calls, but each job here is a made-up chain of 2 to 10, and takes that much "
            "longer. For single calls, pass --draw jobs. To keep chains, pass --shape chain.",
        )
    if is_lent and not recipe.applications:
        yield from _one_function_everywhere(columns, "With --draw jobs")


def _unlike_mean(recipe: Recipe, profile: Profile, columns: Columns, scale: float) -> Iterator[Caveat]:
    table = profile.family_table
    durations = columns.duration[columns.family != columns.waiting_family] / scale
    wanted = np.average(table["duration_mean"], weights=table["runs"])
    noise = 2 * durations.std() / len(durations) ** 0.5 if recipe.draws_jobs else 0
    if abs(durations.mean() - wanted) > MEAN_TOLERANCE * wanted + noise:
        advice = "Use more of them" if recipe.draws_jobs else "--draw jobs chooses their functions to match it"
        yield Caveat(
            "unlike mean",
            f"These {recipe.applications:,} applications have a mean duration of {durations.mean() / wanted:.2f}× the "
            f"trace's. {advice}.",
        )


def _one_function_everywhere(columns: Columns, remedy: str) -> Iterator[Caveat]:
    share = columns.family_sizes.max() / len(columns.job)
    children = np.repeat(columns.family, np.diff(columns.parent_start))
    to_itself = np.mean(children == columns.family[columns.parents]) if len(children) else 0
    if min(share, to_itself) > _TELLING_SHARE:
        yield Caveat(
            "one function everywhere",
            f"Each step draws its function afresh, so one function has {share:.0%} of the tasks, and "
            f"{to_itself:.0%} of the edges join a function to itself. "
            f"{remedy}, a step is always the same function.",
        )
