"""Step Functions definitions, and what is drawn from them."""

from coldchain import ingest, simulate


def task(following=None, **more):
    return {"Type": "Task", "Resource": "arn:aws:states:::lambda:invoke", **ending(following), **more}


def ending(following):
    return {"Next": following} if following else {"End": True}


def choice(*targets):
    return {"Type": "Choice", "Choices": [{"Next": target} for target in targets[:-1]], "Default": targets[-1]}


def machine(**states):
    return {"StartAt": next(iter(states)), "States": states}


def profile_of(folder, **calls):
    """Each call lasts 100 ms."""
    rows = "".join(f"{name},100\n" * count for name, count in calls.items())
    (folder / "log.csv").write_text("function,duration_ms\n" + rows)
    return ingest("table", folder / "log.csv", folder / "p")


def latency(instance):
    return simulate(instance, platform={}, policies="fifo").loc[0, "mean"] / 1000


def shares(instance):
    return (instance.to_frame()["family"].value_counts() / instance.jobs).to_dict()
