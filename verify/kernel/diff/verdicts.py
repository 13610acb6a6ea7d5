"""From checked evidence to the changes that `diff` reports."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from ....language.core import Machine
from ....language.digest import compute_fingerprint
from ....language.model import Spec
from ..evidence import EvidenceChecker
from ..results import Bound, Check
from ..verdicts import TERMINATION_ID
from ..write_once import WriteOnce
from .assumptions import compare_argument_ranges, compare_assumptions
from .behaviour import BehaviourObligations
from .changes import LEVELS, Change, Example
from .declarations import list_declared_changes
from .guarantees import GuaranteeObligations
from .mapping import StateMapping
from .steps import StepComparator
from .stored import StoredRunObligations


class DiffObligations(WriteOnce):
    """Every obligation of a comparison. Whatever lacks evidence is reported as `undecided`.

    `new_checks` are the verdicts on the new spec, and `new_checker` holds their evidence.
    """

    def __init__(
        self, mapping: StateMapping, new_checks: Iterable[Check], new_checker: EvidenceChecker
    ) -> None:
        self._mapping, self._new_checker = mapping, new_checker
        self._checks = {check.id: check for check in new_checks}
        self._comparator = StepComparator(mapping)
        self._declared = [*list_declared_changes(mapping)]
        self._merges = [*_list_merged_effects(mapping)]
        self.guarantees = GuaranteeObligations(mapping, new_checker)
        self.behaviour = (
            None
            if self._merges
            else BehaviourObligations(self._comparator, self._declared, new_checker)
        )

    @cached_property
    def stored_runs(self) -> StoredRunObligations:
        """A check that the new spec fails or waives by itself is not asked again."""
        ids = {c.id for c in self._checks.values() if c.verdict == "proved" and c.waived is None}
        return StoredRunObligations(self._comparator, ids, self._new_checker)

    def _list_step_changes(self) -> list[Change]:
        """The changes, shown or possible, that may give the two specs different runs."""
        possible = self.behaviour.list_possible_changes().values() if self.behaviour else ()
        has_timers = bool(self._mapping.old.timers or self._mapping.new.timers)
        return [c for c in (*self._declared, *possible) if _affects_runs(c, has_timers)]

    @property
    def needs_stored_runs(self) -> bool:
        """False if no run loads, or if each loaded state is one that a new run can reach."""
        mapping = self._mapping
        if not (mapping.can_load and self.behaviour):
            return False
        changes = self._list_step_changes()
        return bool(
            mapping.added_variables or mapping.new.timers.keys() - mapping.old.timers
        ) or any(
            change.level != "compatible" and change.code != "default-changed" for change in changes
        )

    @property
    def needs_old_bound(self) -> bool:
        old, new = self._mapping.old.spec, self._mapping.new.spec
        may_differ = self._list_step_changes() or _hash_renewals(old) != _hash_renewals(new)
        return bool(self.behaviour and self._checks[TERMINATION_ID].bound and may_differ)

    def decide_changes(self, old_bound: Bound | None) -> list[Change]:
        """The kernel checks no bound."""
        changes = [*list_static_changes(self._mapping), *self._merges]
        changes += _convert_failures(self._checks.values())
        changes += self.guarantees.decide_changes()
        changes += self.behaviour.decide_changes() if self.behaviour else ()
        changes += self.stored_runs.decide_changes() if self.needs_stored_runs else ()
        bounds = [_format_bound(bound) for bound in (old_bound, self._checks[TERMINATION_ID].bound)]
        if self.needs_old_bound and bounds[0] != bounds[1]:
            message = f"the bound on the work in an epoch was {bounds[0]}, and is {bounds[1]}"
            line = next((c.line for c in self._list_step_changes()[::-1] if c.side == "new"), 1)
            changes.append(Change("bound-changed", TERMINATION_ID, message, line))
        return _finalize_changes(changes)


def list_static_changes(mapping: StateMapping) -> Iterator[Change]:
    yield from list_declared_changes(mapping)
    yield from compare_assumptions(mapping)
    yield from compare_argument_ranges(mapping)


def decide_too_large(mapping: StateMapping) -> list[Change]:
    message = "the specs' formulas are too large to compare. Simplify their defines"
    return _finalize_changes(
        [*list_static_changes(mapping), Change("undecided", "machine", message, 1)]
    )


def decide_added_spec(machine: Machine, checks: Iterable[Check]) -> list[Change]:
    """The changes of a spec with no earlier revision."""
    added = Change("name-added", "machine", f"the machine {machine.spec.name} is new", 1)
    return _finalize_changes([added, *_convert_failures(checks)])


def _finalize_changes(changes: Iterable[Change]) -> list[Change]:
    """The last change of each code and subject, the most severe first."""
    unique = {(change.code, change.subject): change for change in changes}.values()
    # An addition that changes old runs is not also listed as compatible.
    affected = {change.subject for change in unique if change.level != "compatible"}
    kept = (c for c in unique if c.code != "name-added" or c.subject not in affected)
    order = list(LEVELS)
    return sorted(kept, key=lambda change: (order.index(change.code), change.line))


def _list_merged_effects(mapping: StateMapping) -> Iterator[Change]:
    for name in mapping.old.spec.effects:
        new_name = mapping.get_successor("effects", name)
        if new_name and name not in mapping.new_names["effects"]:
            message = (
                f"behaviour cannot be compared, because the effect {name} is merged into"
                f" {new_name}. Review this change by hand"
            )
            line = mapping.new.spec.effects[new_name].line
            yield Change("undecided", f"effect {name}", message, line)


def _affects_runs(change: Change, has_timers: bool) -> bool:
    if change.subject.startswith("define "):
        return False  # a step that reads it has a change of its own
    if change.code == "name-added":
        return change.subject.startswith(("event ", "argument "))
    if change.code == "range-changed":
        return change.subject.startswith(("argument ", "param "))
    return has_timers if change.code == "alarm-changed" else change.code != "claim-changed"


def _hash_renewals(spec: Spec) -> str:
    renewing = (e for e in spec.events.values() if any(c.renews_epoch is not None for c in e.cases))
    return compute_fingerprint({event.name: event for event in renewing})


def _format_bound(bound: Bound | None) -> str:
    if bound is None:
        return "not proved"
    first = "" if bound.first_epoch is None else f" ({bound.first_epoch:,} for a new run)"
    return bound.formula + first


def _convert_failures(checks: Iterable[Check]) -> Iterator[Change]:
    for check in checks:
        if check.verdict != "proved" and check.waived is None:
            code = "check-failed" if check.verdict == "violated" else "undecided"
            message = f"{check.id} is {check.verdict} in the new spec: {check.message}"
            example = Example(check.trace, under="new") if check.trace else None
            code = code if check.is_failure else "perhaps-dead"
            yield Change(code, check.id, message, check.line or 1, example=example)
