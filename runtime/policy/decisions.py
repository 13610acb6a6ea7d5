"""When `decide` is called, and what its outcome does to the run."""

from ..encoding import decode_json, encode_json
from .effects import describe_refusal
from .messages import Options, Outcome, StartDecision
from .run import Run


def get_decision_time(run: Run) -> float | None:
    """When `decide` may next be called, or None if it has to wait for an event."""
    is_due = run.last_relevant_seq > run.decided_seq and run.stalled is None
    return run.not_before if is_due and run.kind == "active" else None


def build_decision_command(run: Run) -> StartDecision:
    return StartDecision(run.state, run.refusal and run.machine.Refused(*decode_json(run.refusal)))


def record_decision(run: Run, seq: int, outcome: Outcome, options: Options, is_late: bool) -> None:
    """Apply the proposal that `decide` made for the state at step `seq`, or record its refusal.

    With `is_late`, a clock charge is about to stop the run, and the proposal is stale.
    """
    if outcome.failure:
        record_failure(run, outcome.failure, options, back_off=outcome.has_raised)
        return
    run.refusal = None
    if outcome.delay is not None:
        # Without an event, Delay(0) would be a busy loop.
        run.delay_decision(outcome.delay if outcome.event else max(outcome.delay, options.poll))
    if outcome.event is None:
        run.failure_count = 0
        if outcome.delay is None:
            run.decided_seq = seq
        return
    event, args = outcome.event
    refused = run.machine.Refused
    try:
        if event not in options.may_send:
            allowed = ", ".join(name for name in options.may_send if name in run.machine.EVENTS)
            message = f"decide may send {allowed or 'nothing'}, and not {event[:100]!a}"
            raise refused("not_allowed", message)
        if is_late or run.last_invalidating_seq > seq:
            raise refused(
                "stale", f"the run changed after step {seq}, for which {event} was chosen"
            )
        run.apply_event(event, args, "loop")
    except refused as refusal:
        run.refusal = encode_json([refusal.code, str(refusal)])
        if refusal.code == "busy":
            run.decided_seq = seq
        elif refusal.code == "insufficient" and _must_await_refill(run, options):
            run.decided_seq, run.failure_count = seq, 0
        elif refusal.code != "stale":
            record_failure(run, f"was refused: {describe_refusal(refusal)}", options)


def _must_await_refill(run: Run, options: Options) -> bool:
    """`decide` has had its chances to ask for less, and an alarm may yet reset the budget."""
    is_last_attempt = run.failure_count + 1 >= options.max_failures
    return is_last_attempt and any(deadline.event for deadline in run.list_deadlines())


def record_failure(run: Run, failure: str, options: Options, back_off: bool = False) -> None:
    """Count a failure of `decide`, and stall the run at `options.max_failures`."""
    run.failure_count += 1
    if run.failure_count >= options.max_failures:
        count = run.failure_count
        run.stalled = f"decide failed {count} times in a row; the last time it {failure}"
    elif back_off:
        run.delay_decision(options.pause * (1 << min(run.failure_count - 1, 8)))
