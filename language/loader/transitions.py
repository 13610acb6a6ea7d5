"""Effects, events, stop rules, and the `entry` and `exit` of statuses."""

from collections.abc import Collection
from typing import get_args

from ..expr import DATA, INT, TEXT, Expr, Json
from ..keys import CASE_BODY
from ..model import Case, Decl, Effect, Emission, Event, Sender, StatusAction, StopRule, Withdrawal
from . import readers, values
from .children import ChildLink, read_result_arguments
from .declarations import read_declarations, read_heading
from .limits import MAX_HEIGHT, MAX_SIZE, PAIRS, PARTS, TOO_LARGE
from .nodes import Mapping, Node, Scalar, Sequence, is_null
from .readers import Keys
from .scope import Scope, SymbolTable
from .statuses import read_sources, read_target

_USED_THROUGH = {
    "exact": ("spend",),
    "receipt": ("reserve", "charge"),
    "release": ("reserve",),
    "measured": ("charge",),
}
_WHO_MAY_SPEND = (
    "Only a loop event that neither settles nor charges may spend or reserve, because nothing else"
    " can be denied. Such a world or human event may if the budget has `on_shortfall: refuse`."
)


def read_effect(names: SymbolTable, key: Scalar, keys: Keys, args: frozendict[str, Decl]) -> Effect:
    doc, scope = names.doc, Scope(names, args)
    reserve = _read_amounts(scope, keys, "reserve")
    # A misspelt name in some `settles` may well be this one.
    if (
        (reserve or "child" in keys)
        and key.text not in names.ticketed
        and not names.settles_unknown
    ):
        cause, sender = (
            ("starts a child", "`by: child` and ") if "child" in keys else ("reserves", "")
        )
        message = f"`{key.text}` {cause}, so some event needs {sender}`settles: {key.text}`."
        doc.report_error("never-settled", key, message)
    withdraw = None
    if "withdraw" in keys and "child" in keys:
        message = "A child starts at once, so it has no `withdraw`. Use `child.cancel`."
        doc.report_error("conflicting-keys", keys["withdraw"], message)
    elif "withdraw" in keys:
        inner = readers.read_keys(doc, keys["withdraw"], "withdraw")
        fire = readers.read_choice(doc, inner.get("fire"), names.events, "event")
        withdraw = Withdrawal(values.read_condition(Scope(names), inner.get("when")), fire)
    spend = _read_amounts(scope, keys, "spend")
    return Effect(
        **read_heading(doc, key, keys), args=args, spend=spend, reserve=reserve, withdraw=withdraw
    )


def read_event_arguments(names: SymbolTable, keys: Keys) -> frozendict[str, Decl]:
    args = read_declarations(names, keys.get("args"))
    if not readers.read_one_or_many(keys.get("settles")):
        return args
    declared = args.get("ticket")
    if declared and not (declared.type.kind in ("text", "broken") and declared.required):
        message = "An event that settles takes the text `ticket` by itself. Remove this argument."
        where = next(
            k for k, _ in readers.read_entries(names.doc, keys["args"]) if k.text == "ticket"
        )
        names.doc.report_error("duplicate-name", where, message)
    ticket = Decl(name="ticket", type=TEXT, required=True, default="")
    return frozendict({name: decl for name, decl in args.items() if name != "ticket"}) | {
        "ticket": ticket
    }


