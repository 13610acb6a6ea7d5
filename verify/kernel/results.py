"""What checking a spec gives. Plain data, so it can cross between processes."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ...language.trace import Trace

DEFAULT_EFFORT = 10.0

Verdict = Literal["proved", "violated", "unknown"]

_MAY_BE_UNKNOWN = ("can_finish", "nothing_dead")


@dataclass(frozen=True)
class Cycle:
    """One counter and the steps that it bounds."""

    measure: str  # in the author's names
    events: tuple[str, ...]
    times: str  # a formula for how often those steps can be taken
    depth: int  # above 0, the count starts again at each step of an outer cycle
    statuses: tuple[str, ...]  # in which those steps are taken


@dataclass(frozen=True)
class Bound:
    """Derived from the ranking function by untrusted code. The kernel does not check it."""

    formula: str
    first_epoch: int | None
    cycles: tuple[Cycle, ...]


@dataclass(frozen=True)
class ChainRun:
    """One run of a chain. The last step of `trace` emits `effect`, which starts the next run."""

    machine: str
    trace: Trace
    effect: str


@dataclass(frozen=True)
class Chain:
    """Runs, each the child of the one before. Those from `cycle_start` on can repeat for ever."""

    runs: tuple[ChainRun, ...]
    cycle_start: int
    next_params: dict[str, Any]  # of the run that starts the second iteration
    has_same_params: bool  # whether those are the params of the first iteration


@dataclass(frozen=True)
class Check:
    id: str
    verdict: Verdict
    message: str | None = None
    line: int | None = None
    trace: Trace | None = None  # the counterexample, or the run that proves a `possible`
    bound: Bound | None = None
    waived: str | None = None  # the reason that the spec's `waivers` give
    chain: Chain | None = None  # the counterexample to `bounded_depth`; `trace` is its first run

    @property
    def is_failure(self) -> bool:
        """Whether the spec fails because of this check."""
        is_warning = self.verdict == "unknown" and self.id in _MAY_BE_UNKNOWN
        return self.verdict != "proved" and self.waived is None and not is_warning


@dataclass(frozen=True)
class Assumption:
    kind: Literal["renews_epoch", "waits", "endless", "timers"]
    where: str
    why: str
    guard: str
    line: int


@dataclass(frozen=True)
class Overlap:
    """Two stop rules that can hold together, so that their order decides the outcome."""

    first: str
    second: str
    trace: Trace | None  # None if it was neither shown nor ruled out


@dataclass(frozen=True)
class Report:
    checks: tuple[Check, ...]
    assumptions: tuple[Assumption, ...]
    overlaps: tuple[Overlap, ...]
    certificates: dict[str, str]  # SMT-LIB by check id, if asked for
    descendants: dict[str, Report] = field(default_factory=dict)  # by `Machine.path`

    @property
    def verdict(self) -> Verdict:
        """`proved` if the spec and its descendants pass, perhaps with waivers and warnings."""
        checks = (c for report in (self, *self.descendants.values()) for c in report.checks)
        failures = {check.verdict for check in checks if check.is_failure}
        return "violated" if "violated" in failures else "unknown" if failures else "proved"
