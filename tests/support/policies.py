"""Random mixes of the built-in parts."""

from coldchain.simulator.policy import PARTS

NEED_MACHINES = {"least-loaded", "best-fit", "bounded-hash", "hermod", "near-inputs", "round-robin"}
NEED_REAL_TIME = {"histogram", "kpa"}


def random_policy(rng, has_machines=True, has_real_time=False, may_stall=False):
    """Half have no router and no scaler. Round robin stalls where a task's machine can never take it."""
    barred = (set() if has_machines else NEED_MACHINES) | (set() if has_real_time else NEED_REAL_TIME)
    barred |= set() if may_stall else {"round-robin"}
    decisions = [name for name in PARTS if name not in ("routing", "scaling")] if rng.random() < 0.5 else PARTS
    parts = [rng.choice([part for part in PARTS[name] if part not in barred]) for name in decisions]
    return "+".join(part for part in parts if not (part in ("histogram", "round-robin") and "kpa" in parts))
