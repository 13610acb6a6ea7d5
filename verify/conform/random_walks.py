"""Random walks: a Hypothesis state machine that starts from witnesses or from random params."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from random import Random
from typing import Any, get_args

import hypothesis
from hypothesis import stateful
from hypothesis import strategies as st

from ...language.interpreter import State
from ...language.model import Decl, Sender
from ...language.trace import Send
from . import values as test_values
from .adapter import CannotTest
from .harness import DifferentialHarness
from .hypothesis_backend import BACKEND_NAME, current_random
from .operations import Operation, Restore, TestCase, parse_ticket
from .system_under_test import Divergence

_RULES_PER_WALK = 12
_EVENTS_PER_RULE = 8
_MAX_BITS = 1000  # a walk stops at such an int, or repeated squaring would exhaust the memory
_TEXT = st.lists(st.sampled_from("a \"'{}\\\n\0é\U0001f600"), max_size=4).map("".join)
_DATA = st.sampled_from([None, True, 0, -2.5, "", "b", [], [1, [None]], {"a": {"b": [False]}}])
_RANDOM = st.randoms(use_true_random=True)
_INDEX = st.integers(0, 2**16)


def run_random_walks(
    harness: DifferentialHarness, prefixes: Sequence[TestCase], seed: int, walk_count: int
) -> None:
    """Raises `Divergence`, and leaves the failing run in the harness."""
    oracle, events = harness.oracle, harness.oracle.spec.events
    names, params = [*events], _build_values_strategy(oracle.spec.params)
    get_arguments = cache(lambda n: _build_values_strategy(test_values.select_arguments(events[n])))

    # Hypothesis often formats the strategies of rules, and a composite's `repr` is only its name.
    @st.composite
    def draw_call(draw: st.DrawFn) -> tuple[str, dict[str, Any]]:
        name = names[draw(_INDEX) % len(names)]
        return name, draw(get_arguments(name))

    @st.composite
    def draw_start(draw: st.DrawFn) -> TestCase:
        if draw(st.booleans()) and prefixes:
            return prefixes[draw(_INDEX) % len(prefixes)]
        return TestCase(draw(params))

    calls, starts = draw_call() if names else st.nothing(), draw_start()

    def get_state() -> State:
        assert harness.run.state is not None
        return harness.run.state

    def apply_operations(*operations: Operation) -> None:
        with _bypass_hypothesis():
            for operation in operations:
                values = get_state().values.values()
                if all(x.bit_length() < _MAX_BITS for x in values if isinstance(x, int)):
                    harness.apply_operation(operation)

    class RandomWalk(stateful.RuleBasedStateMachine):
        @stateful.initialize(start=starts, rng=_RANDOM)
        def start_run(self, start: TestCase, rng: Random) -> None:
            with _bypass_hypothesis():
                harness.run_test_case(start, len(start.operations) - 1)
            self.send_accepted_events(rng)

        @stateful.precondition(lambda self: oracle.is_terminal(get_state()))
        @stateful.rule(start=starts, rng=_RANDOM)
        def restart_run(self, start: TestCase, rng: Random) -> None:
            self.start_run(start, rng)

        @stateful.rule(rng=_RANDOM)
        def send_accepted_events(self, rng: Random) -> None:
            for _ in range(_EVENTS_PER_RULE):
                if send := oracle.choose_accepted_send(get_state(), rng):
                    apply_operations(send)

        @stateful.rule(length=st.integers(1, 4), repeat_count=st.integers(1, 6))
        def repeat_last_events(self, length: int, repeat_count: int) -> None:
            """Drives counters to their limits, which independent choices seldom do."""
            sends = [x for x in harness.run.history[-20:] if isinstance(x, Send) and not x.refused]
            apply_operations(
                *[replace(send, ticket=None) for send in sends[-length:]] * repeat_count
            )

        @stateful.rule(call=calls, index=_INDEX)
        def send_any_event(self, call: tuple[str, dict[str, Any]], index: int) -> None:
            apply_operations(oracle.make_send(get_state(), *call, index))

        @stateful.rule(call=calls, index=_INDEX, by=st.sampled_from([None, *get_args(Sender)]))
        def send_invalid_call(
            self, call: tuple[str, dict[str, Any]], index: int, by: str | None
        ) -> None:
            name, args = call
            decls = events[name].args
            faults = [{n: x} for n in decls for x in test_values.list_invalid_values(decls[n])]
            faults += [{}, {test_values.make_unknown_name(decls): 1}]
            apply_operations(Send(name, args | faults[index % len(faults)], by=by))

        @stateful.precondition(lambda self: bool(harness.run.settled_tickets))
        @stateful.rule(index=_INDEX)
        def send_stale_ticket(self, index: int) -> None:
            ticket = parse_ticket(
                harness.run.settled_tickets[index % len(harness.run.settled_tickets)]
            )
            for event in (event for event in events.values() if event.settles):
                apply_operations(Send(event.name, test_values.choose_base_arguments(event), ticket))

        @stateful.rule()
        def save_and_restore(self) -> None:
            apply_operations(Restore())

    settings = hypothesis.settings(
        parent=hypothesis.settings.get_profile("default"),
        max_examples=walk_count,
        stateful_step_count=_RULES_PER_WALK,
        phases=[hypothesis.Phase.generate],
        backend=BACKEND_NAME,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    try:
        with current_random.set(Random(seed)):
            stateful.run_state_machine_as_test(hypothesis.seed(seed)(RandomWalk), settings=settings)
    except _AbortWalk as abort:
        [error] = abort.args
        raise error from error.__cause__


class _AbortWalk(BaseException):
    """Hypothesis does not catch this. It would shrink the random steps, but not their prefix."""


@contextmanager
def _bypass_hypothesis() -> Iterator[None]:
    try:
        yield
    except (Divergence, CannotTest) as error:
        raise _AbortWalk(error) from None


def _build_values_strategy(decls: Mapping[str, Decl]) -> st.SearchStrategy[dict[str, Any]]:
    return st.fixed_dictionaries(
        {name: _build_strategy(decl) for name, decl in decls.items() if decl.required},
        optional={name: _build_strategy(decl) for name, decl in decls.items() if not decl.required},
    )


def _build_strategy(decl: Decl) -> st.SearchStrategy[Any]:
    if decl.type.kind == "int":
        return st.sampled_from(test_values.list_small_values(decl)) | st.integers(
            decl.min, decl.max
        )
    if decl.type.values:
        return st.sampled_from(decl.type.values)
    return (
        st.booleans() if decl.type.kind == "bool" else _TEXT if decl.type.kind == "text" else _DATA
    )
