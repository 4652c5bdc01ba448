"""Random platforms in abstract units, and what a platform's keys say of a machine or a family."""

import math
import random
from fractions import Fraction
from itertools import count

from coldchain import ColdchainError, Instance, simulate
from tests.support.instances import tangle

WAITING = "(waiting)"
DEFAULTS = {"concurrency": 1, "cores": math.inf, "keep_alive": math.inf, "max_age": math.inf, "maximum": math.inf}
DEFAULTS |= {"minimum": 0, "warm": 0, "setup_spread": 0, "scale_burst": math.inf, "scale_every": math.inf}
ATTEMPT_DEFAULTS = dict.fromkeys(("max_wait", "max_queue", "timeout", "max_backoff"), math.inf)
ATTEMPT_DEFAULTS |= dict.fromkeys(("error_rate", "retries", "backoff", "jitter"), 0)


def exact(number):
    return math.inf if number in ("unlimited", math.inf) else Fraction(str(number))


def machines_of(platform):
    groups = platform.get("machines", [])
    each = [{"cores": math.inf, "speed": 1} | group for group in groups for _ in range(group.get("count", 1))]
    return [{key: exact(value) for key, value in machine.items()} for machine in each]


def rules_of(platform, family):
    keys = DEFAULTS | platform.get("environments", {}) | platform.get("families", {}).get(family, {})
    return {key: value if "-" in str(value) else exact(value) for key, value in keys.items() if key != "shared_by"}


def attempt_rules_of(platform, family):
    keys = platform.get("calls", {}) | platform.get("families", {}).get(family, {})
    return ATTEMPT_DEFAULTS | ({} if family == WAITING else keys)


def pools_of(frame, platform):
    """Each family's pool, and each pool's rules, with its `name`."""
    column, pool_of, rules = platform.get("environments", {}).get("shared_by"), {}, {}
    for row in frame.drop_duplicates("family").to_dict("records"):
        family, value = row["family"], row[column] if column and row["family"] != WAITING else None
        pool = pool_of[family] = (column, value) if value else family
        own = rules.setdefault(pool, rules_of(platform, value or family) | {"memory": 0, "setup": 0})
        own["name"], own["memory"] = value or family, own["memory"] + row["memory"]
        own["setup"] = max(own["setup"], rules_of(platform, family).get("setup", row["setup"]))
        if family == WAITING:
            own["scale_burst"] = own["scale_every"] = math.inf
    return pool_of, rules


def holding(platform, machine, time):
    """The machine's events at that time from the first arrival."""
    events = [event for event in platform.get("events", []) if machine in event.get("machines", [])]
    return [event for event in events if event["from"] <= time < event.get("until", math.inf)]


def random_case(seed, draws=False, tick=1):
    """An instance with `cpu` and `output`, and a platform on which it may or may not be allowed to begin."""
    rng = random.Random(f"platform {seed}")
    frame = tangle(seed, tick)[0].to_frame()
    frame["cpu"] = rng.choices([0, 0.3, 0.5, 1, 1, 1, 2], k=len(frame))
    frame["output"] = rng.choices([0, 1, 4, 9], k=len(frame))

    def some(chance, **choices):
        return {key: rng.choice(values) for key, values in choices.items() if rng.random() < chance}

    def environment(chance):
        keys = some(chance, concurrency=[1, 2, 3, "unlimited"], cores=[0.5, 1, 1.5], maximum=[1, 2, 3])
        keys |= some(chance, keep_alive=[0, tick, 4 * tick], max_age=[0, 3 * tick, 9 * tick])
        keys |= some(chance / 3, minimum=[1, 1, 2], warm=[1, 1, 2])
        return keys | (some(chance, setup_spread=[0.5], keep_alive=[f"1-{6 * tick}"]) if draws else {})

    groups = [
        {"memory": rng.randint(2, 14), **some(0.6, count=[1, 2, 3], cores=[1, 1, 2.5], speed=[0.5, 1, 1.3, 2])}
        for _ in range(rng.choice([0, 1, 1, 2, 2]))
    ]
    families = {name: environment(0.3) | some(0.2, setup=[0, 3 * tick]) for name in frame["family"].unique()}
    calls = some(0.4, overhead=[tick, 2 * tick], bandwidth=[1, 2, 2.5])
    platform = {"machines": groups, "calls": calls, "environments": environment(0.45), "families": families}
    return Instance.from_frame(frame), platform


