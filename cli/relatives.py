"""Adds the parents and descendants of the changed specs to a comparison."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..language import SpecError
from ..language.loader import read_file
from .revisions import Pair, pair_with_commit
from .specs import SpecResult, is_spec_name, parse_spec


def add_relatives(pairs: list[Pair], project_paths: Sequence[Path]) -> list[Pair]:
    """`pairs`, then a pair for each spec that a changed one starts, or that starts one.

    Parents are searched for beside the changed specs and in `project_paths`.
    """
    known = {_resolve_path(side) for pair in pairs for side in (pair.old, pair.new) if side}
    result = list(pairs)

    def add_pair(pair: Pair) -> None:
        is_invalid_anyway = all(side and side.errors for side in (pair.old, pair.new))
        if _resolve_path(pair.latest) not in known and not is_invalid_anyway:
            known.add(_resolve_path(pair.latest))
            result.extend(pair_with_commit([pair.latest.path], pair.ref) if pair.ref else [pair])

    for pair in pairs:
        for descendant in filter(_has_changed, _pair_descendants(pair)):
            add_pair(descendant)
    if changed := [pair for pair in result if pair.old and _has_changed(pair)]:
        directories = [side.path.parent for p in changed for side in (p.old, p.new) if side]
        for path in _list_spec_files([*directories, *project_paths]):
            if os.path.realpath(path) not in known and (parent := _pair_parent(path, changed)):
                add_pair(parent)
    return result


def _resolve_path(spec: SpecResult) -> str:
    return os.path.realpath(spec.path)


def _has_changed(pair: Pair) -> bool:
    return not (pair.old and pair.new and pair.old.data == pair.new.data)


def _pair_descendants(pair: Pair) -> Iterator[Pair]:
    old = {member.name: member for member in pair.old.list_family()[1:]} if pair.old else {}
    for member in pair.new.list_family()[1:] if pair.new else ():
        yield Pair(old.get(member.name), member, pair.ref)


def _list_spec_files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in dict.fromkeys(paths):
        with suppress(OSError):  # a path that is not compared need not exist
            files = sorted(path.iterdir()) if path.is_dir() else [path]
            yield from (file for file in files if is_spec_name(file.name) and file.is_file())


def _pair_parent(path: Path, changed: list[Pair]) -> Pair | None:
    """The spec at `path` with its old and its new descendants, or None if none has changed."""
    try:
        data = read_file(path)
    except SpecError:
        return None
    pair_by_path = {_resolve_path(s): pair for pair in changed for s in (pair.old, pair.new) if s}
    requested: list[Pair] = []

    def load_with(sides: Mapping[str, SpecResult | None]) -> SpecResult:
        def read_child(name: str) -> bytes:
            real_path = os.path.realpath(name)
            requested.extend([pair_by_path[real_path]] if real_path in pair_by_path else [])
            return side.data if (side := sides.get(real_path)) else read_file(name)

        return parse_spec(path, data, read_child)

    if b"child" not in data:
        return None
    old = load_with({real_path: pair.old for real_path, pair in pair_by_path.items()})
    new = load_with({real_path: pair.new for real_path, pair in pair_by_path.items()})
    return Pair(old, new, requested[0].ref) if requested else None
