"""Recomputes `wake_at` for idle runs that an older revision scheduled."""

from collections.abc import Sequence

from ..errors import UnknownRun, UnreadableRun
from ..policy.messages import Inputs, Options
from ..policy.planner import plan_commands
from ..storage.batch import RunBatch
from ..storage.repository import RunRepository


def reschedule_runs(
    repository: RunRepository, run_ids: Sequence[str], options: Options, timeout: float
) -> list[str]:
    """Update the runs in one transaction, without a step. Return those that need an iteration.

    An unreadable run is left unchanged and returned, so that its iteration reports the cause.
    """
    due_ids = []
    with repository.db.transaction(True, timeout) as now:
        batch = RunBatch(repository, run_ids, now)
        for run_id in run_ids:
            try:
                transaction = batch.open_run(run_id)
            except UnknownRun:
                continue
            except UnreadableRun:
                transaction = None
            if transaction is None:
                due_ids.append(run_id)
                continue
            run = transaction.run
            plan = plan_commands(run, Inputs(options), run.now)
            if plan.commands or plan.run.new_steps or plan.run.changed_effect_ids:
                due_ids.append(run_id)
                run.request_wake()
            else:
                wake_times = [at for at in (run.wake_at, plan.run.wake_at) if at is not None]
                run.wake_at = min(wake_times, default=None)
            transaction.is_scheduled = True
            batch.save_run(transaction)
    return due_ids
