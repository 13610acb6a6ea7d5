"""Every key that a spec may hold. The loader and the JSON Schema both read these tables."""

from typing import NamedTuple


class Key(NamedTuple):
    # What the value looks like: a plain form such as `expression`, the name of a shape in
    # SHAPES, `{X}` for a mapping from names to X, or `[X]` for a list of X.
    form: str
    doc: str
    required: bool = False


Shape = dict[str, Key]

_DOC = {"doc": Key("text", "A description, for people.")}
_TYPE = {
    "type": Key("type", "`int`, `bool`, `text`, `data`, `log` or a list of values.", True),
    "min": Key("int", "The least value of an int."),
    "max": Key("int", "The greatest value of an int."),
    **_DOC,
}
_MOVE = {
    "set": Key("{value}", "New values of fields. All read the state before any is written."),
    "emit": Key("emit", "The effects to ask for, with their arguments."),
}
CASE_BODY = {
    "when": Key("expression", "The guard. Left out, it is true."),
    "to": Key("name", "The next status. Left out, the status stays."),
    **_MOVE,
    "append": Key("{value}", "A value to add to each of these logs."),
    "spend": Key("{expression}", "What to take from each of these exact budgets."),
    "reset": Key("names", "The budgets whose `used` and `overrun` return to 0. Holds stay."),
}
_CASE = {
    "from": Key("names", "The statuses this starts from. `any` is all but the terminal ones."),
    **CASE_BODY,
    "renews_epoch": Key("text", "An assumption: why this may start a new epoch without a person."),
    **_DOC,
}
_STATUS_ACTIONS = {
    "entry": Key("action", "What happens when a run enters it, also as its initial status."),
    "exit": Key("action", "What happens when a run leaves it."),
}
_STEPS = {"steps": Key("[step]", "The events to send, in order.")}

