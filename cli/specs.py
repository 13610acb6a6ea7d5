"""Loads and checks the specs that a command line names."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from stat import S_ISDIR

import click

from ..language import Diagnostic, Machine, SpecError, loads
from ..language.loader import read_file, split_source_lines
from ..verify.results import DEFAULT_EFFORT, Report
from ..verify.search.recursion import find_recursive_paths
from .config import get_setting
from .workers import Job, check_machines
lazy from ..verify.kernel.composition import compose_reports

SUFFIXES = (".yaml", ".yml")

# The real paths of a spec and its descendants: two links to one file can have different children.
type _Identity = tuple[str, ...]


@dataclass(frozen=True)
class SpecResult:
    """One spec file: its load errors, or its machine and, once checked, its report."""

    path: Path
    machine: Machine | None = None
    errors: tuple[Diagnostic, ...] = ()
    report: Report | None = None
    data: bytes = b""
    sources: frozendict[str, bytes] = frozendict()  # of it and its descendants, by `Machine.path`

    @property
    def name(self) -> str | None:
        return self.machine.spec.name if self.machine else None

    @cached_property
    def lines(self) -> list[str]:
        return split_source_lines(self.data)

    def list_family(self) -> list[SpecResult]:
        """Return this result, and then an unchecked one for each descendant."""
        descendants = self.machine.list_family()[1:] if self.machine else []
        return [self] + [
            SpecResult(Path(m.path), m, data=self.sources[m.path], sources=self.sources)
            for m in descendants
        ]


def _apply_default_paths(
    ctx: click.Context, param: click.Parameter, paths: tuple[Path, ...]
) -> tuple[Path, ...]:
    return paths or tuple(get_setting("paths", [Path("spec")]))


def _validate_effort(ctx: click.Context, param: click.Parameter, seconds: float) -> float:
    if not math.isfinite(seconds) or not 0 < seconds <= 1e6:
        raise click.BadParameter(f"must be above 0 and at most 1,000,000 seconds, not {seconds:g}.")
    return seconds


paths_argument = click.argument(
    "paths",
    nargs=-1,
    type=click.Path(readable=False, path_type=Path),
    callback=_apply_default_paths,
)
effort_option = click.option(
    "--effort",
    type=float,
    metavar="SECONDS",
    default=lambda: get_setting("effort", DEFAULT_EFFORT),
    callback=_validate_effort,
    help="Approximate time for each spec, after which a verdict is `unknown`. It is counted in"
    f" solver steps, so verdicts repeat on any machine.  [default: {DEFAULT_EFFORT:g}]",
)


def load_specs(paths: Iterable[Path]) -> list[SpecResult]:
    """Load each spec in `paths` once. A path without a spec yields a `no-spec` error."""
    results: dict[str, SpecResult] = {}
    for path in paths:
        for result in _load_path(path):
            results.setdefault(os.path.realpath(result.path), result)
    return list(results.values())


def _load_path(path: Path) -> Iterator[SpecResult]:
    files, problem = [path], None
    try:
        if S_ISDIR(path.stat().st_mode):  # `is_dir` would hide why a path cannot be read
            files = sorted(f for f in path.iterdir() if is_spec_name(f.name) and not f.is_dir())
            problem = None if files else "This directory holds no *.yaml or *.yml file."
    except FileNotFoundError, NotADirectoryError:
        problem = "There is no such file or directory. `statebound init` writes a first spec."
    except OSError as error:
        problem = f"This path cannot be read: {error.strerror}."
    if problem:
        yield SpecResult(path, errors=(Diagnostic("no-spec", 1, 1, problem),))
        return
    for file in files:
        try:
            yield parse_spec(file, read_file(file))
        except SpecError as error:
            yield SpecResult(file, errors=tuple(error.diagnostics))


def parse_spec(
    path: Path, data: bytes, read_child: Callable[[str], bytes] = read_file
) -> SpecResult:
    sources = {str(path): data}
    try:
        machine = loads(data, path, lambda child: sources.setdefault(child, read_child(child)))
        return SpecResult(path, machine, data=data, sources=frozendict(sources))
    except SpecError as error:
        return SpecResult(path, errors=tuple(error.diagnostics), data=data)


def is_spec_name(name: str) -> bool:
    """Whether `name` is a YAML file that is not hidden, as editor and macOS metadata are."""
    return name.lower().endswith(SUFFIXES) and not name.startswith(".")


def check_specs(
    paths: Iterable[Path], effort: float, certificates: bool = False
) -> list[SpecResult]:
    return check_results(load_specs(paths), effort, certificates)


def check_results(
    results: list[SpecResult], effort: float, certificates: bool = False
) -> list[SpecResult]:
    """Return `results` and then their other descendants, with a report on each that loaded.

    Each spec is listed and proved once, however many parents it has.
    """
    identities: dict[str, _Identity] = {}

    def get_identity(machine: Machine) -> _Identity:
        if machine.path not in identities:
            identities[machine.path] = tuple(
                os.path.realpath(m.path) for m in machine.list_family()
            )
        return identities[machine.path]

    listed = {get_identity(r.machine) if r.machine else index: r for index, r in enumerate(results)}
    jobs: list[Job] = []
    assigned: set[_Identity] = set()
    # Ancestors first, so that one job has all the specs that lead to a recursion.
    families = sorted((r.list_family() for r in results if r.machine), key=len, reverse=True)
    for root, *descendants in families:
        assert root.machine is not None
        recursive_paths, group = find_recursive_paths(root.machine), []
        for result in (root, *descendants):
            if result.machine and (identity := get_identity(result.machine)) not in assigned:
                assigned.add(identity)
                listed.setdefault(identity, result)
                if result.machine.path in recursive_paths:
                    group.append(result.machine.path)
                else:
                    jobs.append(Job(result.machine, result.sources, (result.machine.path,)))
        jobs += [Job(root.machine, root.sources, tuple(group))] if group else []
    reports = {
        get_identity(member): by_path[member.path]
        for job, by_path in zip(jobs, check_machines(jobs, effort, certificates), strict=True)
        for member in job.machine.list_family()
        if member.path in by_path
    }

    def attach_report(result: SpecResult) -> SpecResult:
        if result.machine is None:
            return result
        by_path = {m.path: reports[get_identity(m)] for m in result.machine.list_family()}
        return replace(result, report=compose_reports(result.machine, by_path))

    return list(map(attach_report, listed.values()))


def get_exit_status(results: Iterable[SpecResult]) -> int:
    verdicts = {result.report.verdict if result.report else "invalid" for result in results}
    return (
        2
        if "invalid" in verdicts
        else 1
        if "violated" in verdicts
        else 3
        if "unknown" in verdicts
        else 0
    )
