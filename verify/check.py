"""Runs the strategies on one spec, then asks the kernel for the report."""

from collections.abc import Callable, Collection
from contextlib import suppress
from contextvars import Context

from ..language.core import Machine
from .depth import DepthProver
from .finishing import solve_can_finish
from .inference.recurrent_set import infer_recurrent_lemmas
from .kernel.composition import compose_reports
from .kernel.translation import SymbolTable
from .kernel.verdicts import Annotations, SpecObligations, build_unknown_report
from .portfolio import Portfolio
from .results import DEFAULT_EFFORT, Report
from .search.nontermination import guess_recurrent_set
from .search.recursion import find_recursive_paths
from .smt.resource_budget import CancellationToken, Cancelled, ResourceBudget
from .smt.solver import Solver
from .smt.terms import TooLarge
from .termination import TerminationProver

__all__ = ["CancellationToken", "Cancelled", "check", "check_members", "run_strategies"]

# Each status has lemmas about each variable, so time and memory grow with their product.
MAX_CELLS = 500_000


def check(
    machine: Machine,
    effort: float = DEFAULT_EFFORT,
    certificates: bool = False,
    progress: Callable[[str], None] | None = None,
    cancellation: CancellationToken | None = None,
) -> Report:
    """Decide every check of `machine` and its descendants. Calls may run in threads.

    `effort` is about how many seconds to spend on what the initial pass leaves open in each spec.
    Raises `Cancelled` once `cancellation.cancel()` has been called.
    """
    paths = [member.path for member in machine.list_family()]
    reports = check_members(machine, paths, effort, certificates, progress, cancellation)
    return compose_reports(machine, reports)


def check_members(
    machine: Machine,
    paths: Collection[str],
    effort: float = DEFAULT_EFFORT,
    certificates: bool = False,
    progress: Callable[[str], None] | None = None,
    cancellation: CancellationToken | None = None,
) -> dict[str, Report]:
    """The report on each spec of the family that `paths` names, without its descendants."""

    def check_group(group: list[Machine]) -> dict[str, Report]:
        solver = Solver(ResourceBudget(effort, progress, cancellation))
        return _check_group(group, paths, solver, certificates)

    # Only `bounded_depth` reads more than one spec: those that lead to a recursion.
    family, recursive_paths = machine.list_family(), find_recursive_paths(machine)
    groups = [[member] for member in family if member.path not in recursive_paths]
    groups.append([member for member in family if member.path in recursive_paths])
    reports: dict[str, Report] = {}
    for group in groups:
        if any(member.path in paths for member in group):
            reports |= Context().run(check_group, group)
    return reports


def _check_group(
    group: list[Machine], paths: Collection[str], solver: Solver, certificates: bool
) -> dict[str, Report]:
    """The specs of `group` that `paths` does not name are only encoded."""
    symbols, reports = SymbolTable(), {}
    proofs: dict[str, tuple[SpecObligations, Annotations]] = {}
    for machine in group:
        message = "the spec's formulas are too large to prove anything about. Simplify its defines"
        if len(machine.spec.statuses) * len(machine.initial_values) > MAX_CELLS:
            message = f"statuses times variables may be at most {MAX_CELLS:,}. Split the machine"
        else:
            with suppress(TooLarge, RecursionError):
                proofs[machine.path] = _prove_spec(machine, solver, symbols, machine.path in paths)
        if machine.path in paths:
            reports[machine.path] = build_unknown_report(machine.spec, message)
    members = {path: obligations.checker for path, (obligations, _) in proofs.items()}
    depth = DepthProver(members, solver, symbols)
    for machine in (m for m in group if m.path in paths and m.path in proofs):
        obligations, annotations = proofs[machine.path]
        with suppress(TooLarge, RecursionError):
            if machine.spec.children:
                obligations.submit_chains(depth.collect_evidence(machine))
                annotations = annotations._replace(unranked_machines=depth.unranked_machines)
        with suppress(TooLarge, RecursionError):
            reports[machine.path] = obligations.build_report(annotations, certificates)
    return reports


def _prove_spec(
    machine: Machine, solver: Solver, symbols: SymbolTable, is_requested: bool
) -> tuple[SpecObligations, Annotations]:
    solver.budget.restart_effort()
    if not is_requested:
        return SpecObligations(machine, solver, guess_recurrent_set, symbols), Annotations()
    obligations, termination = run_strategies(machine, solver, symbols)
    annotations = termination.build_annotations()
    termination.portfolio.solve_overlaps(obligations.overlap_queries)
    return obligations, annotations


def run_strategies(
    machine: Machine, solver: Solver, symbols: SymbolTable | None = None
) -> tuple[SpecObligations, TerminationProver]:
    """Collect evidence until every check is decided or the solver's budget is spent."""
    obligations = SpecObligations(
        machine, solver, guess_recurrent_set, symbols, infer_recurrent_lemmas
    )
    portfolio = Portfolio.from_checker(obligations.checker)
    portfolio.run_initial_pass()
    termination = TerminationProver(portfolio, obligations.measures, is_spec_machine=True)
    portfolio.solve_queries(termination.run_round)
    solve_can_finish(portfolio, obligations.finish_checker)
    return obligations, termination
