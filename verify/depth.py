"""Searches for a ranking function or an infinite chain, the evidence for `bounded_depth`."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress

from ..language import expr as ex
from ..language.core import Machine
from .inference.houdini import run_houdini
from .inference.ranking import RankingSynthesizer
from .kernel.chains import ChainChecker, make_param_variables
from .kernel.children import build_spawn_query
from .kernel.evidence import EvidenceChecker
from .kernel.queries import Query
from .kernel.translation import SymbolTable
from .portfolio import FIRST_ROUND_SECONDS, Portfolio
from .search.chain_search import ChainSearch, RunTemplate, build_templates
from .search.paths import PathReplayer
from .smt import terms as t
from .smt.solver import Solver
from .smt.terms import Term

_MAX_UNRELATED_PAIRS = 6  # of a parent's and a child's params with different names
_MAX_DEAD_ENDS = 4  # to examine in one round


class DepthProver:
    """Decides `bounded_depth` for specs that share `members`, the proof states by path.

    It asks each member how a child's params compare with its own. Each answer is a lemma, which
    helps to rank the chains, or a sample run, from which an infinite chain may be composed.
    """

    def __init__(
        self, members: Mapping[str, EvidenceChecker], solver: Solver, symbols: SymbolTable
    ) -> None:
        self.members, self.solver, self.symbols = members, solver, symbols
        self.budget = solver.budget
        self.unranked_machines: list[str] = []  # of the last root
        self._portfolios: dict[str, Portfolio] = {}
        self._probes: dict[str, dict[tuple[str, ex.Expr], Query]] = {path: {} for path in members}

    def collect_evidence(self, root: Machine) -> ChainChecker:
        self.budget.restart_effort()
        self.budget.report_progress("bounding the depth")
        checker = ChainChecker(root, self.members, self.solver, self.symbols)
        if self._submit_ranking(checker, None):
            return checker
        for seconds in (FIRST_ROUND_SECONDS * 2**round for round in itertools.count()):
            spent, machines = self.budget.spent, [checker.machines[n] for n in checker.members]
            for machine in machines:
                self._solve_probes(machine, seconds)
            checker = ChainChecker(root, self.members, self.solver, self.symbols)
            checker.submit_lemmas(run_houdini(checker.invariant, _generate_lemmas(checker), {}, {}))
            if self._submit_ranking(checker, None) or self._search_chains(checker, seconds):
                break
            if self._submit_ranking(checker, self.budget.get_limit_after(2 * seconds)):
                break
            is_idle = self.budget.spent == spent or seconds > self.budget.effort / 1e6
            if is_idle or not self.budget.is_below(self.budget.limit):
                break
        return checker

    def _submit_ranking(self, checker: ChainChecker, resource_limit: int | None) -> bool:
        graph = RankingSynthesizer(checker.invariant, (), resource_limit).synthesize_ranking()
        unranked = graph.find_unranked_components()
        self.unranked_machines = sorted({at[0] for part in unranked for at in part.locations})
        return not unranked and checker.submit_ranking(
            {location[0]: rank for location, rank in graph.build_ranking().items()}
        )

    def _add_probe(self, machine: Machine, effect: str, condition: ex.Expr) -> None:
        member, probes = self.members[machine.path], self._probes[machine.path]
        if (effect, condition) not in probes:
            query = build_spawn_query(
                member.encoding, f"probe:{len(probes)}", "", effect, condition
            )
            probes[effect, condition] = member.restate_query(query)
            if portfolio := self._portfolios.get(machine.path):
                portfolio.tracker.add_queries([probes[effect, condition]])

    def _solve_probes(self, machine: Machine, seconds: float) -> None:
        member, total_limit = self.members[machine.path], self.budget.limit
        if machine.path not in self._portfolios:
            for effect, child in machine.spec.children.items():
                for condition in (
                    _generate_probes(machine, effect) if child.path in self.members else ()
                ):
                    self._add_probe(machine, effect, condition)
            replayer = PathReplayer(member, member.observed_terms)
            self._portfolios[machine.path] = Portfolio(
                replayer, self._probes[machine.path].values()
            )
            self._portfolios[machine.path].run_initial_pass()
            self.budget.limit = total_limit
        self.budget.limit = self.budget.get_limit_after(3 * seconds)
        self._portfolios[machine.path].solve_queries()
        self.budget.limit = total_limit

    def _search_chains(self, checker: ChainChecker, seconds: float) -> bool:
        templates: dict[object, RunTemplate] = {}
        with suppress(t.TooLarge):
            for name, member in checker.members.items():
                machine = checker.machines[name]
                witnesses = (x for q, x in member.witnesses.items() if x.last.state.effects)
                for execution in sorted(witnesses, key=lambda x: x.last.state.seq):
                    if any(e.name in machine.spec.children for e in execution.last.state.effects):
                        for template in build_templates(checker, machine, execution.build_trace()):
                            step = template.transition
                            key = name, step.target, step.guard, frozendict(step.updates)
                            templates.setdefault(key, template)
            search = ChainSearch(checker, list(templates.values()))
            if search.find_chain(self.budget.get_limit_after(seconds)):
                return True
            for name, values in search.dead_ends[:_MAX_DEAD_ENDS]:
                self._probe_params(checker.machines[name], values)
        return False

    def _probe_params(self, machine: Machine, values: Mapping[Term, int]) -> None:
        """Ask for a run with these params that starts a child."""
        equalities = []
        for name, variable in make_param_variables(machine).items():
            type = machine.spec.params[name].type
            value = ex.Const(self.symbols.decode_value(values[variable], type), type)
            equalities.append(ex.make_comparison("==", ex.Var("param", name, type), value))
        for effect, child in machine.spec.children.items():
            if child.path in self.members:
                self._add_probe(machine, effect, ex.make_conjunction(ex.TRUE, *equalities))


def _generate_probes(machine: Machine, effect: str) -> Iterator[ex.Expr]:
    """Conditions on the arguments of `effect` and the params of `machine`."""
    args, params = machine.spec.effects[effect].args, machine.spec.params
    pairs = [
        (ex.Var("args", arg.name, arg.type), ex.Var("param", param.name, param.type))
        for arg in args.values()
        for param in params.values()
        if arg.type == param.type == ex.INT
    ]
    namesakes = [(arg, param) for arg, param in pairs if arg.name == param.name]
    yield ex.TRUE
    yield ex.make_conjunction(ex.TRUE, *(ex.make_comparison("==", *pair) for pair in namesakes))
    for pair in pairs if len(pairs) - len(namesakes) <= _MAX_UNRELATED_PAIRS else namesakes:
        yield from (ex.make_comparison(op, *pair) for op in (">=", ">", "<=", "<"))


def _generate_lemmas(checker: ChainChecker) -> set[Term]:
    """Candidates for what holds of the params of each descendant of this root."""
    system = checker.system
    terms = [x for edge in system.edges for x in (edge.guard, *edge.updates.values())]
    atoms = {variable for variable in system.variables if variable.is_bool}
    for term in t.walk_subterms(*terms):
        if term.op in ("<=", "=") and term.vars <= system.state_variables:
            form, bound = term.args[0], t.num(term.value)
            atoms |= {term, t.le(form, bound), t.lt(form, bound)}
    for variable in (variable for variable in system.variables if not variable.is_bool):
        atoms |= {t.lt(variable, t.ZERO), t.le(variable, t.ZERO)}
    return atoms | set(map(t.not_, atoms))
