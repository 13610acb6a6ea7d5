"""The `transitions` target: that library's interface, over the module of the `python` target."""

import keyword

from ...language import Machine
from ...language.model import Spec
from ...language.moves import enumerate_event_moves, find_rule_outcomes
from ..naming import reserve_identifier
from ..pretty import render_code, surround_code
from ..python.formatting import format_literal, quote_string
from ..python.names import Names
from ..target import GenerateError, Options, render_template

# What the library imports, beyond what the `python` target guards. A file of that name hides it.
_LIBRARY_IMPORTS = {
    "array",
    "ast",
    "asyncio",
    "atexit",
    "base64",
    "binascii",
    "concurrent",
    "contextvars",
}
_LIBRARY_IMPORTS |= {
    "copy",
    "dis",
    "fcntl",
    "graphviz",
    "heapq",
    "importlib",
    "inspect",
    "linecache",
}
_LIBRARY_IMPORTS |= {"locale", "logging", "numbers", "opcode", "platform", "pygraphviz", "select"}
_LIBRARY_IMPORTS |= {
    "selectors",
    "signal",
    "six",
    "socket",
    "ssl",
    "string",
    "struct",
    "subprocess",
}
_LIBRARY_IMPORTS |= {
    "textwrap",
    "threading",
    "token",
    "tokenize",
    "traceback",
    "transitions",
    "uuid",
}
_LIBRARY_IMPORTS |= {"weakref"}
_MODEL_ATTRIBUTES = ("state", "lifecycle", "refusal", "trigger", "may_trigger", "get_graph")


def render_module(machine: Machine, options: Options) -> str:
    spec, name = machine.spec, machine.spec.name
    if name in _LIBRARY_IMPORTS:
        raise GenerateError(
            f"{name}.py could hide the module `{name}` from the transitions library."
            f" Rename the machine, for example to `{name}_machine`."
        )
    attributes = Names(spec).plain_attributes
    edges = format_literal(_list_impossible_edges(machine))
    return render_template(
        "transitions/templates/module.py.jinja",
        name=name,
        initial=quote_string(spec.initial),
        renamed=render_code(
            surround_code("_METHODS: dict[str, str] = ", format_literal(_assign_method_names(spec)))
        ),
        status_names=render_code(
            surround_code(
                "_STATUS_NAMES: dict[str, str] = ", format_literal(_assign_status_names(spec))
            )
        ),
        impossible_edges=render_code(
            surround_code("_IMPOSSIBLE_EDGES: list[list[str | None]] = ", edges)
        ),
        budgets=render_code(
            surround_code(
                "_BUDGETS: list[str] = ", format_literal([*map(attributes.get, spec.budgets)])
            )
        ),
    )


def _list_impossible_edges(machine: Machine) -> list[tuple[str, str, str | None]]:
    possible = {move[:3] for move in enumerate_event_moves(machine) if not move.is_denial}
    outcomes = find_rule_outcomes(machine)
    return [
        (name, source, case.to)
        for name, event in machine.spec.events.items()
        for case in event.cases
        for source in case.sources
        if (name, source, case.to) not in possible
    ] + [
        (f"stop rule {rule.name}", source, rule.to)
        for rule in machine.spec.stop
        for source in rule.sources
        if rule.name not in outcomes[source] and source != rule.to
    ]


def _assign_status_names(spec: Spec) -> dict[str, str]:
    """The name in methods of each status in a group, with `_` for each dot."""
    taken = set(spec.statuses)
    return {
        name: reserve_identifier(name.replace(".", "_"), taken)
        for name, status in spec.statuses.items()
        if status.parent is not None
    }


def _assign_method_names(spec: Spec) -> dict[str, str]:
    """The events whose trigger cannot have their own name."""
    reserved = {*keyword.kwlist, *_MODEL_ATTRIBUTES, *(f"may_{name}" for name in spec.events)}
    for status in (*spec.statuses, *_assign_status_names(spec).values()):
        reserved |= {f"is_{status}", f"on_enter_{status}", f"on_exit_{status}"}
    taken, methods = reserved | spec.events.keys(), {}
    for name in sorted(reserved & spec.events.keys(), key=lambda name: (len(name), name)):
        method = reserve_identifier(name, taken)
        while f"may_{method}" in taken:
            method = reserve_identifier(method, taken)
        taken.add(f"may_{method}")
        methods[name] = method
    return methods
