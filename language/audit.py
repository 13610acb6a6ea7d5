"""Follows the interleaved runs of another system's log on the interpreter."""

from collections.abc import Iterator, Mapping
from typing import Any

from .core import Machine
from .expr import LOG
from .interpreter import Refused, State, Step, apply_event, create_run
from .replay import resolve_arguments
from .trace import Send


class Divergence(Exception):
    """The first record of a run that the spec refuses or contradicts."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Auditor:
    """Keeps one state for each run, and no history. A log has no clock, so timers are untimed."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self._spec = machine.untimed, machine.spec
        self._logs = [name for name, decl in self._spec.fields.items() if decl.type == LOG]
        self._settling_events = {name for name, event in self._spec.events.items() if event.settles}
        self._states: dict[str, State | None] = {}  # None after a divergence
        self._taken_cases: set[tuple[str | None, int | None]] = set()
        self._fired_rules: set[str | None] = set()

    @property
    def run_count(self) -> int:
        return len(self._states)

    def apply_record(
        self,
        run_id: str,
        event: str,
        args: dict[str, Any],
        params: Mapping[str, Any],
        status: str | None,
    ) -> None:
        """Step the run. Raises `Divergence` once, and ignores the run's later records."""
        is_new, state = run_id not in self._states, self._states.get(run_id)
        if state is None and not is_new:
            return
        self._states[run_id] = None
        if state is None:
            state = self._create_run(run_id, params)
        for name, value in params.items():
            if name not in self._spec.params or state.values[name] != value:
                raise Divergence("params_changed", f"the param {name} differs from the first line")
        step = self._apply_event(state, event, args)
        if status is not None and status != step.state.status:
            cause = f" (stop rule {step.rule})" if step.rule else " (denied)" * step.denied
            message = f"after {event} the log says {status}, but the spec says {step.state.status}"
            raise Divergence("status_mismatch", message + cause)
        self._fired_rules.add(step.rule)
        if not step.denied:
            self._taken_cases.add((event, step.case))
        for name in self._logs:
            step.state.values[name] = None  # expressions read only its length
        self._states[run_id] = step.state

    def list_unexercised(self) -> Iterator[tuple[int, str]]:
        """The line and a description of each case and stop rule that no record has reached."""
        for name, event in self._spec.events.items():
            for index, case in enumerate(event.cases):
                if (name, index) not in self._taken_cases:
                    suffix = f", case {index + 1}" if len(event.cases) > 1 else ""
                    yield case.line, f"event {name}{suffix}"
        rules = (rule for rule in self._spec.stop if rule.name not in self._fired_rules)
        yield from ((rule.line, f"stop rule {rule.name}") for rule in rules)

    def _create_run(self, run_id: str, params: Mapping[str, Any]) -> State:
        try:
            step = create_run(self._machine, run_id, params)
        except (Refused, OverflowError) as error:
            raise Divergence("bad_argument", f"the run cannot be created: {error}") from None
        self._fired_rules.add(step.rule)
        return step.state

    def _apply_event(self, state: State, event: str, args: dict[str, Any]) -> Step:
        try:
            if event in self._settling_events:
                args = resolve_arguments(self._machine, state, Send(event, args))
            return apply_event(self._machine, state, event, args)
        except (Refused, OverflowError) as error:
            code = error.code if isinstance(error, Refused) else "too_large"
            raise Divergence(code, f"{event} is refused in {state.status}: {error}") from None
