"""When a run's alarms were armed, its tickets were emitted and its clocks were last charged."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from ..machine import Machine, get_child_effects, is_clock_running

_MAX_WAIT_SECONDS = 10**12  # a spec's int may be too large for a float
_get_time_and_name = itemgetter(0, 1)


class Deadline(NamedTuple):
    """When an armed alarm is due. An alarm whose event settles has one for each open ticket."""

    at: float
    alarm: str
    event: str | None
    ticket: str | None


class _Rules(NamedTuple):
    ticket_alarms: Mapping[str, Collection[str]]
    """For each alarm that times tickets: the effects that its event settles."""
    resets: Mapping[str | None, Collection[str]]
    """By event: the alarms that it starts again."""
    has_timed_tickets: bool


@lru_cache(1024)
def _get_rules(machine: Machine) -> _Rules:
    ticket_alarms, resets = {}, dict[str | None, set[str]]()
    for name, alarm in machine.ALARMS.items():
        fire, events = alarm["fire"], [*alarm["reset_by"]]
        if fire and (settles := machine.EVENTS[fire]["settles"]):
            ticket_alarms[name] = settles
        elif fire:
            events.append(fire)
        for event in events:
            resets.setdefault(event, set()).add(name)
    declarations = machine.EVENTS.values()
    has_timed_tickets = any(each["settles"] and each["by"] != "child" for each in declarations)
    return _Rules(ticket_alarms, resets, has_timed_tickets)


class Timers(NamedTuple):
    alarms: Mapping[str, float]
    """For an alarm that times tickets: when it was last reset, or 0."""
    tickets: Mapping[str, float]
    """Without those of child runs, which no alarm can settle."""
    clocks: Mapping[str, float]

    def apply_step(
        self, machine: Machine, old_state: Any, state: Any, event: str | None, now: float
    ) -> Timers:
        """Return the timers after `event` led to `state`. Missing timers start at `now`.

        `old_state` is None unless these timers are the result for it, under this revision.
        """
        alarms, tickets, clocks = self
        ticket_alarms, resets, has_timed_tickets = _get_rules(machine)
        armed, reset_alarms = machine.armed_alarms(state), resets.get(event, ())
        if reset_alarms or armed.keys() != alarms.keys():
            alarms = {
                name: now
                if name in reset_alarms
                else alarms.get(name, 0 if name in ticket_alarms else now)
                for name in armed
            }
        if old_state is None or state.open_tickets is not old_state.open_tickets:
            child_effects = get_child_effects(machine)
            tickets = {
                effect.id: tickets.get(effect.id, now)
                for effect, _ in (state.open_tickets if has_timed_tickets else ())
                if effect.name not in child_effects
            }
        if clocks and (old_state is None or state.status != old_state.status):
            clocks = {
                clock: charged_at
                for clock, charged_at in clocks.items()
                if is_clock_running(machine, clock, state.status)
            }
        return tuple.__new__(Timers, (alarms, tickets, clocks))

    def list_deadlines(self, machine: Machine, state: Any) -> list[Deadline]:
        """The deadlines of the armed alarms, sorted by time and then by alarm name.

        The order in which a spec lists its alarms has no meaning, so it must not break a tie.
        """
        deadlines, ticket_alarms = [], _get_rules(machine).ticket_alarms
        for name, seconds in machine.armed_alarms(state).items():
            armed_at, event = self.alarms[name], machine.ALARMS[name]["fire"]
            wait = max(0, min(seconds, _MAX_WAIT_SECONDS))
            if (settles := ticket_alarms.get(name)) is None:
                deadlines.append(Deadline(armed_at + wait, name, event, None))
                continue
            for effect, _ in state.open_tickets:
                if effect.name in settles:
                    at = max(armed_at, self.tickets[effect.id]) + wait
                    deadlines.append(Deadline(at, name, event, effect.id))
        deadlines.sort(key=_get_time_and_name)
        return deadlines
