"""Specs and stored states that the tests of several targets share."""

import copy
import json

from statebound.language import loads

from .corpus import ROOT

SHIPPED = sorted((ROOT / "spec").glob("*.yaml"))
AGENT_LOOP_PATH, CARD_PATH = ROOT / "spec/agent_loop.yaml", ROOT / "spec/card.yaml"
HOSTILE = ROOT / "tests" / "codegen" / "specs" / "hostile.yaml"
OPERATORS = HOSTILE.with_name("operators.yaml")
ADDITIONS = HOSTILE.with_name("additions.yaml")
TREE = HOSTILE.with_name("tree.yaml")

# Two revisions of one machine.
OLD = """
format: 1
machine: job
params: {tries: {type: int, default: 3}, legacy: {type: text, default: ""}}
fields: {n: int, notes: log, junk: data, mode: [fast, slow], other: [slow, idle], word: text}
budgets:
  gas: {limit: 9, unit: u, source: s, reconcile: receipt}
  seats: {limit: 2, unit: u, source: s, reconcile: release}
initial: busy
statuses: {busy: active, held: parked}
effects:
  call: {args: {mode: [fast, slow]}, reserve: {gas: 4, seats: 1}}
events:
  go: {set: {n: n + 1, mode: slow, word: slow}, append: {notes: n}, emit: {call: {mode: slow}}}
  back: {by: world, settles: call}
stop:
  enough: {when: n >= 1, to: held}
"""
NEW = """
format: 1
machine: job
params: {attempts: {type: int, default: 5}, fresh: {type: bool, default: true}}
fields:
  {rounds: int, diary: log, mode: [fast, careful], other: [slow, careful], word: text,
   extra: {type: data, initial: [1]}, more: log}
budgets:
  fuel: {limit: 9, unit: u, source: s, reconcile: receipt}
  lanes: {limit: 2, unit: u, source: s, reconcile: release}
initial: busy
statuses: {busy: active, paused: parked}
effects:
  ask: {args: {mode: [fast, careful], level: {type: int, default: 2}}, reserve: {fuel: 4, lanes: 1}}
events:
  go: {emit: {ask: {mode: fast}}}
  back: {by: world, settles: ask}
stop:
  plenty: {when: rounds >= 1, to: paused}
upgrade:
  renamed:
    params: {tries: attempts}
    fields: {n: rounds, notes: diary}
    budgets: {gas: fuel}
    statuses: {held: paused}
    effects: {call: ask}
    stop: {enough: plenty}
    values: {slow: careful}
  dropped: {params: legacy, fields: junk, budgets: seats}
"""


def spec(name="tiny", **sections):
    base = {"format": 1, "machine": name, "initial": "a", "statuses": {"a": "active"}}
    return loads(json.dumps(base | {"events": {"go": {}}} | sections))


def named_by(words):
    """The words that may be names, and a spec that uses each as each kind of name."""
    words -= {"status", "reason", "args", "event", "by", "none", "True", "False"}
    words -= {"and", "or", "not", "in", "if", "else", "ticket"}
    names = sorted(word for word in words if word[0] != "_")
    ints = {name: {"type": "int", "default": 0} for name in names}
    change = {"set": {"n1": "min(max(abs(n1), len(log1)), 3) + 1", "t1": "{n1 > 0}{len(log1)}"}}
    return names, spec(
        "every_word",
        params=ints,
        fields={"n1": "int", "t1": "text", "log1": "log", "d1": "data"},
        budgets={"b1": {"limit": 5, "unit": "u", "source": "s", "reconcile": "release"}},
        define={"def1": "n1 + 1"},
        statuses={"a": "active", "z": "terminal"},
        effects={"e1": {"args": ints, "reserve": {"b1": 1}}},
        events={name: {} for name in names}
        | {"go1": {"args": ints, "emit": "e1", "append": {"log1": {"a": [1]}}} | change}
        | {"end1": {"args": ints, "settles": "e1"} | change},
        stop={"s1": {"when": "n1 > 9", "to": "z"}},
    )


def large(n):
    return spec(
        "large",
        initial="s0",
        statuses={f"s{i}": "active" for i in range(n)} | {"end": "terminal"},
        fields={f"f{i}": "int" for i in range(n)},
        events={f"e{i}": {"to": f"s{i}", "set": {f"f{i}": f"f{i} + 1"}} for i in range(n)},
        stop={f"r{i}": {"when": f"f{i} + f0 > 3", "to": "end"} for i in range(n)},
    )


def changed(form, path, value):
    form = node = copy.deepcopy(form)
    for key in path[:-1]:
        node = node[key]
    if value is ...:
        del node[path[-1]]
    else:
        node[path[-1]] = value
    return form


def paths(node, path=()):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield (*path, key)
        yield from paths(node[key], (*path, key))
