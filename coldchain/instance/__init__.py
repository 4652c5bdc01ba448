"""The model of a workload, its files and its exports."""

from coldchain.binaries import refuse_stale_binaries

# Every compiled module is reached through this package, so none loads before the check.
refuse_stale_binaries()
