"""Families of specs from text, random finite ones, and a search of their real trees."""

import itertools
import random
from collections import deque
from functools import cache
from typing import NamedTuple

from statebound.language import interpreter, loads


def load_family(**texts):
    """The machine of the first text. Each is the file NAME.yaml."""
    files = {
        f"{name}.yaml": f"format: 1\nmachine: {name}\n{text}".encode()
        for name, text in texts.items()
    }
    root = next(iter(files))
    return loads(files[root], root, files.__getitem__)


def make_recursive_spec(child, args, when="true", params="depth: {type: int, min: 0}", **options):
    """A spec that starts `child` once. The effect declares `params`, unless `declared` is given."""
    return f"""\
params: {{{params}}}
fields: {{started: bool, {options.get("fields", "")}}}
initial: working
statuses: {{working: active, done: terminal}}
effects:
  start_child: {{args: {{{options.get("declared", params)}}}, child: {child}.yaml}}
events:
  split:
    args: {{{options.get("event_args", "")}}}
    when: not started and ({when})
    set: {{started: true}}
    emit: {{start_child: {{{args}}}}}
  ended: {{by: child, settles: start_child}}
  finish: {{when: start_child.open == 0, to: done}}
  {options.get("events", "")}
"""


def generate_family(seed):
    """The texts of one to three specs with finitely many params and states, by machine name."""
    pick = random.Random(seed).choice
    names, kind = ["a", "b", "c"][: pick([1, 2, 2, 3])], pick(["exact", "receipt", "release"])
    texts = {}
    for index, name in enumerate(names):
        is_leaf = index == len(names) - 1 and index > 0 and pick([True, False])
        reconcile = pick([kind, "exact"]) if is_leaf and kind == "receipt" else kind
        effects, events, open_counts = [], [], ["0"]
        if reconcile == "exact":
            events.append("work: {spend: {tokens: 1}}")
        else:
            charge = ", args: {n: {type: int, min: 1, max: 2}}, charge: {tokens: args.n}"
            effects.append("call: {reserve: {tokens: 1}}")
            events.append("work: {when: calls < 2, set: {calls: calls + 1}, emit: call}")
            events.append(f"answer: {{by: world, settles: call{charge * (kind == 'receipt')}}}")
            open_counts.append("call.open")
        children = [] if is_leaf else [names[(index + 1) % len(names)], pick(names)][: pick([1, 2])]
        for number, child in enumerate(children):
            amount = pick(["args.cap"] * 8 + ["1", "args.cap - 1"])
            effects.append(
                f"start{number}: {{args: {{depth: int, cap: int}}, child: {child}.yaml,"
                f" {'spend' if kind == 'exact' else 'reserve'}: {{tokens: {amount}}}}}"
            )
            when, depth, cap = pick(
                [
                    *[("depth > 0", "depth - 1", share) for share in ("cap", "1", "1")],
                    ("depth > 0", "depth // 2", "cap"),
                    ("cap > 1", "depth", "cap - 1"),
                    ("cap > 1", "2", "cap // 2"),
                    ("depth > 0", "depth", "1"),
                    ("depth == 1", "2 - depth", "cap"),
                    ("depth < 2", "depth + 1", "1"),
                    ("depth != 1", "(depth + 1) % 3", "cap"),
                    (pick(["true", "depth > 0", "depth > 0"]), "depth - 1", "1"),
                ]
            )
            events.append(
                f"split{number}: {{when: started < {pick([1, 1, 2])} and {when},"
                f" set: {{started: started + 1}},"
                f" emit: {{start{number}: {{depth: {depth}, cap: {cap}}}}}}}"
            )
            accepted = pick(["true"] * 12 + ["args.status == done", "started < 2"])
            events.append(f"ended{number}: {{by: child, settles: start{number}, when: {accepted}}}")
            open_counts += [f"start{number}.open"] * pick([1] * 12 + [0])
        quiet = f"{' + '.join(open_counts)} == 0"
        events += [f"to_{end}: {{when: {quiet}, to: {end}}}" for end in ("done", "stopped")]
        texts[name] = f"""\
params: {{depth: {{type: int, min: 0, max: 2}}, cap: {{type: int, min: 1, max: 2}}}}
fields: {{started: int, calls: int}}
budgets:
  tokens: {{limit: cap, unit: token, source: calls, reconcile: {reconcile}}}
initial: working
statuses: {{working: active, done: terminal, stopped: terminal}}
effects: {{{", ".join(effects)}}}
events: {{{", ".join(events)}}}
stop:
  out_of_tokens: {{when: tokens.exhausted and {quiet}, to: stopped}}
"""
    return texts


