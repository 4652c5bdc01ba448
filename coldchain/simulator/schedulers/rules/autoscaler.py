"""Knative's autoscaler (the KPA). Compiled."""

import numpy as np

from coldchain.arrays import NEVER, blank, offsets_of, view
from coldchain.errors import ColdchainError
from coldchain.platform.keys import AUTOSCALER_STEP
from coldchain.results.states import IN_LINE, QUEUED
from coldchain.simulator.kernel.rows import Int32, blank_rows
from coldchain.simulator.schedulers.rules.autoscaler_lists import Emptiest, Rota
from coldchain.simulator.schedulers.rules.steering import ScalerRule
from coldchain.simulator.schedulers.traits import Traits
from coldchain.units import SECOND

_STEP = AUTOSCALER_STEP
_GRACE = 30 * SECOND  # for which the activator must have been in the path, before the last environment goes
_PARTS = 1e4
_MOST_GROWTH, _BURST_CAPACITY, _UNLIMITED_PLACES = 1000, 211, 100


class RevisionFields:
    in_flight: int
    counted_until: int
    seen_since: int
    stable_area: int  # calls in flight × time
    panic_until: int  # or -1
    panic_peak: int
    quiet_since: int  # when the stable window was first found empty, or NEVER
    proxied_since: int  # when the activator came into the path, or NEVER
    changed_at: int  # of its calls in flight
    ready_below: Int32  # its environments of lower numbers are all set up, or retired
    is_dozing: Int32


