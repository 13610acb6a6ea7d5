"""What differs between two finite specs, by visiting each state on the interpreter.

It shares nothing with `diff`, and a stored run gets into the new spec through `from_dict` of the
generated module. To compare `diff` with it on the seeds from START up to STOP, run in `tests/`:

    python -m support.pair_oracle START STOP
"""

import itertools
import json
import sys
from collections import Counter, deque
from types import ModuleType

from statebound.codegen import generate
from statebound.language import interpreter, loads, serialization
from statebound.language.evaluate import evaluate_expression
from statebound.language.interpreter import Refused, Step
from statebound.language.replay import replay_steps, replay_trace, resolve_arguments
from statebound.language.trace import Repeat, unroll_steps
from statebound.verify.diff.compare import compare_specs
from support.exhaustive import (
    MAX_TIMER_SECONDS,
    TEXT_LITERALS,
    ExplicitStateOracle,
    enumerate_arguments,
    get_state_key,
    has_text_comparison,
    normalize_clock,
)
from support.finish_oracle import FinishOracle
from support.spec_pairs import generate_spec_pair

STEP_CODES = ("call-refused", "call-accepted", "outcome-changed")
_MAX_ATTEMPTS = 6
_SCREENING_LIMIT = 20  # states


def import_generated_module(machine):
    module = sys.modules["a_new_revision"] = ModuleType("a_new_revision")
    [text] = generate([machine]).values()
    exec(text, module.__dict__)
    return module


def try_event(machine, state, event, args, wait=0):
    """The step, or the code of its refusal."""
    try:
        return interpreter.apply_event(machine, state, event, args, wait=wait)
    except Refused as refusal:
        return refusal.code


