"""The rules for child runs: their ids, initial states, cancellations and results."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

from ..errors import StoreError, UnreadableRun
from ..machine import Machine, get_child_effects, list_budgets
from .clocks import apply_charged_event
from .run import Run


def build_child_id(machine_name: str, effect_id: str) -> str:
    """An effect's id contains its run's id, so it is hashed to bound the length at any depth."""
    return f"{machine_name[:64]}-{sha256(effect_id.encode()).hexdigest()[:24]}"


def create_child(
    parent: Machine, effect: Mapping[str, Any], machines: Mapping[str, Machine], now: float
) -> Run:
    """The run that `effect`, one of `Run.new_children`, starts. Raises `StoreError`."""
    name = get_child_effects(parent)[effect["name"]]["machine"]
    if (machine := machines.get(name)) is None:
        raise UnreadableRun(
            f"the effect {effect['name']} of {parent.MACHINE} starts a run of the machine {name},"
            " whose module the store was not opened with"
        )
    try:
        state = machine.new_by_name(build_child_id(name, effect["id"]), effect["args"])
        return Run.from_initial_state(machine, state, now)
    except machine.Refused as refusal:
        raise StoreError(
            f"{name} refuses the params from the effect {effect['name']} of {parent.MACHINE}"
            f" ({refusal}); generate both modules from one revision of the specs"
        ) from None


def map_open_children(parent: Run) -> dict[str, str]:
    """Map the id of each open ticket of a child effect to the effect's name."""
    names = get_child_effects(parent.machine)
    return {t.effect.id: t.effect.name for t in parent.state.open_tickets if t.effect.name in names}


def has_open_children(run: Run) -> bool:
    names = get_child_effects(run.machine)
    return bool(names) and any(ticket.effect.name in names for ticket in run.state.open_tickets)


def cancel_child(child: Run, event: str, parent_id: str) -> None:
    """Send the `cancel` event of the parent's effect. A child that refuses it goes on."""
    if child.kind == "terminal":
        return
    sender = child.machine.EVENTS.get(event, {}).get("by")
    try:
        apply_charged_event(child, event, {}, sender if sender == "human" else "world", parent_id)
    except child.machine.Refused as refusal:
        child.add_evidence("cancel_refused", {"event": event, "refused": refusal.code})


def build_result(
    parent: Machine, effect_name: str, effect_id: str, child: Run
) -> tuple[str, dict[str, Any]]:
    """The event and arguments that report the terminal `child` to its parent, `by="child"`.

    Raises `UnreadableRun` if the child's revision lacks a value that the parent's reads.
    """
    declaration, state = get_child_effects(parent)[effect_name], child.state
    module: Any = child.machine
    budgets = dict(zip(module.BUDGETS, list_budgets(state), strict=True))
    args: dict[str, Any] = {}
    for name, source in declaration["result_args"].items():
        try:
            match source:
                case "ticket":
                    args[name] = effect_id
                case "status":
                    args[name] = state.status
                case "used":
                    args[name] = budgets[name].used
                case _:
                    args[name] = module.get_json_value(state, name)
        except KeyError, AttributeError, module.Refused:
            raise UnreadableRun(
                f"the module of {module.MACHINE} has no {name}, which {parent.MACHINE} reads from"
                " its result; generate both modules from one revision of the specs"
            ) from None
    return declaration["result_event"], args


def list_descendant_machines(names: Iterable[str], machines: Mapping[str, Machine]) -> list[str]:
    """`names`, and then each machine that they start at any depth, even if not in `machines`."""
    result = [*dict.fromkeys(names)]
    for name in result:  # the list grows during the iteration
        if name in machines:
            children = (row["machine"] for row in get_child_effects(machines[name]).values())
            result += [child for child in dict.fromkeys(children) if child not in result]
    return result
