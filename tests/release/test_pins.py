"""Released policies, adapters and recipes give what they gave."""

import pytest

from coldchain.simulator.schedulers.rules import eviction_plans
from tests.release import pinning
from tests.release.pinning import pinned


@pytest.mark.parametrize("knowledge", ["exact", "family-mean"])
@pytest.mark.parametrize("head", pinning.ORDERS + pinning.OPENWHISK)
def test_schedules_on_the_plain_platform(head, knowledge, monkeypatch):
    if knowledge == "exact":  # clusters this small are otherwise searched with no index
        monkeypatch.setattr(eviction_plans, "_FEW_ENVIRONMENTS", 0)
    assert pinning.plain_schedules(head, knowledge) == pinned("plain_schedules")[knowledge][head]


@pytest.mark.parametrize("platform", pinning.PLATFORMS)
def test_schedules_results_and_costs_on_platforms(platform):
    assert pinning.runs_on(platform) == pinned("platforms")[platform]


def test_recipes():
    assert pinning.recipes() == pinned("recipes")


@pytest.mark.parametrize("name", pinning.SAMPLES)
def test_recipes_on_real_traces(name, traces, tmp_path):
    assert pinning.from_sample(name, traces, tmp_path) == pinned("samples")[name]