class PairOracle:
    def __init__(self, old, new, limit=150):
        self.old, self.new, self.module = old, new, import_generated_module(new)
        self.renames = new.spec.upgrade.renamed
        compares_texts = has_text_comparison(old) or has_text_comparison(new)
        self.texts = (*TEXT_LITERALS, "new0") if compares_texts else ("",)
        self.reachable = ExplicitStateOracle(old, limit)
        states = [last.state for last in self.reachable.states.values()]
        pairs = [(state, loaded) for state in states if (loaded := self.load_state(state))]
        self.has_rejected_state = len(pairs) < len(states)
        firsts = [Step.from_state(x) for pair in pairs for x in self.list_clock_states(*pair)]
        self.upgraded = ExplicitStateOracle(new, limit + len(firsts), firsts)
        self.violated = self.upgraded.violated | self.check_can_finish(firsts)
        self.differences = set()  # each code, with its event
        self.changed_defines = set()
        pairs += filter(
            None, map(self.create_pair, enumerate_arguments(old.spec.params, self.texts))
        )
        queue, seen = deque(pairs), set()
        while queue and len(seen) < 2 * limit:
            pair = queue.popleft()
            if (key := tuple(map(get_state_key, pair))) not in seen:
                seen.add(key)
                self.changed_defines |= self.find_changed_defines(*pair)
                queue += self.list_successors(*pair)
        self.is_complete = self.reachable.complete and self.upgraded.complete and not queue
        self.is_complete &= not (new.timers or compares_texts)

    @property
    def has_difference(self):
        """Whether a call, a define, loading, or the safety of a stored run differs."""
        is_unsafe = self.upgraded.violated - self.reachable.violated
        return bool(self.differences or self.changed_defines or self.is_loading_lost or is_unsafe)

    @property
    def is_loading_lost(self):
        """A state that violates a range or an invariant does not load under the old spec either."""
        is_invalid = any(id == "values_in_range" or ":" in id for id in self.reachable.violated)
        return self.has_rejected_state and not is_invalid

    def get_new_name(self, section, name):
        return self.renames.get(section, {}).get(name, name)

    def load_state(self, state):
        try:
            data = serialization.to_dict(self.old, state, "an old digest")
            data = self.module.to_dict(self.module.from_dict(data))
        except ValueError:
            return None
        return serialization.read_state(self.new.spec, data)._replace(effects=())

    def list_clock_states(self, old, new):
        """A running timer keeps its start. Any other running alarm may have any."""
        choices = {}
        for name in self.new.timers.keys() & self.old.spec.alarms.keys():
            is_active = self.old.spec.statuses[old.status].kind != "terminal"
            if is_active and evaluate_expression(self.old.spec.alarms[name].when, old.values):
                key = f"elapsed({name})"
                choices[key] = (
                    [old.values[key]] if key in old.values else [0, 1, MAX_TIMER_SECONDS + 1]
                )
        keys = sorted(choices)
        for row in itertools.product(*map(choices.get, keys)):
            yield new._replace(values=new.values | dict(zip(keys, row, strict=True)))

    def check_can_finish(self, firsts):
        oracle, finishing = FinishOracle(self.new), set()
        states = (first.state for first in firsts[:30] if first.state.status in oracle.obliged)
        results = (oracle.search_finish(state, (0,), 30, finishing) for state in states)
        return {"can_finish"} if not self.new.timers and False in results else set()

    def convert_values(self, values, decls, section=None):
        """The old `values`, for those of `decls` that have one."""
        pairs = ((self.get_new_name(section, name), value) for name, value in values.items())
        return {
            name: self.get_new_name("values", value) if decls[name].type.kind == "enum" else value
            for name, value in pairs
            if name in decls
        }

    def create_new_run(self, old):
        params = {name: old.values[name] for name in self.old.spec.params}
        params = self.convert_values(params, self.new.spec.params, "params")
        return interpreter.create_run(self.new.untimed, "run", params).state

    def create_pair(self, params):
        old = interpreter.create_run(self.old, "run", params).state
        try:
            new = self.create_new_run(old)
        except Refused:
            return None
        if self.is_same_state(old, new):
            return old, new
        self.differences.add(("outcome-changed", None))

    def list_successors(self, old, new):
        waits = (0, MAX_TIMER_SECONDS + 1) if len(self.old.timers) > 1 else (0,)
        for name, event in self.old.spec.events.items():
            own = {k: d for k, d in event.args.items() if k != "ticket"}
            tickets = [{"ticket": ticket.id} for ticket in old.open] if event.settles else [{}]
            for args, ticket, wait in itertools.product(
                enumerate_arguments(own, self.texts), tickets, waits
            ):
                args = args | ticket | ({"words": f"at {old.seq % 2}"} if "words" in own else {})
                code, step, state = self.apply_call(old, new, name, args, wait)
                if code in STEP_CODES:
                    self.differences.add((code, name))
                elif code == "agreed":
                    yield (
                        (normalize_clock(self.old, step) if self.old.timers else step).state,
                        state,
                    )

    def apply_call(self, old, new, name, args, wait):
        """The code of the result and, if both machines accept, the old step and the new state."""
        event = self.new.spec.events.get(self.get_new_name("events", name))
        old_step = try_event(self.old, old, name, args, wait)
        args = event and self.convert_values(args, event.args)
        new_step = event and try_event(self.new.untimed, new, event.name, args)
        is_timer = self.old.spec.events[name].by == "timer"
        if new_step in (None, "bad_argument") or (is_timer and old_step in ("not_due", "terminal")):
            return "no such call", None, None
        if isinstance(old_step, str):
            return "both refuse" if isinstance(new_step, str) else "call-accepted", None, None
        if isinstance(new_step, str):
            return "call-refused", None, None
        is_same = self.is_same_state(old_step.state, new_step.state)
        return "agreed" if is_same else "outcome-changed", old_step, new_step.state

    def is_same_state(self, old_state, new_state):
        old = serialization.to_dict(self.old, old_state, "")
        new, spec = serialization.to_dict(self.new, new_state, ""), self.new.spec
        fields = self.convert_values(old["fields"], spec.fields, "fields")
        budgets = {self.get_new_name("budgets", name): x for name, x in old["budgets"].items()}
        shared = [name for name in budgets if name in spec.budgets]
        old_effects, new_effects = (data["open"] + data["effects"] for data in (old, new))
        if len(old_effects) != len(new_effects):
            return False
        pairs = [
            (self.get_new_name("statuses", old["status"]), new["status"]),
            (self.get_new_name("stop", self.get_new_name("events", old["reason"])), new["reason"]),
            *((value, new["fields"][name]) for name, value in fields.items()),
            *((budgets[name], new["budgets"][name]) for name in shared),
        ]
        for before, after in zip(old_effects, new_effects, strict=True):
            args = self.convert_values(before["args"], spec.effects[after["name"]].args)
            holds = {self.get_new_name("budgets", b): n for b, n in before.get("holds", {}).items()}
            pairs += [
                (before["id"], after["id"]),
                (self.get_new_name("effects", before["name"]), after["name"]),
            ]
            pairs += ((value, after["args"][name]) for name, value in args.items())
            pairs += ((holds.get(b, 0), after.get("holds", {}).get(b, 0)) for b in shared)
        return all(json.dumps(a, sort_keys=True) == json.dumps(b, sort_keys=True) for a, b in pairs)

    def find_changed_defines(self, old_state, new_state):
        old, new = self.old.spec.defines, self.new.spec.defines
        return {
            f"define {name}"
            for name in old.keys() & new.keys()
            if evaluate_expression(old[name].value, old_state.values)
            != evaluate_expression(new[name].value, new_state.values)
        }

    def list_missed_changes(self, changes):
        """What the search found and `changes` do not report, not even as undecided."""
        reported = {(c.code, c.subject) for c in changes if c.code != "undecided"}
        reported |= {c.subject.partition(" ")[::2] for c in changes if c.code == "undecided"}
        codes = {code for code, _ in reported}
        for code, event in self.differences:
            is_by_rule = any(c == code and s.startswith("stop rule") for c, s in reported)
            if (code, f"event {event}" if event else "new run") not in reported and not is_by_rule:
                yield f"{code} on {event}"
        yield from self.changed_defines - {subject for _, subject in reported}
        for check in self.violated - self.new.spec.waivers.keys():
            failures = ("check-failed", "stored-run-unsafe", "perhaps-dead")
            if reported.isdisjoint([(check, ""), *((code, check) for code in failures)]):
                yield f"a stored run breaks {check}"
        if self.is_loading_lost and codes.isdisjoint(
            ("stored-run-refused", "stored-run-unsafe", "check-failed")
        ):
            yield "a stored run does not load"
        if not any(change.level in ("breaking", "unknown") for change in changes):
            yield from self.list_exceeded_ranges()

    def list_exceeded_ranges(self):
        for name, decl in self.old.spec.fields.items():
            key = self.get_new_name("fields", name)
            if decl.type.kind == "int" and key in self.new.spec.fields:
                values = {last.state.values[key] for last in self.upgraded.states.values()}
                yield from [f"{name} leaves its old range"] * any(map(decl.validate_value, values))

    def list_false_changes(self, changes):
        """The examples that do not show their change."""
        for change in changes:
            example = change.example
            if example is None or example.under == "new":
                continue
            *_, last = replay_trace(self.old, example.trace)
            if change.code == "stored-run-refused" and self.load_state(last.state):
                yield f"this run loads: {change}"
            if change.code == "stored-run-unsafe" and (state := self.load_state(last.state)):
                clock = {k: x for k, x in example.stored.state.values.items() if "elapsed(" in k}
                stored = Step.from_state(state._replace(values=state.values | clock))
                replay_steps(
                    self.new, stored, (*example.then.steps, Repeat(10, example.then.cycle))
                )
                if self.is_complete and change.subject not in {*self.violated, "can_finish"}:
                    yield f"no stored run is unsafe: {change}"
            if change.code in STEP_CODES and self.replay_example(change) not in (change.code, None):
                yield f"the example shows {self.replay_example(change)}: {change}"

    def replay_example(self, change):
        """The code of the example's last step. None if the new module cannot take the run."""
        example, count = change.example, change.example.upgraded_after
        sends = list(unroll_steps(example.trace.steps))
        first = interpreter.create_run(self.old, "run", example.trace.params)
        old = replay_steps(self.old, first, tuple(sends[: count or 0])).state
        try:
            new = self.create_new_run(old) if count is None else self.load_state(old)
        except Refused:
            return None
        if new is None:
            return None
        code = "agreed" if count is not None or self.is_same_state(old, new) else "outcome-changed"
        for send in sends[count or 0 :]:
            if code != "agreed":
                return "an earlier difference"
            defaults = {n: d.default for n, d in self.old.spec.events[send.event].args.items()}
            args = defaults | resolve_arguments(self.old, old, send)
            code, step, new = self.apply_call(old, new, send.event, args, send.wait)
            old = step and step.state
        if code == "agreed" and change.subject in self.find_changed_defines(old, new):
            return "outcome-changed"
        return code


