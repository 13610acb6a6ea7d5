"""The test oracle: the expected result of each operation, from the reference interpreter."""

from collections import defaultdict
from collections.abc import Callable
from random import Random
from typing import Any

from ...language import expr as ex
from ...language import interpreter, replay, serialization
from ...language.core import Machine
from ...language.digest import compute_digest
from ...language.evaluate import Values, evaluate_expression
from ...language.interpreter import Emitted, State, Step
from ...language.migration import migrate_stored_state
from ...language.model import Decl
from ...language.trace import Send
from . import values as test_values
from .operations import RUN_ID, Restore, TestCase, parse_ticket

_MAX_CACHE_ENTRIES = 20_000
_MAX_CACHED_SEQ = 200
_MAX_TEXTS = 24


class Oracle:
    """Interprets `machine.untimed`, which is what an implementation without a clock does.

    Results are memoized, because test cases share prefixes. Callers must not modify them.
    """

    def __init__(self, machine: Machine) -> None:
        self.timed_machine, self.machine, self.spec = machine, machine.untimed, machine.spec
        self.digest = compute_digest(self.spec)
        self.earlier_digest = "0" * len(self.digest)
        comparisons = filter(test_values.is_text_comparison, test_values.walk_machine(self.machine))
        nodes = (node for root in dict.fromkeys(comparisons) for node in ex.walk_expression(root))
        self._compared_texts = [*dict.fromkeys(node for node in nodes if node.type == ex.TEXT)]
        defines = ((name, define.value) for name, define in self.spec.defines.items())
        self._state_defines = {name: x for name, x in defines if not ex.reads_step(x)}
        self._validator = serialization.StateValidator(self.machine)
        # By status: each event's guards, without the parts that read an argument or the ticket.
        self._guards: dict[str, list[tuple[str, ex.Expr]]] = defaultdict(list)
        for name, branches in sorted(self.machine.branches.items()):
            for branch in branches:
                guard = name, _eliminate_inputs(branch.when, True)
                for status in branch.sources:
                    self._guards[status].append(guard)
        self._cache: dict[tuple[int, object], tuple[State | None, Any]] = {}

    def _get_or_compute[T](self, state: State | None, key: object, compute: Callable[[], T]) -> T:
        entry = self._cache.get((id(state), key))
        if entry is None:
            entry = state, compute()  # the reference to `state` keeps its id unique
            if len(self._cache) < _MAX_CACHE_ENTRIES and not (
                state and state.seq > _MAX_CACHED_SEQ
            ):
                self._cache[id(state), key] = entry
        result: T = entry[1]
        return result

    def create_run(self, params: dict[str, Any]) -> Step | str:
        """The new run, or the refusal code."""

        def compute_step() -> Step | str:
            try:
                return interpreter.create_run(self.machine, RUN_ID, params)
            except interpreter.Refused as refusal:
                return refusal.code

        return self._get_or_compute(None, repr(params), compute_step)

    def send_event(self, state: State, send: Send) -> Step | str:
        """The step, or the refusal code."""
        event = self.spec.events.get(send.event)
        if event is None or state.values["status"] not in event.sources:
            return try_send(self.machine, state, send)  # these refusals would fill the cache
        key = send.event, repr(send.args), send.ticket, send.by
        return self._get_or_compute(state, key, lambda: try_send(self.machine, state, send))

    def list_states(self, test_case: TestCase) -> list[State]:
        """The first state, and the state after each operation. The params must be valid."""
        first = self.create_run(test_case.params)
        assert isinstance(first, Step)
        states = [first.state]
        for operation in test_case.operations:
            if isinstance(operation, Restore):
                states.append(self.restore_state(states[-1], operation))
            elif isinstance(operation, Send):
                outcome = self.send_event(states[-1], operation)
                states.append(outcome.state if isinstance(outcome, Step) else states[-1])
        return states

    def restore_state(self, state: State, restore: Restore) -> State:
        """The state with the changes of `restore`. It may be invalid."""
        if not restore.alters_state:
            return state
        key = repr(restore.changes), restore.adds_effect
        return self._get_or_compute(state, key, lambda: self._alter_state(state, restore))

    def _alter_state(self, state: State, restore: Restore) -> State:
        changes = restore.changes
        values = state.values | {key: x for key, x in changes.items() if key in state.values}
        tickets, effects = state.open, state.effects
        if not changes.keys() <= values.keys():
            tickets = tuple(
                t._replace(args={n: changes.get(f"ticket.{n}", x) for n, x in t.args.items()})
                for t in tickets
            )
            for effect, name in self.spec.sums:
                total = sum(ticket.args[name] for ticket in tickets if ticket.name == effect)
                values[ex.make_argument_sum(effect, name).key] = total
        if restore.adds_effect and not effects:
            first = next(iter(self.spec.effects.values()))
            args = {name: test_values.choose_base_value(d) for name, d in first.args.items()}
            effects = (Emitted(f"{state.run_id}:{state.seq}:0", first.name, args, {}),)
        return State(state.run_id, state.seq, values, tickets, effects)

    def find_state_error(self, state: State) -> str | None:
        """Why `from_dict` must reject the state, or None if it is valid."""
        errors = self._validator.find_errors(state)
        return self._get_or_compute(state, "error", lambda: next(errors, None))

    def serialize_state(self, state: State) -> dict[str, Any]:
        return self._get_or_compute(
            state, "stored", lambda: serialization.to_dict(self.machine, state, self.digest)
        )

    def serialize_earlier_revision(self, state: State) -> dict[str, Any]:
        """The stored form with another digest, and without the items that migration adds."""
        stored = self.serialize_state(state)
        if self.spec.upgrade.renamed or self.spec.upgrade.dropped:
            return stored  # migration would read its names as the old ones
        defaults = migrate_stored_state(self.spec, stored | {"fields": {}, "budgets": {}})
        defaults["params"] = {n: d.default for n, d in self.spec.params.items() if not d.required}
        earlier = stored | {"spec": self.earlier_digest}
        for section in ("params", "fields", "budgets"):
            earlier[section] = {
                name: value
                for name, value in stored[section].items()
                if name not in defaults[section] or repr(value) != repr(defaults[section][name])
            }
        earlier["effects"] = [*map(self._omit_default_arguments, stored["effects"])]
        earlier["open"] = [
            self._omit_default_arguments(ticket)
            | {"holds": {name: n for name, n in ticket["holds"].items() if n}}
            for ticket in stored["open"]
        ]
        return earlier

    def _omit_default_arguments(self, effect: dict[str, Any]) -> dict[str, Any]:
        decls = self.spec.effects[effect["name"]].args
        args = {
            name: value
            for name, value in effect["args"].items()
            if decls[name].required or repr(value) != repr(decls[name].default)
        }
        return effect | {"args": args}

    def observe_state(self, state: State) -> dict[str, Any]:
        """The expected result of an adapter's `observe`."""
        return self._get_or_compute(state, "observed", lambda: self._compute_observation(state))

    def _compute_observation(self, state: State) -> dict[str, Any]:
        spec, values = self.spec, state.values

        def is_true(condition: ex.Expr) -> bool:
            return bool(evaluate_expression(condition, values))

        alarms = () if self.is_terminal(state) else spec.alarms.values()
        effects, children = spec.effects.items(), spec.children.items()
        return {
            "enabled": [*{name: None for name, x in self._guards[state.status] if is_true(x)}],
            "alarms": {
                a.name: evaluate_expression(a.after, values) for a in alarms if is_true(a.when)
            },
            "limits": {n: evaluate_expression(x.limit, values) for n, x in spec.budgets.items()},
            "withdrawn": sorted(n for n, e in effects if e.withdraw and is_true(e.withdraw.when)),
            "cancelled": sorted(n for n, c in children if c.cancel and is_true(c.cancel.when)),
        }

    def compute_named_values(self, state: State) -> dict[str, Any]:
        """Each field, and each define that reads only the state."""
        defines = self._state_defines
        values = {name: evaluate_expression(x, state.values) for name, x in defines.items()}
        logs = (name for name, value in defines.items() if value.type == ex.LOG)
        values |= {name: interpreter.list_entries(values[name]) for name in logs}
        return {**values, **self.serialize_state(state)["fields"]}

    def is_terminal(self, state: State) -> bool:
        return self.spec.statuses[state.status].kind == "terminal"

    def list_compared_texts(self, state: State) -> list[str]:
        """The values, in `state`, of the operands of the spec's text comparisons."""
        if not self._compared_texts:
            return []
        values = state.values
        known = (x for x in self._compared_texts if can_evaluate(x, values))
        texts = [evaluate_expression(operand, values) for operand in known]
        texts += [x for t in state.open[:3] for x in t.args.values()]
        return [*dict.fromkeys(text for text in texts if isinstance(text, str))][:_MAX_TEXTS]

    def _choose_values(self, decls: dict[str, Decl], state: State, rng: Random) -> dict[str, Any]:
        """A random small value for each declaration. A text may equal one that is compared."""
        texts = self.list_compared_texts(state)
        return {
            name: rng.choice(test_values.list_small_values(decl) + texts * (decl.type == ex.TEXT))
            for name, decl in decls.items()
        }

    def choose_accepted_send(self, state: State, rng: Random) -> Send | None:
        """A random event that `state` accepts. It seldom ends the run, which would end the test."""
        may_terminate = rng.random() < 0.1
        events = [self.spec.events[name] for name in dict(self._guards[state.status])]
        for event in rng.sample(events, len(events)):
            args = self._choose_values(test_values.select_arguments(event), state, rng)
            send = self.make_send(state, event.name, args, rng.randrange(2**16))
            step = self.send_event(state, send)
            if isinstance(step, Step) and (may_terminate or not self.is_terminal(step.state)):
                return send
        return None

    def make_send(self, state: State, event: str, args: dict[str, Any], ticket_index: int) -> Send:
        """`ticket_index` selects among the open tickets that the event settles, and wraps."""
        ids = [t.id for t in state.open if t.name in self.spec.events[event].settles]
        index = ticket_index % len(ids) if ids else 0
        return Send(event, args, parse_ticket(ids[index]) if index else None)


def try_send(machine: Machine, state: State, send: Send) -> Step | str:
    """The step, or the refusal code."""
    try:
        args = replay.resolve_arguments(machine, state, send)
        return interpreter.apply_event(machine, state, send.event, args, send.by, send.wait)
    except interpreter.Refused as refusal:
        return refusal.code


def _eliminate_inputs(guard: ex.Expr, unknown: bool) -> ex.Expr:
    """Three-valued logic: each part that reads an argument or the ticket counts as `unknown`."""
    if all(var.kind not in ("args", "ticket") for var in ex.collect_variables(guard)):
        return guard
    if isinstance(guard, ex.Op) and guard.op in ("and", "or", "not"):
        operands = (_eliminate_inputs(x, unknown != (guard.op == "not")) for x in guard.args)
        return ex.Op(guard.op, tuple(operands), ex.BOOL)
    return ex.Const(unknown, ex.BOOL)


def can_evaluate(expr: ex.Expr, values: Values) -> bool:
    return all(var.key in values for var in ex.collect_variables(expr))
