"""Defines and budgets, which may use each other in any order."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from ..expr import INT, Named, collect_variables
from ..model import Budget, Formula, Reconcile, Shortfall
from . import readers, values
from .declarations import read_heading
from .limits import TOKENS
from .nodes import Node, Scalar
from .readers import Keys, Section
from .resolver import INVALID
from .scope import Scope, SymbolTable
from .syntax import ExpressionError, Parser


def read_definitions(names: SymbolTable, defines: Section, budgets: Section) -> dict[str, Formula]:
    """Fill in `names.defines` and `names.budgets`."""
    names.defines = {key.text: INVALID for key, _ in defines}
    names.budgets = {key.text: _read_budget(names, key, keys) for key, keys in budgets}
    written = {key.text: (key, keys.get("limit")) for key, keys in budgets}
    written |= {key.text: (key, keys.get("value")) for key, keys in defines}
    for name in _sort_topologically(names, written):
        node = written[name][1]
        if name in names.defines:
            body = values.read_expression(Scope(names), node, None)
            names.defines[name] = INVALID if body is INVALID else Named(name, body, body.type)
        elif node is not None:
            _read_limit(names, name, node)
    return {
        key.text: Formula(**read_heading(names.doc, key, keys), value=names.defines[key.text])
        for key, keys in defines
    }


def _sort_topologically(
    names: SymbolTable, written: dict[str, tuple[Scalar, Node | None]]
) -> Iterator[str]:
    """Each name after those that it uses. No recursion: a chain of defines can be long."""
    done: set[str] = set()
    path: dict[str, None] = {}
    pending = [iter(written)]
    while pending:
        used = next(pending[-1], None)
        if used is None:
            pending.pop()
            if path:
                name, _ = path.popitem()
                done.add(name)
                yield name
        elif used in path:
            last = next(reversed(path))
            through = "" if used == last else f", by way of `{last}`"
            message = f"`{used}` is defined through itself{through}."
            names.doc.report_error("circular-define", written[used][0], message)
        elif used not in done:
            path[used] = None
            pending.append(_find_dependencies(names, written[used][1]))


def _find_dependencies(names: SymbolTable, node: Node | None) -> Iterator[str]:
    if not isinstance(node, Scalar):
        return
    parser = Parser(node.text, names)
    try:
        pending = [parser.parse()]
    except ExpressionError:
        pending = []  # reported when it is read
    names.doc.add_to_total(TOKENS, parser.token_count, node)
    while pending:
        tree = pending.pop()
        if tree.op == "dot":
            if tree.text in names.budgets and tree.args[0].text in ("limit", "left", "exhausted"):
                yield tree.text
        elif tree.op == "name" and tree.text in names.defines:
            yield tree.text
        else:
            pending += tree.args


def _read_budget(names: SymbolTable, key: Scalar, keys: Keys) -> Budget:
    doc = names.doc
    reconcile = readers.read_choice(
        doc, keys.get("reconcile"), get_args(Reconcile), "way to reconcile"
    )
    if reconcile is None:
        names.faulty_budgets.add(key.text)
    elif "clock" in keys and reconcile != "measured":
        doc.report_error(
            "budget-misuse", keys.pop("clock"), "Only a `measured` budget has a `clock`."
        )
    shortfalls: tuple[Shortfall, ...] = get_args(Shortfall)
    shortfall = readers.read_choice(doc, keys.get("on_shortfall"), shortfalls, "shortfall rule")
    if "on_shortfall" in keys and shortfall is None:
        names.faulty_budgets.add(key.text)
    for label in ("unit", "source"):
        if isinstance(keys.get(label), Scalar) and not readers.read_text(doc, keys[label]):
            doc.report_error("bad-value", keys[label], f"A budget's `{label}` may not be empty.")
    return Budget(
        **read_heading(doc, key, keys),
        limit=INVALID,
        unit=readers.read_text(doc, keys.get("unit")),
        source=readers.read_text(doc, keys.get("source")),
        reconcile=reconcile or "exact",
        clock=readers.read_choice(doc, keys.get("clock"), names.events, "event"),
        on_shortfall=shortfall or "deny",
    )


def _read_limit(names: SymbolTable, name: str, node: Node) -> None:
    limit = values.read_expression(Scope(names), node, INT)
    for var in collect_variables(limit):
        if var.kind not in ("param", "field", "len"):
            message = f"A limit may read only params and fields, not `{var.key}`."
            names.doc.report_error("out-of-scope", node, message)
            return
    names.budgets[name] = replace(names.budgets[name], limit=limit)