class Autoscaler(ScalerRule):
    """It looks only at active pools: those with calls in their window, or with environments to remove.

    One dozes once a step has changed nothing and the next would see the same, as while long calls run.
    """

    traits = Traits(steers=True, autoscales=True, needs_real_time="Knative's autoscaler counts in seconds")

    def prepare(self) -> None:
        ScalerRule.prepare(self)
        if (self.tasks.platform.max_age <= self.tasks.platform.setup).any():
            raise ColdchainError("Under Knative's autoscaler, max_age must outlast every setup, or no task could run.")
        self.listens = self.hears_joins = self.keeps_alive = True
        self.on_demand = False
        settings, places = self.tasks.platform.autoscaler, self.tasks.platform.concurrency
        self.stable_steps: memoryview = view(settings["stable_window"], np.int64)
        self.panic_steps: memoryview = view(settings["panic_window"], np.int64)
        self.panic_threshold: memoryview[float] = view(settings["panic_threshold"], np.float64)
        self.first_cell: memoryview = view(offsets_of(settings["stable_window"] + 1), np.int64)
        usual = np.where(places == NEVER, _UNLIMITED_PLACES, places)
        capacity = np.where(settings["target"] > 0, np.minimum(settings["target"], places), usual)
        self.capacity: memoryview[float] = view(capacity, np.float64)
        # In whole parts of a call, so that 7 calls at 0.7 want 10 environments, and not 11.
        self.target: memoryview[float] = view(np.rint(capacity * settings["utilization"] * _PARTS), np.float64)

    def reset(self) -> None:
        pools = self.tasks.pools
        self.origin = self.alarm = self.tasks.now
        self.is_over, self.stepped = False, -1
        self.by_pool = blank_rows(RevisionFields, pools)
        self.areas: memoryview = blank(self.first_cell[pools], np.int64)  # by step, round and round
        self.unserved: list[int] = []
        self.rota: Rota = Rota(pools, self.tasks.platform.pools.memory.max())
        self.emptiest: Emptiest = Emptiest(self.environments)
        for pool in range(pools):
            self.by_pool[pool].seen_since = self.origin
            self._activate(pool)

    def joined(self, task: int) -> None:
        pool = self.tasks.row[task].pool
        if not self.rota.position[pool]:
            self._activate(pool)
            if self.environments.count_alive(pool) == 0:
                self.by_pool[pool].seen_since = self.tasks.now - (self.tasks.now - self.origin) % SECOND
            self.alarm = self.tasks.now + (_STEP - (self.tasks.now - self.origin) % _STEP) % _STEP
        self._change(pool, 1)
        if self.environments.count_alive(pool) == 0:
            self.unserved.append(pool)

    def ended(self, task: int) -> None:
        self._change(self.tasks.row[task].pool, -1)
        self.emptiest.note_end(self.tasks.row[task].slot)

    def dropped(self, task: int, state: int, outcome: int) -> None:
        if state >= IN_LINE:
            self.ended(task)
        elif state >= QUEUED:
            self._change(self.tasks.row[task].pool, -1)

    def act(self) -> None:
        now = self.tasks.now
        if self.unserved:
            for pool in self.unserved:
                if self.environments.count_alive(pool) == 0:
                    self._start_from_zero(pool)
            self.unserved.clear()
        if now == self.alarm and now != self.stepped:
            self.has_stepped_any = False
            self._step_all()
            self.stepped = now
        if now == self.alarm:
            self.alarm = now + _STEP if self.rota.size and not self._is_stuck() else NEVER

    def _is_stuck(self) -> bool:
        """As when machines are down for ever: all pools doze, and nothing is left to wake them."""
        is_last = self.tasks.arrived == self.tasks.jobs and self.cluster.timers.earliest == NEVER
        return is_last and not self.has_stepped_any

    def winds_down(self) -> bool:
        self.is_over = True
        return self.alarm != NEVER

    def _start_from_zero(self, pool: int) -> None:
        """The call counts as one in flight at once. With one place each, that wants two, which is a panic."""
        wanted = self.cluster.timers.rounded_up(_PARTS / self.target[pool])
        for _ in range(wanted):
            self.placer.start(pool, -1, False)
        if wanted >= self.panic_threshold[pool]:
            self.by_pool[pool].panic_until = self.tasks.now + self.stable_steps[pool] * _STEP
            self.by_pool[pool].panic_peak = max(self.by_pool[pool].panic_peak, wanted)

    def _step_all(self) -> None:
        pool = self.environments.next_resized()
        while pool >= 0:
            if self.by_pool[pool].is_dozing:
                self._wake(pool)
            pool = self.environments.next_resized()
        position = self.rota.next_due(0, self.machines.unused.largest)
        while position >= 0:
            pool = self.rota.pool_at[position]
            if self.by_pool[pool].is_dozing:
                self._wake(pool)
            self._step(pool)
            self.has_stepped_any = True
            position = self.rota.next_due(position, self.machines.unused.largest)

    def _activate(self, pool: int) -> None:
        self.by_pool[pool].counted_until = self.tasks.now
        self.by_pool[pool].proxied_since = self.tasks.now - _GRACE
        self.by_pool[pool].panic_until, self.by_pool[pool].quiet_since = -1, NEVER
        self.by_pool[pool].panic_peak = 0
        self.rota.join(pool)

    def _cell(self, pool: int, step: int) -> int:
        cells = self.stable_steps[pool] + 1
        return self.first_cell[pool] + (step + cells) % cells

    def _change(self, pool: int, calls: int) -> None:
        if self.by_pool[pool].is_dozing:
            self._wake(pool)
        self._count(pool)
        self.by_pool[pool].in_flight += calls
        self.by_pool[pool].changed_at = self.tasks.now

    def _wake(self, pool: int) -> None:
        """As the steps that it skipped would have left it."""
        last_step = self.stepped
        self.rota.await_memory(pool, 0)
        for step in range(self.stable_steps[pool] + 1):
            self.areas[self._cell(pool, step)] = self.by_pool[pool].in_flight * _STEP
        self.areas[self._cell(pool, (last_step - self.origin) // _STEP)] = 0
        if self.by_pool[pool].panic_peak:
            self.by_pool[pool].panic_until = last_step + self.stable_steps[pool] * _STEP
        self.by_pool[pool].counted_until, self.by_pool[pool].is_dozing = last_step, False

    def _count(self, pool: int) -> None:
        """Every step counts, so the time since the last count lies within one."""
        since = self.by_pool[pool].counted_until
        area = self.by_pool[pool].in_flight * (self.tasks.now - since)
        self.areas[self._cell(pool, (since - self.origin) // _STEP)] += area
        self.by_pool[pool].stable_area += area
        self.by_pool[pool].counted_until = self.tasks.now

    def _step(self, pool: int) -> None:
        environments, now = self.environments, self.tasks.now
        self._count(pool)
        oldest = self._cell(pool, (now - self.origin) // _STEP)
        self.by_pool[pool].stable_area -= self.areas[oldest]
        self.areas[oldest] = 0
        kept = environments.count_alive(pool) - environments.count_retired(pool)
        ready, panic_area = kept - self._unready(pool), self._panic_area(pool)
        is_settled = ready == environments.count_alive(pool)
        wanted = self._wanted(pool, max(ready, 1), panic_area) if now > self.by_pool[pool].seen_since else kept
        is_quiet = self.by_pool[pool].stable_area == 0 and self.by_pool[pool].in_flight == 0
        self.by_pool[pool].quiet_since = min(self.by_pool[pool].quiet_since, now) if is_quiet else NEVER
        is_proxied = is_quiet or not self._can_absorb_a_burst(pool, ready, panic_area)
        self.by_pool[pool].proxied_since = min(self.by_pool[pool].proxied_since, now) if is_proxied else NEVER
        if not is_quiet:
            wanted = max(wanted, 1)
        elif now == self.by_pool[pool].quiet_since or now - self.by_pool[pool].proxied_since < _GRACE:
            wanted = max(wanted, min(kept, 1))
        wanted = min(max(wanted, environments.minimum_of(pool)), environments.maximum_of(pool))
        if wanted < kept:
            self._shrink(pool, kept - wanted)
            is_settled = False
        while kept < wanted and not self.is_over and self.placer.start(pool, -1, False) >= 0:
            kept, is_settled = kept + 1, False
        if is_quiet and min(kept, wanted) == environments.minimum_of(pool):
            self.rota.leave(pool)
        window = self.stable_steps[pool] * _STEP
        is_constant = max(self.by_pool[pool].changed_at, self.by_pool[pool].seen_since) <= now - window
        is_calming = now <= self.by_pool[pool].panic_until < now + window
        if is_constant and is_settled and not (is_quiet or is_calming):
            self.by_pool[pool].is_dozing = True
            if kept < wanted:
                self.rota.await_memory(pool, environments.memory_of(pool))
            else:
                self.rota.pass_by(pool)

    def _unready(self, pool: int) -> int:
        """Of those that are not retired. It looks only at those that were not yet known to be ready."""
        environments, count = self.environments, 0
        known_below, self.by_pool[pool].ready_below = self.by_pool[pool].ready_below, environments.created
        slot = environments.alive_of.link[environments.slots + pool].older
        while slot < environments.slots and environments.number_of(slot) >= known_below:
            if environments.ready_at(slot) > self.tasks.now and not environments.is_retired(slot):
                self.by_pool[pool].ready_below = environments.number_of(slot)
                count += 1
            slot = environments.alive_of.link[slot].older
        return count

    def _panic_area(self, pool: int) -> int:
        area = 0
        for back in range(1, self.panic_steps[pool] + 1):
            area += self.areas[self._cell(pool, (self.tasks.now - self.origin) // _STEP - back)]
        return area

    def _can_absorb_a_burst(self, pool: int, ready: int, panic_area: int) -> bool:
        """If not, calls go through the activator."""
        spare = ready * self.capacity[pool] - _BURST_CAPACITY
        return spare >= 0 and 1.0 * spare * self._window(pool, self.panic_steps[pool]) >= panic_area

    def _wanted(self, pool: int, ready: int, panic_area: int) -> int:
        now = self.tasks.now
        stable = self._needed(pool, self.by_pool[pool].stable_area, self.stable_steps[pool])
        sudden = self._needed(pool, panic_area, self.panic_steps[pool])
        if sudden >= self.panic_threshold[pool] * ready:
            self.by_pool[pool].panic_until = now + self.stable_steps[pool] * _STEP
        elif now > self.by_pool[pool].panic_until:
            self.by_pool[pool].panic_peak = 0
            return min(max(stable, ready // 2), _MOST_GROWTH * ready)
        wanted = min(max(stable, sudden, ready // 2), _MOST_GROWTH * ready)
        self.by_pool[pool].panic_peak = max(self.by_pool[pool].panic_peak, wanted)
        return self.by_pool[pool].panic_peak

    def _window(self, pool: int, steps: int) -> int:
        return min(steps * _STEP, self.tasks.now - self.by_pool[pool].seen_since)

    def _needed(self, pool: int, area: int, steps: int) -> int:
        """The window's mean calls in flight ÷ the target, rounded up."""
        supply = self.target[pool] * self._window(pool, steps)
        return self.cluster.timers.rounded_up(_PARTS * area / supply)

    def _shrink(self, pool: int, count: int) -> None:
        for _ in range(count):
            slot = self.emptiest.take(pool)
            if slot >= 0:
                self.placer.retire(slot)
