"""The loading of an old state by the new spec, as expressions. The rules are in `migration`."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from ....language import expr as ex
from ....language.core import Machine
from ....language.lower import lower_spec
from ....language.migration import get_new_name, migrate_names, migrate_value
from ....language.model import Decl, Effect, Event
from ..write_once import WriteOnce
from .rewrite import convert_to_text, erase_data_type, rename_items

_STORED_SECTIONS = ("params", "fields", "budgets", "effects")


class StateMapping(WriteOnce):
    """Relates the variables of `base`, which is `old`, to those of `target`, which is `new`.

    Both have `data` as text. In `base`, an item whose stored value loads unchanged has its new
    name, and any other has a name that `target` does not use. A name in both therefore means the
    same in both. Statuses, events and values keep their old names, since two can become one.
    """

    def __init__(self, old: Machine, new: Machine) -> None:
        self.old, self.new = old, new
        # By section, the new name of each item whose stored value is loaded.
        self.new_names = {section: self._match_items(section) for section in _STORED_SECTIONS}
        self.base_names = {
            section: {name: self._choose_name(section, name) for name in getattr(old.spec, section)}
            for section in _STORED_SECTIONS
        } | {"arguments": {name: f"was!{name}" for name in self._list_converted_arguments()}}
        is_renamed = any(a != b for names in self.base_names.values() for a, b in names.items())
        renamed = lower_spec(rename_items(old.spec, self.base_names)) if is_renamed else old
        self.base, self.target = erase_data_type(renamed), erase_data_type(new)

        # Each variable of `target` that is loaded, with its value in a state of `base`.
        carried = dict(self._list_carried_values())
        params = {ex.Var("param", n, d.type): d for n, d in self.target.spec.params.items()}
        added = {var: decl for var, decl in params.items() if var not in carried}
        # No stored run has these. Behaviour is compared all the same, for each of their values.
        self.required_params = frozendict({v.name: d for v, d in added.items() if d.required})
        self.carried = carried | {var: var for var, decl in added.items() if decl.required}
        self.default_params = {
            var: make_literal(decl.default, decl.type)
            for var, decl in added.items()
            if not decl.required
        }
        # The state variables that only `target` has, with their initial values.
        self.added_variables = {
            var: value
            for var, value in self.target.initial_values.items()
            if var not in carried and var.kind not in ("status", "sum", "elapsed")
        }

    def get_successor(self, section: str, name: str) -> str | None:
        """The new name of an old item, or None if the new spec has no such item."""
        name = get_new_name(self.new.spec, section, name)
        return name if name in getattr(self.new.spec, section) else None

    def _migrate_name(self, section: str, name: str) -> list[str] | None:
        """The new name of a stored item: empty if it is dropped, None if loading rejects it."""
        with suppress(ValueError):
            spec = self.new.spec
            return list(migrate_names(spec, section, {name: None}, getattr(spec, section)))
        return None

    def _match_items(self, section: str) -> dict[str, str]:
        items, old_names = getattr(self.old.spec, section), dict[str, str]()
        for name in sorted(items, key=lambda name: self.get_successor(section, name) != name):
            for new_name in self._migrate_name(section, name) or ():
                item = getattr(self.new.spec, section)[new_name]
                if not isinstance(item, Decl) or is_convertible(items[name].type, item.type):
                    old_names.setdefault(new_name, name)
        return {name: new_name for new_name, name in old_names.items()}

    def list_lost_items(self) -> Iterator[tuple[str, str]]:
        """The section and name of each item that every stored run has and loading rejects."""
        for section in ("params", "fields", "budgets"):
            for name in getattr(self.old.spec, section):
                if name not in self.new_names[section] and self._migrate_name(section, name) != []:
                    yield section, name

    @cached_property
    def can_load(self) -> bool:
        """Whether any stored run can load."""
        is_same_machine = self.old.spec.name == self.new.spec.name
        return is_same_machine and not self.required_params and not any(self.list_lost_items())

    def _is_unconverted(self, old: object, new: object) -> bool:
        if isinstance(old, Decl) and isinstance(new, Decl):
            return old.type.kind == new.type.kind and not self.rename_values(old.type, new.type)
        return True

    def _choose_name(self, section: str, name: str) -> str:
        spec, new_name = self.new.spec, self.new_names[section].get(name)
        item = getattr(self.old.spec, section)[name]
        if new_name and self._is_unconverted(item, getattr(spec, section)[new_name]):
            return new_name
        return f"was!{name}" if any(name in getattr(spec, s) for s in _STORED_SECTIONS) else name

    def _list_converted_arguments(self) -> Iterator[str]:
        for effect, new_name in self.new_names["effects"].items():
            new_args = self.new.spec.effects[new_name].args
            for name, decl in self.old.spec.effects[effect].args.items():
                if not self._is_unconverted(decl, new_args.get(name)):
                    yield name

    def _list_carried_values(self) -> Iterator[tuple[ex.Var, ex.Expr]]:
        base, target = self.base.spec, self.target.spec
        yield target.reason, rename_symbols(base.reason, self.rename_names("reasons", base.reason))
        kinds: dict[str, ex.VarKind] = {"params": "param", "fields": "field"}
        for section, kind in kinds.items():
            for name, new_name in self.new_names[section].items():
                old = getattr(base, section)[self.base_names[section][name]]
                new_type = getattr(target, section)[new_name].type
                value = self.convert_value(ex.Var(kind, old.name, old.type), new_type)
                yield ex.Var(kind, new_name, new_type), value
        for var in self.target.initial_values:
            is_counter = var.kind not in ("status", "reason", "field", "sum", "elapsed")
            if is_counter and var in self.base.initial_values:
                yield var, var

    def rename_names(self, section: str, var: ex.Var) -> dict[str, str]:
        """The new name of each value of `var` that is renamed in `section` of `upgrade`."""
        pairs = ((name, get_new_name(self.new.spec, section, name)) for name in var.type.values)
        return {name: new_name for name, new_name in pairs if name != new_name}

    def rename_values(self, old: ex.Type, new: ex.Type) -> dict[str, str]:
        """The new name of each value of `old` that is renamed when it is loaded as `new`."""
        pairs = ((value, migrate_value(self.new.spec, new, value)) for value in old.values)
        return {value: new_value for value, new_value in pairs if value != new_value}

    def convert_value(self, var: ex.Var, new_type: ex.Type) -> ex.Expr:
        if new_type == ex.TEXT:
            return convert_to_text(var)
        return rename_symbols(var, self.rename_values(var.type, new_type))

    def map_arguments[T: (Effect, Event)](self, old: T, new: T) -> dict[str, ex.Expr]:
        """Each argument of a new event or effect that the old one has, over `args` of `base`."""
        base_names = self.base_names["arguments"] if isinstance(old, Effect) else {}
        values = {}
        for name, decl in new.args.items():
            if name in old.args and is_convertible(old.args[name].type, decl.type):
                old_type, new_type = (
                    ex.TEXT if d.type == ex.DATA else d.type for d in (old.args[name], decl)
                )
                var = ex.Var("args", base_names.get(name, name), old_type)
                values[name] = self.convert_value(var, new_type)
        return values

    @cached_property
    def effect_arguments(self) -> dict[str, dict[str, ex.Expr]]:
        """`map_arguments` for each effect that both machines have, by its new name."""
        old, new = self.old.spec.effects, self.new.spec.effects
        return {b: self.map_arguments(old[a], new[b]) for a, b in self.new_names["effects"].items()}

    @cached_property
    def calls(self) -> dict[str, tuple[str, dict[str, ex.Expr]]]:
        """For each old event whose calls the new machine can take: its new name and arguments."""
        calls = {}
        for name, old in self.old.spec.events.items():
            if new_name := self.get_successor("events", name):
                new = self.new.spec.events[new_name]
                passed = self.map_arguments(old, new)
                missing = (
                    d.required or n in old.args for n, d in new.args.items() if n not in passed
                )
                if bool(old.settles) == bool(new.settles) and not any(missing):
                    calls[name] = new_name, passed
        return calls

    def build_rejection(self, value: ex.Expr, old: Decl, new: Decl) -> ex.Expr:
        """That `new` rejects the converted `value`, which `old` admits. FALSE if it never does."""
        removed = set(value.type.values) - new.type.members if new.type.kind == "enum" else set()
        tests = [ex.make_comparison("==", value, ex.make_symbol(name)) for name in sorted(removed)]
        if new.min is not None and (old.min is None or old.min < new.min):
            tests.append(ex.make_comparison("<", value, ex.Const(new.min, ex.INT)))
        if new.max is not None and (old.max is None or old.max > new.max):
            tests.append(ex.make_comparison(">", value, ex.Const(new.max, ex.INT)))
        return ex.make_disjunction(*tests)

    @cached_property
    def rejections(self) -> dict[ex.Var, ex.Expr]:
        """For each variable of `target`, when loading rejects its value, if ever.

        The range of an int field is left to the check `values_in_range`.
        """
        base, target, tests = self.base.spec, self.target.spec, {}
        for var, value in self.carried.items():
            [source] = ex.collect_variables(value)
            old, new = Decl(name="", type=source.type), Decl(name="", type=var.type)
            if var.kind == "param" and var.name not in self.required_params:
                old, new = base.params[source.name], target.params[var.name]
            tests[var] = self.build_rejection(value, old, new)
        renames = self.rename_names("reasons", base.reason)
        tests[target.reason] = ex.make_disjunction(
            *(
                ex.make_comparison("==", base.reason, ex.make_symbol(name))
                for name in base.reason.type.values
                if renames.get(name, name) not in target.reason.type.members
            )
        )
        return {var: test for var, test in tests.items() if test != ex.FALSE}

    @cached_property
    def is_representable(self) -> ex.Expr:
        """The states of `base` that are states of `target`, if the status has a successor."""
        gone = (name for name in self.base.spec.ticketed if name not in self.new.spec.ticketed)
        return ex.make_conjunction(
            *map(ex.make_negation, self.rejections.values()), *map(make_no_ticket_test, gone)
        )

    def list_effect_rejections(self, name: str) -> Iterator[tuple[str, str, ex.Expr]]:
        """Each part of the old effect that loading can reject, the cause, and when, over `args`."""
        old, new_name = self.old.spec.effects[name], self.new_names["effects"].get(name)
        if new_name is None:
            yield "", "it is gone. If it has a new name, say so under `upgrade`", ex.TRUE
            return
        new, passed = self.new.spec.effects[new_name], self.effect_arguments[new_name]
        if name in self.old.spec.ticketed and new_name not in self.new.spec.ticketed:
            yield "", "no event settles it any more", ex.TRUE
        for budget in map(self.new_names["budgets"].get, old.reserve):
            if budget and budget not in new.reserve:
                yield f"hold {budget} of ", f"it no longer reserves {budget}", ex.TRUE
        for arg in old.args | new.args:
            part = f"argument {arg} of "
            if arg in passed:
                when = self.build_rejection(passed[arg], old.args[arg], new.args[arg])
                yield part, f"its argument {arg} has a value that is now refused", when
            elif arg in old.args:
                cause = "has another type" if arg in new.args else "is gone"
                yield part, f"its argument {arg} {cause}", ex.TRUE
            elif new.args[arg].required:
                yield part, f"its new argument {arg} has no default", ex.TRUE


def is_convertible(old: ex.Type, new: ex.Type) -> bool:
    """Whether each value of type `old` is one of type `new`, apart from ranges."""
    widens = (new.kind == "data" and old.kind != "log") or (new.kind, old.kind) == ("text", "enum")
    return new.kind == old.kind or widens


def make_literal(value: Any, type: ex.Type) -> ex.Expr:
    if type.kind == "enum":
        return ex.make_symbol(value)
    return ex.make_text(value) if type == ex.TEXT else ex.Const(value, type)


def make_no_ticket_test(effect: str) -> ex.Expr:
    return ex.make_comparison("<=", ex.Var("open", effect, ex.INT), ex.ZERO)


def make_membership(value: ex.Expr, names: tuple[str, ...]) -> ex.Expr:
    return ex.Op("in", (value, *map(ex.make_symbol, names)), ex.BOOL) if names else ex.FALSE


def rename_symbols(var: ex.Var, renames: Mapping[str, str]) -> ex.Expr:
    """The value of the enumeration `var`, after `renames`."""
    result: ex.Expr = var
    result_type = ex.Type("enum", tuple(dict.fromkeys(renames.get(x, x) for x in var.type.values)))
    for old, new in renames.items():
        test = ex.make_comparison("==", var, ex.make_symbol(old))
        result = ex.Op("if", (test, ex.make_symbol(new), result), result_type)
    return result
