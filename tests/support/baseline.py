"""Drives the plain C++ simulator of the paper's policies, which lies beside the trace samples."""

import subprocess

CLUSTERS = [(machines, capacity) for machines in (2, 5, 10, 20, 50) for capacity in (10, 20, 50)]


def compile_baseline(traces, folder):
    program = folder / "baseline"
    subprocess.run(["g++", "-O3", "-march=native", "-o", program, traces.parent / "baseline/baseline.cpp"], check=True)
    return program


def run_baseline(program, instance):
    """Its 1,350 means, by cluster and then in the order of Policy.paper(), and its tasks per CPU-second."""
    frame = instance.to_frame()
    family, names = frame["family"].factorize()
    facts = frame.groupby(family).first()
    lines = [f"{len(names)} {len(frame)}", *(f"{f.duration} {f.memory} {f.setup}" for f in facts.itertuples())]
    lines += [f"{code} {job}" for code, job in zip(family, frame["job"], strict=True)]
    done = subprocess.run([program], input="\n".join(lines), text=True, capture_output=True, check=True)
    return [float(line.split()[-1]) for line in done.stdout.splitlines()], float(done.stderr)
