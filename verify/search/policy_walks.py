"""Random walks under memoryless policies, as candidates for lassos and for endless runs."""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from ...language.trace import Send
from ..kernel.policy import Policy
from ..kernel.transition_system import Edge
from ..smt import terms as t
from ..smt.terms import Term
from .compiled_system import CompiledEvent
from .cycle_arguments import ArgumentGuesser
from .explicit_search import choose_small_params
from .paths import PathStep, SearchNode

Cycle = tuple[Send, ...]

_WALK_STEPS = 360
_MIN_WALK_STEPS = 40  # of a walk that ends because its values are huge
_LONG_WALK_STEPS = 4000  # that a walk must last before its policy is proposed
_MAX_VALUE = 10**40


class _WalkStep(NamedTuple):
    node: SearchNode  # before the step
    step: PathStep
    terms: Mapping[Term, Term]  # the arguments that are computed from the state
    priority: float

    @property
    def call(self) -> tuple[str, str | None]:
        return self.step.edge.source, self.step.edge.transition.event


class _Walk(NamedTuple):
    steps: list[_WalkStep]
    continuation: Iterator[_WalkStep]


@dataclass(frozen=True)
class PolicyCandidate:
    policy: Policy
    starts: Sequence[SearchNode]  # from each, `policy` may go on for ever


