"""`[tool.statebound]` in the nearest pyproject.toml: the defaults of the commands."""

import os
from pathlib import Path
from typing import Any
lazy import tomllib

from .errors import CommandError
lazy from ..language.diagnostics import find_nearest_name, format_choices

_KEY_TYPES = {
    "paths": "a list of paths",
    "out": "a path",
    "targets": "a list of names",
    "effort": "a number",
    "table": "a name",
    "column": "a name",
    "accepted": "a path",
}


def get_setting(key: str, fallback: Any = None) -> Any:
    """Return the setting `key`, or `fallback`. Paths are relative to the working directory."""
    directory = Path.cwd()
    files = (parent / "pyproject.toml" for parent in (directory, *directory.parents))
    file = next(filter(Path.is_file, files), None)
    return _read_settings(file).get(key, fallback) if file else fallback


def _read_settings(file: Path) -> dict[str, Any]:
    display_path = os.path.relpath(file)
    try:
        tool = tomllib.loads(file.read_text("utf-8-sig")).get("tool", {})
    except (OSError, ValueError) as error:
        raise CommandError(f"{display_path} cannot be read: {error}") from None
    table = tool.get("statebound", {}) if isinstance(tool, dict) else {}
    if not isinstance(table, dict):
        raise CommandError(f"{display_path}: tool.statebound must be a table.")
    settings = {}
    # The default directories are relative to pyproject.toml, not to the working directory.
    defaults = {"paths": "spec", "out": "generated"} if table else {}
    for key, value in (defaults | table).items():
        if key not in _KEY_TYPES:
            match = find_nearest_name(key, _KEY_TYPES)
            hint = f" Did you mean `{match}`?" if match else format_choices(_KEY_TYPES)
            raise CommandError(f"{display_path}: [tool.statebound] has no key {key!r}.{hint}")
        settings[key] = _parse_value(_KEY_TYPES[key], value, file.parent)
        if settings[key] is None:
            raise CommandError(
                f"{display_path}: `{key}` in [tool.statebound] must be {_KEY_TYPES[key]}."
            )
    return settings


def _parse_value(kind: str, value: object, root: Path) -> Any:
    if kind == "a number":
        return value if type(value) in (int, float) else None
    if kind.startswith("a list"):
        item_kind = "a path" if kind.endswith("paths") else "a name"
        items = [
            _parse_value(item_kind, v, root)
            for v in (value if isinstance(value, list) else [value])
        ]
        return items if items and None not in items else None
    if not isinstance(value, str) or not value or "\0" in value:
        return None
    return Path(os.path.relpath(root / value)) if kind == "a path" else value
