"""The names that expressions can use."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

from ..core import Action
from ..expr import BOOL, FALSE, Const, Expr, Named, Op, Type, Var, get_children, make_symbol
from ..model import NO_REASON, Budget, Decl, Group, Status, StatusKind
from .document import Document
from .limits import MAX_HEIGHT, MAX_SIZE, PARTS, TOO_LARGE
from .nodes import Node

Size = tuple[int, int]  # parts and levels


@dataclass
class SymbolTable:
    """What a spec declares. The loader fills this in before it reads any expression."""

    doc: Document
    statuses: dict[str, Status] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)
    params: frozendict[str, Decl] = frozendict()
    fields: frozendict[str, Decl] = frozendict()
    computed_initials: dict[str, Node] = field(default_factory=dict)  # by field; read last
    # A define, or a budget's limit, is broken until it has been read.
    defines: dict[str, Expr] = field(default_factory=dict)
    budgets: dict[str, Budget] = field(default_factory=dict)
    effects: dict[str, frozendict[str, Decl]] = field(default_factory=dict)  # their arguments
    events: dict[str, None] = field(default_factory=dict)
    rules: dict[str, None] = field(default_factory=dict)
    ticketed: set[str] = field(default_factory=set)
    sums: dict[tuple[str, str], None] = field(default_factory=dict)  # see `Spec.sums`
    settles_unknown: bool = False
    symbols: set[str] = field(default_factory=set)  # every word that can stand for itself
    # Events and budgets with an error of their own. What they are fit for is not judged.
    faulty_events: set[str] = field(default_factory=set)
    faulty_budgets: set[str] = field(default_factory=set)
    # Equal enumerations are one object, so that they compare at once however long they are.
    enums: dict[tuple[str, ...], Type] = field(default_factory=dict)
    _sizes: dict[str, tuple[Expr, Size]] = field(default_factory=dict)

    @cached_property
    def status(self) -> Var:
        return Var("status", "status", Type("enum", tuple(self.statuses)))

    @cached_property
    def reason(self) -> Var:
        return Var("reason", "reason", Type("enum", (NO_REASON, *self.events, *self.rules)))

    @cached_property
    def event(self) -> Var:
        return Var("event", "event", Type("enum", tuple(self.events)))

    @cached_property
    def statuses_and_groups(self) -> dict[str, None]:
        return dict.fromkeys((*self.statuses, *self.groups))

    @cached_property
    def active(self) -> tuple[str, ...]:
        return self.select_statuses("active")

    @cached_property
    def not_terminal(self) -> tuple[str, ...]:
        return self.select_statuses("active", "parked")

    @cached_property
    def kinds(self) -> dict[str, Expr]:
        """`status.active` and its like, by the name after the dot."""
        tests: dict[str, Expr] = {}
        for kind in get_args(StatusKind):
            options = tuple(map(make_symbol, self.select_statuses(kind)))
            test = Op("in", (self.status, *options), BOOL) if options else FALSE
            tests[kind] = Named(f"status.{kind}", test, BOOL)
        return tests

    @cached_property
    def items(self) -> dict[str, None]:
        """The first namespace."""
        return dict.fromkeys(
            (*self.params, *self.fields, *self.defines, *self.budgets, *self.effects)
        )

    @cached_property
    def required_params(self) -> list[str]:
        return [name for name, decl in self.params.items() if decl.required]

    @cached_property
    def refusing_budgets(self) -> set[str]:
        refusing = {name for name, b in self.budgets.items() if b.on_shortfall == "refuse"}
        return refusing | self.faulty_budgets

    @cached_property
    def limits_size(self) -> int:
        return sum(self.measure_size(budget.limit)[0] for budget in self.budgets.values())

    def select_statuses(self, *kinds: str) -> tuple[str, ...]:
        return tuple(name for name, status in self.statuses.items() if status.kind in kinds)

    def measure_size(self, expr: Expr, args: dict[str, Size] | None = None) -> Size:
        """With defines written out, and with arguments of these sizes in the place of `args.x`."""
        if isinstance(expr, Var):
            return args[expr.name] if args and expr.kind == "args" else (1, 1)
        if isinstance(expr, Const):
            # A long number counts for more, or a product of them could take long to work out.
            return 1 + (expr.value.bit_length() // 64 if isinstance(expr.value, int) else 0), 1
        known = self._sizes.get(expr.name) if isinstance(expr, Named) else None
        if known and known[0] is expr:
            return known[1]
        parts, levels = 1, 0
        for child in get_children(expr):
            size = self.measure_size(child, args)
            parts, levels = parts + size[0], max(levels, size[1])
        if isinstance(expr, Named):
            self._sizes[expr.name] = (expr, (parts, levels + 1))
        return parts, levels + 1

    def check_action_size(self, action: Action, line: int) -> None:
        """Apply the size limits to an action into which an `entry` or `exit` was substituted."""
        where, sizes = Node(line, 1), dict[int, Size]()

        def measure_shared(expr: Expr) -> Size:
            if id(expr) not in sizes:
                parts = [measure_shared(child) for child in get_children(expr)]
                levels = max((size[1] for size in parts), default=0)
                sizes[id(expr)] = 1 + sum(size[0] for size in parts), 1 + levels
            return sizes[id(expr)]

        for parts, levels in map(measure_shared, action.list_expressions()):
            if parts > MAX_SIZE or levels > MAX_HEIGHT:
                message = f"This action is substituted into the one before it. {TOO_LARGE}"
                self.doc.report_fatal_error("too-large", where, message)
            self.doc.add_to_total(PARTS, parts, where)
        self.doc.add_to_total(PARTS, 20 + 2 * len(action.emit), where)


@dataclass(frozen=True)
class Scope:
    names: SymbolTable
    args: frozendict[str, Decl] | None = None
    step: bool = False  # whether `old`, `event`, `by` and `emitted` may be used
    settles: tuple[str, ...] = ()  # the effects whose arguments `ticket.ARG` reads
