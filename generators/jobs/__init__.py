"""Whole jobs like a trace's own, for `--draw jobs`.

A full profile gives its real jobs or stages, each about once before any comes twice. A summary has quantiles, by
family, of a stage's width, of its median duration, and of a task's ratio to that median. For DAGs it has how slow each
step of a workflow was for its family, how much that varied, and how far the steps varied together.
"""
