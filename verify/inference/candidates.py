"""Candidate lemmas, drawn from the spec's own comparisons and from sampled states."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from ..kernel.invariants import InductiveInvariant, Target
from ..kernel.lemmas import drop_implied_lemmas
from ..kernel.text import CODE_STRIDE
from ..kernel.transition_system import TransitionSystem
from ..smt import terms as t
from ..smt.terms import Term

Samples = Mapping[str, Sequence[tuple[int, ...]]]

_MAX_PAIRED = 14  # variables whose differences are guessed
_MAX_FLAGS = 40
_MAX_CONDITIONAL = 2500


def find_comparisons(system: TransitionSystem, terms: Iterable[Term]) -> Iterator[tuple[Term, int]]:
    """Each sum over the state that the terms compare with a constant, and that constant."""
    for part in t.walk_subterms(*terms):
        if part.op in ("<=", "="):
            weights, _ = t.split_linear(part.args[0])
            form = t.make_linear_sum(
                {a: w for a, w in weights.items() if a.vars <= system.state_variables}
            )
            if form.vars and form not in system.enums:
                yield form, part.value


def generate_blocking_candidates(
    system: TransitionSystem, targets: Iterable[Target]
) -> dict[str, set[Term]]:
    """For each location, lemmas that would exclude its targets."""
    candidates: dict[str, set[Term]] = defaultdict(set)
    for location, condition, edge in targets:
        if (
            edge is None
            and condition.vars <= system.state_variables
            and "(forall " not in condition
        ):
            candidates[location].update(t.list_conjuncts(t.not_(condition)))
    return candidates


def generate_atomic_candidates(system: TransitionSystem, conditions: Sequence[Term]) -> set[Term]:
    """Each flag and first value, and each comparison, also off by one."""
    candidates = {hint for hint in system.hints if hint.vars}
    for variable in system.variables:
        if variable.is_bool:
            candidates |= {variable, t.not_(variable)}
        elif variable in system.enums:
            values = [t.eq(variable, t.num(code)) for code in system.enums[variable]]
            candidates |= {t.or_(*values), *values, *map(t.not_, values)}
        elif variable in system.initial_values:
            first = system.initial_values[variable]
            candidates |= {t.le(first, variable), t.le(variable, first), t.lt(first, variable)}
    candidates |= _generate_text_candidates(system) | _generate_timer_candidates(system)
    guards = {edge.transition.guard: None for edge in system.edges}
    updates = {x: None for edge in system.edges for x in edge.updates.values()}
    # The hints about the aggregates of tickets, whose variables have no key, are exact already.
    hints = (hint for hint in system.hints if all(variable.key for variable in hint.vars))
    tested = [*guards, *hints, *conditions, *updates]
    for form, value in dict.fromkeys(find_comparisons(system, tested)):
        start = t.substitute(form, system.initial_values)
        candidates |= {t.le(start, form), t.le(form, start)}
        for limit in range(value - 2, value + 2):
            candidates |= {t.le(form, t.num(limit)), t.lt(t.num(limit), form)}
    for edge in system.edges:
        for variable, written in edge.updates.items():
            if written.vars <= system.params.keys() and not variable.is_bool:
                if variable not in system.enums:
                    candidates |= {t.le(variable, written), t.le(written, variable)}
            elif written.op in ("least", "most"):
                caps = (arg for arg in written.args if arg.vars <= system.params.keys())
                candidates |= {
                    t.le(*(variable, c)[:: 1 if written.op == "least" else -1]) for c in caps
                }
    return {lemma for lemma in candidates if lemma.vars}


def _generate_text_candidates(system: TransitionSystem) -> set[Term]:
    """That a text equals another text, a literal or a template, or that it does not."""
    texts = [variable for variable in system.variables if variable in system.texts][:_MAX_PAIRED]
    if not texts:
        return set()
    values = [*texts, *map(system.symbols.encode_term, system.symbols.literals)]
    written = {edge.updates[v]: None for edge in system.edges for v in texts if v in edge.updates}
    values += [x for x in written if x.args and x.vars <= system.state_variables]
    equalities = {t.eq(text, value) for text in texts for value in values}
    candidates = equalities | set(map(t.not_, equalities))
    # The code of `job-{n}` grows with n, so an order says that a text is from an earlier n.
    for code in t.walk_subterms(*written):
        if CODE_STRIDE in code.weights and code.vars <= system.state_variables:
            for text, shift in itertools.product(texts, (-2, -1, 0, 1)):
                limit = t.add(code, t.num(shift * CODE_STRIDE))
                candidates |= {t.le(text, limit), t.le(limit, text), t.eq(text, limit)}
    return candidates


def _generate_timer_candidates(system: TransitionSystem) -> set[Term]:
    """That one timer has run for a period of another for each increment of a counter."""
    timers = [timer for timer in system.timers if timer[0] in system.state_variables]
    updates = (item for edge in (system.edges if timers else ()) for item in edge.updates.items())
    counters = list({v: None for v, x in updates if x.op == "+" and x == t.add(v, t.ONE)})
    candidates = set()
    for (periodic, remaining), (outer, _) in itertools.permutations(timers[:6], 2):
        if (period := t.add(remaining, periodic)).op == "const":
            for counter, lag in itertools.product(counters[:6], (0, 1)):
                periods = t.sub(counter, t.add(system.initial_values[counter], t.num(lag)))
                candidates.add(t.le(t.mul(period, periods), t.sub(outer, periodic)))
    return candidates


def generate_mutex_candidates(
    invariant: InductiveInvariant,
    variables: Sequence[Term],
    targets: Sequence[Target],
    samples: Samples,
    is_narrow: bool,
) -> dict[str, set[Term]]:
    """For each location, that two flags never hold together, where no sample has them both.

    Some target reads one of the two flags, or with `is_narrow` both.
    """
    system = invariant.system
    scopes = {x.vars | (edge.rule_condition if edge else x).vars for _, x, edge in targets}
    read = frozenset[Term]().union(*(target.condition.vars for target in targets))

    @cache
    def is_relevant(pair: frozenset[Term]) -> bool:
        return any(map(pair.issubset, scopes)) if is_narrow else not pair.isdisjoint(read)

    flags = [
        (t.eq if v.is_bool or v in system.enums else t.le)(v, system.initial_values[v])
        for v in variables
        if v in system.initial_values and v.key
    ][:_MAX_FLAGS]
    candidates: dict[str, set[Term]] = {}
    for location, rows in samples.items():
        if not system.outgoing[location]:
            continue
        columns = dict(zip(system.variables, zip(*rows, strict=True), strict=True))
        true_in: dict[Term, int] = {}
        for flag in flags:
            if invariant.lemmas[location].isdisjoint((flag, t.not_(flag))):
                [variable] = flag.vars
                truth = {x: t.evaluate_term(flag, {variable: x}) for x in set(columns[variable])}
                mask = sum(bool(truth[x]) << bit for bit, x in enumerate(columns[variable]))
                true_in |= {flag: mask, t.not_(flag): mask ^ ((1 << len(rows)) - 1)}
        candidates[location] = {
            t.or_(t.not_(a), t.not_(b))
            for a, b in itertools.combinations(true_in, 2)
            if not true_in[a] & true_in[b] and a.vars != b.vars and is_relevant(a.vars | b.vars)
        }
    return candidates


def generate_relational_candidates(
    system: TransitionSystem, variables: Sequence[Term], samples: Samples
) -> set[Term]:
    """Bounds, remainders and differences that the samples suggest."""
    ints = [v for v in variables if not v.is_bool and v not in system.enums]
    indexes = {variable: index for index, variable in enumerate(system.variables)}
    pairs = list(itertools.combinations(ints[:_MAX_PAIRED], 2))
    candidates = {t.le(t.sub(a, b), t.num(k)) for a, b in pairs for k in (-1, 0)}
    candidates |= {t.not_(lemma) for lemma in candidates}
    for rows in samples.values():
        columns = {v: [row[indexes[v]] for row in rows] for v in ints}
        for a, b in pairs:
            gaps = [x - y for x, y in zip(columns[a], columns[b], strict=True)]
            if max(gaps) - min(gaps) < 4:
                columns[t.sub(a, b)] = gaps
        for form, column in columns.items():
            candidates |= {t.le(t.num(min(column)), form), t.le(form, t.num(max(column)))}
            if (stride := math.gcd(*(value - column[0] for value in column))) > 1:
                candidates.add(t.eq(t.mod(form, stride), t.num(column[0] % stride)))
    return {lemma for lemma in candidates if lemma.vars}


def generate_ratio_candidates(
    invariant: InductiveInvariant, variables: Sequence[Term]
) -> set[Term]:
    """That a total keeps pace with a counter, as it does on one step that changes both."""
    system, solver, candidates = invariant.system, invariant.solver, set()
    scope = [
        v
        for v in variables
        if v in system.initial_values and not v.is_bool and v not in system.enums
    ]
    seen: set[tuple[Term, Term]] = set()
    for edge in system.edges:
        changes = {v: t.sub(edge.updates[v], v) for v in scope[:_MAX_PAIRED] if v in edge.updates}
        counters = {v: change.value for v, change in changes.items() if change.op == "const"}
        for form, _ in find_comparisons(system, [edge.transition.guard]):
            weights = {v: w for v, w in t.split_linear(form)[0].items() if v in scope}
            if len(weights) > 1:
                changes[t.make_linear_sum(weights)] = t.sub(
                    edge.apply_updates(t.make_linear_sum(weights)), t.make_linear_sum(weights)
                )
        # A retry moves one unit from the retries that remain to a counter of attempts.
        for remaining in (v for v in scope if v.key.startswith("sum(max(") and v in edge.updates):
            for counter in counters:
                form = t.add(remaining, counter)
                changes[form] = t.sub(edge.apply_updates(form), form)
        for total, change in changes.items():
            if not counters.keys() - {total} or (total, change) in seen or invariant.is_dead(edge):
                continue
            seen.add((total, change))
            premises = [
                *invariant.select_premises(edge.source, edge.condition, change),
                edge.condition,
            ]
            numbers = (
                solver.find_lower_bound(change, *premises),
                solver.find_upper_bound(change, *premises),
            )
            rates = [t.num(number) for number in numbers if number is not None]
            caps = (
                p for p in system.params if not p.is_bool and p in edge.condition.vars | change.vars
            )
            rates += [cap for cap in caps if solver.is_unsat(*premises, t.lt(cap, change))]
            for (counter, step), rate in itertools.product(counters.items(), rates):
                gained = t.mul(
                    t.num(step), t.sub(total, t.substitute(total, system.initial_values))
                )
                counted = t.mul(rate, t.sub(counter, system.initial_values[counter]))
                candidates |= {t.le(gained, counted), t.le(counted, gained)}
    return {lemma for lemma in candidates if lemma.vars}


def generate_conditional_candidates(
    system: TransitionSystem, variables: Sequence[Term], lemmas: Iterable[Term], samples: Samples
) -> set[Term]:
    """Lemmas of the form "if this flag, then that", where the samples need the flag."""
    scope = set(variables)
    consequents = [lemma for lemma in sorted(lemmas) if lemma.vars <= scope][:600]
    flags = [v for v in variables if v.is_bool]
    flags += [t.eq(v, t.num(code)) for v in variables for code in system.enums.get(v, ())]
    tests = t.walk_subterms(*(edge.transition.guard for edge in system.edges), *system.hints)
    flags += [test for test in tests if test.op in ("<=", "=") and test.vars <= scope]
    flags = [side for flag in list(dict.fromkeys(flags))[:20] for side in (flag, t.not_(flag))]
    candidates: set[Term] = set()
    for location, rows in samples.items():
        if not system.outgoing[location] or len(candidates) > _MAX_CONDITIONAL:
            continue
        sampled_rows = rows[:: len(rows) // 60 + 1]
        states = [dict(zip(system.variables, row, strict=True)) for row in sampled_rows]
        false_in = {
            term: sum((not t.evaluate_term(term, state)) << bit for bit, state in enumerate(states))
            for term in (*flags, *consequents)
        }
        for flag in flags:
            implied = [g for g in consequents if false_in[g] and not false_in[g] & ~false_in[flag]]
            if false_in[t.not_(flag)]:
                candidates |= {t.or_(t.not_(flag), lemma) for lemma in drop_implied_lemmas(implied)}
    return {lemma for lemma in candidates if lemma.vars}
