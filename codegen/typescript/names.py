"""What a spec's names are called in TypeScript.

Most are properties, which may be any word. The module's own variables and helpers either start
with an underscore, as no spec name can, or are local to a function that calls no event.
"""

from ...language.model import Spec
from ..naming import assign_identifiers, assign_sum_identifiers, reserve_identifier

_KEYWORDS = """
    arguments await break case catch class const continue debugger default delete do else enum
    eval export extends false finally for function if implements import in instanceof interface
    let new null package private protected public return static super switch this throw true try
    typeof undefined var void while with yield
"""
# What the module reads, or a compiler adds to it. `await import()` would call a `then`.
_GLOBALS = """
    Array Error JSON Map Math Number Object Promise Symbol exports globalThis module require then
"""
_INTERFACE = """
    Budget Effect Event Json Log Params Reason Refused RefusalCode Sender State Status Stored
    StoredEffect Ticket ALARMS BUDGETS DIGEST EFFECTS EVENTS FIELDS LOGS MACHINE PARAMS STATUSES
    STOP_RULES TRANSITIONS armedAlarms create effectFromDict effectToDict enabled fromDict
    isWithdrawn step toDict CHILD_EFFECTS PARKED_WAITS getJsonValue shouldCancelChildren
"""
_MODULE_NAMES = {*_KEYWORDS.split(), *_GLOBALS.split(), *_INTERFACE.split()}
_STATE_PROPERTIES = {"runId", "seq", "status", "reason", "effects", "openTickets", "constructor"}


class Names:
    def __init__(self, spec: Spec) -> None:
        members = [*spec.params, *spec.fields, *spec.budgets, *spec.defines]
        self.members = assign_identifiers(members, _STATE_PROPERTIES)
        self.functions = assign_identifiers(spec.events, _MODULE_NAMES)
        self.effect_args = {
            n: assign_identifiers(e.args, {"id", "name"}) for n, e in spec.effects.items()
        }
        taken = set(self.members.values())
        self.open_counts = {
            name: reserve_identifier(f"open_{name}", taken) for name in spec.ticketed
        }
        self.sums = assign_sum_identifiers(spec.sums, taken)