class PolicyWalker:
    """`edges` are those that no ranking function covers. A walk prefers them."""

    def __init__(
        self,
        arguments: ArgumentGuesser,
        edges: Sequence[Edge],
        guess_terms: Callable[[Edge], Mapping[Term, Sequence[Term]]],
    ) -> None:
        self._arguments, self._guess_terms, self.edges = arguments, guess_terms, edges
        self.replayer, self.system = arguments.replayer, arguments.replayer.system
        self._unranked, self._random = frozenset(edges), random.Random(0)
        terms = (x for edge in self.system.edges for x in (edge.guard, *edge.updates.values()))
        self._constants = sorted({0, *(part.value for part in t.walk_subterms(*terms))})
        self._unfinished_walks: list[_Walk] = []

    def generate_lassos(self) -> Iterator[tuple[SearchNode, Cycle] | None]:
        """For each walk from random params, its lasso, or None if it does not become periodic."""
        small_params = choose_small_params(self.system)
        for number in itertools.count():
            params = dict(small_params[number % len(small_params)])
            scale = (3, 10, 40, 1000)[number % 4]
            for param, decl in self.system.params.items():
                if decl.type.kind == "int" and not decl.validate_value(n := self._draw_int(scale)):
                    params[param] = n
            continuation = self._follow_policy(self.replayer.create_root(params), scale)
            steps = list(itertools.islice(continuation, _WALK_STEPS))
            if self._is_unfinished(steps, _WALK_STEPS):
                self._unfinished_walks.append(_Walk(steps, continuation))
                yield self._find_lasso(steps)
            else:
                yield None

    def continue_walks(self) -> Iterator[PolicyCandidate | tuple[SearchNode, Cycle] | None]:
        """For each unfinished walk, its lasso if a state repeats, its policy, or None if it ends.

        Walks with small values come first, because those end soon in a machine that terminates.
        """
        walks = self._unfinished_walks
        walks.sort(key=lambda walk: -max(map(abs, walk.steps[3].node.values), default=0))
        while walks:
            steps, continuation = walks.pop()
            if len({x.call for x in steps[len(steps) // 8 :]}) > 1:
                steps += itertools.islice(continuation, _LONG_WALK_STEPS - len(steps))
                if self._is_unfinished(steps, _LONG_WALK_STEPS):
                    yield self._find_repeated_state(steps) or self._extract_policy(steps)
                else:
                    yield None

    def _is_unfinished(self, steps: list[_WalkStep], step_count: int) -> bool:
        return len(steps) >= step_count or (
            len(steps) >= _MIN_WALK_STEPS and _has_huge_value(steps[-1].node)
        )

    def _draw_int(self, scale: int) -> int:
        if self._random.random() < 0.25:
            return self._random.choice(self._constants) + self._random.randint(-1, 1)
        return self._random.randint(-scale, scale)

    def _choose_call(
        self, event: CompiledEvent, scale: int
    ) -> tuple[float, dict[Term, int], dict[Term, Term]]:
        """A priority, constant arguments, and terms that replace some of those."""
        inputs, terms = dict(self._random.choice(event.choices)), {}
        for arg, decl in event.transition.args.items():
            is_drawn = decl.type.kind == "int" and self._random.random() < 0.5
            if is_drawn and not decl.validate_value(value := self._draw_int(scale)):
                inputs[arg] = value
        call = (event.transition.source, event.transition.event)
        own = [e for e in self.edges if (e.source, e.transition.event) == call]
        for arg, options in self._guess_terms(self._random.choice(own)).items() if own else ():
            if options and self._random.random() < 0.5:
                terms[arg] = self._random.choice(options)
        return self._random.random() - bool(own), inputs, terms

    def _follow_policy(self, node: SearchNode, scale: int) -> Iterator[_WalkStep]:
        """The steps of a random policy, until none is accepted or one starts with huge values."""
        compiled, budget = self.replayer.compiled, self.replayer.budget
        get_calls = cache(
            lambda location: sorted(
                ((*self._choose_call(x, scale), x) for x in compiled.get_events(location)),
                key=lambda call: call[0],
            )
        )
        while True:
            options = []
            for priority, constants, terms, event in get_calls(node.location):
                budget.spent += 15
                computed = {v: compiled.compile_term(x)(node.values, {}) for v, x in terms.items()}
                inputs = dict.fromkeys(event.transition.ticket_inputs, 0) | constants | computed
                if result := event.apply(node.values, inputs):
                    step = PathStep(result[0], inputs)
                    options.append((_WalkStep(node, step, terms, priority), result[1]))
            budget.spent += 30
            if not options:
                return
            taken, values = min(options, key=lambda x: x[0].step.edge not in self._unranked)
            yield taken
            if _has_huge_value(node):
                return
            node = SearchNode(node, taken.step, taken.step.edge.target, values, (), node.depth + 1)

    def _find_lasso(self, steps: list[_WalkStep]) -> tuple[SearchNode, Cycle] | None:
        calls = [step.call for step in steps]
        for period in range(1, len(steps) // 4 + 1):
            begin = len(steps) - period
            while begin > 1 and calls[begin - 1] == calls[begin - 1 + period]:
                begin -= 1
            if begin <= len(steps) // 2:
                if not all(x.step.edge in self._unranked for x in steps[-period:]):
                    return None
                return steps[begin].node, tuple(map(self._build_send, steps[begin:][:period]))
        return None

    def _find_repeated_state(self, steps: list[_WalkStep]) -> tuple[SearchNode, Cycle] | None:
        seen: dict[object, int] = {}
        for index, node in enumerate(step.node for step in steps):
            if (first := seen.setdefault((node.location, node.values), index)) < index:
                return steps[first].node, tuple(map(self._build_send, steps[first:index]))
        return None

    def _extract_policy(self, steps: list[_WalkStep]) -> PolicyCandidate | None:
        """The sends of the walk after its first steps, and an early and a later state of it."""
        tail = steps[len(steps) // 4 :]
        if not all(x.step.edge in self._unranked and x.step.edge.is_work for x in tail):
            return None
        calls, policy = {step.call: step for step in tail}, defaultdict(list)
        for step in sorted(calls.values(), key=lambda step: step.priority):
            policy[step.node.location].append(self._build_send(step))
        begin = 1 + max(index for index, step in enumerate(steps) if step.call not in calls)
        later = begin + min(len(steps) // 8, 60)
        return PolicyCandidate(dict(sorted(policy.items())), [steps[begin].node, steps[later].node])

    def _build_send(self, step: _WalkStep) -> Send:
        return self._arguments.build_send(step.step, step.terms)


def _has_huge_value(node: SearchNode) -> bool:
    return max(map(abs, node.values), default=0) >= _MAX_VALUE
