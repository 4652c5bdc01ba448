"""Whole jobs like a trace's own, for `--draw jobs`."""
