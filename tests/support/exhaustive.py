"""Every verdict of a finite spec, by visiting each state on the interpreter.

This is a second reading of the checks. It shares nothing with the prover.
"""

import itertools
from collections import deque
from contextlib import suppress

from statebound.language import expr as ex
from statebound.language import interpreter
from statebound.language.evaluate import evaluate_expression
from statebound.language.replay import replay_trace
from statebound.language.trace import Repeat, Trace
from support.finish_oracle import find_finish_disagreements

SAFETY = (
    "terminal_is_final",
    "bounded_epochs",
    "parked_needs_human",
    "parked_has_exit",
    "next_action_or_alarm",
    "budgets_hold",
    "evidence_kept",
    "values_in_range",
)
MAX_TIMER_SECONDS = 3  # the longest `after` of a timer
TEXT_LITERALS = ("", "a0", "a1")  # every text that a spec may compare with, or build from ints


def enumerate_arguments(decls, texts=("",)):
    """Every way to fill in the params or arguments. Ints must have both limits."""

    def get_domain(decl):
        if decl.type.kind == "int":
            return range(decl.min, decl.max + 1)
        return (
            decl.type.values or {"bool": (False, True), "text": texts, "data": [0]}[decl.type.kind]
        )

    return [
        dict(zip(decls, row, strict=True))
        for row in itertools.product(*map(get_domain, decls.values()))
    ]


def _list_nodes(machine):
    spec = machine.spec
    branches = [branch for listed in machine.branches.values() for branch in listed]
    actions = [machine.initial_action, *(each.action for each in (*branches, *machine.rules))]
    expressions = [x for action in actions for x in action.list_expressions()]
    expressions += [each.when for each in (*branches, *machine.rules, *spec.alarms.values())]
    expressions += [x for each in spec.invariants.values() for x in (each.when, each.then) if x]
    expressions += [claim.value for claim in spec.possible.values()]
    return [node for expression in expressions for node in ex.walk_expression(expression)]


def has_text_comparison(machine):
    return any(
        isinstance(node, ex.Op) and node.op in ("==", "!=") and node.args[0].type == ex.TEXT
        for node in _list_nodes(machine)
    )


def list_text_choices(machine, state):
    """Each text that an argument can be equal to, and one that is equal to none."""
    decls = machine.spec.params | machine.spec.fields
    texts = [state.values[name] for name, decl in decls.items() if decl.type == ex.TEXT]
    for ticket in state.open:
        args = machine.spec.effects[ticket.name].args
        texts += [value for name, value in ticket.args.items() if args[name].type == ex.TEXT]
    fresh = next(text for n in itertools.count() if (text := f"new{n}") not in texts)
    return tuple(dict.fromkeys((*TEXT_LITERALS, *texts, fresh)))


def normalize_clock(machine, step):
    """An equivalent step, in which no two timers started much more than `after` apart."""
    values, armed = dict(step.state.values), {}
    for alarm in machine.spec.timer_alarms:
        assert evaluate_expression(alarm.after, values) <= MAX_TIMER_SECONDS
        key = ex.make_key("elapsed", alarm.name)
        armed[key] = values[key] if evaluate_expression(alarm.when, values) else 0
    normalized = {0: 0}
    for earlier, later in itertools.pairwise(sorted({0, *armed.values()})):
        normalized[later] = normalized[earlier] + min(later - earlier, MAX_TIMER_SECONDS + 1)
    values |= {key: normalized[seconds] * (len(armed) > 1) for key, seconds in armed.items()}
    return step._replace(state=step.state._replace(values=values))


def enumerate_steps(machine, state, texts=("",)):
    """Each accepted step, with its arguments. With timers, each relevant wait precedes it."""
    # A single timer's event waits by itself, except in a terminal status.
    is_terminal = machine.spec.statuses[state.status].kind == "terminal"
    waits = range(MAX_TIMER_SECONDS + 2) if len(machine.timers) + is_terminal > 1 else (0,)
    for name, event in machine.spec.events.items():
        own = {
            key: decl for key, decl in event.args.items() if key != "ticket" or not event.settles
        }
        tickets = [{"ticket": ticket.id} for ticket in state.open] if event.settles else [{}]
        for args, ticket in itertools.product(enumerate_arguments(own, texts), tickets):
            for wait in waits:
                with suppress(interpreter.Refused):
                    step = interpreter.apply_event(machine, state, name, args | ticket, wait=wait)
                    yield args, normalize_clock(machine, step) if machine.timers else step


def _select_scalars(values):
    return tuple(value for value in values.values() if isinstance(value, int | str))


def get_state_key(state):
    tickets = ((t.name, *t.holds.items(), _select_scalars(t.args)) for t in state.open)
    return _select_scalars(state.values), tuple(sorted(tickets))


