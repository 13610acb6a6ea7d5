"""Whether the proofs of a spec also cover runs that start in a given state."""

from dataclasses import replace
from typing import Any

from ...language import expr as ex
from ...language.core import NO_ACTION, Machine
from ...language.evaluate import evaluate_expression
from ...language.interpreter import State, Step
from ..smt import terms as t
from ..smt.terms import Term
from .chains import DEPTH_ID
from .results import Check
from .verdicts import Annotations, SpecObligations

# These speak of what some run can do, or of the descendants' own runs, not of a run's future.
_NOT_ABOUT_THE_RUN = ("nothing_dead", "possible:", "scenario:", DEPTH_ID)

TOO_LARGE = Check("all checks", "unknown", "the formulas for this state are too large")


def decide_run_checks(obligations: SpecObligations) -> dict[str, Check]:
    """The verdict of each check that constrains every run, by id."""
    checks = obligations.decide_checks(Annotations())
    return {check.id: check for check in checks if not check.id.startswith(_NOT_ABOUT_THE_RUN)}


def check_stop_rules(machine: Machine, state: State) -> Check | None:
    """A failure if a stop rule would move `state`. No run rests there, as proofs assume."""
    for rule in machine.rules:
        if state.status in rule.sources and evaluate_expression(rule.when, state.values):
            message = (
                f"the stop rule {rule.name} holds, so no run rests in {state.status} with these"
                " values"
            )
            is_pending = rule.action.to != state.status
            return Check(f"stop:{rule.name}", "violated", message) if is_pending else None
    return None


def check_depth_waivers(machine: Machine) -> Check | None:
    """The failure of each state outside the invariant, if `bounded_depth` may rest on that.

    Without a waiver, each descendant has that check proved for any params that a state can pass.
    """
    names = [m.spec.name for m in machine.list_family() if DEPTH_ID in m.spec.waivers]
    if not names or DEPTH_ID in machine.spec.waivers:
        return None
    message = f"{names[0]} waives it, and this state may start a child with other params"
    return Check(DEPTH_ID, "unknown", message)


def start_machine_at(machine: Machine, state: State) -> Machine:
    """The machine whose only new run is `state`, which has no open ticket.

    Its params become variables that nothing writes.
    """
    spec = machine.spec
    params = (ex.Var("param", name, decl.type) for name, decl in spec.params.items())
    values = {var: state.values[var.key] for var in (*params, *machine.initial_values)}
    empty: frozendict[str, Any] = frozendict()
    spec = replace(spec, initial=state.status, params=empty, possible=empty, scenarios=empty)
    untimed = machine.without_clock and start_machine_at(machine.without_clock, state)
    return replace(
        machine,
        spec=spec,
        initial_values=frozendict(values),
        initial_action=NO_ACTION,
        without_clock=untimed,
    )


class ProofCoverage:
    """A state is covered if it satisfies the inductive invariant and violates no check itself.

    Every proof rests only on that invariant, so each of `check_ids` holds from the state on.
    """

    def __init__(self, obligations: SpecObligations, check_ids: frozenset[str]) -> None:
        self._checker, checks = obligations.checker, decide_run_checks(obligations)
        self.is_complete = all(checks[id].verdict == "proved" for id in check_ids)
        self._invariant = self._checker.invariant
        # A proof about the steps into a state says nothing of a state that no step has entered.
        self._step_queries = [
            query
            for query in self._checker.queries
            if query.check_id in check_ids
            and (not query.targets or any(target.edge for target in query.targets))
        ]

    def list_false_lemmas(self, state: State) -> frozenset[Term]:
        values = self._checker.encoding.encode_state(state)
        lemmas = self._invariant.lemmas[state.status]
        return frozenset(lemma for lemma in lemmas if not self._check_lemma(lemma, values))

    def _check_lemma(self, lemma: Term, values: t.Valuation) -> bool:
        if "(forall " in lemma:  # evaluation would take the quantified claim to be true
            return self._checker.solver.is_unsat(
                t.not_(t.substitute(lemma, t.to_constants(values)))
            )
        return bool(self._checker.encoding.symbols.evaluate_term(lemma, values))

    def covers_state(self, state: State) -> bool:
        """`state` has valid values, no open ticket and no pending stop rule."""
        step = Step.from_state(state)
        return (
            self.is_complete
            and not self.list_false_lemmas(state)
            and not any(query.is_reached(step) for query in self._step_queries)
        )
