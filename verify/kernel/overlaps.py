"""Pairs of stop rules that can hold together, so that their order decides the outcome."""

from collections import defaultdict
from functools import partial

from ...language.core import Machine
from ...language.evaluate import evaluate_expression
from ...language.interpreter import Step
from .invariants import InductiveInvariant, Target
from .queries import Query

# The pairs of n rules grow with n squared, and a reader has no use for more.
MAX_PAIRS = 200


def build_overlap_queries(
    machine: Machine, invariant: InductiveInvariant
) -> dict[tuple[str, str], Query]:
    """For each pair, a step on which the first rule wins and the second holds as well."""
    targets: dict[tuple[str, str], list[Target]] = defaultdict(list)
    for edge in invariant.system.edges:
        if edge.first_rule and not invariant.is_dead(edge):
            names = list(edge.transition.rule_conditions)
            for later in names[names.index(edge.first_rule) + 1 :]:
                if len(targets) < MAX_PAIRS or (edge.first_rule, later) in targets:
                    targets[edge.first_rule, later].append(
                        Target(edge.source, edge.transition.rule_conditions[later], edge)
                    )
    order = {rule.name: index for index, rule in enumerate(machine.rules)}
    return {
        pair: Query(
            "overlap",
            0,
            "",
            tuple(targets[pair]),
            partial(_do_both_hold, machine, pair),
            expect_reachable=True,
        )
        for pair in sorted(targets, key=lambda pair: (order[pair[0]], order[pair[1]]))
    }


def _do_both_hold(machine: Machine, pair: tuple[str, str], last: Step) -> bool:
    status, values = last.pre_rule_state.status, last.pre_rule_state.values
    holding = [
        r.name for r in machine.rules if status in r.sources and evaluate_expression(r.when, values)
    ]
    return holding[:1] == [pair[0]] and pair[1] in holding
