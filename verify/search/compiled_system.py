"""A system turned into Python functions, which take steps far faster than the interpreter."""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

from ...language.model import Decl
from ..kernel.transition_system import WAIT, Edge, EventTransition, TransitionSystem
from ..smt import terms as t
from ..smt.terms import Term

Values = tuple[int, ...]
Inputs = Mapping[Term, int]
# The open tickets that have inputs: each effect, with the values of those.
Tickets = tuple[tuple[str, tuple[tuple[Term, int], ...]], ...]
Function = Callable[[Values, Inputs], Any]

_INFIX = {"and": " and ", "or": " or ", "*": " * ", "iff": " == "}
_CALLS = {"least": "min", "most": "max", "abs": "abs"}
_WITH_CONSTANT = {"<=": "<=", "=": "==", "div": "//", "mod": "%"}
_MAX_NESTING = 60  # Python's parser gives up at 200 open brackets
_MAX_CHOICES = 12
_MAX_VALUE = 10**200
_MAX_TEXT_LENGTH = 500
_SAMPLE_TEXTS = ("a", "b", "c")


class CompiledEvent(NamedTuple):
    """The edges of one event from one location, of which at most one is possible at a time."""

    apply: Function  # gives the edge and the values after it, or None
    transition: EventTransition
    choices: list[dict[Term, int]]
    is_exhaustive: bool  # whether the choices stand for every possible argument
    text_args: tuple[Term, ...]  # these are also tried with each text of the state


def choose_test_values(system: TransitionSystem, decl: Decl) -> tuple[list[int], bool]:
    """A few small or extreme values, and whether they are all there are."""
    if decl.type.kind == "text":
        default = () if decl.required else (decl.default,)
        texts = dict.fromkeys((*default, *_SAMPLE_TEXTS, *system.symbols.literals))
        return list(map(system.symbols.encode_state_value, texts)), False
    if decl.type.kind != "int":
        return [system.symbols.encode_value(v) for v in decl.type.values or (False, True)], True
    low, high = decl.min, decl.max
    if low is not None and high is not None and high - low < 6:
        return sorted(range(low, high + 1), key=abs), True
    near = low if low is not None and low > 0 else high if high is not None and high < 0 else 0
    tried = [near, near + 1, near - 1, near + 4 if high is None else high, low]
    tried += [] if decl.required else [decl.default]
    return [v for v in dict.fromkeys(tried) if v is not None and not decl.validate_value(v)], False


def list_all_values(system: TransitionSystem, decl: Decl, max_count: int) -> list[int]:
    """Every value of `decl`, or none if it is an int with more than `max_count` or a text."""
    if decl.type.kind == "int" and decl.min is not None and decl.max is not None:
        is_small = decl.max - decl.min < max_count
        return sorted(range(decl.min, decl.max + 1), key=abs) if is_small else []
    values, is_complete = choose_test_values(system, decl)
    return values if is_complete else []


def _can_grow_geometrically(value: Term) -> bool:
    """Whether the value can grow by a factor from step to step."""
    return "(* " in value or len(value.vars) > 1


