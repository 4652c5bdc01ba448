"""Generate DAG workloads, one shape our own, and hand them to other tools."""

import networkx as nx

import coldchain

map_reduce = nx.DiGraph([("split", f"map{i}") for i in range(4)] + [(f"map{i}", "reduce") for i in range(4)])
instance = coldchain.generate(
    "bundled:google-2011",
    draw="jobs",
    tasks=500,
    shape="layered:2,series-parallel:1,graphs:1",
    graphs=[map_reduce],
    length="8-20",
    width=5,
    stage_width="1-4",
    median_duration="2s",
)
print(instance, "; deepest job:", max(nx.dag_longest_path_length(job) + 1 for job in instance.graphs()))

for target, output in (("wfformat", "workflows"), ("graphml", "workload.graphml")):
    print(f"{output} loses:", *coldchain.export(instance, target, output))
