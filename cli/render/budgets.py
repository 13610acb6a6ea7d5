"""The usage of budgets as a table for a terminal."""

from ...agents import Meter, Usage
from .runs import format_table, format_time


def format_usages(usages: list[Usage]) -> str:
    """Each level follows its parent, and is indented below it."""
    depths: dict[str | None, int] = {}
    rows = []
    for usage in usages:
        depth = depths[usage.name] = depths.get(usage.parent, -1) + 1
        ends = {"resets": usage.resets_at, "deadline": usage.deadline}
        rows.append(
            (
                "  " * depth + usage.name,
                _format_meter(usage.tokens),
                _format_meter(usage.cost, is_cost=True),
                _format_meter(usage.calls),
                _format_meter(usage.writes),
                ", ".join(f"{label} {format_time(at)}" for label, at in ends.items() if at),
            )
        )
    return format_table("budget tokens cost calls writes time", rows) or "No budgets."


def _format_meter(meter: Meter, is_cost: bool = False) -> str:
    def format_amount(amount: int) -> str:
        return f"${amount // 10**6:,}.{amount % 10**6:06}" if is_cost else f"{amount:,}"

    text = format_amount(meter.used)
    if meter.limit is not None:
        text += f" of {format_amount(meter.limit)}"
    for label, amount in (("held", meter.held), ("overrun", meter.overrun)):
        text += f", {format_amount(amount)} {label}" if amount else ""
    return text
