"""A proof as plain SMT-LIB, for any solver to check."""

import json
from collections.abc import Iterable, Iterator

from ..smt import terms as t
from .invariants import InductiveInvariant, Ranking, Target, list_ranking_failures
from .lemmas import drop_implied_lemmas
from .transition_system import START, Edge

_HOW_TO_READ = """\
; The answer `unsat` confirms the proof.
;
; `in.N` are the lemmas of a status and `step.N` is the guard of one way that a step can go.
; The one assertion says that some obligation fails: a step breaks the lemmas, or the lemmas
; allow what the check forbids."""


def build_certificate(
    title: str,
    invariant: InductiveInvariant,
    targets: Iterable[Target],
    ranking: Ranking | None,
    note: str = "",
) -> str:
    system = invariant.system
    locations = {location: f"in.{number}" for number, location in enumerate(system.locations)}
    steps = {edge: f"step.{number}" for number, edge in enumerate(system.edges)}
    forbidden = [*targets, *(list_ranking_failures(system, ranking) if ranking else ())]
    invariant = _drop_nonlinear_lemmas(invariant, forbidden)
    lemmas = {
        location: t.and_(*drop_implied_lemmas(invariant.lemmas[location]))
        for location in system.locations
    }
    reads = {location: sorted(lemma.vars) for location, lemma in lemmas.items()}

    def apply_lemmas(location: str, edge: Edge | None = None) -> str:
        values = [edge.updates.get(v, v) for v in reads[location]] if edge else reads[location]
        return f"({locations[location]} {' '.join(values)})" if values else locations[location]

    def generate_lines() -> Iterator[str]:
        yield f"; statebound certificate for {json.dumps(title)}\n{_HOW_TO_READ}\n;"
        yield from [f"; {note}\n;"] if note else ()
        yield from (f"; {n} stands for {json.dumps(s)}" for n, s in enumerate(system.symbols.names))
        yield f"(set-logic ALL)\n{t.PREAMBLE}"
        used = set(system.variables).union(*(target.condition.vars for target in forbidden))
        for edge in system.edges:
            used.update(edge.condition.vars, *(value.vars for value in edge.updates.values()))
        yield from (
            f"(declare-const {variable} {t.get_sort(variable)})" for variable in sorted(used)
        )
        for location, name in locations.items():
            binders = " ".join(f"({v} {t.get_sort(v)})" for v in reads[location])
            yield f"\n; {_format_location(location)}"
            yield f"(define-fun {name} ({binders}) Bool {lemmas[location]})"
        for edge, name in steps.items():
            yield f"\n; {_describe_edge(edge)}\n(define-fun {name} () Bool {edge.condition})"
        if ranking:
            yield "\n; Work must lower the rank, and no other step in an epoch may raise it."
            yield from (
                f"; rank of {_format_location(n)}: {' '.join(r)}" for n, r in ranking.items() if r
            )
        yield "\n(assert (or false\n  ; the lemmas hold before a run exists, and after each step"
        yield f"  (not {apply_lemmas(START)})"
        for edge, name in steps.items():
            before, after = apply_lemmas(edge.source), apply_lemmas(edge.target, edge)
            yield f"  (and {before} {name} (not {after}))"
        yield "  ; what the check forbids"
        for location, condition, step in forbidden:
            yield f"  (and {apply_lemmas(location)} {steps[step] + ' ' if step else ''}{condition})"
        yield "))\n(check-sat)\n"

    return "\n".join(generate_lines())


def _drop_nonlinear_lemmas(
    invariant: InductiveInvariant, targets: Iterable[Target]
) -> InductiveInvariant:
    """The linear lemmas alone, if they are inductive and exclude `targets`; else `invariant`.

    Nonlinear arithmetic is undecidable, so another solver may not confirm even an unused product.
    """
    linear = {
        location: {x for x in lemmas if not t.has_product(x)}
        for location, lemmas in invariant.lemmas.items()
    }
    if linear == dict(invariant.lemmas):
        return invariant
    weaker = InductiveInvariant(invariant.system, invariant.solver).try_add_lemmas(linear)
    return weaker if weaker and all(map(weaker.proves_unreachable, targets)) else invariant


def _format_location(location: str) -> str:
    return "no run yet" if location == START else json.dumps(location)


def _describe_edge(edge: Edge) -> str:
    transition = edge.transition
    notes = {"event": transition.event, "settles": transition.ticket, "stop rule": edge.rule}
    details = [f"{what} {json.dumps(name)}" for what, name in notes.items() if name]
    details += (
        [f"case {(transition.case_index or 0) + 1}{' denied' * transition.denied}"]
        if transition.event
        else []
    )
    return ", ".join(
        [f"{_format_location(edge.source)} to {_format_location(edge.target)}", *details]
    )