class CompiledSystem:
    def __init__(
        self, system: TransitionSystem, watched: Iterable[Term] = (), max_choices: int = 0
    ) -> None:
        """With `max_choices`, an event is tried with all its arguments if it has no more."""
        self.system, self._max_choices = system, max_choices
        self.indexes = {variable: index for index, variable in enumerate(system.variables)}
        self._watched = frozenset[Term]().union(*(term.vars for term in watched))
        self._names: dict[str, Any] = {}
        self._texts: dict[Term, tuple[str, int]] = {}
        self._text_indexes = [i for v, i in self.indexes.items() if v in system.texts]
        self.is_truncated = False  # whether a step has been left out because its values were huge
        self._growing_indexes = {
            edge: [self.indexes[v] for v, x in edge.updates.items() if _can_grow_geometrically(x)]
            for edge in system.edges
        }
        self._functions = {f: cache(partial(self._evaluate_function, f)) for f in t.FUNCTIONS}
        self.compile_term: Callable[[Term], Function] = cache(self._compile_term)
        self.get_events: Callable[[str], list[CompiledEvent]] = cache(self._compile_events)

    def generate_successors(
        self, location: str, values: Values, tickets: Tickets
    ) -> Iterator[tuple[Edge, Inputs, Values, Tickets]]:
        for take, transition, choices, _, text_args in self.get_events(location):
            if text_args:
                choices = choices + self._choose_stored_texts(choices, text_args, values)
            options = [(choices, tickets)]
            if transition.ticket_inputs:
                first = {ticket: i for i, ticket in reversed(list(enumerate(tickets[:8])))}
                options = [
                    ([c | dict(settled) for c in choices], tickets[:i] + tickets[i + 1 :])
                    for (effect, settled), i in reversed(first.items())
                    if effect == transition.ticket
                ]
            for tried, rest in options:
                for inputs in tried:
                    if result := take(values, inputs):
                        edge, after = result
                        growing = self._growing_indexes[edge]
                        if growing and max([abs(after[i]) for i in growing]) > _MAX_VALUE:
                            self.is_truncated = True
                            continue
                        opened = edge.opened_tickets and tuple(
                            (effect, self._evaluate_ticket(terms, values, inputs))
                            for effect, terms in edge.opened_tickets
                            if terms
                        )
                        yield edge, inputs, after, rest + opened

    def _choose_stored_texts(
        self, choices: list[dict[Term, int]], text_args: tuple[Term, ...], values: Values
    ) -> list[dict[Term, int]]:
        stored = dict.fromkeys(values[index] for index in self._text_indexes)
        extended = (choices[0] | {arg: code} for arg in text_args for code in stored)
        return [choice for choice in extended if choice not in choices]

    def _evaluate_ticket(
        self, terms: Mapping[Term, Term], values: Values, inputs: Inputs
    ) -> tuple[tuple[Term, int], ...]:
        return tuple((v, self.compile_term(x)(values, inputs)) for v, x in terms.items())

    def _evaluate_function(self, name: str, *args: int) -> int:
        symbols = self.system.symbols
        for code in args if name == "joined" else ():
            if len(symbols.decode_text(code)) > _MAX_TEXT_LENGTH:
                self.is_truncated = True
                return code
        return symbols.evaluate_function(name, *args)

    def _compile_events(self, location: str) -> list[CompiledEvent]:
        grouped: dict[object, dict[EventTransition, list[Edge]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for edge in self.system.outgoing[location]:
            grouped[edge.transition.event, edge.transition.ticket][edge.transition].append(edge)
        return [self._compile_event(transitions) for transitions in grouped.values()]

    def _compile_event(self, transitions: dict[EventTransition, list[Edge]]) -> CompiledEvent:
        lines = ["def take(s, a):"]
        read = set(self._watched)
        for transition, edges in transitions.items():
            lines.append(f" if {self._emit_term(transition.guard)}:")
            shared = {
                v: x
                for v, x in edges[-1].updates.items()
                if all(e.updates.get(v) == x for e in edges)
            }
            lines += ["  n = [*s]", *self._emit_assignments("  ", shared)]
            for edge in edges:
                # The order of the tests stands for "and no earlier rule holds".
                test = edge.rule_condition
                own = {v: x for v, x in edge.updates.items() if v not in shared}
                lines += [f"  if {self._emit_term(test)}:", *self._emit_assignments("   ", own)]
                lines.append(f"   return {self._bind_constant(edge)}, tuple(n)")
                read.update(edge.guard.vars, *(value.vars for value in edge.updates.values()))
                read.update(*(x.vars for _, terms in edge.opened_tickets for x in terms.values()))
        exec("\n".join(lines), self._names)
        tried = {v: choose_test_values(self.system, decl) for v, decl in transition.args.items()}
        for arg, decl in transition.args.items() if self._max_choices else ():
            if domain := list_all_values(self.system, decl, self._max_choices):
                tried[arg] = domain, True
        max_choices = self._max_choices or _MAX_CHOICES
        if not any(WAIT in x.vars for e in transitions.values() for x in e[0].updates.values()):
            read.discard(WAIT)  # the guard only requires that it is not negative
        lists = [values if v in read else values[:1] for v, (values, _) in tried.items()]
        combinations = list(itertools.islice(itertools.product(*lists), max_choices + 1))
        complete = all(is_complete or v not in read for v, (_, is_complete) in tried.items())
        if len(combinations) > max_choices:
            pick, complete = random.Random(0).choice, False
            combinations[1:] = (tuple(map(pick, lists)) for _ in range(_MAX_CHOICES))
        choices = [dict(zip(tried, values, strict=True)) for values in dict.fromkeys(combinations)]
        texts = tuple(v for v, d in transition.args.items() if d.type.kind == "text" and v in read)
        return CompiledEvent(self._names["take"], transition, choices, complete, texts)

    def _emit_assignments(self, indent: str, updates: Mapping[Term, Term]) -> list[str]:
        return [f"{indent}n[{self.indexes[v]}] = {self._emit_term(x)}" for v, x in updates.items()]

    def _bind_constant(self, value: object) -> str:
        name = f"_{len(self._names)}"
        self._names[name] = value
        return name

    def _compile_term(self, term: Term) -> Function:
        function: Function = eval(f"lambda s, a: {self._emit_term(term)}", self._names)
        return function

    def _emit_term(self, term: Term) -> str:
        """Python for a term. No text of the spec's gets in, only indexes and numbers."""
        if term not in self._texts:
            args = [] if term.op == "forall" else [self._emit_term(arg) for arg in term.args]
            depth = 1 + max((self._texts[arg][1] for arg in term.args[: len(args)]), default=0)
            text = self._emit_operator(term, args)
            if depth > _MAX_NESTING:
                text, depth = (
                    f"{self._bind_constant(eval(f'lambda s, a: {text}', self._names))}(s, a)",
                    1,
                )
            self._texts[term] = text, depth
        return self._texts[term][0]

    def _emit_operator(self, term: Term, args: list[str]) -> str:
        op = term.op
        if op == "var":
            return (
                f"s[{self.indexes[term]}]"
                if term in self.indexes
                else f"a.get({self._bind_constant(term)}, 0)"
            )
        if op in ("const", "forall"):
            return "1" if op == "forall" else f"({term.value})"
        if op == "+":
            parts = [a if w == 1 else f"{w} * {a}" for a, w in zip(args, term.weights, strict=True)]
            parts += [str(term.value)] if term.value else []
            return f"({' + '.join(parts)})" if len(parts) < 20 else f"sum(({', '.join(parts)}))"
        if op in _WITH_CONSTANT:
            return f"({args[0]} {_WITH_CONSTANT[op]} {term.value})"
        if op in t.FUNCTIONS:
            return f"{self._bind_constant(self._functions[op])}({', '.join(args)})"
        if op in _CALLS:
            return f"{_CALLS[op]}({', '.join(args)})"
        if op == "ite":
            return f"({args[1]} if {args[0]} else {args[2]})"
        return f"(not {args[0]})" if op == "not" else f"({_INFIX[op].join(args)})"
