"""The lowering of budgets: admission of a request, settlement of a ticket, and resets."""

from collections.abc import Iterable, Iterator, Mapping

from . import expr as ex
from .core import Action, AdmissionCheck, Refusal
from .expr import BOOL, FALSE, INT, TRUE, ZERO, Expr, Var
from .model import Budget, Event, Spec


def lower_exhaustion(budget: Budget) -> AdmissionCheck:
    refusal = Refusal("exhausted", f"the budget {budget.name} is exhausted")
    return AdmissionCheck(budget.parts["exhausted"], refusal)


def lower_admission(spec: Spec, request: Mapping[str, Expr]) -> Iterator[AdmissionCheck]:
    """The checks on the requested amounts, which follow those for exhausted budgets."""
    denials: dict[Var, Expr] = {}
    for name, amount in request.items():
        parts = spec.budgets[name].parts
        exceeds = ex.make_comparison(">", amount, ex.make_difference(parts["limit"], parts["used"]))
        if spec.budgets[name].on_shortfall == "refuse":
            message = f"the request exceeds `limit - used` of the budget {name}"
            yield AdmissionCheck(exceeds, Refusal("insufficient", message))
        else:
            denials[Var("denied", name, BOOL)] = exceeds
    if denials:
        assign = frozendict(denials if len(denials) > 1 else dict.fromkeys(denials, TRUE))
        yield AdmissionCheck(ex.make_disjunction(*denials.values()), Action(assign=assign))
    for name, amount in request.items():
        # Nothing is ever held of an exact budget, so there `left` is the capacity just tested.
        if spec.budgets[name].reconcile != "exact":
            exceeds = ex.make_comparison(">", amount, spec.budgets[name].parts["left"])
            message = f"the budget {name} has too little left until open effects settle"
            yield AdmissionCheck(exceeds, Refusal("busy", message))


def lower_settlement(spec: Spec, event: Event) -> dict[Var, Expr]:
    """The assignments that release the settled ticket's holds and apply the event's charges."""
    assign: dict[Var, Expr] = {}
    holds = dict.fromkeys(name for e in event.settles for name in spec.effects[e].reserve)
    for name in dict.fromkeys((*holds, *event.charge)):
        is_receipt = spec.budgets[name].reconcile == "receipt"
        used, held, overrun = (Var(part, name, INT) for part in ("used", "held", "overrun"))
        hold: Expr = ZERO
        if name in holds:
            hold = Var("hold", name, INT)
            assign[held] = ex.make_difference(held, hold)
        if name in event.charge:
            assign[used] = ex.make_sum(used, event.charge[name])
            if is_receipt:
                excess = ex.Op("max", (ex.make_difference(event.charge[name], hold), ZERO), INT)
                assign[overrun] = ex.make_sum(overrun, excess)
        elif is_receipt:
            assign[used] = ex.make_sum(used, hold)
    return assign


def lower_reset(name: str) -> dict[Var, Expr]:
    """The initial values of a budget's parts, except `held`."""
    return {
        Var("used", name, INT): ZERO,
        Var("overrun", name, INT): ZERO,
        Var("denied", name, BOOL): FALSE,
    }


def sum_by_name(amounts: Iterable[tuple[str, Expr]]) -> dict[str, Expr]:
    terms: dict[str, list[Expr]] = {}
    for name, amount in amounts:
        terms.setdefault(name, []).append(amount)
    return {name: _make_balanced_sum(listed) for name, listed in terms.items()}


def _make_balanced_sum(terms: list[Expr]) -> Expr:
    """Balanced, so that many terms do not make a deep tree."""
    if len(terms) == 1:
        return terms[0]
    half = (len(terms) + 1) // 2
    return ex.make_sum(_make_balanced_sum(terms[:half]), _make_balanced_sum(terms[half:]))