class ExplicitStateOracle:
    """If `complete` is false, the states ran past the limit and only what was found is certain."""

    def __init__(self, machine, limit=1500, firsts=None):
        self.machine, self.spec = machine, machine.spec
        self.violated, self.seen, self.overlaps = set(), set(), set()
        self.in_epoch = {}  # by state: each next state in the same epoch, and whether that is work
        self.renewing_work = set()
        compares_texts = has_text_comparison(machine)
        self.param_texts = (*TEXT_LITERALS, "new0") if compares_texts else ("",)
        if firsts is None:
            firsts = [
                interpreter.create_run(machine, "run", given)
                for given in enumerate_arguments(self.spec.params, self.param_texts)
            ]
        self.states = {get_state_key(first.state): first for first in firsts}
        for first in firsts:
            self.check_stop_rules(first)
        queue = deque(self.states)
        while queue and len(self.states) <= limit:
            key = queue.popleft()
            state = self.states[key].state
            texts = list_text_choices(machine, state) if compares_texts else ("",)
            steps = list(enumerate_steps(machine, state, texts))
            self.check_state(self.states[key], steps)
            self.in_epoch[key] = set()
            for _, step in steps:
                self.check_step(key, step)
                if get_state_key(step.state) not in self.states:
                    self.states[get_state_key(step.state)] = step
                    queue.append(get_state_key(step.state))
        # The choices do not cover the arguments that would equal a text built from another text.
        joins_texts = compares_texts and any(
            isinstance(node, ex.Text) and any(x.type == ex.TEXT for x in ex.get_children(node))
            for node in _list_nodes(machine)
        )
        self.complete = not queue and not joins_texts
        self.violated |= {"bounded_epochs"} if self.has_endless_work() else set()

    def get_kind(self, state):
        return self.spec.statuses[state.status].kind

    def record_violation(self, check, broken):
        if broken:
            self.violated.add(check)

    def check_state(self, last, steps):
        spec, state, kind = self.spec, last.state, self.get_kind(last.state)
        now = state.values
        self.seen.add(("status", state.status))
        self.record_violation("terminal_is_final", kind == "terminal" and steps)
        by = [(spec.events[step.event], args, step) for args, step in steps]
        may_wait = spec.statuses[state.status].waits is not None
        exits = [s for e, _, s in by if e.by == "human" and s.state.status != state.status]
        self.record_violation("parked_has_exit", kind == "parked" and not exits and not may_wait)
        armed = [
            a
            for a in spec.alarms.values()
            if kind != "terminal" and evaluate_expression(a.when, now)
        ]
        self.seen.update(("alarm", alarm.name) for alarm in armed)
        fires = [alarm.fire for alarm in armed if alarm.fire]
        acts = fires or any(e.by == "loop" and not e.settles for e, _, _ in by)
        waits = kind != "active" or may_wait or any(t.name in spec.children for t in state.open)
        unaided = {e.name for e, a, _ in by if all(e.args[n].default == v for n, v in a.items())}
        for name in {name for name in fires if spec.events[name].by == "timer"}:
            with suppress(interpreter.Refused):
                unaided.add(interpreter.apply_event(self.machine.untimed, state, name, {}).event)
        self.record_violation(
            "next_action_or_alarm", not (acts or waits) or not unaided.issuperset(fires)
        )
        named = {
            n.name for r in spec.stop for n in ex.walk_expression(r.when) if isinstance(n, ex.Named)
        }
        for name, budget in spec.budgets.items():
            limit, used = evaluate_expression(budget.limit, now), now[f"{name}.used"]
            over = used + now[f"{name}.held"] > limit + now[f"{name}.overrun"]
            self.record_violation("budgets_hold", over and budget.reconcile != "measured")
            exhausted = budget.on_shortfall == "deny" and (now[f"{name}.denied"] or used > limit)
            self.record_violation("budgets_hold", exhausted and f"{name}.exhausted" not in named)
        self.record_violation(
            "budgets_hold", kind == "terminal" and any(t.holds for t in state.open)
        )
        for name, decl in spec.fields.items():
            self.record_violation(
                "values_in_range", decl.type.kind == "int" and decl.validate_value(now[name])
            )
        self.check_invariants(last, on_step=False)
        self.seen.update(
            ("possible", n) for n, p in spec.possible.items() if evaluate_expression(p.value, now)
        )

    def check_invariants(self, last, on_step):
        for name, invariant in self.spec.invariants.items():
            when = invariant.when or ex.TRUE
            applies = on_step == (ex.reads_step(when) or ex.reads_step(invariant.then))
            if applies and interpreter.evaluate_condition(self.machine, when, last):
                self.seen.add(("invariant", name))
                broken = not interpreter.evaluate_condition(self.machine, invariant.then, last)
                self.record_violation(f"invariant:{name}", broken)

    def check_step(self, key, step):
        spec, event = self.spec, self.spec.events[step.event]
        case, before, after = event.cases[step.case], step.before.values, step.state.values
        wakes = (self.get_kind(step.before), self.get_kind(step.pre_rule_state)) == (
            "parked",
            "active",
        )
        self.record_violation("parked_needs_human", wakes and event.by != "human")
        if not step.denied:
            if not (wakes and step.rule):
                self.seen.add(("case", event.name, step.case))
            branches = (b for b in self.machine.branches[event.name] if b.case_index == step.case)
            amounts = next(b for b in branches if step.before.status in b.sources).action.amounts
            self.record_violation(
                "values_in_range",
                any(evaluate_expression(x, step.environment) < 0 for _, x in amounts),
            )
        for name, decl in spec.fields.items():
            self.record_violation("evidence_kept", decl.evidence and after[name] < before[name])
        self.check_invariants(step, on_step=True)
        self.check_stop_rules(step)
        noticed = step.state.effects or step.state.status != step.before.status
        work = event.by in ("loop", "timer", "child") or (event.by == "world" and bool(noticed))
        if event.by != "human" and (step.denied or not case.renews_epoch):
            self.in_epoch[key].add((get_state_key(step.state), work))
        elif work:
            self.renewing_work.add(key)

    def check_stop_rules(self, step):
        self.seen.add(("rule", step.rule))
        status, values = step.pre_rule_state.status, step.pre_rule_state.values
        names = [
            r.name
            for r in self.spec.stop
            if status in r.sources and evaluate_expression(r.when, values)
        ]
        self.overlaps.update((names[0], later) for later in names[1:])
        for effect in step.state.effects:
            decls = self.spec.effects[effect.name].args
            self.record_violation(
                "values_in_range", any(d.validate_value(effect.args[n]) for n, d in decls.items())
            )

    def has_endless_work(self):
        """Drop states that lead to no more work, until none can be dropped."""
        alive = set(self.in_epoch)
        back = {}
        for key, steps in self.in_epoch.items():
            for target, _ in steps:
                back.setdefault(target, []).append(key)
        while True:
            found = [k for k in alive if any(w and to in alive for to, w in self.in_epoch[k])]
            kept = set(found)
            for key in found:
                new = [source for source in back.get(key, ()) if source in alive - kept]
                kept.update(new)
                found += new
            if kept == alive:
                return bool(alive)
            alive = kept

    def compute_max_work(self):
        """From each state to the end of its epoch. The search must be complete."""
        most = {key: int(key in self.renewing_work) for key in self.in_epoch}
        changed = True
        while changed:
            changed = False
            for key, steps in reversed(self.in_epoch.items()):
                best = max((work + most[target] for target, work in steps), default=0)
                if best > most[key]:
                    most[key], changed = best, True
        return most

    def compute_verdicts(self):
        """The verdicts that are certain."""
        spec = self.spec
        found = {}
        for check in (*SAFETY, *(f"invariant:{name}" for name in spec.invariants)):
            if check in self.violated or self.complete:
                found[check] = "violated" if check in self.violated else "proved"
        expected = {f"possible:{name}": {("possible", name)} for name in spec.possible}
        expected["nothing_dead"] = {
            *(("status", name) for name in spec.statuses),
            *(("rule", rule.name) for rule in spec.stop),
            *(("alarm", name) for name in spec.alarms),
            *(("invariant", name) for name, item in spec.invariants.items() if item.when),
            *(("case", e.name, i) for e in spec.events.values() for i in range(len(e.cases))),
        }
        for check, items in expected.items():
            if items <= self.seen or self.complete:
                found[check] = "proved" if items <= self.seen else "violated"
        return found


