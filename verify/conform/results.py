"""The result of a conformance test, and the formatting of a failure as a scenario."""

import json
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from ...language.trace import Repeat, Send
from ..kernel.executions import compress_steps
from .adapter import Adapter
from .operations import MISSING, LoadCorruptState, Restore, TestCase

_EARLIER_REVISION = " as of an earlier revision"


@dataclass(frozen=True)
class CoverageCounts:
    """The coverage targets of one kind, by outcome."""

    reached: int  # by events, from a new run
    restored: int  # only from a synthesized stored state, because no short run was found
    impossible: int  # proved unreachable
    missed: tuple[tuple[int, str], ...]  # the line and the description of each other target


@dataclass(frozen=True)
class Failure:
    adapter: Adapter | None  # None if the spec violates one of its own checks
    message: str
    test_case: TestCase
    seed: int
    cause: BaseException | None = None  # what the implementation raised
    ignores_clock: bool = False  # whether the timed machine refuses a step with `not_due`

    @property
    def scenario(self) -> str:
        """YAML for a spec's `scenarios`. Operations that a scenario cannot express are comments."""
        params, operations = self.test_case
        lines = [f"params: {_format_yaml(params)}"] if params else []
        lines.append("steps:" if any(isinstance(x, Send) for x in operations) else "steps: []")
        for _, group in groupby(operations, type):
            items = list(group)
            steps = compress_steps(tuple(item for item in items if isinstance(item, Send)))
            lines += [f"  - {_format_yaml(_convert_step(step))}" for step in steps]
            lines += [f"  # {_describe_operation(x)}" for x in items if not isinstance(x, Send)]
        if self.ignores_clock:
            lines.append("  # a timer event here is not due, so `check` refuses it with not_due")
        return "\n".join(lines)

    def __str__(self) -> str:
        return f"{self.message}\n\n{self.scenario}\n\nseed: {self.seed}"


@dataclass(frozen=True)
class Result:
    """After a failure, the counts cover the tests up to it."""

    failure: Failure | None
    runs: int
    steps: int
    coverage: dict[str, CoverageCounts]
    refusals: tuple[str, ...]  # the codes that were compared
    bound: str | None  # the bound on work that each epoch was checked against

    @property
    def missed(self) -> list[tuple[int, str]]:
        return sorted(item for counts in self.coverage.values() for item in counts.missed)


def _convert_step(step: Send | Repeat) -> Any:
    """The shortest form of the step that a scenario accepts."""
    if isinstance(step, Repeat):
        return {"repeat": step.count, "steps": [_convert_step(inner) for inner in step.steps]}
    keys: dict[str, Any] = {
        "args": step.args,
        "ticket": step.ticket and list(step.ticket),
        "by": step.by,
    }
    keys |= {"wait": step.wait, "refused": step.refused}
    present = {key: value for key, value in keys.items() if value}
    return {"send": step.event, **present} if present else step.event


def _describe_operation(operation: Restore | LoadCorruptState) -> str:
    if isinstance(operation, LoadCorruptState):
        change = (
            "deleted" if operation.value is MISSING else f"set to {_format_yaml(operation.value)}"
        )
        path, revision = ".".join(map(str, operation.path)), _EARLIER_REVISION * operation.migrates
        return f"saved, and loaded{revision} with {path} {change}"
    changes = ", ".join(
        f"{key} = {_format_yaml(value)}" for key, value in operation.changes.items()
    )
    return (
        "saved and restored"
        + f" with {changes}" * bool(changes)
        + " with an effect" * operation.adds_effect
        + _EARLIER_REVISION * operation.migrates
    )


def _format_yaml(value: Any) -> str:
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{_format_yaml(k)}: {_format_yaml(v)}" for k, v in value.items()) + "}"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(_format_yaml, value))}]"
    if isinstance(value, str):
        if value.isidentifier() and value.lower() not in ("true", "false", "null"):
            return value
        # YAML does not accept JSON's surrogate pairs.
        escaped = (
            c if c.isprintable() else ascii(c)[1:-1] for c in json.dumps(value, ensure_ascii=False)
        )
        return "".join(escaped)
    return json.dumps(value) if value is None or isinstance(value, int | float) else repr(value)
