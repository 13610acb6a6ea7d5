"""The evidence and the verdict of `can_finish`."""

from collections.abc import Mapping, Sequence, Set

from ..smt.terms import Term
from .certificate import build_certificate
from .evidence import EvidenceChecker
from .executions import Execution
from .finish_problem import FinishProblem, Path
from .invariants import InductiveInvariant, Ranking, Target
from .queries import Query
from .results import Check
from .write_once import WriteOnce

FINISH_ID = "can_finish"

_SERVICE_NOTE = (
    "This spec is a service as a whole: only a human event parks or ends a run. So the check is"
    " that a run can leave each status that has a non-human case to another"
)
_HUMAN_NOTE = "a human event that changes the status does not count"


class FinishChecker(WriteOnce):
    """`queries` are those of the spec's other checks, by check id."""

    def __init__(self, checker: EvidenceChecker, queries: Mapping[str, Sequence[Query]]) -> None:
        self.checker, self.problem = checker, FinishProblem(checker.encoding, checker.system)
        self._premises = [*queries.get("next_action_or_alarm", ())]
        self._premises += queries.get("children_finish", ())
        self._covers_children = "children_finish" in queries or not checker.encoding.spec.children
        self._obligations: list[Target] | None = None
        self._refutation: tuple[Execution, InductiveInvariant, list[Target]] | None = None

    @property
    def is_decided(self) -> bool:
        return self._refutation is not None or self._obligations is not None or self._is_implied()

    def _is_implied(self) -> bool:
        """Whether some work is always accepted, and cannot go on for ever within the statuses.

        An open child satisfies `next_action_or_alarm`, and its result is accepted only by
        `children_finish`. So that check is a premise too.
        """
        checker, statuses = self.checker, self.problem.statuses
        cases = (c for e in checker.encoding.spec.events.values() for c in e.cases)
        return not statuses or (
            checker.ranking is not None
            and self._covers_children
            and all(query in checker.unreachable for query in self._premises)
            and all(status.waits is None for status in statuses.values())
            and all(c.renews_epoch is None or statuses.keys().isdisjoint(c.sources) for c in cases)
        )

    def submit_proof(self, ranking: Ranking, paths: Mapping[str, Sequence[Path]]) -> bool:
        """Accept if in each reachable state one of the paths finishes or lowers the rank."""
        problem, state_variables = self.problem, self.checker.system.state_variables
        ranking = {status: tuple(ranking.get(status, ())) for status in problem.statuses}
        paths = {status: tuple(paths.get(status, ())) for status in problem.statuses}
        parts = (part for rank in ranking.values() for part in rank)
        if any(part.is_bool or not part.vars <= state_variables for part in parts):
            return False
        if not all(problem.is_valid_path(s, path) for s in paths for path in paths[s]):
            return False
        obligations = [problem.build_failure_target(s, paths[s], ranking) for s in paths]
        if is_valid := all(map(self.checker.invariant.proves_unreachable, obligations)):
            self._obligations = obligations
        return is_valid

    def submit_refutation(self, execution: Execution, lemmas: Mapping[str, Set[Term]]) -> bool:
        """Accept if `lemmas` hold from the last state of `execution` on, and exclude each exit."""
        state = execution.last.state
        is_own = execution.executor is self.checker.executor
        if not is_own or state.status not in self.problem.statuses:
            return False
        system, exits = self.problem.build_continuations(state)
        invariant = InductiveInvariant(system, self.checker.solver).try_add_lemmas(lemmas)
        if invariant is None or not all(map(invariant.proves_unreachable, exits)):
            return False
        self._refutation = execution, invariant, exits
        return True

    def decide_check(self) -> Check:
        problem, spec = self.problem, self.checker.encoding.spec
        scope = f". {_SERVICE_NOTE}" if problem.is_service else ""
        if self._refutation:
            execution = self._refutation[0]
            status = spec.statuses[execution.last.state.status]
            names = [name for name in spec.statuses if name not in problem.statuses]
            goal = " or ".join(names[:8]) + " or another such status" * (len(names) > 8)
            message = (
                f"after this run, no sequence of accepted events leads from {status.name} to"
                f" {'another status' if problem.is_service else goal} ({_HUMAN_NOTE}). Add an"
                " event or stop rule that leads on from this state, or correct the step that leads"
                f" to it. If only a person ends a run in {status.name}, state `endless` there"
            )
            trace = execution.build_trace()
            return Check(FINISH_ID, "violated", message + scope, status.line, trace)
        if self.is_decided:
            return Check(FINISH_ID, "proved", f"{_SERVICE_NOTE}." if scope else None)
        message = (
            "no proof was found that every active run can finish, and no run that provably cannot."
            " Raise --effort, or add an invariant that excludes the states with no way to finish"
        )
        return Check(FINISH_ID, "unknown", message + scope)

    def build_certificate(self, title: str) -> str:
        """The check must be decided."""
        checker = self.checker
        if self._refutation:
            note = "Runs start in the counterexample's last state. A finishing step is forbidden."
            return build_certificate(title, *self._refutation[1:], None, note)
        if self._obligations is not None or not self.problem.statuses:
            note = "A state is forbidden if none of the listed paths finishes or lowers the rank."
            return build_certificate(title, checker.invariant, self._obligations or (), None, note)
        note = "Some work is always accepted, and all work lowers the rank."
        targets = [target for query in self._premises for target in query.targets]
        return build_certificate(title, checker.invariant, targets, checker.ranking, note)
