"""A run that is stepped by hand, with undo."""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any, Literal, NamedTuple

from . import interpreter, replay
from .core import Machine
from .evaluate import evaluate_expression
from .expr import collect_variables
from .interpreter import Refused, State, Step
from .model import Decl, Event
from .trace import Repeat, Send, Trace

MAX_TIMER_EVENTS = 1_000  # in one wait
_MAX_SAMPLE_CALLS = 200


class Position(NamedTuple):
    """A point of the run. `step.state` does not include `pending_wait` yet."""

    step: Step
    steps: tuple[Send | Repeat, ...] = ()
    pending_wait: int = 0  # the seconds since the last step


class Availability(NamedTuple):
    event: Event
    verdict: Literal["accepted", "depends_on_arguments", "refused"]
    detail: str = ""


class Simulation:
    def __init__(self, machine: Machine, start: Trace) -> None:
        """Replay `start`, with its cycle once. Raises `Refused` or `TraceMismatch`."""
        self.machine, self._params = machine, start.params
        self._history = [Position(interpreter.create_run(machine, replay.RUN_ID, start.params))]
        for item in start.steps + start.cycle:
            step = replay.replay_steps(machine, self.position.step, (item,))
            bound = replay.bind_arguments(machine, self.position.step, (item,))
            self._history.append(Position(step, (*self.position.steps, *bound)))

    @property
    def position(self) -> Position:
        return self._history[-1]

    @property
    def state(self) -> State:
        return interpreter.advance_clock(
            self.machine, self.position.step.state, self.position.pending_wait
        )

    def build_trace(self) -> Trace:
        return Trace(self._params, self.position.steps)

    def send_event(self, event: str, args: dict[str, Any], ticket: tuple[int, int] | None) -> Step:
        """Raises `Refused`, and then nothing changes."""
        self._history.append(
            self._apply_send(
                self.position, Send(event, args, ticket, wait=self.position.pending_wait)
            )
        )
        return self.position.step

    def advance_time(self, seconds: int | None) -> list[Step]:
        """Let `seconds` pass, or with None the time until the next timer, as one undoable action.

        Returns the steps of the timers that fired, in the runtime's order. Raises `Refused` if a
        timer's event is refused, and then nothing changes.
        """
        position, steps = self.position, list[Step]()
        while len(steps) < MAX_TIMER_EVENTS:
            event, due_in = self._find_next_timer(position)
            if event is None or (steps if seconds is None else due_in > seconds):
                position = position._replace(pending_wait=position.pending_wait + (seconds or 0))
                break
            wait = position.pending_wait if due_in == 0 else 0  # a timer waits by itself
            position = self._apply_send(position, Send(event, wait=wait))
            steps.append(position.step)
            seconds = None if seconds is None else seconds - due_in
        self._history.append(position)
        return steps

    def undo_action(self) -> bool:
        """Return whether there was an action to undo."""
        return len(self._history) > 1 and bool(self._history.pop())

    def list_timers(self, state: State) -> list[tuple[int, str]]:
        """The seconds until each armed timer is due, with its alarm, in firing order."""
        spec = self.machine.spec
        return sorted(
            (evaluate_expression(timer.remaining, state.values), name)
            for name, timer in self.machine.timers.items()
            if spec.statuses[state.status].kind != "terminal"
            and evaluate_expression(spec.alarms[name].when, state.values)
        )

    def classify_events(self) -> Iterator[Availability]:
        """Whether each event can happen now, found by trying sample arguments and each ticket."""
        for event in self.machine.spec.events.values():
            refusals = []
            for send in islice(self._generate_sample_calls(event), _MAX_SAMPLE_CALLS):
                try:
                    self._apply_send(self.position, send)
                except Refused as refusal:
                    refusals.append(refusal)
                else:
                    yield Availability(event, "accepted")
                    break
            else:
                depends = refusals[0].code in (
                    "guard",
                    "busy",
                    "insufficient",
                ) and self._reads_arguments(event)
                detail = f"{refusals[0].code}: {refusals[0]}"
                yield Availability(event, "depends_on_arguments" if depends else "refused", detail)

    def _apply_send(self, position: Position, send: Send) -> Position:
        state = position.step.state
        args = replay.resolve_arguments(self.machine, state, send)
        step = interpreter.apply_event(self.machine, state, send.event, args, wait=send.wait)
        return Position(step, (*position.steps, send))

    def _find_next_timer(self, position: Position) -> tuple[str | None, int]:
        for remaining, alarm in self.list_timers(position.step.state):
            return self.machine.timers[alarm].event, max(remaining - position.pending_wait, 0)
        return None, 0

    def _generate_sample_calls(self, event: Event) -> Iterator[Send]:
        decls = {n: d for n, d in event.args.items() if not (event.settles and n == "ticket")}
        ids = [t.id.split(":") for t in self.state.open if t.name in event.settles]
        tickets: list[tuple[int, int] | None] = [(int(seq), int(index)) for *_, seq, index in ids]
        for values in product(*map(_list_sample_values, decls.values())):
            for ticket in tickets or [None]:
                args = dict(zip(decls, values, strict=True))
                yield Send(event.name, args, ticket, wait=self.position.pending_wait)

    def _reads_arguments(self, event: Event) -> bool:
        branches = (b for b in self.machine.branches[event.name] if self.state.status in b.sources)
        conditions = (x for b in branches for x in (b.when, *(c.when for c in b.admission_checks)))
        return any(var.kind == "args" for c in conditions for var in collect_variables(c))


def _list_sample_values(decl: Decl) -> list[Any]:
    candidates = [decl.default, *decl.type.values, decl.min, decl.max, 1, True, "text"]
    return [v for v in candidates if not decl.validate_value(v)][
        : 1 if decl.type.kind == "data" else None
    ]
