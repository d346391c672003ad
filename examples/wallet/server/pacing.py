"""Runs that break off slow signing, and never stop it. The browser keeps the same rule itself."""

import time
from dataclasses import dataclass

# Times are in seconds.
FIRST_PAUSE, MAX_PAUSE = 1, 600
FREE_RUNS = 3
# The count at which the pause reaches its longest.
MAX_COUNT = 14
# Each such time without an unfinished run takes one off the count.
RECOVERY = 3600


@dataclass(frozen=True)
class Pacing:
    # Signing runs that did not end well. A later success takes none of them back.
    unfinished: int = 0
    # When the last of them started.
    unfinished_at: float = 0

    def pause_left(self) -> float:
        """How long the next run must wait."""
        if self.unfinished <= FREE_RUNS:
            return 0
        doublings = min(self.unfinished, MAX_COUNT) - FREE_RUNS - 1
        return max(min(FIRST_PAUSE << doublings, MAX_PAUSE) - self._elapsed(), 0)

    def with_unfinished_run(self) -> "Pacing":
        """The pacing if a run that starts now does not end well."""
        left = max(self.unfinished - int(self._elapsed() // RECOVERY), 0)
        return Pacing(min(left + 1, MAX_COUNT), time.time())

    def _elapsed(self) -> float:
        # A clock that was set back must not stretch a pause without end.
        return abs(time.time() - self.unfinished_at)