def find_disagreements(search, report):
    """Where a report says something that the search shows to be false."""
    machine, certain = search.machine, search.compute_verdicts()
    yield from find_finish_disagreements(machine, report, limit=100)
    for check in report.checks:
        if check.verdict not in ("unknown", certain.get(check.id, check.verdict)):
            yield f"{check.id} is not {check.verdict}"
        elif check.bound and search.complete:
            yield from _find_exceeded_bounds(search, check.bound)
        if check.trace:
            unrolled = Trace(
                check.trace.params, (*check.trace.steps, Repeat(20, check.trace.cycle))
            )
            list(replay_trace(machine, unrolled))
    pairs = {(pair.first, pair.second): pair.trace for pair in report.overlaps}
    yield from (f"the overlap {pair} is missing" for pair in search.overlaps - pairs.keys())
    for pair, trace in pairs.items():
        if trace and search.complete and pair not in search.overlaps:
            yield f"{pair} is no overlap"


def _find_exceeded_bounds(search, bound):
    most, params = search.compute_max_work(), search.spec.params
    for given in enumerate_arguments(
        {name: decl for name, decl in params.items() if decl.required}, search.param_texts
    ):
        work = most[get_state_key(interpreter.create_run(search.machine, "run", given).state)]
        if bound.first_epoch is not None and work > bound.first_epoch:
            yield f"the first epoch can pass {bound.first_epoch}"
    words = {value: value for decl in params.values() for value in decl.type.values}
    if "peak(" in bound.formula or "work(" in bound.formula:
        return
    formula = compile(bound.formula, "bound", "eval")
    for key, work in most.items():
        if work > eval(formula, words | search.states[key].state.values):
            yield f"an epoch can pass {bound.formula}"
            return
