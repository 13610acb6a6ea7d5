"""The composition rule: from the reports of single specs to the report of a tree.

Call the *consumption* of a run its own spends and charges, plus the consumption of its children on
the delegated budget. By induction on the height of a tree, which is finite at any moment, it is at
most `used + held` plus the overruns that open descendants have reported:

- `budgets_hold` of a child gives `used + held <= limit + overrun` there. Its limit reads only
  params and nothing resets it, which the loader enforces, so that bounds its whole life.
- `children_in_budget` of the parent gives that it has spent or holds that limit.
- A result replaces the hold by the child's `used` and reports any excess as the parent's overrun.
  A terminal child holds nothing, again by `budgets_hold`, so a released hold hides nothing.

So the conclusion of `children_in_budget` needs that check in each descendant that delegates the
budget further. Where one is not proved, the tree fails, unless that check is waived.

A proof of `can_finish` may use the result of any open child, so it assumes that each descendant can
end and that no chain of them is infinite.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ...language.core import Machine
from .chains import DEPTH_ID
from .finish_evidence import FINISH_ID
from .results import Check, Report

_BUDGET_ID = "children_in_budget"
_ENDING_IDS = ("bounded_epochs", "next_action_or_alarm", FINISH_ID, "parked_has_exit")


class _Gap(NamedTuple):
    """Why the proof of `check_id` does not cover the tree."""

    check_id: str
    line: int
    message: str


def compose_reports(machine: Machine, reports: Mapping[str, Report]) -> Report:
    """The report of `machine` with its descendants, from each spec's own, by `Machine.path`."""
    own, *others = ((m.path, _drop_unproved_premises(m, reports)) for m in machine.list_family())
    return replace(own[1], descendants=dict(others))


def _drop_unproved_premises(machine: Machine, reports: Mapping[str, Report]) -> Report:
    """No proof assumes a check that is not proved, so what rests on one becomes `unknown`."""
    report = reports[machine.path]
    for id, line, message in (
        *_list_budget_gaps(machine, reports),
        *_list_finish_gaps(machine, reports),
    ):
        if any((check.id, check.verdict) == (id, "proved") for check in report.checks):
            checks = tuple(
                replace(check, verdict="unknown", message=message, line=line)
                if check.id == id
                else check
                for check in report.checks
            )
            certificates = {key: x for key, x in report.certificates.items() if key != id}
            report = replace(report, checks=checks, certificates=certificates)
    return report


def _list_tolerated_checks(report: Report, *ids: str) -> Iterator[Check]:
    """Those of `ids` that are not proved and yet do not fail the tree."""
    return (c for c in report.checks if c.id in ids and c.verdict != "proved" and not c.is_failure)


def _list_budget_gaps(machine: Machine, reports: Mapping[str, Report]) -> Iterator[_Gap]:
    for line, budget, descendant in _list_delegates(machine):
        if any(_list_tolerated_checks(reports[descendant.path], _BUDGET_ID)):
            message = (
                f"{budget} is delegated to {descendant.spec.name}, which waives {_BUDGET_ID}, so"
                " the tree may exceed the limit. Remove that waiver, or use `separate`"
            )
            yield _Gap(_BUDGET_ID, line, message)


def _list_finish_gaps(machine: Machine, reports: Mapping[str, Report]) -> Iterator[_Gap]:
    for effect, child in machine.spec.children.items():
        premises: list[tuple[Machine, tuple[str, ...]]] = [(machine, (DEPTH_ID,))]
        premises += ((m, _ENDING_IDS) for m in machine.get_child(effect).list_family())
        for member, ids in premises:
            for check in _list_tolerated_checks(reports[member.path], *ids):
                message = (
                    f"its proof assumes that each child of {effect} can end, but {check.id} of"
                    f" {member.spec.name} is {'waived' if check.waived else check.verdict}."
                    " Prove that check"
                )
                yield _Gap(FINISH_ID, child.line, message)


def _list_delegates(root: Machine) -> Iterator[tuple[int, str, Machine]]:
    """Each descendant that passes on a budget of `root`, with the line that leads there."""
    pending = [
        (child.line, budget, root.get_child(effect))
        for effect, child in root.spec.children.items()
        for budget in child.delegated
    ]
    visited = set()
    for line, budget, machine in pending:
        effects = [e for e, child in machine.spec.children.items() if budget in child.delegated]
        if effects and (budget, machine.path) not in visited:
            visited.add((budget, machine.path))
            pending += [(line, budget, machine.get_child(effect)) for effect in effects]
            yield line, budget, machine
