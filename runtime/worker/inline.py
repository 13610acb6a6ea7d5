"""Serves runs in the caller's thread until none is due, for `Loop.run_until_idle`."""

from collections.abc import Generator

from ..fake_clock import FakeClock
from ..storage.repository import RunRepository
from ..storage.work_queue import find_next_wake_time
from .calls import Call
from .overdue import OverdueCalls
from .queue_worker import QueueWorker
from .settings import Settings


def iterate_calls(
    repository: RunRepository, settings: Settings, seconds: float, max_rounds: int
) -> Generator[Call]:
    """Yield each call, which the caller has to finish before it takes the next."""
    db = repository.db
    clock = db.clock if isinstance(db.clock, FakeClock) else None
    if seconds and clock is None:
        raise ValueError("advance needs a store that was opened with clock=FakeClock()")
    end = FakeClock(clock.now if clock else 0)
    end.advance(seconds)
    worker = QueueWorker(repository, settings, OverdueCalls(db, settings.lease))
    scheduler, round_count = worker.scheduler, 0
    try:
        while True:
            if worker.run_due_iterations():
                if (round_count := round_count + 1) > max_rounds:
                    raise RuntimeError(
                        f"the loop is not idle after max_rounds={max_rounds} rounds of steps"
                    )
                yield from scheduler.new_calls
                scheduler.new_calls.clear()
            elif clock and clock.now < end.now:
                with db.transaction(write=False) as now:
                    wake_at = find_next_wake_time(db, settings.machines, now)
                clock.now, round_count = min(wake_at, end.now), 0
            else:
                return
    finally:
        worker.remove_drivers([*scheduler.drivers.values()])
