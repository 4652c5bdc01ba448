"""What was read, kept, repaired and dropped."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Ledger:
    """`read` = `kept` + all of `dropped`, in `unit`. Repairs are to things kept, and each reason names its own unit."""

    unit: str = "rows"
    read: int = 0
    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    repaired: Counter[str] = field(default_factory=Counter)

    def drop(self, reason: str, count: Any) -> None:
        self.dropped[reason] += int(count)

    def repair(self, reason: str, count: Any) -> None:
        self.repaired[reason] += int(count)

    def absorb(self, other: "Ledger") -> None:
        self.read += other.read
        self.kept += other.kept
        self.dropped.update(other.dropped)
        self.repaired.update(other.repaired)

    def balanced(self) -> dict[str, Any]:
        if self.read != self.kept + self.dropped.total() or any(count < 0 for count in self.dropped.values()):
            raise RuntimeError(f"The ledger does not add up: {self}. Please report this as a bug.")
        return {
            "unit": self.unit,
            "read": int(self.read),
            "kept": int(self.kept),
            "dropped": dict(sorted((+self.dropped).items())),
            "repaired": dict(sorted((+self.repaired).items())),
        }