def read_event(
    names: SymbolTable,
    effects: dict[str, Effect],
    key: Scalar,
    keys: Keys,
    args: frozendict[str, Decl],
    links: dict[str, ChildLink | None],
) -> Event:
    """`links` has each effect with a `child`, with None if that spec does not load."""
    doc = names.doc
    before = doc.report_count
    senders: tuple[Sender, ...] = get_args(Sender)
    by: Sender = readers.read_choice(doc, keys.get("by"), senders, "sender") or "loop"
    settles = readers.read_choices(doc, keys.get("settles"), effects, "effect")
    if doc.report_count == before:
        _check_sender(names, keys, by, settles, links)
    receipts: frozendict[str, Expr] = frozendict()
    if by == "child" or not links.keys().isdisjoint(settles):
        settled = [effects[name] for name in settles]
        args, receipts = read_result_arguments(names, keys, args, settled, links)
    scope = Scope(names, args, settles=settles)
    charge = _read_amounts(scope, keys, "charge")
    for name in charge.keys() & receipts.keys():
        message = f"The child's `used` is the charge of `{name}`. Remove it from `charge`."
        doc.report_error("budget-misuse", keys["charge"], message)
    charge |= receipts

    if doc.report_count > before or any(decl.type.kind == "broken" for decl in args.values()):
        names.faulty_events.add(key.text)

    default = names.active if by in ("loop", "timer") else names.not_terminal
    items: list[tuple[Node, Keys]] = [(key, keys)]
    if "cases" in keys:
        for name in [name for name in CASE_BODY if name in keys]:
            message = f"An event with `cases` has no `{name}` of its own. Move it into a case."
            doc.report_error("conflicting-keys", keys[name], message)
        nodes = readers.read_items(doc, keys["cases"])
        if not nodes and (isinstance(keys["cases"], Sequence) or is_null(keys["cases"])):
            doc.report_error("bad-value", keys["cases"], "`cases` needs at least one case.")
        default = read_sources(names, keys.get("from"), default)
        inherited = {"renews_epoch": keys["renews_epoch"]} if "renews_epoch" in keys else {}
        readers.read_reason(doc, keys.get("renews_epoch"))
        items = [(node, inherited | readers.read_keys(doc, node, "case")) for node in nodes]

    spendable: Collection[str] = ()
    if not settles and not charge:
        spendable = names.budgets if by in ("loop", "timer") else names.refusing_budgets
    receipt_holds = (n for effect in settles for n in effects[effect].reserve)
    charged = {*charge, *(n for n in receipt_holds if names.budgets[n].reconcile == "receipt")}
    settlement = sum(names.measure_size(amount)[0] for amount in charge.values())
    settlement += sum(len(effects[name].reserve) for name in settles)
    cases = []
    for where, case_keys in items:
        spend = _read_amounts(scope, case_keys, "spend")
        if any(name not in spendable for name in spend):
            doc.report_error("budget-misuse", case_keys["spend"], _WHO_MAY_SPEND)
        case = Case(
            sources=read_sources(names, case_keys.get("from"), default),
            when=values.read_condition(scope, case_keys.get("when")),
            to=read_target(names, case_keys.get("to")),
            set=_read_writes(scope, case_keys, "set"),
            append=_read_writes(scope, case_keys, "append"),
            spend=spend,
            emit=_read_emissions(scope, effects, case_keys.get("emit"), spendable),
            renews_epoch=readers.read_reason(doc, case_keys.get("renews_epoch")),
            reset=readers.read_choices(doc, case_keys.get("reset"), names.budgets, "budget"),
            line=where.line,
        )
        if case.reset:
            _check_reset(names, case_keys["reset"], case, charged, effects)
        cases.append(case)
        emitted_effects = (effects[emission.effect] for emission in case.emit)
        on_budgets = by == "human" or spend or any(e.spend or e.reserve for e in emitted_effects)
        doc.add_to_total(PAIRS, len(case.sources) + (names.limits_size if on_budgets else 0), where)
        doc.add_to_total(PARTS, 4 * settlement, where)
    return Event(
        **read_heading(doc, key, keys),
        by=by,
        args=args,
        settles=settles,
        charge=charge,
        cases=tuple(cases),
    )


def read_stop_rule(
    names: SymbolTable, effects: dict[str, Effect], key: Scalar, node: Node
) -> StopRule:
    doc, scope = names.doc, Scope(names)
    keys = readers.read_keys(doc, node, "rule")
    sources = read_sources(names, keys.get("from"), names.active)
    doc.add_to_total(PAIRS, len(sources), key)
    if any(names.statuses[source].kind == "terminal" for source in sources):
        doc.report_error(
            "wrong-status-kind", keys["from"], "A stop rule cannot leave a terminal status."
        )
    to = read_target(names, keys.get("to"))
    if to and names.statuses[to].kind == "active":
        message = f"`{to}` is active. A stop rule leads to a parked or terminal status."
        doc.report_error("wrong-status-kind", keys["to"], message)
    return StopRule(
        **read_heading(doc, key, keys),
        sources=sources,
        when=values.read_condition(scope, keys.get("when")),
        to=to or "",
        set=_read_writes(scope, keys, "set"),
        emit=_read_emissions(scope, effects, keys.get("emit"), ()),
    )


def read_status_action(
    names: SymbolTable, effects: dict[str, Effect], node: Node | None
) -> StatusAction | None:
    if node is None or is_null(node):
        return None
    scope, keys = Scope(names), readers.read_keys(names.doc, node, "action")
    emit = _read_emissions(scope, effects, keys.get("emit"), ())
    return StatusAction(set=_read_writes(scope, keys, "set"), emit=emit, line=node.line)


def _check_sender(
    names: SymbolTable, keys: Keys, by: Sender, settles: tuple[str, ...], children: Collection[str]
) -> None:
    doc = names.doc
    if by == "timer" and settles:
        message = "A `by: timer` event settles nothing. To time out a ticket, write `by: loop`."
        doc.report_error("wrong-event", keys["settles"], message)
    elif by == "child" and not readers.read_one_or_many(keys.get("settles")):
        message = "A `by: child` event needs `settles: EFFECT`, for an effect that has `child`."
        doc.report_error("wrong-event", keys["by"], message)
    for effect in settles:
        if by == "child" and effect not in children:
            message = f"`{effect}` has no `child`, so no `by: child` event settles it."
            doc.report_error("wrong-event", keys["settles"], message)
        elif by != "child" and effect in children:
            message = f"`{effect}` starts a child, so only an event with `by: child` settles it."
            doc.report_error("wrong-event", keys["settles"], message)


