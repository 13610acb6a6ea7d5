"""What `statebound simulate` shows."""

from collections.abc import Iterator

from ...language.evaluate import evaluate_expression
from ...language.interpreter import Emitted, Step
from ...language.model import Event
from ...language.simulation import Simulation
from .durations import format_clock
from .traces import format_assignments, format_value, list_visible_variables

_HEADINGS = {
    "accepted": "can happen",
    "depends_on_arguments": "may happen, with other arguments",
    "refused": "cannot happen",
}


def format_state(simulation: Simulation) -> Iterator[str]:
    machine, state = simulation.machine, simulation.state
    spec, kind = machine.spec, machine.spec.statuses[state.status].kind
    yield f"step {state.seq}: {state.status} ({kind})"
    keys = [var.key for var in list_visible_variables(machine) if var.kind != "status"]
    for title, names in (("params", spec.params), ("values", keys)):
        if names:
            yield f"  {title}: {format_assignments({name: state.values[name] for name in names})}"
    yield from (f"  open: {_format_effect(ticket)}" for ticket in state.open)
    for seconds, alarm in simulation.list_timers(state):
        yield f"  timer {alarm}: {machine.timers[alarm].event} in {format_clock(max(seconds, 0))}"
    for name, untimed in spec.alarms.items() if kind != "terminal" else ():
        if name not in machine.timers and evaluate_expression(untimed.when, state.values):
            yield f"  alarm {name}: armed" + (f", fires {untimed.fire}" if untimed.fire else "")


def format_events(simulation: Simulation, with_reasons: bool) -> Iterator[str]:
    events = list(simulation.classify_events())
    for verdict, heading in _HEADINGS.items():
        selected = [item for item in events if item.verdict == verdict]
        if selected and (with_reasons or verdict != "refused"):
            yield f"{heading}:"
            for event, _, detail in selected:
                yield f"  {_format_signature(event)}" + (f" - {detail}" if detail else "")


def format_changes(simulation: Simulation, step: Step) -> Iterator[str]:
    assert step.before is not None
    notes = [" (denied)"] * step.denied + [f" (stop rule {step.rule})"] * bool(step.rule)
    yield f"step {step.state.seq}: {step.event}{''.join(notes)}"
    for var in list_visible_variables(simulation.machine):
        old, new = (state.values[var.key] for state in (step.before, step.state))
        if repr(old) != repr(new):
            yield f"  {var.key}: {format_value(old)} -> {format_value(new)}"
    yield from (f"  emits {_format_effect(effect)}" for effect in step.state.effects)


def _format_signature(event: Event) -> str:
    args = [
        f"{name}=<{decl.type}>" if decl.required else f"[{name}=<{decl.type}>]"
        for name, decl in event.args.items()
        if not (event.settles and name == "ticket")
    ]
    return " ".join([event.name, *args]) + ("" if event.by == "loop" else f" (by {event.by})")


def _format_effect(effect: Emitted) -> str:
    return f"{effect.name}({format_assignments(effect.args)}) ticket={effect.id.partition(':')[2]}"
