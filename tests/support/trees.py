"""Modules and loops for the tests of child runs."""

from functools import cache
from pathlib import Path
from types import ModuleType

from statebound.codegen import generate
from statebound.language import loads
from statebound.runtime import Loop
from support.runtime import FAST_OPTIONS

SPECS = {
    "leaf": """
format: 1
machine: leaf
params: {max_tokens: {type: int, min: 1}}
fields: {answer: data, is_revoked: bool}
budgets:
  tokens: {limit: max_tokens, unit: token, source: accepted calls, reconcile: exact}
initial: working
statuses: {working: active, asking: parked, done: terminal, cancelled: terminal}
effects:
  call: {withdraw: {when: is_revoked}}
events:
  think: {spend: {tokens: 1}, emit: {call: {}}}
  ask: {to: asking}
  answer: {by: human, from: asking, to: working}
  finish: {args: {answer: data}, to: done, set: {answer: args.answer}}
  revoke: {by: world, from: working, to: cancelled, set: {is_revoked: true}}
stop:
  out_of_tokens: {when: tokens.exhausted, to: done}
""",
    "team": """
format: 1
machine: team
params:
  max_tokens: {type: int, min: 1, default: 100}
  leaves: {type: int, min: 0, default: 2}
  depth: {type: int, min: 0, default: 0}
fields: {started: int, has_team: bool, answers: log, statuses: log, is_closing: bool}
budgets:
  tokens: {limit: max_tokens, unit: token, source: the children, reconcile: receipt}
initial: delegating
statuses: {delegating: active, paused: parked, done: terminal}
effects:
  run_leaf:
    args: {max_tokens: {type: int, min: 1}}
    reserve: {tokens: args.max_tokens}
    child: {spec: leaf.yaml, cancel: {when: is_closing, send: revoke}}
  run_team:
    args: {max_tokens: {type: int, min: 1}, leaves: {type: int, min: 0}, depth: {type: int, min: 0}}
    reserve: {tokens: args.max_tokens}
    child: {spec: team.yaml, cancel: {when: is_closing, send: close}}
events:
  add_leaf:
    when: started < leaves and not is_closing
    set: {started: started + 1}
    emit: {run_leaf: {max_tokens: 5}}
  add_team:
    when: depth > 0 and not has_team and not is_closing
    set: {has_team: true}
    emit:
      run_team: {max_tokens: "max(1, max_tokens - 5 * leaves)", leaves: leaves, depth: depth - 1}
  leaf_ended:
    by: child
    from: delegating
    settles: run_leaf
    args: {answer: data}
    append: {answers: args.answer, statuses: args.status}
  team_ended: {by: child, settles: run_team}
  close: {by: world, set: {is_closing: true}}
  give_up: {set: {is_closing: true}}
  pause: {by: human, from: delegating, to: paused}
  resume: {by: human, from: paused, to: delegating}
stop:
  finished:
    when: >
      run_leaf.open + run_team.open == 0
      and (is_closing or (started == leaves and (depth == 0 or has_team)))
    to: done
""",
}


def generate_sources(root="team", **texts):
    """The file of the spec `root`, and those of its descendants. `texts` replace `SPECS`."""
    texts = SPECS | texts
    machine = loads(texts[root], f"{root}.yaml", lambda path: texts[Path(path).stem].encode())
    return generate([machine])


@cache
def generate_modules(root="team", **texts):
    modules = {}
    for source in generate_sources(root, **texts).values():
        module = ModuleType("generated_machine")
        exec(source, vars(module))
        modules[module.MACHINE] = module
    return modules


team, leaf = generate_modules()["team"], generate_modules()["leaf"]


def decide_team(state, refusal):
    if state.is_closing:
        return None
    if state.started < state.leaves:
        return "add_leaf", {}
    return ("add_team", {}) if state.depth and not state.has_team else None


def decide_leaf(state, refusal):
    return ("think", {}) if state.tokens.used < 2 else ("finish", {"answer": state.run_id})


def make_tree_loop(store, call=lambda effect: None, options=None, **decide):
    return Loop(
        store,
        decide={"team": decide_team, "leaf": decide_leaf} | decide,
        may_send=["add_leaf", "add_team", "give_up", "think", "ask", "finish"],
        execute={"call": call},
        **FAST_OPTIONS | (options or {}),
    )
