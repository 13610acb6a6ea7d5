"""The file of accepted changes, which maps each change id to a reason."""

import tomllib
from pathlib import Path

from .config import get_setting
from .errors import CommandError
from .render.escape import escape_unprintable

DEFAULT_FILE = "accepted-changes.toml"


def get_accepted_file() -> Path:
    file: Path = get_setting("accepted", Path(DEFAULT_FILE))
    return file


def read_accepted(file: Path) -> dict[str, str]:
    try:
        reasons = tomllib.loads(file.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise CommandError(f"{file} cannot be read: {error}") from None
    for change_id, reason in reasons.items():
        if not isinstance(reason, str) or not reason.strip():
            raise CommandError(f"{file}: {change_id!r} must have a non-empty reason.")
    return reasons


def record_acceptance(file: Path, change_id: str, description: str, reason: str) -> None:
    quoted = escape_unprintable(reason).replace("\\", "\\\\").replace('"', '\\"')
    try:
        with open(file, "a", encoding="utf-8") as stream:
            stream.write(
                ("\n" if stream.tell() else "")
                + f'# {escape_unprintable(description)}\n{change_id} = "{quoted}"\n'
            )
    except OSError as error:
        raise CommandError(f"{file} cannot be written: {error.strerror}.") from None
