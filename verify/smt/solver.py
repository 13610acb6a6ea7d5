"""The only module that calls Z3. It sends SMT-LIB text, which is faster than Z3's own API."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

from . import terms as t
from .library import z3
from .resource_budget import TIMEOUT_FACTOR, UNITS_PER_SECOND, ResourceBudget
from .terms import Term

_UNITS_PER_CALL = 300

_QUICK_UNITS = 100_000
_NO_TIMEOUT = 2**32 - 1
_LONG_FORMULA = 600  # characters

_TOKEN = re.compile(r'[()]|\|[^|]*\||"[^"]*"|[^\s()]+')
_NUMBER = re.compile(r"(?<= )\d+")

Answer = tuple[str, dict[Term, int] | None]

z3.Z3_global_param_set("ctrl_c", "false")  # or Z3 would swallow it and answer `unknown`


def parse_s_expressions(text: str) -> list[Any]:
    """S-expressions as nested lists of strings."""
    stack: list[list[Any]] = [[]]
    for token in _TOKEN.findall(text):
        if token == "(":
            stack.append([])
        elif token == ")":
            done = stack.pop()
            stack[-1].append(done)
        else:
            stack[-1].append(token)
    return stack[0]


def _parse_value(item: Any) -> int:
    if isinstance(item, list):
        return -_parse_value(item[1])
    return item == "true" if item in ("true", "false") else int(item)


def _is_linear(formula: Term) -> bool:
    return not (t.has_product(formula) or any(x in formula for x in ("(forall ", "(div ", "(mod ")))


class Session:
    """One Z3 context."""

    def __init__(self, budget: ResourceBudget, options: str = "", weight: int = 1) -> None:
        """`weight` is what one unit of Z3's own count costs."""
        self.budget, self._weight = budget, weight
        self._context = z3.Context()
        self._count = 0
        self.declared: set[Term] = set()
        self.send_commands(options + t.PREAMBLE)

    def send_commands(self, text: str) -> str:
        self.budget.spent += len(text) // 4
        interrupts, interrupt = self.budget.cancellation.interrupts, self._context.interrupt
        interrupts.add(interrupt)
        try:
            self.budget.raise_if_cancelled()
            return str(z3.Z3_eval_smtlib2_string(self._context.ref(), text))
        finally:
            interrupts.discard(interrupt)
            self.budget.raise_if_cancelled()

    def declare_variables(self, variables: Iterable[Term]) -> None:
        if new := sorted(set(variables) - self.declared):
            self.declared.update(new)
            self.send_commands(
                "".join(f"(declare-const {name} {t.get_sort(name)})" for name in new)
            )

    def check_sat(self, units: int, setup: str = "", has_timeout: bool = True) -> str:
        """`sat`, `unsat` or `unknown`."""
        units = min(max(units, 1000), 2**31)
        milliseconds = 2000 + TIMEOUT_FACTOR * 1000 * units // UNITS_PER_SECOND
        milliseconds = milliseconds if has_timeout else _NO_TIMEOUT
        limits = f"(set-option :rlimit {units // self._weight})(set-option :timeout {milliseconds})"
        if setup:
            self.send_commands(setup)
        try:
            answer = self.send_commands(limits + "(check-sat)").strip()
        except z3.Z3Exception:
            # Some engines report a spent limit, or a theory that they lack, as an error.
            answer = "unknown"
            z3.Z3_set_error(self._context.ref(), z3.Z3_OK)
        count = int(self.send_commands("(set-option :rlimit 0)(get-info :rlimit)").split()[-1][:-1])
        self.budget.spent += (count - self._count) % 2**32 * self._weight + _UNITS_PER_CALL
        self._count = count
        return answer if answer in ("sat", "unsat") else "unknown"

    def get_values(self, names: Sequence[str]) -> list[int]:
        reply = (
            parse_s_expressions(self.send_commands(f"(get-value ({' '.join(names)}))"))[0]
            if names
            else []
        )
        return [_parse_value(pair[1]) for pair in reply]


