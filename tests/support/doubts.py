"""What a user is warned of."""

import warnings

from coldchain import Instance, Profile, generate, simulate


def warnings_of(work):
    with warnings.catch_warnings(record=True, action="always") as caught:
        work()
    return " | ".join(str(warning.message) for warning in caught)


def told_when_simulating(source, folder):
    """What someone hears who is given only the file of an instance, or of a profile's replay."""
    instance = generate(source, replay=True) if isinstance(source, Profile) else source
    instance.save(folder / "handed-on.parquet")
    return warnings_of(lambda: simulate(Instance.load(folder / "handed-on.parquet"), platform={}, policies="fifo"))
