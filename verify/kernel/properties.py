"""The checks of the language, each as reachability queries."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ...language import expr as ex
from ...language import interpreter
from ...language.core import Action, Branch, Machine, Rule
from ...language.evaluate import evaluate_expression
from ...language.formatting import format_expression
from ...language.interpreter import Step
from ...language.model import Decl, Invariant, Spec
from ..smt import terms as t
from ..smt.solver import Solver
from ..smt.terms import Term
from .children import ChildQueryBuilder
from .deadlock import DeadlockQueryBuilder
from .encoding import Encoding
from .invariants import Target
from .queries import Query, drop_false_targets
from .transition_system import START, Edge


class QueryBuilder:
    def __init__(self, encoding: Encoding, solver: Solver) -> None:
        self.encoding, self.solver = encoding, solver
        self.machine, self.spec = encoding.machine, encoding.spec
        self.edges = encoding.system.edges
        self.event_edges = [edge for edge in self.edges if edge.source != START]
        self._writers: dict[Term, list[Edge]] = defaultdict(list)
        for edge in self.event_edges:
            for variable in edge.updates:
                self._writers[variable].append(edge)

    def build_safety_queries(self) -> Iterator[Query]:
        """What no run may reach."""
        yield from self._build_transition_queries()
        deadlock = DeadlockQueryBuilder(self.encoding, self.solver)
        yield from (
            *deadlock.build_parked_queries(),
            *deadlock.build_active_queries(),
            *deadlock.build_alarm_queries(),
        )
        yield from self._build_budget_queries()
        yield from self._build_field_queries()
        yield from self._build_amount_queries()
        yield from ChildQueryBuilder(self.encoding, self.solver).build_queries()
        for name, invariant in self.spec.invariants.items():
            broken = ex.make_conjunction(
                invariant.when or ex.TRUE, ex.make_negation(invariant.then)
            )
            description = f"{format_expression(invariant.then)} is false"
            description += f", though {format_expression(invariant.when)}" if invariant.when else ""
            yield self.build_query(f"invariant:{name}", invariant.line, description, broken)

    def build_query(
        self,
        check: str,
        line: int,
        description: str,
        condition: ex.Expr,
        statuses: Sequence[str] | None = None,
        on_step: bool = False,
    ) -> Query:
        """A condition on a state in one of the statuses, or on a step."""
        on_step = on_step or ex.reads_step(condition)
        locations = self.spec.statuses if statuses is None else statuses
        if on_step:
            targets = [
                Target(e.source, self._translate_on_edge(e, condition), e) for e in self.event_edges
            ]
        elif self.spec.status in ex.collect_variables(condition):
            targets = [
                Target(status, self.encoding.translate_at(status, condition))
                for status in locations
            ]
        else:
            shared = self.encoding.translate_at(START, condition)
            targets = [Target(status, shared) for status in locations]

        def is_reached(last: Step) -> bool:
            applies = last.before is not None if on_step else last.state.status in locations
            return applies and interpreter.evaluate_condition(self.machine, condition, last)

        return Query(check, line, description, drop_false_targets(targets), is_reached)

    def _translate_on_edge(self, edge: Edge, condition: ex.Expr) -> Term:
        symbols, transition = self.encoding.symbols, edge.transition
        event = self.spec.events[transition.event or ""]
        state = self.encoding.make_reader(edge.target, edge.updates)

        def read_variable(var: ex.Var) -> Term:
            if var.kind == "emitted":
                emits = (
                    *transition.action.emit,
                    *(edge.rule_action.emit if edge.rule_action else ()),
                )
                return symbols.encode_term(any(emit.effect == var.name for emit in emits))
            if var.kind in ("event", "by"):
                return symbols.encode_term(event.name if var.kind == "event" else event.by)
            return state(var)

        return symbols.translate_expression(
            condition, read_variable, self.encoding.make_reader(edge.source, {})
        )

    def _get_kind(self, status: str) -> str:
        return self.spec.statuses[status].kind

    def _build_transition_queries(self) -> Iterator[Query]:
        """`terminal_is_final` and `parked_needs_human`."""

        def find_violated_check(event: str, source: str, pre_rule_status: str) -> str | None:
            if self._get_kind(source) == "terminal":
                return "terminal_is_final"
            resumes = (self._get_kind(source), self._get_kind(pre_rule_status)) == (
                "parked",
                "active",
            )
            return (
                "parked_needs_human" if resumes and self.spec.events[event].by != "human" else None
            )

        def is_reached(key: tuple[str, str, str], last: Step) -> bool:
            if not (last.before and last.event):
                return False
            source = last.before.status
            return key == (
                find_violated_check(last.event, source, last.pre_rule_state.status),
                last.event,
                source,
            )

        violations = defaultdict(list)
        for edge in self.event_edges:
            name = edge.transition.event or ""
            if check := find_violated_check(name, edge.source, edge.transition.status):
                violations[check, name, edge.source].append(Target(edge.source, t.TRUE, edge))
        for key, targets in violations.items():
            check, name, source = key
            description = f"{name} is accepted in the terminal status {source}"
            if check == "parked_needs_human":
                description = (
                    f"event {name} (by: {self.spec.events[name].by}) moves the run from the parked"
                    f" status {source} to an active status; only `by: human` may"
                )
            yield Query(
                check,
                self.spec.events[name].line,
                description,
                tuple(targets),
                partial(is_reached, key),
            )

    def _build_budget_queries(self) -> Iterator[Query]:
        spec = self.spec
        nodes = (node for rule in spec.stop for node in ex.walk_expression(rule.when))
        named = {node.name for node in nodes if isinstance(node, ex.Named)}
        for name, budget in spec.budgets.items():
            parts, query = budget.parts, partial(self.build_query, "budgets_hold", budget.line)
            if budget.reconcile != "measured":
                taken = ex.make_sum(parts["used"], parts["held"])
                over = ex.make_comparison(">", taken, ex.make_sum(parts["limit"], parts["overrun"]))
                yield query(f"more of {name} is used and held than its limit allows", over)
            if budget.on_shortfall == "deny" and f"{name}.exhausted" not in named:
                description = f"{name} is exhausted, and no stop rule names {name}.exhausted"
                yield query(description, parts["exhausted"])
        for name, effect in spec.effects.items():
            if effect.reserve:
                is_open = ex.make_comparison(">", ex.Var("open", name, ex.INT), ex.ZERO)
                description = f"the run has ended, but an open {name} still holds its reservation"
                yield self.build_query(
                    "budgets_hold",
                    effect.line,
                    description,
                    is_open,
                    spec.select_statuses("terminal"),
                )

    def _build_field_queries(self) -> Iterator[Query]:
        for name, decl in self.spec.fields.items():
            var = ex.Var("field", name, decl.type)
            for description, outside in _list_out_of_range(name, var, decl):
                yield self.build_query("values_in_range", decl.line, description, outside)
            if decl.evidence:
                old = ex.Old(var, var.type)
                decreased = ex.make_comparison("<", var, old)
                decreased = (
                    ex.make_conjunction(old, ex.make_negation(var))
                    if decl.type == ex.BOOL
                    else decreased
                )
                edges = self._writers[self.encoding.translate_at(START, var)]
                targets = drop_false_targets(
                    Target(e.source, self._translate_on_edge(e, decreased), e) for e in edges
                )
                is_reached = partial(self._holds_on_step, decreased)
                change = "changed from true to false" if decl.type == ex.BOOL else "decreased"
                description = f"evidence field `{name}` {change}"
                yield Query("evidence_kept", decl.line, description, targets, is_reached)

    def _holds_on_step(self, condition: ex.Expr, last: Step) -> bool:
        return last.before is not None and interpreter.evaluate_condition(
            self.machine, condition, last
        )

    def _build_amount_queries(self) -> Iterator[Query]:
        """Amounts and effect arguments, evaluated where a branch or a stop rule computes them."""
        read, translate = self.encoding.make_reader, self.encoding.symbols.translate_expression
        by_case = self._group_edges_by_case()
        for name, branches in self.machine.branches.items():
            for branch in branches:
                line = self.spec.events[name].cases[branch.case_index].line
                edges = [e for e in by_case[name, branch.case_index] if e.source in branch.sources]
                for description, bad in self._list_range_violations(branch.action):
                    targets = drop_false_targets(
                        Target(
                            e.source,
                            translate(bad, read(e.source, {}, e.transition.ticket_values)),
                            e,
                        )
                        for e in edges
                    )
                    is_reached = partial(_holds_in_branch, name, branch, bad)
                    yield Query("values_in_range", line, description, targets, is_reached)
        system, initial = self.encoding.system, self.spec.statuses[self.spec.initial]
        for description, bad in self._list_range_violations(self.machine.initial_action):
            condition = translate(bad, read(initial.name, system.initial_values))
            targets = drop_false_targets(
                Target(START, condition, e) for e in system.outgoing[START]
            )
            is_reached = partial(_holds_on_creation, self.machine, bad)
            yield Query("values_in_range", initial.line, description, targets, is_reached)
        lines = {rule.name: rule.line for rule in self.spec.stop}
        for rule in self.machine.rules:
            for description, bad in self._list_range_violations(rule.action):
                targets = drop_false_targets(
                    Target(
                        e.source, translate(bad, read(e.transition.status, e.transition.updates)), e
                    )
                    for e in self.edges
                    if e.rule == rule.name and e.transition.status in rule.sources
                )
                is_reached = partial(_holds_in_rule, rule, bad)
                yield Query("values_in_range", lines[rule.name], description, targets, is_reached)

    def _list_range_violations(self, action: Action) -> Iterator[tuple[str, ex.Expr]]:
        for budget, amount in action.amounts:
            description = f"the amount {format_expression(amount)} of {budget} is negative"
            yield description, ex.make_comparison("<", amount, ex.ZERO)
        for emit in action.emit:
            is_child = emit.effect in self.spec.children
            child = self.machine.get_child(emit.effect).spec if is_child else None
            for name, decl in self.spec.effects[emit.effect].args.items():
                label = f"{name} of {emit.effect}"
                yield from _list_out_of_range(label, emit.args[name], decl, child)

    def _group_edges_by_case(self) -> dict[tuple[str, int], list[Edge]]:
        applied_edges = defaultdict(list)
        for edge in self.event_edges:
            if not edge.transition.denied:
                applied_edges[edge.transition.event or "", edge.transition.case_index or 0].append(
                    edge
                )
        return applied_edges

    def build_coverage_queries(self) -> Iterator[Query]:
        """What some run must reach."""
        for query in self._build_occurrence_queries():
            yield replace(query, expect_reachable=True)

    def _build_occurrence_queries(self) -> Iterator[Query]:
        spec, build_query = self.spec, partial(self.build_query, "nothing_dead")
        targets_by_rule = defaultdict(list)
        for edge in self.edges:
            targets_by_rule[edge.rule].append(Target(edge.source, t.TRUE, edge))
        for rule in spec.stop:
            description, fires = (
                f"the stop rule {rule.name} fires",
                partial(_has_rule_fired, rule.name),
            )
            hint = self._get_sources_hint(rule.sources, rule.when)
            yield Query(
                "nothing_dead",
                rule.line,
                description,
                tuple(targets_by_rule[rule.name]),
                fires,
                hint=hint,
            )
        applied_edges = self._group_edges_by_case()
        for name, event in spec.events.items():
            for index, case in enumerate(event.cases):
                edges = applied_edges[name, index]
                kept = (
                    e
                    for e in edges
                    if not self._is_resume_preempted(e.source, e.transition.status, e.rule)
                )
                description = f"case {index + 1} of {name}" if len(event.cases) > 1 else name
                description, hint = (
                    f"{description} is applied",
                    self._get_sources_hint(case.sources, case.when),
                )
                targets = tuple(Target(edge.source, t.TRUE, edge) for edge in kept)
                applies = partial(self._is_case_applied, name, index)
                yield Query("nothing_dead", case.line, description, targets, applies, hint=hint)
        # After the rules and cases, since a dead one of those is why a status is dead.
        for name, status in spec.statuses.items():
            yield build_query(status.line, f"the status {name} occurs", ex.TRUE, (name,))
        for name, alarm in spec.alarms.items():
            description = f"the alarm {name} is armed"
            yield build_query(
                alarm.line, description, alarm.when, spec.select_statuses("active", "parked")
            )
        for name, invariant in spec.invariants.items():
            if invariant.when:
                description = f"the `when` of the invariant {name} holds"
                yield build_query(
                    invariant.line, description, invariant.when, on_step=_reads_step(invariant)
                )
        for name, claim in spec.possible.items():
            description = f"{format_expression(claim.value)} holds"
            yield self.build_query(f"possible:{name}", claim.line, description, claim.value)

    def _get_sources_hint(self, sources: tuple[str, ...], when: ex.Expr) -> str:
        if self.spec.status in ex.collect_variables(when) and sources == self.spec.select_statuses(
            "active"
        ):
            return "Without `from`, a stop rule or loop event applies only in active statuses"
        return ""

    def _is_resume_preempted(self, source: str, pre_rule_status: str, rule: str | None) -> bool:
        return rule is not None and (self._get_kind(source), self._get_kind(pre_rule_status)) == (
            "parked",
            "active",
        )

    def _is_case_applied(self, event: str, case: int, last: Step) -> bool:
        if last.before is None or (last.event, last.case, last.denied) != (event, case, False):
            return False
        return not self._is_resume_preempted(
            last.before.status, last.pre_rule_state.status, last.rule
        )


def _has_rule_fired(rule: str, last: Step) -> bool:
    return last.rule == rule


def _reads_step(invariant: Invariant) -> bool:
    return ex.reads_step(ex.make_conjunction(invariant.when or ex.TRUE, invariant.then))


def _list_out_of_range(
    name: str, value: ex.Expr, decl: Decl, child: Spec | None = None
) -> Iterator[tuple[str, ex.Expr]]:
    """`child` is the spec that takes `value` as a param."""
    for op, side, key in (("<", "below", "min"), (">", "above", "max")):
        if (limit := getattr(decl, key)) is not None:
            description = f"{name} is {side} its {key} of {limit}"
            if child and getattr(child.params[decl.name], key) == limit:
                description += f", the {key} of that param in the child {child.name}"
            yield description, ex.make_comparison(op, value, ex.Const(limit, ex.INT))


def _holds_in_branch(event: str, branch: Branch, condition: ex.Expr, last: Step) -> bool:
    if last.before is None or last.before.status not in branch.sources:
        return False
    is_applied = (last.event, last.case, last.denied) == (event, branch.case_index, False)
    return is_applied and evaluate_expression(condition, last.environment or {})


def _holds_on_creation(machine: Machine, condition: ex.Expr, last: Step) -> bool:
    initial = {var.key: value for var, value in machine.initial_values.items()}
    return last.before is None and evaluate_expression(condition, last.state.values | initial)


def _holds_in_rule(rule: Rule, condition: ex.Expr, last: Step) -> bool:
    state = last.pre_rule_state
    has_fired = last.rule == rule.name and state.status in rule.sources
    return has_fired and evaluate_expression(condition, state.values)
