"""Extends witnesses by one step, with each call whose treatment by the spec is not yet tested."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, get_args

from ...language import expr as ex
from ...language.core import Action
from ...language.evaluate import evaluate_expression
from ...language.interpreter import State, Step
from ...language.model import Decl, Event, Sender, Spec
from ...language.serialization import select_enforced_invariants
from ...language.trace import Send
from . import values as test_values
from .corrupt_states import generate_corruptions
from .operations import Operation, Restore, TestCase, parse_ticket
from .oracle import Oracle

_LONG_LOG_LENGTH = 300  # more entries than an implementation is likely to keep in one chunk
_MAX_WITNESS_LENGTH = 200  # each extension replays its witness

_Suffix = tuple[Operation, ...]


def generate_param_tests(spec: Spec) -> Iterator[TestCase]:
    """Each param at its limits, beyond them, and omitted."""
    base = {name: test_values.choose_base_value(decl) for name, decl in spec.params.items()}
    yield TestCase({name: base[name] for name, decl in spec.params.items() if decl.required})
    yield from (TestCase(params, (Restore(),)) for params in _vary_values(spec.params, base))


def _vary_values(decls: Mapping[str, Decl], base: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield base | {test_values.make_unknown_name(decls): 1}
    for name in base:
        yield {other: value for other, value in base.items() if other != name}
        yield from (base | {name: x} for x in test_values.list_invalid_values(decls[name]))
        yield from (base | {name: x} for x in test_values.list_boundary_values(decls[name]))


def _collect_keys(expressions: Iterable[ex.Expr]) -> set[str]:
    return {var.key for expr in expressions for var in ex.collect_variables(expr)}


class BoundaryTestGenerator:
    """Generates one test for each signature, over all the witnesses that it is given."""

    def __init__(self, oracle: Oracle) -> None:
        self._oracle, self._machine, self._spec = oracle, oracle.machine, oracle.spec
        events, invariants = self._spec.events, select_enforced_invariants(self._spec)
        self._sends = {n: Send(n, test_values.choose_base_arguments(e)) for n, e in events.items()}
        self._events_by_status: dict[str, list[Event]] = defaultdict(list)
        for event in events.values():
            for status in event.sources:
                self._events_by_status[status].append(event)
        self._rule_keys = {rule.name: _collect_keys([rule.when]) for rule in self._spec.stop}
        self._stop_keys = set[str]().union(*self._rule_keys.values())
        self._invariant_keys = _collect_keys(x for i in invariants for x in (i.when, i.then) if x)
        self._signatures: set[object] = set()

    def _add_signature(self, *signature: object) -> bool:
        """Return whether it is new."""
        size = len(self._signatures)
        self._signatures.add(signature)
        return len(self._signatures) > size

    def extend_test_case(self, witness: TestCase) -> list[TestCase]:
        """One extension with all the operations that preserve the state, and one for each other."""
        if len(witness.operations) > _MAX_WITNESS_LENGTH:
            return []
        oracle = self._oracle
        *earlier, state = oracle.list_states(witness)
        open_ids = {ticket.id for ticket in state.open}
        stale_tickets = [e.id for each in earlier for e in each.effects if e.id not in open_ids]
        status, reason = state.status, state.values["reason"]
        preserving: list[Operation] = []
        suffixes: list[_Suffix] = []
        if self._add_signature("wrong status", status):
            preserving += self._generate_wrong_status_sends(status)
        for event in self._events_by_status[status]:
            preserving += self._generate_misuses(event, True)
            for send, variant in self._generate_sends(event, state, stale_tickets):
                outcome = oracle.send_event(state, send)
                if self._add_signature(event.name, variant, status, _classify_outcome(outcome)):
                    if isinstance(outcome, str):
                        preserving.append(send)
                    else:
                        suffixes += [(send,), *self._vary_arguments(state, send, preserving)]
                        suffixes += self._vary_source_state(state, send, outcome)
        if self._add_signature("corrupt", bool(state.open), *(e.name for e in state.effects[:1])):
            effects = [effect.name for effect in (*state.effects[:1], *state.open[:1])]
            for item in generate_corruptions(self._spec, oracle.serialize_state(state)):
                owners = effects if item.path[0] in ("open", "effects") else ()
                if self._add_signature("corrupt", repr(item), *owners):
                    preserving.append(item)
        if self._add_signature("altered", status, reason, len(state.open)):
            for key, value in self._list_changes(state, self._spec.statuses):
                site = None if key == "status" else status  # or the count is quadratic
                if key in self._invariant_keys or self._add_signature("range", site, key, value):
                    restore = Restore({key: value})
                    if oracle.find_state_error(oracle.restore_state(state, restore)):
                        if self._add_signature("rejected", status, key, value):
                            preserving.append(restore)
                    elif self._add_signature("loaded", key, value):
                        suffixes.append((restore,))
            suffixes += self._test_rule_order(state)
        if self._add_signature(
            "stored", status, reason, repr({t.name: t.holds for t in state.open})
        ):
            preserving += [Restore(), Restore(migrates=True)]
        return [witness.add_operations(*suffix) for suffix in (preserving, *suffixes) if suffix]

    def _generate_wrong_status_sends(self, status: str) -> Iterator[Send]:
        sources = {event.name for event in self._events_by_status[status]}
        for name, event in self._spec.events.items():
            if name not in sources:
                yield self._sends[name]
                yield from self._generate_misuses(event, False)

    def _generate_misuses(self, event: Event, is_source: bool) -> Iterator[Send]:
        """Calls that are refused in any state, once in a source of `event` and once elsewhere."""
        if self._add_signature("misuse", event.name, is_source):
            send = self._sends[event.name]
            invalid = replace(send, args=send.args | {test_values.make_unknown_name(event.args): 1})
            yield from (replace(invalid, by=by) for by in (None, *get_args(Sender)))
            yield replace(send, event=test_values.make_unknown_name(self._spec.events))
            if event.settles:
                yield replace(send, args=send.args | {"ticket": 1})

    def _generate_sends(
        self, event: Event, state: State, stale_tickets: list[str]
    ) -> Iterator[tuple[Send, object]]:
        """Each call, with the part of its signature that identifies the variant."""
        send = self._sends[event.name]
        yield send, None
        if event.settles:
            for index, ticket in enumerate(state.open[:3]):
                yield replace(send, ticket=parse_ticket(ticket.id)), (ticket.name, index > 0)
            for stale in stale_tickets[-1:]:
                yield replace(send, ticket=parse_ticket(stale)), ("stale", bool(state.open))
        for name in (name for name in send.args if event.args[name].type == ex.TEXT):
            # Each compared text, and near misses that expose case folding and trimming.
            for index, text in enumerate(self._oracle.list_compared_texts(state)):
                for variant, value in enumerate((text, text.swapcase(), f"{text} ")):
                    yield replace(send, args=send.args | {name: value}), (name, index, variant)

    def _vary_arguments(
        self, state: State, send: Send, preserving: list[Operation]
    ) -> Iterator[_Suffix]:
        """Once for each event, in a state that accepts it. Refused calls go to `preserving`."""
        event = self._spec.events[send.event]
        if self._add_signature("arguments", event.name):
            preserving += [replace(send, by=by) for by in get_args(Sender) if by != event.by]
            for args in _vary_values(event.args, send.args):
                varied = replace(send, args=args)
                if isinstance(outcome := self._oracle.send_event(state, varied), str):
                    preserving.append(varied)
                else:
                    yield varied, Restore()
                    yield from self._vary_source_state(state, varied, outcome)

    def _list_changes(self, state: State, statuses: Iterable[str]) -> list[tuple[str, Any]]:
        """Changes of one stored value, by `Var.key`. The status changes to each of `statuses`."""
        spec, values = self._spec, state.values
        options: dict[str, list[Any]] = {"status": list(statuses)}
        for name, decl in (spec.params | spec.fields).items():
            if decl.type.kind == "int":
                limits = (limit for limit in (decl.min, decl.max) if limit is not None)
                options[name] = [
                    n + offset for n in (values[name], *limits) for offset in (-1, 0, 1)
                ]
            elif decl.type.kind in ("bool", "enum"):
                options[name] = test_values.list_boundary_values(decl)
            elif decl.type.kind == "text":
                options[name] = self._oracle.list_compared_texts(state)
        options["reason"] = list(spec.reason.type.values[:2])
        for name, budget in spec.budgets.items():
            options[ex.make_key("used", name)] = [-1, evaluate_expression(budget.limit, values)]
            options |= {ex.make_key("overrun", name): [-1], ex.make_key("denied", name): [True]}
        return [(k, x) for k in options for x in dict.fromkeys(options[k]) if x != values[k]]

    def _generate_neighbors(
        self, state: State, keys: Container[str], statuses: Iterable[str]
    ) -> Iterator[tuple[Restore, State]]:
        """The states, valid or not, that differ from `state` in one of `keys`."""
        changes = self._list_changes(state, statuses if "status" in keys else ())
        for restore in (Restore({key: x}) for key, x in changes if key in keys):
            yield restore, self._oracle.restore_state(state, restore)

    def _test_rule_order(self, state: State) -> Iterator[_Suffix]:
        """Test the precedence of stop rules that hold together only in a stored state."""
        oracle = self._oracle
        rules = [rule for rule in self._machine.rules if state.status in rule.sources]
        enabling: dict[str, dict[str, Any]] = {
            rule.name: {} for rule in rules if evaluate_expression(rule.when, state.values)
        }
        neighbors = self._generate_neighbors(state, self._stop_keys, self._spec.statuses)
        for restore, neighbor in neighbors if len(rules) > 1 else ():
            for rule in rules:
                if (
                    rule.name not in enabling
                    and restore.changes.keys() <= self._rule_keys[rule.name]
                    and evaluate_expression(rule.when, neighbor.values)
                    and not oracle.find_state_error(neighbor)
                ):
                    enabling[rule.name] = restore.changes
        for first, second in pairwise(rule for rule in rules if rule.name in enabling):
            if ("order", first.name, second.name) in self._signatures:
                continue
            restore = Restore(enabling[first.name] | enabling[second.name])
            both = oracle.restore_state(state, restore)
            for event in (
                () if oracle.find_state_error(both) else self._events_by_status[both.status]
            ):
                send = self._sends[event.name]
                step = oracle.send_event(both, send)
                if (
                    isinstance(step, Step)
                    and step.rule == first.name
                    and evaluate_expression(second.when, step.pre_rule_state.values)
                    and self._add_signature("order", first.name, second.name)
                ):
                    yield restore, send

    def _vary_source_state(self, state: State, send: Send, step: Step) -> Iterator[_Suffix]:
        """A step from a stored state must drop its effects and apply a pending stop rule."""
        branches = self._machine.branches[send.event]
        branch = next(
            b for b in branches if b.case_index == step.case and state.status in b.sources
        )
        path = id(branch), step.denied
        if self._spec.effects and self._add_signature("effects", path):
            yield Restore(adds_effect=True), send
        if self._spec.stop and step.rule is None and self._add_signature("pending stop", path):
            keys = {"status", *self._stop_keys}
            for restore, neighbor, other in self._resend_event(state, send, step, keys):
                before, after = neighbor.values, other.pre_rule_state.values
                is_pending = other.rule and all(
                    before[k] == after[k] for k in self._rule_keys[other.rule]
                )
                if is_pending and not self._oracle.find_state_error(neighbor):
                    yield restore, send
                    break
        if self._add_signature("assignments", path, step.rule is None):
            denials = (x.result for x in branch.admission_checks if isinstance(x.result, Action))
            action = next(denials) if step.denied else branch.action
            yield from self._test_idempotent_assignments(state, send, step, action)
        can_repeat = branch.action.append and isinstance(
            self._oracle.send_event(step.state, send), Step
        )
        if can_repeat and self._add_signature("long log"):
            yield *(send,) * _LONG_LOG_LENGTH, Restore(), send

    def _test_idempotent_assignments(
        self, state: State, send: Send, step: Step, action: Action
    ) -> Iterator[_Suffix]:
        """An assignment that changes nothing in any run may still change a stored state."""
        after = step.pre_rule_state.values
        idle = {v.key: x for v, x in action.assign.items() if after[v.key] == state.values[v.key]}
        keys = idle.keys() | _collect_keys(idle.values())
        for restore, neighbor, other in self._resend_event(state, send, step, keys):
            changed = [key for key in idle if other.state.values[key] != neighbor.values[key]]
            if changed and not self._oracle.find_state_error(neighbor):
                idle = {key: value for key, value in idle.items() if key not in changed}
                yield restore, send

    def _resend_event(
        self, state: State, send: Send, step: Step, keys: Container[str]
    ) -> Iterator[tuple[Restore, State, Step]]:
        """The neighbors of `state` from which `send` takes the same case as in `step`."""
        sources = self._spec.events[send.event].sources
        for restore, neighbor in self._generate_neighbors(state, keys, sources):
            other = self._oracle.send_event(neighbor, send)
            if isinstance(other, Step) and (other.case, other.denied) == (step.case, step.denied):
                yield restore, neighbor, other


def _classify_outcome(outcome: Step | str) -> object:
    if isinstance(outcome, str):
        return outcome
    assert outcome.before is not None
    before, after = outcome.before.values, outcome.pre_rule_state.values
    changed = frozenset(key for key, value in after.items() if before[key] != value)
    # The product of the changed variables and the stop rule would give too many tests.
    return outcome.case, outcome.denied, outcome.rule or changed
