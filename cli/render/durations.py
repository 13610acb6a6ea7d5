"""Durations as text."""

from ...language.expr import Const, Expr
from ...language.formatting import format_expression

_UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def format_duration(seconds: int) -> str:
    """Format `seconds` as a spec writes a duration, in the largest unit that divides it."""
    units = (unit for unit, size in _UNIT_SECONDS.items() if size <= seconds and not seconds % size)
    unit = next(units, "s")
    return f"{seconds // _UNIT_SECONDS[unit]}{unit}"


def format_clock(seconds: int) -> str:
    """Format `seconds` in several units, such as `1h3m45s`."""
    parts = []
    for unit, size in _UNIT_SECONDS.items():
        count, seconds = divmod(seconds, size)
        parts += [f"{count}{unit}"] if count else []
    return "".join(parts) or "0s"


def format_delay(after: Expr) -> str:
    """Format the `after` of an alarm."""
    if isinstance(after, Const) and isinstance(after.value, int):
        return format_duration(max(after.value, 0))
    text = format_expression(after, 7)
    return text if text.endswith("seconds") else f"{text} seconds"
