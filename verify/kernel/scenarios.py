"""The checks `scenario:NAME`."""

from dataclasses import replace
from itertools import islice

from ...language import interpreter, replay
from ...language.core import Machine
from ...language.model import Scenario
from ...language.trace import Repeat, Send, Steps, Trace, count_steps, unroll_steps
from .executions import compress_steps
from .lasso import LassoChecker
from .recurrence import LemmaGuesser
from .results import Check

_MAX_CYCLE_STEPS = 20_000
_MAX_OPEN_TICKETS = 1000  # of a later state from which a proof is tried
# Lemmas are costly to find. At each key, they are tried from the states after these iterations.
_LEMMA_ITERATIONS = {4: (0,), 8: (8,), 128: (128,)}


def decide_scenario(
    lassos: LassoChecker, scenario: Scenario, guess_lemmas: LemmaGuesser | None
) -> Check:
    machine, trace, id = lassos.machine, scenario.trace, f"scenario:{scenario.name}"
    last = interpreter.create_run(machine, replay.RUN_ID, trace.params)
    size = count_steps(trace.cycle)
    settling = {name for name, event in machine.spec.events.items() if event.settles}
    sends = list(unroll_steps(trace.cycle))
    oldest = not any(s.ticket or (s.event in settling and "ticket" in s.args) for s in sends)
    # What a step expects may read variables that the proof of a drifting cycle does not follow.
    plain = oldest and all(send == Send(send.event, send.args, wait=send.wait) for send in sends)
    done, starts = 0, {}
    try:
        for iteration in range(2 + _MAX_CYCLE_STEPS // size if size else 1):
            before = last
            for send in sends if iteration else unroll_steps(trace.steps):
                last = replay.replay_step(machine, last, send)
                done += 1
                lassos.solver.budget.raise_if_cancelled()
            may_repeat = iteration > 1 and oldest and len(before.state.open) == len(last.state.open)
            if not size or (may_repeat and _project_state(before) == _project_state(last)):
                return Check(id, "proved")
            is_small = iteration == 0 or len(last.state.open) <= _MAX_OPEN_TICKETS
            worth_trying = plain and is_small and iteration & (iteration - 1) == 0
            if worth_trying and any(lassos.check_cycle(last, trace.cycle * n) for n in (1, 2)):
                return Check(id, "proved")
            if worth_trying and guess_lemmas:
                starts[iteration] = last
                if any(
                    lassos.check_cycle(starts[index], trace.cycle * n, guess_lemmas=guess_lemmas)
                    for index in _LEMMA_ITERATIONS.get(iteration, ())
                    for n in (1, 2)
                ):
                    return Check(id, "proved")
    except replay.TraceMismatch as mismatch:
        whole = (*trace.steps, Repeat(_MAX_CYCLE_STEPS + 2, trace.cycle))
        shown = Trace(trace.params, _build_failing_prefix(machine, trace, whole, done))
        return Check(id, "violated", f"step {done + 1}: {mismatch}", mismatch.send.line, shown)
    except OverflowError as error:
        return Check(id, "unknown", f"step {done + 1} cannot be run: {error}", scenario.line)
    message = (
        "its cycle was accepted each time it was tried, but is not proved to repeat for ever."
        " Use `repeat` for a fixed number of iterations, and keep `expect` and `ticket` out of"
        " a cycle"
    )
    return Check(id, "unknown", message, scenario.line)


def _project_state(last: interpreter.Step) -> object:
    """All that a guard or an `expect` can tell about a state."""
    tickets = [(t.name, t.holds, _select_scalars(t.args)) for t in last.state.open]
    return _select_scalars(last.state.values), tickets


def _select_scalars(values: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in values.items() if isinstance(value, int | str)}


def _build_failing_prefix(machine: Machine, trace: Trace, steps: Steps, count: int) -> Steps:
    """The steps that went as written, then the one that did not, as it really goes."""
    last, sends = interpreter.create_run(machine, replay.RUN_ID, trace.params), list[Send]()
    for send in islice(unroll_steps(steps), count + 1):
        last = replay.replay_step(machine, last, sends[-1]) if sends else last
        sends.append(replace(send, args=replay.evaluate_arguments(last.state, send), expect=None))
    state = last.state
    try:
        args = replay.resolve_arguments(machine, state, sends[-1])
        interpreter.apply_event(machine, state, sends[-1].event, args, sends[-1].by, sends[-1].wait)
        refused = None
    except interpreter.Refused as refusal:
        refused = refusal.code
    return compress_steps((*sends[:-1], replace(sends[-1], refused=refused)))
