"""Resolves the conditionals of a term under a model."""

from ..smt import terms as t
from ..smt.terms import Term, Valuation


def resolve_branches(term: Term, model: Valuation, conditions: list[Term]) -> Term:
    """An int term with each choice made as in the model. Adds what those choices assume."""
    if term.is_bool or not term.args:
        return term
    if term.op == "ite":
        test, yes, no = term.args
    elif term.op == "abs":
        test, yes, no = t.le(t.ZERO, term.args[0]), term.args[0], t.sub(t.ZERO, term.args[0])
    elif term.op in ("least", "most"):
        yes, no = term.args
        test = t.le(yes, no) if term.op == "least" else t.le(no, yes)
    else:
        return t.replace_operands(
            term, [resolve_branches(arg, model, conditions) for arg in term.args]
        )
    taken = t.evaluate_term(test, model)
    conditions += find_implicant(test if taken else t.not_(test), model)
    return resolve_branches(yes if taken else no, model, conditions)


def find_implicant(condition: Term, model: Valuation) -> list[Term]:
    """Literals with no choice in them, true in the model, that together imply the condition."""
    if condition.op == "and":
        return [literal for part in condition.args for literal in find_implicant(part, model)]
    if condition.op == "or":
        return find_implicant(
            max(condition.args, key=lambda part: t.evaluate_term(part, model)), model
        )
    atom = condition.args[0] if condition.op == "not" else condition
    if atom.op in ("ite", "iff"):
        parts = (part if t.evaluate_term(part, model) else t.not_(part) for part in atom.args)
        return find_implicant(t.and_(*parts), model)
    if atom.op not in ("<=", "="):
        return [condition]
    literals: list[Term] = []
    form, bound = resolve_branches(atom.args[0], model, literals), t.num(atom.value)
    gap = t.evaluate_term(form, model) - atom.value
    if gap > 0:
        return [*literals, t.lt(bound, form)]
    if atom.op == "<=":
        return [*literals, t.le(form, bound)]
    return [*literals, t.lt(form, bound) if gap else t.eq(form, bound)]
