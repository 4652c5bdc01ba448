"""Sweeps over workloads, clusters, loads, policies and seeds."""