def overloaded_case(seed, draws=False, tick=1):
    """The same, with some of all that can make a platform busy or make it fail.

    Without `draws` it has only what is exact for `fifo`: no minimum or wait on a machine that may go down.
    """
    instance, platform = random_case(seed, draws, tick)
    rng, frame = random.Random(f"overload {seed}"), instance.to_frame().astype({"family": str})
    names, machines = list(frame["family"].unique()), len(machines_of(platform))

    def some(chance, **choices):
        return {key: rng.choice(values) for key, values in choices.items() if rng.random() < chance}

    def times(*counts):
        return [count * tick for count in counts]

    def attempts(chance):
        keys = some(chance, max_wait=times(0, 1, 3, 8), max_queue=[0, 1, 3], timeout=times(1, 3, 4, 7))
        keys |= some(2 * chance, retries=[1, 2, 3], backoff=times(1, 2), max_backoff=times(0, 3))
        return keys | (some(chance, error_rate=[0.3], jitter=[0.5, 1]) if draws else {})

    def scaling(chance):
        return (
            {"scale_burst": rng.randint(1, 3), "scale_every": rng.choice(times(1, 2, 5))}
            if rng.random() < chance
            else {}
        )

    def span():
        start = rng.choice(times(0, 1, 2, 4, 7, 12))
        return {"from": start} | ({"until": start + rng.choice(times(1, 3, 9))} if rng.random() < 0.9 else {})

    platform["calls"] |= attempts(0.3) | some(0.3, limit=[1, 2, 4])
    platform["environments"] |= scaling(0.25)
    platform["clients"] = some(0.3, users=[1, 2, 4], patience=times(0, 4, 9, 15))
    if "users" in platform["clients"]:
        platform["clients"] |= some(0.6, think=[*times(1, 3), *([f"0-{4 * tick}"] if draws else [])])
    for own in platform["families"].values():
        own |= attempts(0.08) | scaling(0.08) | some(0.05, error_rate=[1])
    for group in platform["machines"]:
        group |= some(0.4, setup_lanes=[0.5, 1, 1.5])
    platform["events"] = [
        span() | {"machines": rng.sample(range(machines), rng.randint(1, min(machines, 2)))} | change
        for change in rng.choices([{"down": True}, {"speed": 0.5}, {"speed": 2}], k=rng.choice([0, 0, 1, 3]))
        if machines
    ]
    goes_down = any("down" in event for event in platform["events"])
    for own in (platform["environments"], *platform["families"].values()) if goes_down and not draws else ():
        own.pop("minimum", None)
    if rng.random() < 0.2 and (draws or not goes_down):
        frame.loc[frame["family"] == names[0], ["family", "cpu", "setup"]] = WAITING, 0, 0
        del platform["families"][names.pop(0)]
    frame["app"] = frame["family"].map({name: rng.choice(["a", "b", ""]) for name in names} | {WAITING: "a"})
    if rng.random() < 0.2:
        platform["environments"]["shared_by"] = "app"
        platform["families"]["a"] = some(0.4, concurrency=[2], maximum=[2]) | scaling(0.3)
        for group in platform["machines"]:
            group["memory"] += 6
    elif draws and names and rng.random() < 0.3:
        platform["events"] += [
            span() | {"family": rng.choice(names), "minimum": rng.choice([0, 1, 1, 2])} for _ in "12"
        ]
    return Instance.from_frame(frame), platform


def runnable_overloaded_cases(first_seed):
    """With their rows in order of arrival, so that they can be streamed."""
    for seed in count(first_seed):
        instance, platform = overloaded_case(seed, draws=True, tick=1 + seed % 3 * 3)
        platform["events"] = [event for event in platform["events"] if "until" in event]
        instance = Instance.from_frame(instance.to_frame().sort_values("arrival", kind="stable"))
        try:
            simulate(instance, platform=platform, policies="fifo")
        except ColdchainError:
            continue
        yield seed, instance, platform