class Node(NamedTuple):
    """A run and its open children. The totals count the real calls of it and its ended children."""

    machine: str
    values: tuple
    tickets: tuple  # (effect, hold, allowance, child node or None)
    consumed: int = 0
    overrun: int = 0


class TreeSearch:
    """Runs every interleaving of the trees of a generated family on the interpreter.

    `faults` has `overspend` and `bounded_depth` for a whole tree, by its root's machine, and each
    other check id by the machine of the run at fault.
    """

    def __init__(self, root, max_states):
        self.machines = {machine.spec.name: machine for machine in root.list_family()}
        self.faults, self.truncated, self.state_count = set(), set(), 0
        self.list_successors = cache(self._list_successors)
        for name, depth, cap in itertools.product(self.machines, range(3), (1, 2)):
            self._search_tree(name, {"depth": depth, "cap": cap}, max_states)

    def _search_tree(self, name, params, max_states):
        start = self._create_node(name, params)
        seen, queue = {start}, deque([start])
        while queue and len(seen) < max_states:
            node = queue.popleft()
            if self._compute_excess(node) > params["cap"]:
                self.faults.add((name, "overspend"))
            if self._repeats_ancestor(node, ()):
                self.faults.add((name, "bounded_depth"))
                continue
            for successor in self.list_successors(node):
                if successor not in seen:
                    seen.add(successor)
                    queue.append(successor)
        self.state_count += len(seen)
        self.truncated.update([name] if queue else [])

    def _create_node(self, name, params):
        state = interpreter.create_run(self.machines[name], "run", params).state
        return Node(name, tuple(state.values.items()), ())

    def _repeats_ancestor(self, node, ancestors):
        values = dict(node.values)
        key = node.machine, values["depth"], values["cap"]
        return key in ancestors or any(
            self._repeats_ancestor(child, (*ancestors, key)) for *_, child in node.tickets if child
        )

    def _compute_excess(self, node):
        """What the subtree has consumed or holds for calls, less the overruns that it reported."""
        tickets = (self._compute_excess(c) if c else hold for _, hold, _, c in node.tickets)
        return node.consumed - node.overrun + sum(tickets)

    def _is_terminal(self, node):
        return dict(node.values)["status"] != "working"

    def _list_successors(self, node):
        spec, successors = self.machines[node.machine].spec, []
        for index, (effect, hold, allowance, child) in enumerate(node.tickets):
            if child is None:
                charges = [{"n": 1}, {"n": 2}] if "n" in spec.events["answer"].args else [{}]
                for args in charges:
                    used = args.get("n", 0)
                    successors.append(self._send(node, "answer", args, index, used, used > 1))
                continue
            if self._compute_excess(child) > allowance:
                self.faults.add((node.machine, "children_in_budget"))
            for after in self.list_successors(child):
                tickets = list(node.tickets)
                tickets[index] = effect, hold, allowance, after
                successors.append(node._replace(tickets=tuple(tickets)))
            if self._is_terminal(node):
                self.faults.add((node.machine, "children_finish"))
            elif self._is_terminal(child):
                event, values = effect.replace("start", "ended"), dict(child.values)
                result = {"status": values["status"], "tokens": values["tokens.used"]}
                args = {name: x for name, x in result.items() if name in spec.events[event].args}
                successors.append(self._send(node, event, args, index, *child[3:]))
                if successors[-1] is None:
                    self.faults.add((node.machine, "children_finish"))
        for name, event in spec.events.items():
            if event.by == "loop":
                successors.append(self._send(node, name, {}, None, bool(event.cases[0].spend), 0))
        return [successor for successor in successors if successor]

    def _send(self, node, event, args, index, consumed, overrun):
        machine = self.machines[node.machine]
        emitted = tuple(
            interpreter.Emitted(str(number), effect, {}, {"tokens": hold})
            for number, (effect, hold, *_) in enumerate(node.tickets)
        )
        before = interpreter.State("run", 0, dict(node.values), emitted, ())
        args = args if index is None else args | {"ticket": str(index)}
        try:
            step = interpreter.apply_event(machine, before, event, args)
        except interpreter.Refused:
            return None
        tickets = [ticket for number, ticket in enumerate(node.tickets) if number != index]
        for effect in step.state.effects:
            hold, child = effect.holds.get("tokens", 0), None
            if link := machine.spec.children.get(effect.name):
                try:
                    child = self._create_node(link.machine, effect.args)
                except interpreter.Refused:
                    self.faults.add((node.machine, "values_in_range"))
                    return None
            spent = step.state.values["tokens.used"] - before.values["tokens.used"]
            tickets.append((effect.name, hold, hold + spent, child))
        return Node(
            node.machine,
            tuple(step.state.values.items()),
            tuple(tickets),
            node.consumed + (0 if step.denied else consumed),
            node.overrun + overrun,
        )
