"""Candidates for lassos and recurrent sets. The kernel checks them."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence

from ..kernel.lemmas import match_bound
from ..kernel.transition_system import Edge, TransitionSystem
from ..smt import terms as t
from ..smt.solver import Solver
from ..smt.terms import Term
from .acceleration import MacroTransition
from .paths import PathReplayer, PathStep, SearchNode


def find_lasso_candidates(
    replayer: PathReplayer, start: SearchNode, edges: Collection[Edge], seed: int, steps: int
) -> Iterator[tuple[SearchNode, list[PathStep]]]:
    """Always take the first possible step in one order, and see what that settles into.

    The order is random, but on every other walk a step that is seldom possible comes first.
    """
    generator = random.Random(seed)
    order: dict[object, float] = {}
    nodes = [start]
    path_steps: list[PathStep] = []
    keys: list[object] = []
    for _ in range(steps):
        node = nodes[-1]
        options: dict[object, SearchNode] = {}
        for edge, inputs, values, tickets in replayer.compiled.generate_successors(
            node.location, node.values, node.tickets
        ):
            replayer.budget.spent += 12 + len(tickets) // 20
            if edge in edges and (edge.is_work or values != node.values):
                key = (edge, *(inputs[arg] for arg in edge.transition.args))
                child = SearchNode(
                    node, PathStep(edge, inputs), edge.target, values, tickets, node.depth + 1
                )
                options.setdefault(key, child)
                order.setdefault(key, generator.random())
        for option_key in options if seed % 2 else ():
            order[option_key] += 1
        if not options:
            return
        keys.append(min(options, key=order.__getitem__))
        nodes.append(options[keys[-1]])
        assert isinstance(nodes[-1].path_item, PathStep)
        path_steps.append(nodes[-1].path_item)
    for period in range(1, steps // 3 + 1):
        if keys[-1] == keys[-1 - period] and keys[-2 * period :] == keys[-3 * period : -period]:
            if any(keys[i] != keys[i - period] for i in range(steps * 2 // 3, steps)):
                continue
            begin = steps - period
            while begin and keys[begin - 1] == keys[begin - 1 + period]:
                begin -= 1
            for at in dict.fromkeys((begin, begin + period, steps - period)):
                yield nodes[at], path_steps[at : at + period]
            return


def strengthen_guard(condition: Term, updates: Mapping[Term, Term]) -> Term:
    """That `condition` holds, and that `updates` move none of its comparisons towards its limit."""
    if condition.op in ("and", "or"):
        parts = (strengthen_guard(part, updates) for part in condition.args)
        return t.and_(*parts) if condition.op == "and" else t.or_(*parts)
    if condition.op == "not" and condition.args[0].op == "=":
        form, value = condition.args[0].args[0], t.num(condition.args[0].value)
        return strengthen_guard(t.or_(t.lt(form, value), t.lt(value, form)), updates)
    if bound := match_bound(condition):
        form = t.mul(t.num(bound[1]), bound[0])
        return t.and_(condition, t.le(t.substitute(form, updates), form))
    return condition


def guess_recurrence_condition(loop_body: MacroTransition) -> Term:
    """States in which `loop_body` is enabled and no comparison moves towards its limit."""
    return t.and_(
        loop_body.repeat_times(3).guard,
        t.substitute(strengthen_guard(loop_body.guard, loop_body.updates), loop_body.updates),
    )


def guess_recurrent_set(
    system: TransitionSystem,
    solver: Solver,
    cycle: Sequence[Edge],
    start: t.Valuation,
    end: t.Valuation,
) -> Term:
    """A `RecurrentSetGuesser`."""
    unchanged = t.to_constants({v: start[v] for v in system.variables if start[v] == end[v]})
    # Guess a set of states around this one, and shrink the guess until an iteration stays inside.
    guards, current = [], unchanged
    for number, edge in enumerate(cycle):
        read = current | {v: t.add_suffix(v, f"!{number}") for v in edge.transition.inputs}
        guards.append(t.substitute(edge.condition, read))
        current = current | {v: t.substitute(x, read) for v, x in edge.updates.items()}
    guard = t.and_(*guards)
    candidates = [t.eq(variable, value) for variable, value in unchanged.items()]
    for variable in system.variables:
        if variable not in unchanged and not variable.is_bool:
            value, stride = t.num(start[variable]), abs(end[variable] - start[variable])
            candidates += [t.le(value, variable), t.le(variable, value)]
            candidates.append(t.eq(t.mod(variable, stride), t.mod(value, stride)))
    for atom in t.walk_subterms(guard):
        if atom.op in ("<=", "=") and atom.vars <= system.state_variables:
            form, at = atom.args[0], t.num(t.evaluate_term(atom.args[0], start))
            candidates += [t.le(at, form), t.le(form, at)]
            candidates.append(atom if t.evaluate_term(atom, start) else t.not_(atom))
    kept = [candidate for candidate in dict.fromkeys(candidates) if t.evaluate_term(candidate, end)]
    while True:
        after = {candidate: t.substitute(candidate, current) for candidate in kept}
        model = solver.find_model(*kept, guard, t.not_(t.and_(*after.values())))
        if model is None:
            return t.and_(*kept)
        kept = [candidate for candidate in kept if t.evaluate_term(after[candidate], model)]