class Solver:
    """Answers questions that each stand alone, and remembers the answers."""

    def __init__(self, budget: ResourceBudget) -> None:
        self.budget = budget
        self._session = Session(budget)
        self._answers: dict[tuple[Term, ...], Answer] = {}
        self._scopes: list[Term] = []  # asserted at present, each in a scope of its own

    def _assert_premises(self, premises: Sequence[Term]) -> None:
        """Make `premises` the only assertions, keeping the prefix that is asserted already."""
        kept = len(list(takewhile(bool, map(Term.__eq__, self._scopes, premises, strict=False))))
        if kept < max(len(self._scopes), len(premises)):
            pushes = "".join(f"(push)(assert {premise})" for premise in premises[kept:])
            self._session.send_commands(f"(pop {len(self._scopes) - kept}){pushes}")
            self._scopes = list(premises)

    def _solve_formulas(self, formulas: Sequence[Term], with_model: bool) -> Answer:
        # Consecutive queries mostly differ in their last formula. Z3 reads each long premise once.
        premises = sorted(
            (x for x in formulas[:-1] if len(x) >= _LONG_FORMULA), key=len, reverse=True
        )
        claim = t.and_(*(formula for formula in formulas if formula not in premises))
        if claim == t.FALSE or (claim == t.TRUE and not premises):
            return ("sat", {}) if claim.value else ("unsat", None)
        query = (*premises, claim)
        cached = self._answers.get(query)
        if cached and not (with_model and cached == ("sat", None)):
            return cached
        session, model = self._session, None
        variables = claim.vars.union(*(premise.vars for premise in premises))
        if not variables <= session.declared:
            self._assert_premises(())  # or a later `pop` would remove the declarations
            session.declare_variables(variables)
        self._assert_premises(premises)
        units = max(self.budget.get_effort_share(0.025), UNITS_PER_SECOND // 10)
        units += 100 * sum(map(len, query))
        # No tactics: `qe` would decide more quantifiers, but says `unsat` wrongly on remainders.
        session.send_commands(f"(push)(assert {claim})")
        # A timeout needs a second thread, which slows a typical query by a fifth. In linear
        # arithmetic a low resource limit bounds the time too.
        answer = (
            session.check_sat(_QUICK_UNITS, has_timeout=False)
            if all(map(_is_linear, query))
            else "unknown"
        )
        if answer == "unknown":
            answer = session.check_sat(units)
        if answer == "sat" and with_model:
            names = sorted(variables) + t.list_applications(*query)
            model = dict(zip(names, session.get_values(names), strict=True))
        session.send_commands("(pop)")
        self._answers[query] = answer, model
        return answer, model

    def is_unsat(self, *formulas: Term) -> bool:
        """True only if the facts are shown to contradict each other."""
        return self._solve_formulas(formulas, False)[0] == "unsat"

    def find_model(self, *formulas: Term) -> dict[Term, int] | None:
        """None may also mean that the solver gave up."""
        return self._solve_formulas(formulas, True)[1]

    def find_upper_bound(self, term: Term, *formulas: Term, floor: int | None = None) -> int | None:
        """A number that the term is shown never to exceed, as low as can be found.

        The result is at least `floor`, which saves the search for a lower one.
        """
        if term.op == "const":
            return term.value if floor is None else max(term.value, floor)

        def is_upper_bound(bound: int) -> bool:
            return self.is_unsat(*formulas, t.lt(t.num(bound), term))

        if floor is not None and is_upper_bound(floor):
            return floor
        numbers = {int(digits) for digits in _NUMBER.findall(" ".join((*formulas, term)))}
        digits = len(str(max(numbers, default=0)))
        if not is_upper_bound(10 ** (3 * digits + 6)):
            return None
        low = (
            t.evaluate_term(term, self.find_model(*formulas) or {}) if floor is None else floor + 1
        )
        if is_upper_bound(low):
            return low
        # A bound is usually a constant of the spec, or next to one.
        near = {number + shift for number in (0, *numbers) for shift in (-1, 0, 1)}
        steps = sorted({sign * n + term.value for n in near for sign in (1, -1)})
        powers = (abs(low) + 10**k for k in range(3 * digits + 7))
        candidates = sorted({*(n for n in steps if n > low), *powers})
        first, last = -1, len(candidates) - 1
        while last - first > 1:
            middle = min((first + last) // 2, 2 * first + 5)  # it is mostly among the first few
            first, last = (first, middle) if is_upper_bound(candidates[middle]) else (middle, last)
        low, high = candidates[first] if first >= 0 else low, candidates[last]
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if is_upper_bound(middle) else (middle, high)
        return high

    def find_lower_bound(
        self, term: Term, *formulas: Term, ceiling: int | None = None
    ) -> int | None:
        floor = None if ceiling is None else -ceiling
        highest = self.find_upper_bound(t.sub(t.ZERO, term), *formulas, floor=floor)
        return None if highest is None else -highest