def generate_pair(seed):
    """An oracle for a random pair, and its edits. Most seeds retry until the pair differs."""
    for attempt in range(_MAX_ATTEMPTS):
        old, new, edits = generate_spec_pair(seed + attempt * 1_000_000)
        old, new = loads(old), loads(new)
        if edits and (seed % 11 == 0 or PairOracle(old, new, _SCREENING_LIMIT).has_difference):
            break
    return PairOracle(old, new), edits


def find_disagreements(oracle, changes):
    return [*oracle.list_missed_changes(changes), *oracle.list_false_changes(changes)]


def main(start, stop):
    counts, edit_counts = Counter(), Counter()
    for seed in range(start, stop):
        try:
            oracle, edits = generate_pair(seed)
            changes = compare_specs(oracle.old, oracle.new, effort=0.5)
            disagreements = find_disagreements(oracle, changes)
        except Exception as error:
            print(f"seed {seed}: {error!r}", flush=True)
            counts["errors"] += 1
            continue
        for message in disagreements:
            print(f"seed {seed} ({', '.join(edits)}): {message}", flush=True)
        edit_counts.update(edits)
        counts.update(
            differing=oracle.has_difference,
            undecided=any(change.code == "undecided" for change in changes),
            wrong=bool(disagreements),
        )
    shares = (
        f"{counts[k]} {k} ({counts[k] / (stop - start):.0%})" for k in ("differing", "undecided")
    )
    print(f"edits: {dict(edit_counts.most_common())}")
    failures = f"{counts['wrong']} wrong, {counts['errors']} errors"
    print(f"{stop - start} pairs: {', '.join(shares)}, {failures}")
    return bool(counts["wrong"] or counts["errors"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
