"""The state of a proof. It changes only through evidence that has been checked."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from functools import partial
from types import MappingProxyType

from ...language.trace import Steps
from ..smt.solver import Solver
from ..smt.terms import Term
from .encoding import Encoding
from .executions import Execution, Executor
from .invariants import InductiveInvariant, Ranking, Target
from .lasso import LassoChecker, RecurrentSetGuesser
from .policy import EndlessRun, Policy, check_policy
from .queries import Query
from .recurrence import LemmaGuesser, RecurrenceProof
from .write_once import WriteOnce


class EvidenceChecker(WriteOnce):
    """Answers reachability queries and termination for any encoded machine.

    `system` is the encoding's, sliced to what can influence `queries` or `observed_terms`. The
    attribute `queries` holds the given ones, in order, restated on the edges of that slice.
    """

    def __init__(
        self,
        encoding: Encoding,
        solver: Solver,
        queries: Iterable[Query],
        observed_terms: Iterable[Term] = (),
    ) -> None:
        queries = tuple(queries)
        conditions = {target.condition for query in queries for target in query.targets}
        self.observed_terms = (*conditions, *observed_terms)
        self.system = encoding.system.slice_to_cone(self.observed_terms)
        self.encoding, self.solver = encoding, solver
        self.executor = Executor(encoding.machine, solver.budget)
        self._edges = {edge.key: edge for edge in self.system.edges}
        self.queries = tuple(map(self.restate_query, queries))
        self._invariant = InductiveInvariant(self.system, solver)
        self._ranking: Ranking | None = None
        self._endless_run: EndlessRun | None = None
        self._witnesses: dict[Query, Execution] = {}
        self._unreachable: dict[Query, None] = {}
        self._cycles: dict[Query, tuple[Steps, LassoChecker]] = {}
        self.witnesses = MappingProxyType(self._witnesses)
        self.unreachable = MappingProxyType(self._unreachable)

    def restate_query(self, query: Query) -> Query:
        """A query on the edges of the encoding's system, as one on those of `system`."""
        targets = (Target(at, x, edge and self._edges[edge.key]) for at, x, edge in query.targets)
        return replace(query, targets=tuple(targets))

    @property
    def invariant(self) -> InductiveInvariant:
        return self._invariant

    @property
    def ranking(self) -> Ranking | None:
        """The accepted proof that the work of every epoch is finite."""
        return self._ranking

    @property
    def endless_run(self) -> EndlessRun | None:
        """The accepted proof that a run works for ever under a policy."""
        return self._endless_run

    def submit_lemmas(self, lemmas: Mapping[str, Set[Term]]) -> bool:
        """Add `lemmas` to the invariant, if together with it they are inductive."""
        stronger = self._invariant.try_add_lemmas(lemmas)
        self._invariant = stronger or self._invariant
        return stronger is not None

    def prove_unreachable(self, query: Query) -> bool:
        """Record `query` in `unreachable`, if the invariant excludes each of its targets."""
        if all(map(self._invariant.proves_unreachable, query.targets)):
            self._unreachable[query] = None
        return query in self._unreachable

    def submit_execution(self, query: Query, execution: Execution) -> bool:
        """Record `execution` in `witnesses`, if it is a run of this machine that hits `query`."""
        is_witness = execution.executor is self.executor and query.is_reached(execution.last)
        if is_witness:
            self._witnesses[query] = execution
        return is_witness

    def submit_ranking(self, ranking: Ranking) -> bool:
        """Record `ranking`, if no step within an epoch increases it and all work decreases it."""
        ranking = frozendict({at: tuple(ranking.get(at, ())) for at in self.system.locations})
        is_valid = self._invariant.check_ranking_function(ranking)
        if is_valid:
            self._ranking = ranking
        return is_valid

    def submit_policy(self, stem: Execution, policy: Policy, guess: LemmaGuesser) -> bool:
        """Record `endless_run`, if `policy` works for ever after `stem`, within one epoch."""
        if stem.executor is self.executor and self._endless_run is None:
            encoding = self.encoding.replace_system(self.system)
            self._endless_run = check_policy(encoding, self.solver, stem, policy, guess)
        return self._endless_run is not None

    def create_lasso_checker(self, guess: RecurrentSetGuesser) -> LassoChecker:
        return LassoChecker(self.encoding.replace_system(self.system), self.solver, guess)

    def create_lasso_query(
        self,
        cycle: Steps,
        start: Target,
        guess: RecurrentSetGuesser,
        guess_lemmas: LemmaGuesser | None = None,
    ) -> Query:
        """A query for a state from which `cycle` works for ever. `start` only guides search."""
        lassos = self.create_lasso_checker(guess)
        is_reached = partial(
            lassos.check_cycle, cycle=cycle, as_work=True, guess_lemmas=guess_lemmas
        )
        query = Query("bounded_epochs", 0, "a cycle repeats for ever", (start,), is_reached)
        self._cycles[query] = cycle, lassos
        return query

    def find_lasso(self) -> tuple[Execution, Steps] | None:
        """The stem and the cycle of an accepted proof of non-termination."""
        query = self._find_lasso_query()
        return (self._witnesses[query], self._cycles[query][0]) if query else None

    def find_recurrence_proof(self) -> RecurrenceProof | None:
        """The lemmas on which the result of `find_lasso`, or else `endless_run`, rests, if any."""
        if query := self._find_lasso_query():
            return self._cycles[query][1].find_proof(self._witnesses[query].last)
        return self._endless_run.proof if self._endless_run else None

    def _find_lasso_query(self) -> Query | None:
        return next((query for query in self._cycles if query in self._witnesses), None)