def _check_reset(
    names: SymbolTable, where: Node, case: Case, used: set[str], effects: dict[str, Effect]
) -> None:
    """`used` holds the budgets that the event charges."""
    emitted = (effects[emission.effect] for emission in case.emit)
    used = used.union(case.spend, *(effect.spend | effect.reserve for effect in emitted))
    for name in used.intersection(case.reset):
        message = f"A case that resets `{name}` may not also spend, reserve or charge it."
        names.doc.report_error("budget-misuse", where, f"{message} Use a separate event.")


def _read_amounts(scope: Scope, keys: Keys, verb: str) -> frozendict[str, Expr]:
    names, amounts = scope.names, {}
    for key, node in readers.read_entries(names.doc, keys.get(verb)):
        amount = values.read_expression(scope, node, INT)
        if name := readers.read_choice(names.doc, key, names.budgets, "budget"):
            budget = names.budgets[name]
            verbs = _USED_THROUGH[budget.reconcile]
            if verb in verbs and name not in names.faulty_budgets:
                amounts[name] = amount
            elif name not in names.faulty_budgets:
                message = f"`{name}` is {budget.reconcile}. Use `{verbs[0]}`, not `{verb}`."
                names.doc.report_error("budget-misuse", key, message)
    return frozendict(amounts)


def _read_writes(scope: Scope, keys: Keys, verb: str) -> frozendict[str, Expr]:
    names, writes = scope.names, {}
    for key, node in readers.read_entries(names.doc, keys.get(verb)):
        if key.text not in names.fields and (key.text in names.items or key.text == "status"):
            hint = "Use `to`." if key.text == "status" else "Only a field can; it is not one."
            names.doc.report_error("type-mismatch", key, f"`{key.text}` cannot be written. {hint}")
        elif name := readers.read_choice(names.doc, key, names.fields, "field"):
            type = names.fields[name].type
            if type.kind != "broken" and (type.kind == "log") != (verb == "append"):
                other = "set" if verb == "append" else "append"
                names.doc.report_error("type-mismatch", key, f"`{name}` is {type}. Use `{other}`.")
            else:
                writes[name] = values.read_value(scope, node, DATA if type.kind == "log" else type)
    return frozendict(writes)


def _read_emissions(
    scope: Scope, effects: dict[str, Effect], node: Node | None, spendable: Collection[str]
) -> tuple[Emission, ...]:
    doc, emissions = scope.names.doc, []
    for item in readers.read_one_or_many(node):
        if is_null(item):
            continue
        items = item.entries.values() if isinstance(item, Mapping) else [(item, None)]
        for key, given in items:
            if name := readers.read_choice(doc, key, effects, "effect"):
                if any(b not in spendable for b in effects[name].spend | effects[name].reserve):
                    doc.report_error(
                        "budget-misuse", key, f"`{name}` uses a budget. {_WHO_MAY_SPEND}"
                    )
                emissions.append(_read_emission(scope, effects[name], key, given))
    return tuple(emissions)


def _read_emission(scope: Scope, effect: Effect, where: Node, node: Node | None) -> Emission:
    doc, given = scope.names.doc, {}
    misspelt = not (node is None or is_null(node) or isinstance(node, Mapping))
    for key, value in readers.read_entries(doc, node):
        if name := readers.read_choice(doc, key, effect.args, f"argument of {effect.name} called"):
            given[name] = values.read_value(scope, value, effect.args[name].type)
        misspelt |= name is None
    for name, decl in effect.args.items():
        if name not in given and decl.required and not misspelt:
            message = f"`{effect.name}` needs `{name}`: `emit: {{{effect.name}: {{{name}: ...}}}}`."
            doc.report_error("missing-key", where, message)
    args = {
        name: given.get(name) or values.make_default_expression(decl)
        for name, decl in effect.args.items()
    }
    _count_emission_size(scope.names, effect, args, where)
    return Emission(effect.name, frozendict(args))


def _count_emission_size(
    names: SymbolTable, effect: Effect, args: dict[str, Expr], where: Node
) -> None:
    """Lowering copies an effect's defaults and amounts into each case that emits it."""
    sizes = {name: names.measure_size(value) for name, value in args.items()}
    total = sum(2 + len(v.text) // 32 if isinstance(v, Json) else 2 for v in args.values())
    for amount in (*effect.spend.values(), *effect.reserve.values()):
        parts, levels = names.measure_size(amount, sizes)
        if parts > MAX_SIZE or levels > MAX_HEIGHT:
            names.doc.report_fatal_error(
                "too-large", where, f"The amounts of this effect are too large. {TOO_LARGE}"
            )
        total += parts + 20  # with its share of admission
    names.doc.add_to_total(PARTS, total, where)
