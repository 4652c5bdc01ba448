"""What is kept for each live environment, and for each pool. Compiled."""

from coldchain.simulator.kernel.rows import Flag, Int32


class SlotFields:
    ready: int  # NEVER until a shared setup has ended
    last_use: int
    use_order: int
    expected_ready: int  # by its nominal setup, which is all that a policy may know
    pool: Int32
    machine: Int32
    number: Int32
    entry: Int32  # its row in the log
    taken: Int32  # tasks assigned that have not ended, those in line for a place included
    is_idle: Flag
    is_in_line: Flag  # for eviction
    is_permanent: Flag
    is_retired: Flag  # it takes no more tasks, and goes when it falls idle
    is_setting_up: Flag  # and the end of that will be an event
    is_bespoke: Flag  # it has one place, and was made for a task


class PoolFields:
    memory: int
    setup: int
    concurrency: int
    on_demand_limit: int  # a task can cause a new environment while there are fewer than this
    token_at: int
    scale_every: int  # or 0
    alive: Int32
    retired: Int32  # of those
    is_ranked: Flag  # otherwise its vacancies are just its idle environments, last used first
    is_watched: Flag
    is_changed: Flag
    is_resized: Flag
    permanent: Int32
    minimum: int
    maximum: int
    refill: int
    vacancy_changes: int  # how often one of its environments has come to have a free place, or ceased to
