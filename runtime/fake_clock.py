"""A clock for tests. See docs/fake-clock.md."""

import math


class FakeClock:
    """Pass it to `Store` as `clock`. It stands still except in `advance` and `run_until_idle`."""

    def __init__(self, now: float = 1_700_000_000.0) -> None:
        self.now = now
        """A Unix timestamp."""

    def __call__(self) -> float:
        return self.now

    def advance(self, seconds: float) -> None:
        if not (seconds >= 0 and math.isfinite(seconds)):
            raise ValueError(f"seconds must be finite and at least 0, not {seconds}")
        self.now += seconds
