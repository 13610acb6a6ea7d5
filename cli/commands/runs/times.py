"""The value of `--ended-before`."""

import re
from datetime import UTC, datetime, timedelta

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def parse_time(text: str) -> datetime:
    """An ISO 8601 time, in UTC unless it has an offset, or an age such as `30d`."""
    try:
        if age := re.fullmatch(r"(\d+)([smhd])", text):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        time = datetime.fromisoformat(text)
    except ValueError, OverflowError:
        raise ValueError(
            f"{text!r} is neither a time such as 2027-01-31T12:00Z nor an age such as 30d"
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
