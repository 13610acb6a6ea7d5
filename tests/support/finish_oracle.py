"""`can_finish` by explicit search on the interpreter. It shares nothing with the prover."""

import itertools
import random
from collections import deque

from statebound.language import expr as ex
from statebound.language import interpreter
from statebound.language.evaluate import evaluate_expression
from statebound.language.replay import replay_trace

WAITS = (0, 1, 2, 5, 400)


def add_random_assumptions(spec, seed):
    """Change `spec` so that most active statuses wait and many events renew the epoch."""
    rng = random.Random(seed)

    def extend_statuses(statuses):
        for name, status in statuses.items():
            status = statuses[name] = {"kind": status} if isinstance(status, str) else dict(status)
            if "statuses" in status:
                extend_statuses(status["statuses"])
            elif status["kind"] == "active":
                status |= {"waits": "a test"} if rng.random() < 0.7 else {}
                status |= {"endless": "a test"} if rng.random() < 0.1 else {}

    extend_statuses(spec["statuses"])
    for event in spec["events"].values():
        for case in event.get("cases", [event]) if event["by"] != "human" else ():
            case |= {"renews_epoch": "a test"} if rng.random() < 0.4 else {}
    return spec


class FinishOracle:
    """Every int param and argument of `machine` must have both limits."""

    def __init__(self, machine):
        self.machine, self.spec = machine, (spec := machine.spec)
        active = {name for name, status in spec.statuses.items() if status.kind == "active"}
        moves = {
            (source, case.to)
            for event in spec.events.values()
            for case in event.cases
            for source in active.intersection(case.sources)
            if event.by != "human" and case.to not in (None, source)
        }
        self.is_service = active.issuperset([*(r.to for r in spec.stop), *(b for _, b in moves)])
        self.obliged = {name for name in active if spec.statuses[name].endless is None}
        self.obliged &= {source for source, _ in moves} if self.is_service else active
        expressions = [rule.when for rule in machine.rules] + [
            expression
            for branch in itertools.chain(*machine.branches.values())
            for expression in (branch.when, *branch.action.list_expressions())
        ]
        self.literals = {"", "first", "second"} | {
            "".join(node.parts)
            for node in itertools.chain(*map(ex.walk_expression, expressions))
            if isinstance(node, ex.Text) and not ex.get_children(node)
        }

    def enumerate_arguments(self, decls, texts):
        def list_values(decl):
            if decl.type.kind == "int":
                return range(decl.min, decl.max + 1)
            values = {"bool": (False, True), "text": sorted(texts), "data": [0]}
            return decl.type.values or values[decl.type.kind]

        for row in itertools.product(*map(list_values, decls.values())):
            yield dict(zip(decls, row, strict=True))

    def enumerate_successors(self, state, waits):
        """Each accepted event, and the state after it."""
        stored = [state.values[name] for name in (*self.spec.params, *self.spec.fields)]
        stored += [value for ticket in state.open for value in ticket.args.values()]
        texts = self.literals | {value for value in stored if isinstance(value, str)}
        for name, event in self.spec.events.items():
            own = {k: d for k, d in event.args.items() if k != "ticket" or not event.settles}
            tickets = [{"ticket": ticket.id} for ticket in state.open] if event.settles else [{}]
            calls = itertools.product(self.enumerate_arguments(own, texts), tickets, waits)
            for args, ticket, wait in calls if state.status in event.sources else ():
                try:
                    step = interpreter.apply_event(
                        self.machine, state, name, args | ticket, wait=wait
                    )
                except interpreter.Refused:
                    continue
                yield event, step.state

    def find_next_timer(self, state):
        values = state.values
        due_times = [
            (max(evaluate_expression(a.after, values), 0) - values[f"elapsed({a.name})"], a.name)
            for a in self.spec.timer_alarms
            if evaluate_expression(a.when, values)
        ]
        return self.spec.alarms[min(due_times)[1]].fire

    def search_finish(self, origin, waits, limit, finishing):
        """True or False, or None past `limit` states. Adds `origin` to `finishing` if True."""
        queue, seen = deque([origin]), {get_state_key(origin)}
        while queue and len(seen) <= limit:
            state = queue.popleft()
            for event, after in self.enumerate_successors(state, waits):
                has_moved, key = after.status != state.status, get_state_key(after)
                if event.by == "human" and has_moved:
                    continue
                if event.by == "timer" and event.name != self.find_next_timer(state):
                    continue
                is_target = has_moved if self.is_service else after.status not in self.obliged
                if is_target or key in finishing:
                    finishing.add(get_state_key(origin))
                    return True
                if key not in seen:
                    seen.add(key)
                    queue.append(after)
        return None if queue else False

    def find_stuck_state(self, limit):
        """A reachable state that cannot finish, among the first `limit`.

        With timers, the search without waits must end, and a bounded one with waits must fail.
        """
        waits, finishing = WAITS if self.machine.timers else (0,), set()
        params = self.enumerate_arguments(self.spec.params, self.literals)
        states = [interpreter.create_run(self.machine, "run", given).state for given in params]
        seen, inconclusive_count = set(map(get_state_key, states)), 0
        for state in itertools.islice(states, limit):
            if state.status in self.obliged and inconclusive_count < 3:
                result = self.search_finish(state, (0,), limit, finishing)
                inconclusive_count += result is None
                if result is False and not self.search_finish(state, waits, limit, finishing):
                    return state
            for _, after in (
                self.enumerate_successors(state, waits[:3]) if len(seen) < limit else ()
            ):
                if get_state_key(after) not in seen:
                    seen.add(get_state_key(after))
                    states.append(after)
        return None


def get_state_key(state):
    values = tuple(v for v in state.values.values() if isinstance(v, int | str))
    return values, tuple(sorted(repr((t.name, t.args, t.holds)) for t in state.open))


def find_finish_disagreements(machine, report, limit=300):
    """Where the verdict of `can_finish` contradicts the search."""
    [check] = (check for check in report.checks if check.id == "can_finish")
    oracle = FinishOracle(machine)
    if check.verdict == "proved" and (state := oracle.find_stuck_state(limit)):
        yield f"can_finish is not proved: {state} is stuck"
    if check.verdict == "violated":
        *_, last = replay_trace(machine, check.trace)
        waits = WAITS if machine.timers else (0,)
        is_obliged = last.state.status in oracle.obliged
        if not is_obliged or oracle.search_finish(last.state, waits, limit, set()):
            yield "can_finish is not violated by its trace"
