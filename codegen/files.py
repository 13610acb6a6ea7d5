"""Compare generated text with a directory, and write it there."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from .target import GenerateError, Target
from .targets import TARGETS

FileStatus = Literal["current", "missing", "stale", "foreign"]


def get_file_statuses(directory: Path, files: Mapping[str, str]) -> dict[str, FileStatus]:
    return {name: _get_file_status(directory / name, text) for name, text in files.items()}


def find_orphans(directory: Path, files: Mapping[str, str], targets: Iterable[Target]) -> list[str]:
    """Files that one of these targets wrote, and that no spec accounts for."""
    found = {
        path.name
        for target in targets
        for path in directory.glob(f"*{target.suffix}")
        if path.name not in files and _read_text(path).startswith(target.header)
    }
    return sorted(found)


def write_files(directory: Path, files: Mapping[str, str]) -> list[str]:
    """Write the files that differ, and return their names."""
    statuses = get_file_statuses(directory, files)
    if foreign := [str(directory / name) for name in files if statuses[name] == "foreign"]:
        raise GenerateError(
            f"statebound did not write {', '.join(foreign)}, so it will not overwrite it."
            " Move it, or choose another directory."
        )
    changed = [name for name in files if statuses[name] != "current"]
    directory.mkdir(parents=True, exist_ok=True)
    temporary_paths: dict[Path, Path] = {}
    try:
        # All are written in full before any file is replaced, so a full disk changes nothing.
        for name in changed:
            path = (directory / name).resolve()
            temporary_path = path.with_name(f".statebound-{os.urandom(8).hex()}.tmp")
            with temporary_path.open("xb") as file:
                temporary_paths[temporary_path] = path
                file.write(files[name].encode())
                file.flush()
                os.fsync(file.fileno())
            if statuses[name] == "stale":
                shutil.copymode(path, temporary_path)
        for temporary_path, path in temporary_paths.items():
            temporary_path.replace(path)
    finally:
        for temporary_path in temporary_paths:
            temporary_path.unlink(missing_ok=True)
    return changed


def _get_file_status(path: Path, text: str) -> FileStatus:
    if not os.path.lexists(path):
        return "missing"
    found = _read_text(path)
    if found == text:
        return "current"
    return "stale" if found.startswith(tuple(t.header for t in TARGETS.values())) else "foreign"


def _read_text(path: Path) -> str:
    """Text mode reads CRLF as LF, so a checkout on Windows is not stale."""
    return path.read_text(encoding="utf-8", errors="surrogateescape") if path.is_file() else ""
