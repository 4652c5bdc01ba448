"""Findings that make a profile's numbers doubtful.

They are told at ingest. An instance keeps them, and so they are told again to whoever generates or simulates.
"""

from typing import Any

UNMATCHED, CONTRADICTED, THINNED = "share_of_finishes_unmatched", "edges_against_times", "inferred_edges_left_out"
FAILED_JOBS, UNFINISHED_JOBS, LAGGED = "failed_jobs", "unfinished_jobs", "share_of_latency_in_lag"
OVERSTATED = "replies_with_impossible_durations"
PARTIAL, REPEATED, SAMPLED = "partial_exports", "calls_that_may_repeat", "rows_that_stand_for_several_calls"
FAILED_CALLS, SEQUENCES, MIXED_METRICS = "failed_calls", "records_of_sequences", "metrics_taken_as_calls"
TIMELESS, IN_1970, COARSE_CLOCK = "calls_with_no_time", "times_in_1970", "seconds_between_clock_ticks"
ROUNDED_TO_ZERO, ESTIMATED_SETUPS = "ms_given_to_durations_of_0", "setups_estimated"
HIDDEN_SETUPS, NO_SETUPS = "cold_starts_not_located", "files_with_no_cold_start_field"
LARGE_JOBS_DROPPED, LARGE_TRACES_THINNED = "share_of_large_jobs_dropped", "share_of_large_traces_rows_dropped"
# Like the ledger, these say how a trace was read. They stay out of its hash, by which earlier instances know it.
OF_THE_READING = {
    *(PARTIAL, REPEATED, SAMPLED, FAILED_CALLS, SEQUENCES, MIXED_METRICS, TIMELESS, IN_1970, COARSE_CLOCK),
    *(ROUNDED_TO_ZERO, ESTIMATED_SETUPS, HIDDEN_SETUPS, NO_SETUPS, LARGE_JOBS_DROPPED, LARGE_TRACES_THINNED),
}
_DOUBTS = {
    LARGE_JOBS_DROPPED: (
        "{:.0%} of the trace's jobs of 100 tasks or more were dropped, far more than of the others, since it cuts the "
        "names that list their edges. So large DAGs are too rare here, and tails too short."
    ),
    LARGE_TRACES_THINNED: (
        "What was dropped is mostly from large traces: {:.0%} of the rows of those with 100 or more. So large DAGs "
        "are too rare or too small here, and tails too short."
    ),
    UNMATCHED: (
        "Shards seem to be missing: {:.0%} of the finishes have no schedule to match. Shards are in no time order, "
        "so runs were lost and others paired wrongly, and durations may be far too long. Ingest all the shards."
    ),
    CONTRADICTED: (
        "The log's times contradict {:,} of its edges: a task starts before its parent ends, so a replay is slower "
        "than the request was. If the parents are enclosing spans, they are not edges: use otlp, jaeger or zipkin."
    ),
    THINNED: (
        "Stages are so wide that {:,} inferred edges were left out. Tasks follow only those that ended last before "
        "them. Give the real edges with --column parents=TITLE."
    ),
    FAILED_JOBS: "{:,} jobs of the live replay failed, and are kept only as observations. Latencies are of the rest.",
    UNFINISHED_JOBS: "{:,} jobs were under way when the live replay stopped, and are left out: mostly slow ones.",
    LAGGED: (
        "The replay's driver sent calls late: its lag is {:.0%} of their latency, and may distort the result. "
        "Send fewer or longer calls, or give it a core of its own."
    ),
    OVERSTATED: (
        "Replies that claim a duration_us longer than their whole call: {:,}. Those have the instance's durations. "
        "Check that the function counts in microseconds."
    ),
    PARTIAL: (
        "The export is partial: by its own account or its size, there is more to fetch (files: {:,}). Unless other "
        "files hold the rest, calls are missing, and rates and cold starts will be off. Export every page, or "
        "shorter windows."
    ),
    REPEATED: (
        "Calls with the same time and duration as another: {:,}. No id tells whether they were logged twice, so all "
        "are kept. If they were, load and cold starts come out too high. Export each call's id too."
    ),
    SAMPLED: (
        "The log is sampled: by a column such as itemCount, some rows stand for several calls (at least {:,}). Each "
        "counts as one, so the rate is too low and cold starts are off. Set the true --rate, or log every call."
    ),
    FAILED_CALLS: (
        "Calls that failed or timed out: {:,}. They are kept as ordinary calls, with the time that they took. "
        "In a table, --column failed=TITLE marks them, and --where can leave them out."
    ),
    SEQUENCES: (
        "Records of OpenWhisk's sequences count as calls beside their parts, so that work is there twice ({:,} rows). "
        "Pass --where 'annotations.kind!=sequence'."
    ),
    MIXED_METRICS: (
        "The log's column of metrics has several values ({:,}), and every row counts as a call. "
        "Choose one, as in --where metric_name=http_req_duration."
    ),
    TIMELESS: "The log has no times, so in a replay all its calls ({:,}) arrive at once. Export it with timestamps.",
    IN_1970: (
        "The log's dates are in January 1970 ({:,} rows), so their unit is probably wrong, and every gap a thousand "
        "times too short or more. Seconds since 1970 have 10 digits, and milliseconds 13."
    ),
    COARSE_CLOCK: (
        "The log's times are rounded to {:,} s, which is longer than its calls last. Calls that came one after another "
        "now arrive together, so cold starts and queues come out too high. Export finer times, or set a --rate."
    ),
    ROUNDED_TO_ZERO: (
        "The log's durations look rounded, so those of 0 were taken as {:,} ms, half their step. If such calls were "
        "quicker, give their true durations."
    ),
    ESTIMATED_SETUPS: (
        "Cold starts that Lambda counted inside a call's Duration, after a timeout or a crash: {:,}. No line says when "
        "their setup ended, so their work is taken as that of the function's median call."
    ),
    HIDDEN_SETUPS: (
        "Timeouts and crashes after which Lambda set an environment up again: {:,}. The export names no log streams, "
        "so those cold starts cannot be found, and count as slow warm calls. Export the stream's name too."
    ),
    NO_SETUPS: (
        "No record gives the field that marks a cold start (files: {:,}), so none is known there. If some calls were "
        "cold, check that field's name, and that the export has it."
    ),
}


def doubts_in(findings: dict[str, Any]) -> list[str]:
    return [message.format(findings[name]) for name, message in _DOUBTS.items() if findings.get(name)]
