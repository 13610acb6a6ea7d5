"""Keeps a run's time budgets right when the store's clock is set while a worker has the run."""

from ..policy.run import Run

# A larger difference from the monotonic clock means that the store's clock has been set.
_MAX_DRIFT_SECONDS = 0.05

type ClockMarks = dict[str, tuple[float, float]]
"""By clock event: the time of its last charge on the store's clock and on the monotonic clock."""


def correct_clocks(run: Run, marks: ClockMarks, monotonic_now: float) -> None:
    """Measure the time since each clock's charge on the monotonic clock, once it is in `marks`."""
    for event, charged_at in run.timers.clocks.items():
        known_at, monotonic_at = marks.get(event, (None, 0.0))
        if known_at != charged_at:
            monotonic_at = monotonic_now - max(0.0, run.now - charged_at)
        corrected_at = run.now - (monotonic_now - monotonic_at)
        if abs(corrected_at - charged_at) > _MAX_DRIFT_SECONDS:
            run.set_clock(event, corrected_at)
        marks[event] = charged_at, monotonic_at
