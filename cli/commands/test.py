"""`statebound test`: conformance tests of generated code."""

import gc
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import click

from ...codegen import TARGETS
from ...language import Machine
from ..config import get_setting
from ..errors import CommandError
from ..render.escape import escape_unprintable
from ..render.text import end_sentence, format_result, indent_lines
from ..specs import SpecResult, load_specs, paths_argument
lazy from ...verify import conform
lazy from ...verify.conform.node_adapter import NodeAdapter
lazy from ...verify.conform.python_adapters import PythonAdapter, TransitionsAdapter, import_files

_TESTABLE_TARGETS = ("python", "transitions", "typescript")
_MAX_MISSED = 10


@click.command("test")
@paths_argument
@click.option(
    "--generated",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=lambda: get_setting("out", Path("generated")),
    help="The directory of the generated files.  [default: generated]",
)
@click.option(
    "--target",
    "targets",
    multiple=True,
    type=click.Choice(_TESTABLE_TARGETS),
    help="What to test. Repeat it for several.  [default: each that has a file in the directory]",
)
@click.option("--seed", type=int, default=0, show_default=True, help="Seed of the random runs.")
@click.option("--runs", type=click.IntRange(0), help="How many random runs.  [default: 20]")
@click.option(
    "--effort",
    type=click.IntRange(1, 10**6),
    metavar="SECONDS",
    help="Approximate time to search for runs that reach coverage targets.  [default: 1]",
)
@click.option(
    "--verbose", "-v", is_flag=True, help="List every coverage target that was not covered."
)
def command(
    paths: tuple[Path, ...],
    generated: Path,
    targets: tuple[str, ...],
    seed: int,
    runs: int | None,
    effort: int | None,
    verbose: bool,
) -> None:
    """Compare generated code with the reference interpreter. This executes the generated files."""
    specs = load_specs(paths)
    if invalid_specs := [spec for spec in specs if spec.machine is None]:
        click.echo("\n".join(map(format_result, invalid_specs)))
        sys.exit(2)
    members: dict[Path, SpecResult] = {}
    for member in (member for spec in specs for member in spec.list_family()):
        members.setdefault(member.path.resolve(), member)
    machines = {spec.path: spec.machine for spec in members.values() if spec.machine}
    files = {path: _select_files(machine, generated, targets) for path, machine in machines.items()}

    runs, failed = conform.DEFAULT_RUNS if runs is None else runs, False
    for path, machine in machines.items():
        try:
            for tested_files, result in _run_suite(machine, files[path], effort, seed, runs):
                click.echo("\n".join(_format_report(path, tested_files, result, seed, verbose)))
                failed |= result.failure is not None
        except conform.CannotTest as error:
            raise CommandError(escape_unprintable(str(error))) from None
    sys.exit(int(failed))


def _run_suite(
    machine: Machine, files: dict[str, Path], effort: int | None, seed: int, runs: int
) -> Iterator[tuple[list[Path], conform.Result]]:
    """Yield each result with the files that it covers. After one file fails, the rest run again."""
    with ExitStack() as stack:
        # A suite is millions of objects that stay alive. Traversing them costs a tenth of the time.
        gc.disable()
        stack.callback(gc.enable)  # also if the suite cannot be built
        with ThreadPoolExecutor(1) as pool:  # Node compiles while the prover works
            futures = {
                file: pool.submit(_create_adapter, target, file, machine, stack)
                for target, file in files.items()
            }
            suite = conform.Suite(machine, effort or conform.DEFAULT_EFFORT)
        gc.freeze()
        gc.enable()
        adapters = {file: future.result() for file, future in futures.items()}
        while adapters:
            result = suite.run(*adapters.values(), seed=seed, runs=runs)
            failing_adapter = result.failure and result.failure.adapter
            finished = [file for file in adapters if failing_adapter in (None, adapters[file])]
            yield finished, result
            adapters = {file: adapters[file] for file in adapters if file not in finished}


def _get_target_path(machine: Machine, directory: Path, target: str) -> Path:
    return directory / (machine.spec.name + TARGETS[target].suffix)


def _select_files(machine: Machine, directory: Path, targets: tuple[str, ...]) -> dict[str, Path]:
    paths = {target: _get_target_path(machine, directory, target) for target in _TESTABLE_TARGETS}
    selected = targets or [target for target, path in paths.items() if path.is_file()] or ["python"]
    for target in selected:
        for name in (target, *TARGETS[target].needs):
            if not paths[name].is_file():
                message = f"There is no file {escape_unprintable(str(paths[name]))}."
                hint = f"Write it with `statebound generate --target {target}`."
                raise CommandError(f"{message} {hint}")
    return {target: paths[target] for target in selected}


def _create_adapter(target: str, file: Path, machine: Machine, stack: ExitStack) -> conform.Adapter:
    if target == "python":
        return PythonAdapter(import_files(file))
    if target == "transitions":
        return TransitionsAdapter(
            import_files(_get_target_path(machine, file.parent, "python"), file)
        )
    return stack.enter_context(closing(NodeAdapter(file)))


def _format_report(
    path: Path, files: list[Path], result: conform.Result, seed: int, verbose: bool
) -> Iterator[str]:
    spec, names = escape_unprintable(str(path)), escape_unprintable(", ".join(map(str, files)))
    if failure := result.failure:
        if failure.adapter is None:
            verdict = "violates one of its own checks; run `statebound check`"
            yield f"{spec} {click.style(verdict, 'red', bold=True)}"
        else:
            yield f"{names} {click.style('differs', 'red', bold=True)} from {spec}"
        yield from indent_lines(2, [end_sentence(escape_unprintable(failure.message))])
        if failure.test_case.params or failure.test_case.operations:
            yield from indent_lines(4, ["", *failure.scenario.split("\n"), ""])
            yield f"  To reproduce: --seed {seed}"
        return
    verb = "conforms" if len(files) == 1 else "conform"
    yield f"{names} {click.style(verb, 'green', bold=True)} to {spec}"
    yield f"  {result.steps:,} steps in {result.runs:,} runs, seed {seed}"
    yield from indent_lines(2, _format_coverage(result))
    yield f"  refusal codes: {', '.join(result.refusals)}"
    if result.bound:
        yield "  derived from the proof, not checked by the kernel:"
        yield f"    work in an epoch <= {result.bound}"
    else:
        yield "  no bound on the work in an epoch was monitored"
    if missed := result.missed:
        listed = missed if verbose else missed[:_MAX_MISSED]
        warning = click.style("Not covered", "yellow", bold=True)
        yield f"  {warning}, as no short run was found (raise --effort to search longer):"
        yield from indent_lines(
            4, (f"{spec}:{line}: {escape_unprintable(description)}" for line, description in listed)
        )
        if len(listed) < len(missed):
            yield f"    and {len(missed) - len(listed)} more (--verbose lists them)"


def _format_coverage(result: conform.Result) -> Iterator[str]:
    yield f"{'':<12} {'reached':>8} {'restored':>9} {'impossible':>11} {'not covered':>12}"
    for kind, coverage in result.coverage.items():
        counts = f"{coverage.reached:>8} {coverage.restored:>9} {coverage.impossible:>11}"
        yield f"{kind:<12} {counts} {len(coverage.missed):>12}"
