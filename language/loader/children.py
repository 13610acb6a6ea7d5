"""The `child` key of an effect, and the event that delivers the child's result."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from ..expr import BROKEN, INT, Expr, Type, Var, collect_variables, substitute_variables
from ..model import Budget, Cancellation, Child, Decl, Effect, Spec
from . import readers, values
from .document import Document
from .nodes import Node, Scalar
from .readers import Keys
from .resolver import is_assignable
from .scope import Scope, SymbolTable


class ChildLink(NamedTuple):
    """What a parent can know of a child before the events of either are read."""

    path: str
    machine: str
    names: SymbolTable
    deeper_budgets: list[tuple[str, Budget]]  # of its descendants, each with the spec's path


def attach_child(names: SymbolTable, effect: Effect, keys: Keys, link: ChildLink) -> Effect:
    """The effect with its `child`, and with each argument narrowed to the range of its param."""
    doc, where = names.doc, keys["spec"]
    cancel = None
    if "cancel" in keys:
        inner = readers.read_keys(doc, keys["cancel"], "cancel")
        when = values.read_condition(Scope(names), inner.get("when"))
        send = readers.read_choice(doc, inner.get("send"), link.names.events, "child event")
        cancel = Cancellation(when, send) if send else None
    separate = readers.read_choices(doc, keys.get("separate"), names.budgets, "budget")
    shared = (b for b in names.budgets.values() if b.name not in (*separate, *names.faulty_budgets))
    delegated = tuple(b.name for b in shared if _is_delegated(doc, where, b, link))

    def bind_param(var: Var) -> Expr:
        if var.name in effect.args:
            return Var("args", var.name, effect.args[var.name].type)
        return values.make_default_expression(link.names.params[var.name])

    before = doc.report_count
    args = _match_params(doc, where, effect, link)
    bindable = delegated if doc.report_count == before else ()
    limits = {n: substitute_variables(link.names.budgets[n].limit, bind_param) for n in bindable}
    child = Child(
        machine=link.machine,
        path=link.path,
        line=where.line,
        cancel=cancel,
        delegated=delegated,
        limits=frozendict(limits),
    )
    return replace(effect, args=args, child=child)


def _match_params(
    doc: Document, where: Node, effect: Effect, link: ChildLink
) -> frozendict[str, Decl]:
    params, args = link.names.params, dict(effect.args)
    for name in link.names.required_params:
        if name not in args:
            message = (
                f"The child's param `{name}` has no default, so `{effect.name}` needs"
                f" `args: {{{name}: {params[name].type}}}`."
            )
            doc.report_error("bad-child", where, message)
    for name, decl in effect.args.items():
        param = params.get(name)
        if param is None:
            message = f"The argument `{name}` is not a param of {link.path}."
            doc.report_error("bad-child", where, message + doc.suggest_name(name, params))
        elif not is_assignable(decl.type, param.type):
            message = (
                f"The argument `{name}` is {decl.type}, but the child's param is {param.type}."
            )
            doc.report_error("bad-child", where, message)
        else:
            lowest = max((d.min for d in (decl, param) if d.min is not None), default=None)
            highest = min((d.max for d in (decl, param) if d.max is not None), default=None)
            args[name] = replace(decl, min=lowest, max=highest)
    return frozendict(args)


def _is_delegated(doc: Document, where: Node, budget: Budget, link: ChildLink) -> bool:
    name, own = budget.name, link.names.budgets.get(budget.name)
    error = None
    if own is None:
        for path, deeper in link.deeper_budgets:
            if deeper.name == name and not deeper.reconcile == budget.reconcile == "measured":
                error = f"{path} has the budget `{name}`, so {link.path} must declare it too"
    elif own.reconcile == budget.reconcile == "measured":
        return False
    elif own.reconcile not in (
        budget.reconcile,
        "exact" if budget.reconcile == "receipt" else None,
    ):
        error = (
            f"The budget `{name}` is {budget.reconcile} here, but {own.reconcile} in {link.path}."
            " Give both the same `reconcile`"
        )
    elif others := [var.key for var in collect_variables(own.limit) if var.kind != "param"]:
        error = (
            f"The limit of `{name}` in {link.path} reads `{others[0]}`. Make it read only params"
        )
    if error:
        doc.report_error("budget-misuse", where, f"{error}, or write `separate: [{name}]`.")
    return own is not None and not error


def read_result_arguments(
    names: SymbolTable,
    keys: Keys,
    declared: frozendict[str, Decl],
    effects: list[Effect],
    links: Mapping[str, ChildLink | None],
) -> tuple[frozendict[str, Decl], frozendict[str, Expr]]:
    """All arguments of a `by: child` event that settles `effects`, and its implicit charges."""
    doc = names.doc
    receipts = [name for name, budget in names.budgets.items() if budget.reconcile == "receipt"]
    known = [link for effect in effects if (link := links.get(effect.name))]
    if not known or len(known) < len(effects):
        # The cause has been reported, so no use of an implicit argument is another error.
        unknown = {name: Decl(name=name, type=BROKEN) for name in ("status", *receipts)}
        return frozendict(unknown) | declared, frozendict()

    charged = [[n for n in receipts if e.child and n in e.child.delegated] for e in effects]
    if any(other != charged[0] for other in charged):
        message = "These children draw on different receipt budgets. Give each its own event."
        doc.report_error("budget-misuse", keys["settles"], message)
    outcomes = dict.fromkeys(s for link in known for s in link.names.select_statuses("terminal"))
    names.symbols.update(outcomes)
    status_type = Type("enum", tuple(outcomes)) if outcomes else BROKEN
    implicit = {
        "status": Decl(
            name="status", type=status_type, required=True, default=next(iter(outcomes), None)
        )
    }
    for name in charged[0]:
        if name in ("status", "ticket"):
            message = (
                f"The result has an argument `{name}`, so no delegated budget can be `{name}`."
            )
            doc.report_error("budget-misuse", keys["settles"], message)
        implicit[name] = Decl(name=name, type=INT, min=0, required=True, default=0)
    for key, _ in readers.read_entries(doc, keys.get("args")):
        if key.text in implicit:
            message = f"A `by: child` event takes `{key.text}` by itself. Remove this argument."
            doc.report_error("duplicate-name", key, message)
        elif key.text != "ticket":
            for link in known:
                _check_result_argument(doc, key, declared[key.text], link)
    charges: dict[str, Expr] = {name: Var("args", name, INT) for name in charged[0]}
    own = {name: decl for name, decl in declared.items() if name not in implicit}
    return frozendict(implicit | own), frozendict(charges)


def _check_result_argument(doc: Document, key: Scalar, decl: Decl, link: ChildLink) -> None:
    name, source = key.text, link.names.fields.get(key.text)
    if source is None and name in link.names.defines:
        source = Decl(name=name, type=link.names.defines[name].type)
    if source is None:
        hint = doc.suggest_name(name, link.names.fields, link.names.defines)
        doc.report_error("bad-child", key, f"{link.path} has no field or define `{name}`.{hint}")
        return
    is_widened = (source.type.kind, decl.type.kind) == ("enum", "text")
    if (
        not (is_assignable(source.type, decl.type) or is_widened)
        or (decl.min is not None and (source.min is None or source.min < decl.min))
        or (decl.max is not None and (source.max is None or source.max > decl.max))
    ):
        bounds = (("min", source.min), ("max", source.max))
        options = "".join(f", {option}: {value}" for option, value in bounds if value is not None)
        form = f"Write `{name}: {{type: {source.type}{options}}}`."
        advice = "A log cannot be a result." if source.type.kind == "log" else form
        message = f"This argument must admit every value of `{name}` in {link.path}. {advice}"
        doc.report_error("bad-child", key, message)


def check_child(doc: Document, keys: Keys, child: Child, spec: Spec) -> None:
    """The rules that need the child's whole spec."""
    where, statuses = keys["spec"], spec.statuses.values()
    if not spec.select_statuses("terminal"):
        doc.report_error(
            "bad-child", where, f"A child must end, but {child.path} has no terminal status."
        )
    for status in statuses:
        if status.endless is not None or (status.kind == "parked" and status.waits is not None):
            key = "waits" if status.endless is None else "endless"
            message = (
                f"A child must end or ask a person, but its status `{status.name}` has `{key}`."
            )
            doc.report_error("bad-child", where, message)
    resets = {name for event in spec.events.values() for case in event.cases for name in case.reset}
    for name in resets.intersection(child.delegated):
        message = (
            f"{child.path} resets the delegated budget `{name}`, so it could exceed its share."
        )
        doc.report_error("budget-misuse", where, f"{message} Remove the `reset` there.")
    if child.delegated and "budgets_hold" in spec.waivers:
        message = f"{child.path} has a delegated budget, so it cannot waive `budgets_hold`."
        doc.report_error("bad-waiver", where, message)
    if child.cancel:
        event = spec.events[child.cancel.send]
        if event.by not in ("world", "human") or any(d.required for d in event.args.values()):
            message = f"`{event.name}` must be `by: world` or `by: human`, and need no argument."
            doc.report_error("wrong-event", keys["cancel"], message)
