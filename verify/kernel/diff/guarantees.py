"""The claims of the old spec must follow from those of the new one, as formulas.

That the new machine happens to keep a claim is not enough, since no check would keep it so. Each
variable of a formula becomes a param of a machine without events. A counterexample to an
implication is then a run of that machine, which the interpreter evaluates.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, get_args

from ....language import expr as ex
from ....language.core import Machine
from ....language.formatting import format_expression
from ....language.model import Decl, Event, Formula, Invariant, Sender, Spec, Status
from ...smt import terms as t
from ..encoding import Encoding
from ..evidence import EvidenceChecker
from ..invariants import Target
from ..properties import QueryBuilder
from ..translation import is_encodable
from ..write_once import WriteOnce
from .assumptions import list_widened_limits
from .changes import Change, make_undecided
from .mapping import StateMapping, make_membership, rename_symbols
from .rewrite import is_status_kind, transform_tree

_LOCATION = "formula"


class GuaranteeObligations(WriteOnce):
    """`new_checker` is that of the new spec. Strategies submit their evidence to `checker`."""

    def __init__(self, mapping: StateMapping, new_checker: EvidenceChecker) -> None:
        self._new_checker, formulas = new_checker, _Formulas(mapping)
        self._certain: list[Change] = []
        # Each change, the question that it answers, and the counterexamples that show it.
        self._implications = [*formulas.list_lost_claims()]
        for event in mapping.target.spec.events.values():
            self._compare_renewals(mapping, formulas, event)
        self.checker = self._build_checker(formulas) if self._implications else None

    def _compare_renewals(self, mapping: StateMapping, formulas: _Formulas, event: Event) -> None:
        """The event may renew the epoch only where it did before."""
        old, subject = mapping.base.spec, f"renews_epoch at {event.name}"
        events = [
            e for n, e in old.events.items() if mapping.get_successor("events", n) == event.name
        ]
        has_renewed = any(_build_renewal_test(old, each) != ex.FALSE for each in events)
        case = next((case for case in event.cases if case.renews_epoch is not None), None)
        if case is None:
            message = f"{event.name} is no longer assumed to start a new epoch"
            self._certain.extend(
                [Change("claim-changed", subject, message, event.line)] * has_renewed
            )
            return
        where = " in more states than before" if has_renewed else ""
        message = f"{event.name} now starts a new epoch{where}: {case.renews_epoch}"
        change = Change("assumption-added", subject, message, case.line)
        if not has_renewed:
            self._certain.append(change)
            return
        for old_event in events:
            test = formulas.build_added_renewal(old_event, event)
            if not self._is_excluded(test, event.sources):
                question = f"{event.name} starts a new epoch in more states"
                self._implications.append(
                    (change, question, ex.make_conjunction(formulas.state_premise, test))
                )

    def _is_excluded(self, test: ex.Expr, statuses: tuple[str, ...]) -> bool:
        """Whether the invariant of the new machine excludes `test` in each of `statuses`."""
        encoding, invariant = self._new_checker.encoding, self._new_checker.invariant
        targets = (Target(status, encoding.translate_at(status, test)) for status in statuses)
        return all(map(invariant.proves_unreachable, targets))

    def _build_checker(self, formulas: _Formulas) -> EvidenceChecker:
        params: dict[str, Decl] = {}
        tests = [formulas.convert_to_params(test, params) for _, _, test in self._implications]
        empty: Any = frozendict()
        spec = replace(
            self._new_checker.encoding.spec,
            **dict.fromkeys(
                ("fields", "budgets", "effects", "events", "alarms", "invariants"), empty
            ),
            params=frozendict(params),
            initial=_LOCATION,
            statuses=frozendict({_LOCATION: Status(name=_LOCATION, kind="terminal")}),
            possible=frozendict({str(n): Formula(name="", value=x) for n, x in enumerate(tests)}),
            stop=(),
            measure=(),
            sums=(),
        )
        machine = Machine(spec, frozendict({spec.status: _LOCATION}), empty, ())
        solver = self._new_checker.solver
        encoding = Encoding(machine, self._new_checker.encoding.symbols)
        builder, queries = QueryBuilder(encoding, solver), []
        for index, test in enumerate(tests):
            query = builder.build_query(str(index), 0, "", test)
            domains = [encoding.symbols.encode_domain(*item) for item in encoding.params.items()]
            targets = (Target(at, t.and_(x, *domains)) for at, x, _ in query.targets)
            queries.append(replace(query, targets=tuple(targets)))
        return EvidenceChecker(encoding, solver, queries)

    def decide_changes(self) -> Iterator[Change]:
        yield from self._certain
        if checker := self.checker:
            for query, (change, question, _) in zip(
                checker.queries, self._implications, strict=True
            ):
                if query in checker.witnesses:
                    yield change
                elif query not in checker.unreachable:
                    yield make_undecided(change, question)


class _Formulas:
    """The claims of both specs, over the states of the new one."""

    def __init__(self, mapping: StateMapping) -> None:
        self._mapping, old, new = mapping, mapping.base.spec, mapping.target.spec
        self._old, self._new = old, new
        event = ex.Var("event", "event", ex.Type("enum", tuple(new.events)))
        sender = ex.Var("by", "by", ex.Type("enum", get_args(Sender)))
        self._decls = {
            v: Decl(name="", type=v.type) for v in (new.status, new.reason, event, sender)
        }
        self._decls |= {ex.Var("param", n, d.type): d for n, d in new.params.items()}
        self._decls |= {ex.Var("field", n, d.type): d for n, d in new.fields.items()}
        # An old variable whose values are converted stays a variable, tied to the new one.
        self._aliases: dict[ex.Var, ex.Var] = {}
        status = rename_symbols(old.status, mapping.rename_names("statuses", old.status))
        loaded = (mapping.carried | {new.status: status}).items()
        ties = [self._tie_variable(var, value, self._aliases) for var, value in loaded]
        old_event = ex.Var("event", "event", ex.Type("enum", tuple(old.events)))
        renamed = rename_symbols(old_event, mapping.rename_names("events", old_event))
        self._claims = [*map(_build_claim, _list_invariants(new))]
        self._claims += (_build_monotonicity(decl) for decl in _list_evidence(new))
        self.state_premise = ex.make_conjunction(
            *ties, *(claim for claim in self._claims if not ex.reads_step(claim))
        )
        senders = (
            ex.make_conjunction(make_membership(event, (n,)), make_membership(sender, (e.by,)))
            for n, e in new.events.items()
        )
        self._step_premise = ex.make_conjunction(
            self.state_premise,
            ex.Old(self.state_premise, ex.BOOL),
            self._tie_variable(event, renamed, self._aliases),
            ex.make_disjunction(*senders),
            *filter(ex.reads_step, self._claims),
        )

    def _tie_variable(self, var: ex.Var, value: ex.Expr, aliases: dict[ex.Var, ex.Var]) -> ex.Expr:
        """That `var` is `value`, in which the old variable has an alias. Adds that to `aliases`."""
        [source] = ex.collect_variables(value)
        if value is source or (var.type == ex.TEXT and source.type.kind != "enum"):
            return ex.TRUE
        # A value that is new, and no rename, stands for itself.
        added = [name for name in var.type.values if name not in value.type.members]
        domain = ex.Type("enum", tuple(dict.fromkeys((*source.type.values, *added))))
        alias = aliases[source] = ex.Var("field", f"{source.kind}!{source.name}!old", domain)
        if var.type == ex.TEXT or not source.type.members.isdisjoint(added):
            return ex.TRUE  # some new value has no old one, so a tie would exclude it
        return ex.make_comparison("==", var, ex.substitute_variables(value, lambda _: alias))

    def _restate_expression(self, expr: ex.Expr, aliases: dict[ex.Var, ex.Var]) -> ex.Expr:
        """An old expression, in which `status.active` or `tokens.limit` has its new meaning."""

        def restate_node(node: Any) -> Any:
            if isinstance(node, ex.Named):
                owner, _, part = node.name.partition(".")
                if is_status_kind(node):
                    names = (name for name, s in self._new.statuses.items() if s.kind == part)
                    return make_membership(self._new.status, tuple(names))
                if part == "limit" and owner in self._new.budgets:
                    return self._new.budgets[owner].limit
            return aliases.get(node, node) if isinstance(node, ex.Var) else node

        return transform_tree(expr, restate_node)

    def list_lost_claims(self) -> Iterator[tuple[Change, str, ex.Expr]]:
        """Each old claim that the new spec does not state as it is, and its counterexamples."""
        for subject, message, claim, line, side in self._list_old_claims():
            restated = self._restate_expression(claim, self._aliases)
            if restated not in self._claims:
                premise = self._step_premise if ex.reads_step(claim) else self.state_premise
                yield (
                    Change("invariant-lost", subject, message, line, side),
                    f"{format_expression(claim)} still follows",
                    ex.make_conjunction(premise, ex.make_negation(restated)),
                )

    def _list_old_claims(self) -> Iterator[tuple[str, str, ex.Expr, int, Any]]:
        old, new, mapping = self._old, self._new, self._mapping
        cause = "does not follow from the invariants and ranges of the new spec"
        for invariant in _list_invariants(old):
            subject, kept = f"invariant {invariant.name}", new.invariants.get(invariant.name)
            location = (kept.line, "new") if kept else (invariant.line, "old")
            yield subject, f"the old {subject} {cause}", _build_claim(invariant), *location
        for name, new_name in mapping.new_names["fields"].items():
            decl, other = old.fields[mapping.base_names["fields"][name]], new.fields[new_name]
            if decl in _list_evidence(old):
                message = (
                    f"the field {name} is no longer evidence, so no check keeps it from decreasing"
                )
                yield f"field {name}", message, _build_monotonicity(decl), other.line, "new"
            var = ex.Var("field", decl.name, decl.type)
            limits = {key: getattr(decl, key) for key in list_widened_limits(decl, other)}
            if limits and other.type == ex.INT:
                tests = (
                    ex.make_comparison(">=" if key == "min" else "<=", var, ex.Const(limit, ex.INT))
                    for key, limit in limits.items()
                )
                stated = " and ".join(f"{key} of {limit}" for key, limit in limits.items())
                message = f"the proved {stated} of the field {name} {cause}"
                yield (
                    f"range of field {name}",
                    message,
                    ex.make_conjunction(*tests),
                    other.line,
                    "new",
                )

    def build_added_renewal(self, old: Event, new: Event) -> ex.Expr:
        """The states and inputs with which `new` renews the epoch and `old` does not."""
        aliases, tests = dict(self._aliases), []
        mapping, name = self._mapping, new.name
        passed = mapping.map_arguments(
            mapping.old.spec.events[old.name], mapping.new.spec.events[name]
        )
        for arg, decl in new.args.items():
            var = ex.Var("args", arg, decl.type)
            if is_encodable(decl.type):
                unbounded = Decl(name="", type=decl.type)
                tests.append(ex.make_negation(mapping.build_rejection(var, unbounded, decl)))
            tests += [self._tie_variable(var, passed[arg], aliases)] if arg in passed else []
        has_renewed = self._restate_expression(_build_renewal_test(self._old, old), aliases)
        renews = _build_renewal_test(self._new, new)
        return ex.make_conjunction(*tests, renews, ex.make_negation(has_renewed))

    def convert_to_params(self, expr: ex.Expr, params: dict[str, Decl]) -> ex.Expr:
        """`expr`, with a param for each variable and each `old` one. Adds those to `params`."""

        def convert_node(node: Any) -> Any:
            if isinstance(node, ex.Old):
                return ex.substitute_variables(node.body, lambda var: declare_param(var, "!before"))
            return declare_param(node, "") if isinstance(node, ex.Var) else node

        def declare_param(var: ex.Var, suffix: str) -> ex.Var:
            if suffix:  # `var` is a param already
                decl = params[var.name]
                name = var.name if var.name.startswith("param!") else var.name + suffix
            else:
                decl = self._decls.get(var) or Decl(name="", type=var.type)
                name = f"{var.kind}!{var.name}!{decl.type.kind}"
            if name in params:  # the arguments of two events can have one name
                values = dict.fromkeys(params[name].type.values + decl.type.values)
                decl = replace(decl, type=ex.Type(decl.type.kind, tuple(values)))
            params[name] = replace(decl, name=name, required=True, default=decl.default or "")
            return ex.Var("param", name, decl.type)

        return transform_tree(expr, convert_node)


def _list_invariants(spec: Spec) -> list[Invariant]:
    """A waived invariant is no guarantee."""
    return [
        item for name, item in spec.invariants.items() if f"invariant:{name}" not in spec.waivers
    ]


def _list_evidence(spec: Spec) -> list[Decl]:
    return [d for d in spec.fields.values() if d.evidence and "evidence_kept" not in spec.waivers]


def _build_claim(invariant: Invariant) -> ex.Expr:
    when, then = invariant.when, invariant.then
    return ex.make_disjunction(ex.make_negation(when), then) if when else then


def _build_monotonicity(decl: Decl) -> ex.Expr:
    var = ex.Var("field", decl.name, decl.type)
    previous = ex.Old(var, var.type)
    if var.type == ex.BOOL:
        return ex.make_disjunction(ex.make_negation(previous), var)
    return ex.make_comparison(">=", var, previous)


def _build_renewal_test(spec: Spec, event: Event) -> ex.Expr:
    """That the first matching case of `event` renews the epoch."""
    matches = [
        ex.make_conjunction(make_membership(spec.status, c.sources), c.when) for c in event.cases
    ]
    return ex.make_disjunction(
        *(
            ex.make_conjunction(matches[index], *map(ex.make_negation, matches[:index]))
            for index, case in enumerate(event.cases)
            if case.renews_epoch is not None
        )
    )
