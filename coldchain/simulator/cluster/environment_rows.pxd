from libc.stdint cimport int64_t

cdef struct SlotRow:
    int64_t ready, last_use, use_order, expected_ready
    int pool, machine, number, entry, taken
    signed char is_idle, is_in_line, is_permanent, is_retired, is_setting_up, is_bespoke

cdef struct PoolRow:
    int64_t memory, setup, concurrency, on_demand_limit, token_at, scale_every
    int alive, retired
    signed char is_ranked, is_watched, is_changed, is_resized
    int permanent
    int64_t minimum, maximum, refill, vacancy_changes
