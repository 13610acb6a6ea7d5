"""Integer and boolean terms in a normal form.

A term is its own SMT-LIB text, so comparing, hashing and sending it to the solver cost next to
nothing. Sums are flat and sorted, comparisons have a constant on the right, and `not` stands only
before an atom. Most obligations therefore fold to true or false with no solver at all.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping

from .representation import Term as Term
from .representation import TooLarge as TooLarge
from .representation import apply_operator, make_term

PREAMBLE = """\
(define-fun least ((a Int) (b Int)) Int (ite (<= a b) a b))
(define-fun most ((a Int) (b Int)) Int (ite (<= a b) b a))
(declare-fun joined (Int Int) Int)
(declare-fun digits (Int) Int)
"""
FUNCTIONS = ("joined", "digits")  # uninterpreted; they build the codes of texts
_PRODUCT = re.compile(r"\(\* (?!\d|\(- )")

Valuation = Mapping[Term, int]


def format_numeral(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def num(value: int) -> Term:
    return make_term("const", format_numeral(value), (), False, value)


TRUE = make_term("const", "true", (), True, 1)
FALSE = make_term("const", "false", (), True, 0)
TRUE.negation, FALSE.negation = FALSE, TRUE
ZERO, ONE = num(0), num(1)


def make_constant(value: int, is_bool: bool) -> Term:
    return (TRUE if value else FALSE) if is_bool else num(value)


def var(name: str, is_bool: bool = False, key: str = "") -> Term:
    """The name spells the sort, so that one symbol can never be declared with two."""
    plain = name.encode("ascii", "backslashreplace").decode().replace("\\", "~")
    term = make_term("var", f"${plain}?" if is_bool else f"${plain}", (), is_bool)
    term.vars, term.key = frozenset((term,)), key
    return term


def add_suffix(variable: Term, suffix: str) -> Term:
    return var(variable[1:].removesuffix("?") + suffix, variable.is_bool)


def get_sort(term: Term) -> str:
    return "Bool" if term.is_bool else "Int"


def split_linear(term: Term) -> tuple[dict[Term, int], int]:
    if term.op == "+":
        return dict(zip(term.args, term.weights, strict=True)), term.value
    return ({}, term.value) if term.op == "const" else ({term: 1}, 0)


def make_linear_sum(weights: Mapping[Term, int], offset: int = 0) -> Term:
    """A sum of terms that are not themselves sums or constants."""
    args = tuple(sorted([term for term, weight in weights.items() if weight]))
    if not args:
        return num(offset)
    if len(args) == 1 and not offset and weights[args[0]] == 1:
        return args[0]
    parts = [a if weights[a] == 1 else f"(* {format_numeral(weights[a])} {a})" for a in args]
    parts += [format_numeral(offset)] if offset else []
    term = make_term(
        "+", f"(+ {' '.join(parts)})" if len(parts) > 1 else parts[0], args, False, offset
    )
    term.weights = tuple([weights[arg] for arg in args])
    return term


def _collect_weights(parts: Iterable[tuple[Term, int]]) -> tuple[dict[Term, int], int]:
    weights: dict[Term, int] = {}
    offset = 0
    for term, factor in parts:
        if term.op == "+":
            offset += factor * term.value
            for atom, weight in zip(term.args, term.weights, strict=True):
                weights[atom] = weights.get(atom, 0) + factor * weight
        elif term.op == "const":
            offset += factor * term.value
        else:
            weights[term] = weights.get(term, 0) + factor
    return {atom: weight for atom, weight in weights.items() if weight}, offset


def make_weighted_sum(parts: Iterable[tuple[Term, int]]) -> Term:
    return make_linear_sum(*_collect_weights(parts))


def add(*terms: Term) -> Term:
    return make_weighted_sum((term, 1) for term in terms)


def sub(left: Term, right: Term) -> Term:
    return make_weighted_sum(((left, 1), (right, -1)))


def mul(left: Term, right: Term) -> Term:
    if left.op == "const":
        return make_weighted_sum(((right, left.value),))
    if right.op == "const":
        return make_weighted_sum(((left, right.value),))
    return apply_operator("*", tuple(sorted((left, right))), False)


def div(term: Term, by: int) -> Term:
    """Floor division. With a positive divisor, SMT-LIB's `div` and `mod` agree with Python's."""
    whole, rest = _split_multiples(term, by)
    if rest.op == "const":
        return whole
    return add(whole, make_term("div", f"(div {rest} {by})", (rest,), False, by))


def mod(term: Term, by: int) -> Term:
    _, rest = _split_multiples(term, by)
    return (
        rest if rest.op == "const" else make_term("mod", f"(mod {rest} {by})", (rest,), False, by)
    )


def make_quotient(dividend: Term, divisor: Term) -> Term:
    """`dividend // max(divisor, 1)`. Only ranking functions divide by a variable."""
    if divisor.op == "const":
        return div(dividend, max(divisor.value, 1))
    text = f"(div {dividend} (most {divisor} 1))"
    return make_term("quotient", text, (dividend, divisor), False)


def _split_multiples(term: Term, by: int) -> tuple[Term, Term]:
    """(whole, rest) such that the term is `by * whole + rest`."""
    weights, offset = split_linear(term)
    whole = make_linear_sum({a: w // by for a, w in weights.items() if w % by == 0}, offset // by)
    return whole, make_linear_sum({a: w for a, w in weights.items() if w % by}, offset % by)


def make_extremum(op: str, left: Term, right: Term) -> Term:
    """`op` is `least` or `most`."""
    gap = sub(left, right)
    if gap.op == "const":
        return left if (gap.value <= 0) == (op == "least") else right
    return apply_operator(op, tuple(sorted((left, right))), False)


def apply_function(name: str, *args: Term) -> Term:
    """`name` is one of `FUNCTIONS`."""
    return apply_operator(name, args, False)


def list_applications(*terms: Term) -> list[Term]:
    """The applications of `FUNCTIONS` in the terms, unless those bind variables."""
    applying = [x for x in terms if ("(joined " in x or "(digits " in x) and "(forall " not in x]
    return [part for part in walk_subterms(*applying) if part.op in FUNCTIONS]


def has_product(term: Term) -> bool:
    """Whether the term multiplies two terms that are not numerals."""
    return _PRODUCT.search(term) is not None


def make_absolute(term: Term) -> Term:
    return num(abs(term.value)) if term.op == "const" else apply_operator("abs", (term,), False)


def ite(condition: Term, yes: Term, no: Term) -> Term:
    if condition.op == "const" or yes == no:
        return yes if condition.value else no
    if condition.op == "not":
        return ite(condition.args[0], no, yes)
    if yes.is_bool and yes.op == "const":
        return or_(condition, no) if yes.value else and_(not_(condition), no)
    if no.is_bool and no.op == "const":
        return or_(not_(condition), yes) if no.value else and_(condition, yes)
    return apply_operator("ite", (condition, yes, no), yes.is_bool)


def _make_comparison(op: str, left: Term, right: Term) -> Term:
    weights, offset = _collect_weights(((left, 1), (right, -1)))
    if not weights:
        return make_constant(offset <= 0 if op == "<=" else offset == 0, True)
    common = math.gcd(*weights.values())
    if op == "=" and offset % common:
        return FALSE
    sign = 1 if weights[min(weights)] > 0 else -1
    form = make_linear_sum({atom: sign * weight // common for atom, weight in weights.items()})
    bound = -offset // common
    if sign < 0:
        bound = -bound if op == "=" else -bound - 1
    if form.op == "ite" and "const" in (form.args[1].op, form.args[2].op):
        yes, no = (_make_comparison(op, arm, num(bound)) for arm in form.args[1:])
        atom = ite(form.args[0], yes, no)
    else:
        atom = make_term(op, f"({op} {form} {format_numeral(bound)})", (form,), True, bound)
    return not_(atom) if sign < 0 and op == "<=" else atom


def le(left: Term, right: Term) -> Term:
    if right.op == "most" and left in right.args:
        return TRUE
    return _make_comparison("<=", left, right)


def lt(left: Term, right: Term) -> Term:
    return not_(le(right, left))


def eq(left: Term, right: Term) -> Term:
    if left.op == right.op == "const":
        return TRUE if left.value == right.value else FALSE
    if not left.is_bool:
        return _make_comparison("=", left, right)
    if left.op == "const":
        left, right = right, left
    if right.op == "const":
        return left if right.value else not_(left)
    if left == right:
        return TRUE
    return make_term("iff", f"(= {left} {right})", (left, right), True)


def not_(term: Term) -> Term:
    if term.negation is None:
        if term.op in ("and", "or"):
            term.negation = (or_ if term.op == "and" else and_)(*map(not_, term.args))
        else:
            term.negation = apply_operator("not", (term,), True)
            term.negation.negation = term
    return term.negation


def and_(*terms: Term) -> Term:
    return _make_junction("and", TRUE, terms)


def or_(*terms: Term) -> Term:
    return _make_junction("or", FALSE, terms)


def _make_junction(op: str, neutral: Term, terms: tuple[Term, ...]) -> Term:
    parts: dict[Term, None] = {}
    for term in terms:
        if term.op == op:
            parts.update(dict.fromkeys(term.args))
        elif term.op != "const":
            parts[term] = None
        elif term != neutral:
            return term
    if len(parts) < 2:
        return next(iter(parts), neutral)
    for part in parts:
        if part.op == "not" and part.args[0] in parts:
            return not_(neutral)
    return apply_operator(op, tuple(parts), True)


def forall(bound: Iterable[Term], body: Term) -> Term:
    used = [variable for variable in bound if variable in body.vars]
    if not used:
        return body
    binders = " ".join(f"({variable} {get_sort(variable)})" for variable in used)
    term = make_term("forall", f"(forall ({binders}) {body})", (body, *used), True)
    term.vars = body.vars.difference(used)
    return term


def list_conjuncts(term: Term) -> tuple[Term, ...]:
    return term.args if term.op == "and" else () if term == TRUE else (term,)


def walk_subterms(*terms: Term) -> Iterator[Term]:
    """Each distinct part once, parents first, in a fixed order."""
    seen: set[Term] = set()
    pending = list(reversed(terms))
    while pending:
        term = pending.pop()
        if term not in seen:
            seen.add(term)
            yield term
            pending += reversed(term.args)


def replace_operands(term: Term, args: list[Term]) -> Term:
    """The same operator over other operands."""
    match term.op:
        case "+":
            return make_weighted_sum((*zip(args, term.weights, strict=True), (ONE, term.value)))
        case "<=" | "=":
            return _make_comparison(term.op, args[0], num(term.value))
        case "div" | "mod":
            return (div if term.op == "div" else mod)(args[0], term.value)
        case "quotient":
            return make_quotient(*args)
        case "least" | "most":
            return make_extremum(term.op, *args)
        case "and" | "or":
            return (and_ if term.op == "and" else or_)(*args)
        case "not":
            return not_(*args)
        case "ite":
            return ite(*args)
        case "iff":
            return eq(*args)
        case "*":
            return mul(*args)
        case "joined" | "digits":
            return apply_function(term.op, *args)
    assert term.op == "abs", term.op
    return make_absolute(*args)


def substitute(
    term: Term, values: Mapping[Term, Term], memo: dict[Term, Term] | None = None
) -> Term:
    """Replace variables, all at once. Calls with the same values may share a memo."""
    keys, done = values.keys(), {} if memo is None else memo

    def visit_term(part: Term) -> Term:
        if part.op == "var":
            return values.get(part, part)
        if keys.isdisjoint(part.vars):
            return part
        if part not in done:
            if part.op == "forall":
                # Renaming the bound variables keeps a replacement from being captured.
                fresh = {bound: add_suffix(bound, "!") for bound in part.args[1:]}
                done[part] = forall(fresh.values(), substitute(part.args[0], {**values, **fresh}))
            else:
                done[part] = replace_operands(part, [visit_term(arg) for arg in part.args])
        return done[part]

    return visit_term(term)


def to_constants(valuation: Valuation) -> dict[Term, Term]:
    return {
        variable: make_constant(value, variable.is_bool) for variable, value in valuation.items()
    }


def evaluate_term(term: Term, valuation: Valuation) -> int:
    """A missing variable or application is 0, and a quantified claim is true. Untrusted."""
    op, args = term.op, term.args
    if op == "var":
        return valuation.get(term, 0)
    if op == "<=":
        return evaluate_term(args[0], valuation) <= term.value
    if op == "=":
        return evaluate_term(args[0], valuation) == term.value
    if op == "not":
        return not evaluate_term(args[0], valuation)
    if op == "+":
        pairs = zip(args, term.weights, strict=True)
        return sum([weight * evaluate_term(arg, valuation) for arg, weight in pairs], term.value)
    if op in ("and", "or"):
        return (all if op == "and" else any)(evaluate_term(arg, valuation) for arg in args)
    if op in ("const", "forall"):
        return op == "forall" or term.value
    if op in FUNCTIONS:
        return valuation.get(term, 0)
    if op == "ite":
        return evaluate_term(args[1] if evaluate_term(args[0], valuation) else args[2], valuation)
    if op in ("div", "mod"):
        return divmod(evaluate_term(args[0], valuation), term.value)[op == "mod"]
    return replace_operands(
        term, [make_constant(evaluate_term(a, valuation), a.is_bool) for a in args]
    ).value
