"""Container sharing, after Pagurus (Li et al., ATC 2022): a call with no warm container borrows another function's."""

import coldchain


class Borrower(coldchain.Router):
    patience = "30s"  # for which a container must have been idle, so that its own function is unlikely to miss it
    borrowed = 0

    def route(self, task, cluster):
        if any(own.has_place for own in cluster.environments(task.family)):
            return self.ANYWHERE
        for family in cluster.families:
            for spare in cluster.environments(family):
                if spare.is_idle and spare.now - spare.idle_since >= cluster.time(self.patience):
                    # The runtime is there already, and only the function's code must be loaded.
                    converted = cluster.convert(spare, task.family, setup=task.family.setup / 10)
                    if converted:
                        self.borrowed += 1
                        return converted
        return self.ANYWHERE

    def gathered_figures(self):
        return {"borrowed": self.borrowed}


if __name__ == "__main__":
    instance = coldchain.generate("bundled:azure-2019", draw="jobs", arrivals="per-family", span="15min")
    results = coldchain.simulate(instance, platform={}, keep_alive="10min", policies=["fifo", Borrower])
    # Fewer containers hold less memory, but their own functions miss them, so more calls wait for a short setup.
    shown = ["policy", "mean_cold_start", "cold_starts", "cold_tasks", "idle_memory_time", "borrowed"]
    print(coldchain.readable(results, shown).to_string())
