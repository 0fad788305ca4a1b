"""What each database holds."""

from dataclasses import dataclass

ENTITIES = [f"US{number:02}" for number in range(1, 21)]
VENDORS = 5_000
HISTORY, RECENT = 3 * 365, 60  # days

# Of each hundred:
UNRESOLVED = {"unknown": 60, "ready": 30, "mismatched": 10}
OPEN = {"clean": 50, "review": 20, "held": 15, "owned": 10, "asked": 5}


@dataclass(frozen=True)
class Size:
    operations: int
    unresolved: int
    open_cases: int

    def mix(self):
        """For each specimen, how many copies there are, and over how many days."""
        waiting = {name: self.unresolved * share // 100 for name, share in UNRESOLVED.items()}
        waiting["blocked"] = self.open_cases // 20
        one_percent = self.operations // 100
        settled = {"retried": one_percent, "reconciled": one_percent}
        # A case that was tried again has two operations.
        settled["confirmed"] = self.operations - sum(waiting.values()) - 3 * one_percent
        settled["rejected"] = 2 * one_percent
        waiting |= {name: self.open_cases * share // 100 for name, share in OPEN.items()}
        return {name: (count, HISTORY) for name, count in settled.items()} | {
            name: (count, RECENT) for name, count in waiting.items()
        }


# The small one's backlog is just enough to fill a page, so that both draw as many rows.
SIZES = {"small": Size(10_000, 1_000, 1_000), "large": Size(1_000_000, 10_000, 4_000)}
