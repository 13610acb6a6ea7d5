"""The reference interpreter. What it does is what a spec means."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NamedTuple

from .core import Action, Machine, Refusal
from .evaluate import Values, evaluate_expression
from .expr import WAIT, Expr, make_argument_sum, make_key
from .formatting import format_expression
from .model import Decl
from .timers import NOT_DUE


class Refused(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Log:
    """A list that shares its past, so an append costs the same however long the run is."""

    __slots__ = ("before", "last")

    def __init__(self, before: Log | None, last: Any) -> None:
        self.before, self.last = before, last


def list_entries(log: Log | None) -> list[Any]:
    items = []
    while log is not None:
        items.append(log.last)
        log = log.before
    return items[::-1]


class Emitted(NamedTuple):
    id: str
    name: str
    args: dict[str, Any]
    holds: dict[str, int]


class State(NamedTuple):
    run_id: str
    seq: int
    values: dict[str, Any]  # by `Var.key`
    open: tuple[Emitted, ...]  # oldest first
    effects: tuple[Emitted, ...]  # of the last step

    @property
    def status(self) -> str:
        status: str = self.values["status"]
        return status


class Step(NamedTuple):
    """A new state, and how it came about. A new run has no `before`, `event` or `case`."""

    state: State
    rule: str | None  # the stop rule that fired
    pre_rule_state: State  # the state that the stop rules read
    before: State | None = None
    event: str | None = None
    case: int | None = None  # the index of the case
    denied: bool = False
    renews: bool = False  # whether the event starts a new epoch
    environment: Values | None = None  # the state, arguments and holds that the event reads

    @classmethod
    def from_state(cls, state: State) -> Step:
        """A step with no history, such as that of a state that was loaded."""
        return cls(state, None, state)


def create_run(machine: Machine, run_id: str, params: Mapping[str, Any]) -> Step:
    values = _validate_arguments(machine.spec.params, params)
    values |= {var.key: value for var, value in machine.initial_values.items()}
    state = _apply_action(machine.initial_action, values, State(run_id, 0, dict(values), (), ()))
    return Step(*_apply_stop_rules(machine, state), state)


def apply_event(
    machine: Machine,
    state: State,
    name: str,
    args: Mapping[str, Any],
    by: str | None = None,
    wait: int = 0,
) -> Step:
    """Send one event, as its own sender unless `by` names another. Raises `Refused`.

    `wait` seconds pass first. A timer event also waits until it is due.
    """
    spec, status = machine.spec, state.values["status"]
    event = spec.events.get(name)
    if event is None:
        raise Refused("unknown_event", f"{spec.name} has no event {name!r}")
    if by is not None and by != event.by:
        raise Refused("not_allowed", f"{name} is sent by {event.by}, not by {by}")
    read = state.values
    if event.args or args:
        arguments = _validate_arguments(event.args, args)
        read = read | {make_key("args", key): value for key, value in arguments.items()}
    if machine.timers:
        if event.by == "timer" and spec.statuses[status].kind != "terminal":
            wait = max(wait, _compute_timer_wait(machine, state, name))
        read = read | {WAIT.key: wait}
    if status not in event.sources:
        code = "terminal" if spec.statuses[status].kind == "terminal" else "wrong_status"
        raise Refused(code, f"{name} cannot happen in {status}")

    values, still_open = dict(state.values), state.open
    if event.settles:
        ticket = next((t for t in state.open if t.id == args["ticket"]), None)
        if ticket is None or ticket.name not in event.settles:
            raise Refused("unknown_ticket", f"{name} settles no open effect {args['ticket']!r}")
        read = read_ticket(machine, event.settles, ticket) | read
        values[make_key("open", ticket.name)] -= 1
        index = state.open.index(ticket)
        still_open = state.open[:index] + state.open[index + 1 :]

    branches = machine.branches[name]
    for branch in branches:
        if status in branch.sources and evaluate_expression(branch.when, read):
            failed = (
                c.result for c in branch.admission_checks if evaluate_expression(c.when, read)
            )
            result = next(failed, branch.action)
            if isinstance(result, Refusal):
                raise Refused(result.code, f"{name}: {result.message}")
            after = _apply_action(
                result, read, State(state.run_id, state.seq + 1, values, still_open, ())
            )
            denied = result is not branch.action
            renews = branch.renews and not denied
            final, rule = _apply_stop_rules(machine, after)
            return Step(final, rule, after, state, name, branch.case_index, denied, renews, read)
    guards = " or ".join(format_expression(b.when, 2) for b in branches if status in b.sources)
    raise Refused("guard", f"{name} needs {guards}")


def advance_clock(machine: Machine, state: State, seconds: int) -> State:
    """The state after `seconds` in which no event is accepted."""
    keys = [make_key("elapsed", alarm) for alarm in machine.timers]
    return state._replace(values=state.values | {k: state.values[k] + seconds for k in keys})


def _compute_timer_wait(machine: Machine, state: State, event: str) -> int:
    """The seconds until the timer event is due. Raises `Refused` if it cannot happen next."""
    values = state.values
    remaining = [
        (max(evaluate_expression(a.after, values), 0) - values[make_key("elapsed", a.name)], a.fire)
        for a in machine.spec.timer_alarms
        if evaluate_expression(a.when, values)
    ]
    earliest: int = min((seconds for seconds, _ in remaining), default=0)
    if (earliest, event) not in remaining:
        raise Refused(NOT_DUE.code, f"{event}: {NOT_DUE.message}")
    return earliest


def read_ticket(machine: Machine, settles: tuple[str, ...], ticket: Emitted) -> dict[str, Any]:
    """The variables that describe the ticket being settled."""
    spec = machine.spec
    values = {make_key("hold", budget): ticket.holds.get(budget, 0) for budget in spec.budgets}
    values |= {make_key("ticket", name): value for name, value in ticket.args.items()}
    values |= {make_key("settled", effect): int(effect == ticket.name) for effect in settles}
    for effect, argument in spec.sums:
        share = ticket.args[argument] if effect == ticket.name else 0
        values[make_key("settled", make_argument_sum(effect, argument).name)] = share
    return values


def evaluate_condition(machine: Machine, expr: Expr, last: Step) -> bool:
    """Whether a condition on the state, or on the step that led to it, is true."""
    if last.before is None or last.event is None:
        return bool(evaluate_expression(expr, last.state.values))
    emitted = {effect.name for effect in last.state.effects}
    facts: dict[str, Any] = {"event": last.event, "by": machine.spec.events[last.event].by}
    facts |= {make_key("emitted", name): name in emitted for name in machine.spec.effects}
    # A param or field may be called `event` or `by`, and the name then means that item.
    return bool(evaluate_expression(expr, facts | last.state.values, last.before.values))


def is_work(machine: Machine, last: Step) -> bool:
    if last.before is None or last.event is None:
        return False
    moved = last.before.status != last.state.status
    return counts_as_work(machine.spec.events[last.event].by, moved or bool(last.state.effects))


def counts_as_work(by: str, emits_or_moves: bool) -> bool:
    return by in ("loop", "timer", "child") or (by == "world" and emits_or_moves)


def starts_epoch(last: Step) -> bool:
    return last.event is None or last.renews


def _validate_arguments(decls: Mapping[str, Decl], given: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for name in given:
        if name not in decls:
            raise Refused("bad_argument", f"{name!r} is not expected")
    for name, decl in decls.items():
        value = given.get(name, decl.default)
        if decl.required and name not in given:
            raise Refused("bad_argument", f"{name} is required")
        if name in given and (error := decl.validate_value(value)):
            raise Refused("bad_argument", f"{name} {error}")
        values[name] = deepcopy(value) if isinstance(value, (dict, list, frozendict)) else value
    return values


def _apply_stop_rules(machine: Machine, state: State) -> tuple[State, str | None]:
    status = state.values["status"]
    for rule in machine.rules:
        if status in rule.sources and evaluate_expression(rule.when, state.values):
            if rule.action.to == status:
                break
            copy = state._replace(values=dict(state.values))
            return _apply_action(rule.action, state.values, copy), rule.name
    return state, None


def _apply_action(action: Action, read: Values, state: State) -> State:
    """Write into `state.values`, which the caller has just copied."""
    values = state.values
    if action.to is not None:
        values["status"] = action.to
    for var, value in action.assign.items():
        values[var.key] = evaluate_expression(value, read)
    for name, value in action.append.items():
        values[name] = Log(values[name], evaluate_expression(value, read))
        values[make_key("len", name)] += 1
    for emit in action.emit:
        effect = Emitted(
            f"{state.run_id}:{state.seq}:{len(state.effects)}",
            emit.effect,
            {name: evaluate_expression(value, read) for name, value in emit.args.items()},
            {name: evaluate_expression(value, read) for name, value in (emit.holds or {}).items()},
        )
        state = state._replace(effects=(*state.effects, effect))
        if emit.holds is not None:
            state = state._replace(open=(*state.open, effect))
            values[make_key("open", emit.effect)] += 1
    return state
