"""What a child that was started under the old specs may break in its parent under the new ones."""

from collections.abc import Iterator

from ....language import expr as ex
from .changes import Change
from .mapping import StateMapping, make_literal


def list_open_child_changes(mapping: StateMapping) -> Iterator[tuple[Change, str, ex.Expr]]:
    """Each change, an effect of `base`, and the condition on its `args` that shows the change."""
    for old_name, name in mapping.new_names["effects"].items() if mapping.can_load else ():
        old, new = mapping.base.spec.effects[name], mapping.new.spec.effects[name]
        if new.child is None or name not in mapping.base.spec.ticketed:
            continue
        if old.child and old.child.machine == new.child.machine:
            when = _build_excess_test(mapping, old_name, name)
            message = (
                f"a stored run can have an open child of {name} whose limit is now above what"
                " the effect spent or reserved for it"
            )
        else:
            when, started = ex.TRUE, old.child.machine if old.child else "no child"
            message = (
                f"a stored run can have an open ticket of {name} that started {started}, but the"
                f" checks assume a run of {new.child.machine}. Start that with a new effect"
            )
        subject = f"open child of effect {name}"
        yield Change("stored-run-unsafe", subject, message, new.child.line), name, when


def _build_excess_test(mapping: StateMapping, old_name: str, name: str) -> ex.Expr:
    """That a new limit, read with the child's stored params, exceeds what its ticket has drawn."""
    child = StateMapping(mapping.old.get_child(old_name), mapping.new.get_child(name))
    if not child.can_load:  # the comparison of the child reports that
        return ex.FALSE
    effect, stored_params = mapping.base.spec.effects[name], dict[str, ex.Expr]()
    for param, base_name in child.base_names["params"].items():
        arg, decl = (
            mapping.base_names["arguments"].get(param, param),
            child.base.spec.params[base_name],
        )
        stored_params[base_name] = (
            ex.Var("args", arg, effect.args[arg].type)
            if arg in effect.args
            else make_literal(decl.default, decl.type)
        )
    loaded = child.carried | child.default_params

    def read_param(var: ex.Var) -> ex.Expr:
        return ex.substitute_variables(loaded[var], lambda source: stored_params[source.name])

    drawn, tests = effect.spend | effect.reserve, []
    for budget in mapping.new.spec.children[name].delegated:
        limit = ex.substitute_variables(child.new.spec.budgets[budget].limit, read_param)
        if limit != (amount := drawn.get(budget, ex.ZERO)):
            tests.append(ex.make_comparison(">", limit, amount))
    return ex.make_disjunction(*tests)
