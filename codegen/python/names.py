"""What a spec's names are called in Python.

A spec name changes only if it is a keyword or the module's interface has it. Everything else
is renamed instead: the module's locals and classes take other names, and where a spec name
hides a builtin, the module reaches that builtin through `builtins`.
"""

import builtins
import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable

from ...language.model import Spec
from ..naming import assign_identifiers, assign_sum_identifiers, reserve_identifier

CONSTANTS_PREFIX = "_constants."  # of a slot that all states of a run share
IMPORTS = {
    "collections.abc": ("Callable", "Collection", "Iterator", "Mapping", "Sequence"),
    "typing": ("Any", "Literal", "NamedTuple", "Never"),
}
_ALWAYS_RESERVED = {*keyword.kwlist, *(name for names in IMPORTS.values() for name in names)}
_ALWAYS_RESERVED |= {"Budget", "Effect", "Event", "Log", "Reason", "Refused", "Sender", "State"}
_ALWAYS_RESERVED |= {"Status", "Ticket", "MACHINE", "DIGEST", "STATUSES", "PARAMS", "FIELDS"}
_ALWAYS_RESERVED |= {"BUDGETS", "EVENTS", "EFFECTS", "ALARMS", "TRANSITIONS", "STOP_RULES"}
_ALWAYS_RESERVED |= {"LOGS", "CHILD_EFFECTS", "PARKED_WAITS"}
_FUNCTIONS = {"new", "new_by_name", "step", "enabled", "armed_alarms", "is_withdrawn"}
_FUNCTIONS |= {"to_dict", "from_dict", "effect_to_dict", "effect_from_dict"}
_FUNCTIONS |= {"get_json_value", "should_cancel_children"}
_TUPLE_ATTRIBUTES = {"count", "index"}
_STATE_ATTRIBUTES = ("run_id", "seq", "status", "reason", "effects", "open_tickets")
# Names that the body of the class `State` defines, inherits or reads, and so no slot may have.
_STATE_INTERNALS = {"_fields", "_make", "_replace", "_asdict", "_constants", "_has_pending_stop"}
_STATE_INTERNALS |= {"_builtins", "_Constants", "_OpenTickets", "_isfinite", "_overload"}
_BUILTINS = set(dir(builtins)) - {"id"}  # the module's only `id` is that of an effect
_IN_CLASS_BODIES = {"bool", "int", "property", "str", "tuple"}

# Precedes a spec name that hides a builtin, until `resolve_builtins`. Literals escape it.
_MARK = "\0"
_WORD = r"[\w\0\x80-\U0010ffff]"
_STRING = r'"""(?:[^"\\]|\\.|"(?!""))*+"""|"(?:[^"\\]|\\.)*+"|\'(?:[^\'\\]|\\.)*+\''
_TOKEN = re.compile(rf"#[^\n]*|f?(?:{_STRING})|\.?{_WORD}+")
_HOLE = re.compile(r"\{\{|\}\}|\{(?P<code>[^{}]*)\}")


class Names:
    def __init__(self, spec: Spec) -> None:
        members = [*spec.params, *spec.fields, *spec.budgets, *spec.defines]
        attributes = _assign_identifiers(members, {*_TUPLE_ATTRIBUTES, *_STATE_ATTRIBUTES})
        functions = _assign_identifiers(spec.events, _FUNCTIONS)
        self.keywords = {
            name: _assign_identifiers(e.args, {"state"}) for name, e in spec.events.items()
        }
        effect_args = {
            name: _assign_identifiers(effect.args, {"id", "name", *_TUPLE_ATTRIBUTES})
            for name, effect in spec.effects.items()
        }
        scoped = {*functions.values(), *(attributes[name] for name in spec.params)}
        scoped.update(name for scope in self.keywords.values() for name in scope.values())
        in_classes = {n for scope in (attributes, *effect_args.values()) for n in scope.values()}
        self._hidden = (scoped & _BUILTINS) | (in_classes & _IN_CLASS_BODIES)

        taken = scoped | in_classes | _ALWAYS_RESERVED | _BUILTINS | _FUNCTIONS
        self.classes = {
            name: reserve_identifier(_to_class_name(name), taken) for name in spec.effects
        }
        taken = {*attributes.values(), *_STATE_ATTRIBUTES}
        self.open_counts = {
            name: reserve_identifier(f"open_{name}", taken) for name in spec.ticketed
        }
        self.sums = assign_sum_identifiers(spec.sums, taken)
        self.plain_attributes = attributes
        self.attributes = self._mark_hidden(attributes)
        self.functions = self._mark_hidden(functions)
        self.arguments = {name: self._mark_hidden(scope) for name, scope in self.keywords.items()}
        self.effect_args = {name: self._mark_hidden(scope) for name, scope in effect_args.items()}

        stored = [attributes[name] for name in (*spec.params, *spec.fields, *spec.budgets)]
        order = [*_STATE_ATTRIBUTES, *stored, *self.open_counts.values(), *self.sums.values()]
        taken = set(_STATE_INTERNALS)
        constants = {"run_id", *(attributes[name] for name in spec.params)}
        constants |= set() if spec.ticketed else {"open_tickets"}
        # The path of the private slot behind each attribute of a state, in the order of iteration.
        self.slots = {
            name: CONSTANTS_PREFIX * (name in constants) + reserve_identifier(f"_{name}", taken)
            for name in order
        }

    def get_slot(self, name: str) -> str:
        """The slot of a param, field or budget."""
        return self.slots[self.plain_attributes[name]]

    def make_local(self, expected: str, event: str | None) -> str:
        """A variable for an event's function that none of its arguments is called."""
        return (
            reserve_identifier(expected, set(self.keywords[event].values())) if event else expected
        )

    def resolve_builtins(self, source: str) -> tuple[str, Counter[str]]:
        """The final source, and how often its code uses each word."""
        used: Counter[str] = Counter()

        def resolve_word(word: str) -> str:
            used["_builtins" if word in self._hidden else word] += 1
            return f"_builtins.{word}" if word in self._hidden else word

        return remove_marks(_map_words(source, resolve_word)), used

    def _mark_hidden(self, names: dict[str, str]) -> dict[str, str]:
        return {name: _MARK * (own in self._hidden) + own for name, own in names.items()}


def remove_marks(text: str) -> str:
    return text.replace(_MARK, "")


def _map_words(source: str, change: Callable[[str], str]) -> str:
    """Apply `change` to each word of code, leaving strings, comments and attributes alone."""

    def map_hole(match: re.Match[str]) -> str:
        return "{" + _map_words(match["code"], change) + "}" if match["code"] else match[0]

    def map_token(match: re.Match[str]) -> str:
        text = match[0]
        if text.startswith(('f"', "f'")):
            return _HOLE.sub(map_hole, text)
        return text if text[0] in "#.\"'" else change(text)

    return _TOKEN.sub(map_token, source)


def _assign_identifiers(names: Iterable[str], reserved: Collection[str]) -> dict[str, str]:
    return assign_identifiers(names, reserved, _ALWAYS_RESERVED)


def _to_class_name(name: str) -> str:
    """In NFKC, the form in which Python compares names, which a change of case can leave."""
    words = (word[:1].upper() + word[1:] for word in name.split("_"))
    return unicodedata.normalize("NFKC", "".join(words))
