"""Reachability queries, the form in which every safety and coverage property is stated."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ...language.interpreter import Step
from ...language.trace import Steps
from ..smt import terms as t
from .invariants import Target


@dataclass(eq=False, frozen=True)
class Query:
    check_id: str
    line: int
    description: str  # what has happened when a run gets there, as a clause
    targets: tuple[Target, ...]  # every run that gets there passes one of these
    is_reached: Callable[[Step], bool]  # the same question, put to a step of the interpreter
    expect_reachable: bool = False  # whether some run must get there, or none may
    hint: str = ""  # a sentence for the author, if the answer is the wrong one
    build_suffix: Callable[[Step], Steps] | None = None  # refused steps that end the counterexample


def drop_false_targets(targets: Iterable[Target]) -> tuple[Target, ...]:
    return tuple(target for target in targets if target.condition != t.FALSE)