SHAPES: dict[str, Shape] = {
    "spec": {
        "format": Key("format", "The version of the spec language: 1.", True),
        "machine": Key("name", "The machine's name, and that of its generated module.", True),
        **_DOC,
        "params": Key("{param}", "Constants of one run. Proofs cover every value in range."),
        "fields": Key("{field}", "The run's variables."),
        "budgets": Key("{budget}", "Limits on what a run may use."),
        "define": Key("{define}", "Named expressions over the state."),
        "initial": Key("name", "The first status.", True),
        "statuses": Key(
            "{status_or_group}", "Each status with its kind, or a group of them.", True
        ),
        "effects": Key("{effect}", "What the machine asks the outside to do."),
        "events": Key("{event}", "What can happen.", True),
        "stop": Key("{rule}", "The terminal function: ordered rules, and the first match wins."),
        "alarms": Key("{alarm}", "Conditions that are watched against the clock."),
        "invariants": Key("{invariant}", "What must always hold."),
        "possible": Key("{possible}", "What must be able to happen."),
        "scenarios": Key("{scenario}", "Worked examples, run on every check."),
        "measure": Key("expressions", "Ints that work lowers. A hint: checked, never trusted."),
        "waivers": Key("{text}", "By check id, why it may pass although it is not proved."),
        "upgrade": Key("upgrade", "How states stored under earlier revisions are read."),
    },
    "param": {**_TYPE, "default": Key("value", "The value when none is given.")},
    "field": {
        **_TYPE,
        "initial": Key(
            "value",
            "The first value: a constant or, for an int or bool, an expression over params.",
        ),
        "evidence": Key("bool", "An int that never falls, or a bool that never turns false."),
    },
    "budget": {
        "limit": Key(
            "expression", "How much there is: an expression over params and fields.", True
        ),
        "unit": Key("text", "What is counted.", True),
        "source": Key("text", "Where the figures come from.", True),
        "reconcile": Key("reconcile", "`exact`, `receipt`, `release` or `measured`.", True),
        "clock": Key("name", "For a measured budget: the world event that reports milliseconds."),
        "on_shortfall": Key(
            "shortfall", "`deny` (the default) or `refuse` a request that does not fit."
        ),
        **_DOC,
    },
    "define": {"value": Key("expression", "What the name stands for.", True), **_DOC},
    "status": {
        "kind": Key("kind", "`active`, `parked` (until a person acts) or `terminal`.", True),
        "waits": Key("text", "An assumption: why a run may stay in this status without limit."),
        "endless": Key(
            "text", "An assumption: why only a person ends a run in this active status."
        ),
        **_STATUS_ACTIONS,
        **_DOC,
    },
    "group": {
        "statuses": Key("{status_or_group}", "The statuses and groups inside this group.", True),
        "initial": Key("name", "The member that a run enters when `to` names this group."),
        **_STATUS_ACTIONS,
        **_DOC,
    },
    "action": {**_MOVE, **_DOC},
    "effect": {
        "args": Key("{param}", "The effect's arguments."),
        "spend": Key("{expression}", "What each emission takes from these exact budgets."),
        "reserve": Key("{expression}", "What each emission holds until it is settled."),
        "withdraw": Key("withdraw", "When an effect that has not started yet must not start."),
        "child": Key("child", "The run that each emission starts."),
        **_DOC,
    },
    "child": {
        "spec": Key("name", "The path of the child's spec, relative to this file.", True),
        "cancel": Key("cancel", "When and how open children are asked to end."),
        "separate": Key("names", "The budgets that are not delegated, although names match."),
    },
    "cancel": {
        "when": Key("expression", "The condition on the parent's state.", True),
        "send": Key("name", "The child's world or human event, which needs no argument.", True),
    },
    "withdraw": {
        "when": Key("expression", "While this holds, the runtime does not start the effect.", True),
        "fire": Key("name", "The event that then settles its ticket. It needs no argument."),
    },
    "event": {
        "by": Key(
            "sender", "Who sends it: `loop` (the default), `world`, `human`, `timer` or `child`."
        ),
        "args": Key("{param}", "The event's arguments."),
        **_CASE,
        "cases": Key("[case]", "Ordered alternatives. The first whose guard holds is taken."),
        "settles": Key("names", "The effects whose tickets this event closes."),
        "charge": Key("{expression}", "What was really used of receipt or measured budgets."),
    },
    "case": _CASE,
    "rule": {
        "from": Key("names", "The statuses this rule watches. Left out, every active one."),
        "when": Key("expression", "The condition, read after the event is applied."),
        "to": Key("name", "A parked or terminal status.", True),
        **_MOVE,
        **_DOC,
    },
    "alarm": {
        "when": Key("expression", "The alarm is armed while this holds. Left out, it is true."),
        "after": Key("expression", "`90s`, `30m`, `2h`, `7d` or an int expression in seconds."),
        "fire": Key(
            "name", "The loop or timer event to send when due. Left out, it is only reported."
        ),
        "reset_by": Key("names", "Other events that restart the alarm."),
        **_DOC,
    },
    "invariant": {
        "when": Key("expression", "Where the invariant applies. Left out, everywhere."),
        "then": Key("expression", "What must hold.", True),
        **_DOC,
    },
    "possible": {"when": Key("expression", "What some run must reach.", True), **_DOC},
    "scenario": {
        "params": Key("{value}", "The params of the run."),
        **_STEPS,
        "cycle": Key("[step]", "Steps that can then repeat for ever."),
        **_DOC,
    },
    "step": {
        "send": Key("name", "The event."),
        "args": Key("{value}", "Its arguments. In a `cycle`, an int or bool may be an expression."),
        "ticket": Key("[int]", "`[SEQ, INDEX]` of an open effect. Left out, the oldest that fits."),
        "by": Key("sender", "Send it in this role. Left out, in the event's own."),
        "wait": Key(
            "expression", "A duration that passes first: `90`, `90s`, `30m`, `2h` or `7d`."
        ),
        "expect": Key("expression", "What must hold afterwards."),
        "refused": Key("refusal", "The code that the event must be refused with."),
        "repeat": Key("int", "How many times to run `steps`."),
        **_STEPS,
        **_DOC,
    },
    "upgrade": {
        "renamed": Key("renamed", "By section, each old name with its new one."),
        "dropped": Key("dropped", "By section, the names whose stored values may be discarded."),
    },
    "renamed": {
        section: Key("{name}", f"Each old name among the {what}, with its new one.")
        for section, what in {
            "params": "params",
            "fields": "fields",
            "budgets": "budgets",
            "statuses": "statuses",
            "effects": "effects",
            "events": "events",
            "stop": "stop rules",
            "values": "enumeration values",
        }.items()
    },
    "dropped": {
        section: Key("names", f"The {section} that are gone, with what was stored in them.")
        for section in ("params", "fields", "budgets")
    },
}

# A shape that may be written as just the value of this key, as `todo: active` is.
SHORTHAND = {
    "param": "type",
    "field": "type",
    "define": "value",
    "child": "spec",
    "status": "kind",
    "invariant": "then",
    "possible": "when",
    "step": "send",
}
