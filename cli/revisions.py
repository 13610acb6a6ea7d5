"""Pairs each spec with its earlier revision, from another file or from git."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..language import Diagnostic, SpecError
from .errors import CommandError
from .git import SYMLINK, TreeEntry, find_repository, list_work_tree, resolve_ref
from .specs import SpecResult, is_spec_name, load_specs, parse_spec


@dataclass(frozen=True)
class Pair:
    """Two revisions of a spec. One is None if the spec was added or deleted."""

    old: SpecResult | None
    new: SpecResult | None
    ref: str | None = None

    @property
    def latest(self) -> SpecResult:
        spec = self.new or self.old
        assert spec is not None
        return spec

    def format_location(self, side: str) -> str:
        if side == "new" or self.old is None:
            return str(self.latest.path)
        return f"{self.ref}:{self.old.path}" if self.ref else str(self.old.path)


def pair_paths(old: Path, new: Path) -> list[Pair]:
    old_specs, new_specs = load_specs([old]), load_specs([new])
    if len(old_specs) == len(new_specs) == 1 and not (old.is_dir() or new.is_dir()):
        return [Pair(old_specs[0], new_specs[0])]
    if old.is_file() or new.is_file():
        raise CommandError("OLD and NEW must be two files or two directories.")
    return _match_specs(old_specs, new_specs, lambda spec: spec.path.name)


def pair_with_commit(paths: Sequence[Path], ref: str) -> list[Pair]:
    """Pair the specs at `paths` in the working tree with those of the commit `ref`."""
    old_specs: dict[Path, SpecResult] = {}
    trees: dict[Path, TreeEntry] = {}
    committed_paths: set[Path] = set()
    for path in paths:
        real_path = path.resolve() if os.path.isdir(path) else _resolve_parent(path)
        root = find_repository(next(filter(os.path.isdir, (real_path, *real_path.parents))))
        tree = trees[root] = trees.get(root) or TreeEntry.open_tree(root, resolve_ref(root, ref))
        # A symbolic link in the path may have had another target at `ref`, or not have existed.
        specs = _load_committed(tree, Path(os.path.abspath(path)))
        specs = specs or _load_committed(tree, real_path)
        old_specs |= {spec.path: spec for spec in specs}
        committed_paths |= {path} if specs else set()
    new_specs = [s for s in load_specs(paths) if not (s.path in committed_paths and _is_missing(s))]
    pairs = _match_specs(old_specs.values(), new_specs, lambda spec: _resolve_parent(spec.path))

    # An unmatched spec may have moved into or out of `paths`.
    deleted, added = list[SpecResult](), list[SpecResult]()
    loaded_paths = {_resolve_parent(spec.path) for spec in (*old_specs.values(), *new_specs)}
    for root, tree in trees.items() if any(not (p.old and p.new) for p in pairs) else ():
        old_files = {entry.path for entry in tree.list_files() if is_spec_name(entry.path.name)}
        new_files = {f for f in list_work_tree(root) if is_spec_name(f.name) and os.path.lexists(f)}
        for file in sorted(old_files - new_files - loaded_paths):
            deleted += _load_committed(tree, file)
        added += load_specs(map(_make_relative, sorted(new_files - old_files - loaded_paths)))
    return [
        Pair(p.old or _find_moved(p.latest, deleted), p.new or _find_moved(p.latest, added), ref)
        for p in pairs
    ]


def _load_committed(tree: TreeEntry, path: Path) -> list[SpecResult]:
    """Return the spec at `path` in the commit, or the specs in that directory.

    A link that has no target in the commit loads as an empty, and so invalid, spec.
    """
    entry = tree.resolve_path(path) if path.is_relative_to(tree.path) else None
    if entry is None or (entry.mode == SYMLINK and path.is_dir()):
        return []
    if not entry.is_directory:
        data = b"" if entry.mode == SYMLINK else entry.read_bytes()
        return [parse_spec(_make_relative(path), data, partial(_read_committed, tree))]
    names = [child.path.name for child in entry.children if not child.is_directory]
    return [s for name in filter(is_spec_name, names) for s in _load_committed(tree, path / name)]


def _read_committed(tree: TreeEntry, name: str) -> bytes:
    """Return the file `name` as it is in the commit. Raises `SpecError`."""
    path = Path(os.path.abspath(name))
    entry = tree.resolve_path(path) if path.is_relative_to(tree.path) else None
    if entry is None or entry.is_directory or entry.mode == SYMLINK:
        raise SpecError([Diagnostic("unreadable", 1, 1, "The commit has no such file.")])
    return entry.read_bytes()


def _make_relative(path: Path) -> Path:
    return Path(os.path.relpath(path))


def _resolve_parent(path: Path) -> Path:
    """Resolve all but the last component: a link to a spec may have had another target."""
    return path.parent.resolve() / path.name


def _is_missing(spec: SpecResult) -> bool:
    return any(error.code == "no-spec" for error in spec.errors) and (
        os.access(spec.path, os.R_OK) or not os.path.lexists(spec.path)
    )


def _find_moved(spec: SpecResult, candidates: list[SpecResult]) -> SpecResult | None:
    same_file_name = [other for other in candidates if other.path.name == spec.path.name]
    same_machine = [other for other in same_file_name + candidates if other.name == spec.name]
    invalid = [other for other in same_file_name if other.errors]
    return next(iter(same_machine + invalid), None) if spec.machine else None


def _match_specs(
    old_specs: Iterable[SpecResult],
    new_specs: list[SpecResult],
    get_location: Callable[[SpecResult], object],
) -> list[Pair]:
    """Match by machine name before location, because stored runs belong to a machine."""
    unmatched, matches = list(old_specs), dict[int, SpecResult]()
    keys: list[Callable[[SpecResult], object]] = [
        lambda spec: (get_location(spec), spec.name),
        lambda spec: spec.name,
        get_location,
    ]
    for get_key in keys:
        candidates: dict[object, list[SpecResult]] = {}
        for spec in unmatched:
            candidates.setdefault(get_key(spec), []).append(spec)
        for index, spec in enumerate(new_specs):
            if index not in matches and (key := get_key(spec)) and candidates.get(key):
                matches[index] = candidates[key].pop(0)
        unmatched = [spec for specs in candidates.values() for spec in specs]
    pairs = [Pair(matches.get(index), spec) for index, spec in enumerate(new_specs)]
    return pairs + [Pair(spec, None) for spec in unmatched]
