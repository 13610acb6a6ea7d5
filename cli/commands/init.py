"""`statebound init`."""

import shlex
from importlib.resources import files
from pathlib import Path

import click

from ...language import loads
from ..errors import CommandError
from .schema import format_schema

SCHEMA_FILE = "statebound.schema.json"
_STARTER = "retry"
_SPECS = {
    _STARTER: files("statebound.cli") / "templates" / "starter.yaml",
    **{
        file.name.removesuffix(".yaml"): file
        for file in sorted(files("statebound.spec").iterdir(), key=lambda file: file.name)
        if file.name.endswith(".yaml")
    },
}


@click.command("init")
@click.argument("name", type=click.Choice(list(_SPECS)), default=_STARTER)
@click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    default="spec",
    show_default=True,
    help="The directory to write into.",
)
def command(name: str, directory: Path) -> None:
    """Write a first spec that passes.

    That is a small commented retry loop, unless you name one of the full specs that come with
    statebound. A JSON Schema is written beside it, for your editor, and so are the specs of its
    children. Nothing is overwritten.
    """
    spec, schema = directory / f"{name}.yaml", directory / SCHEMA_FILE
    machine = loads(_read_shipped(name), spec.name, _read_shipped)
    descendants = [directory / Path(member.path).name for member in machine.list_family()[1:]]
    schema_comment = f"# yaml-language-server: $schema={SCHEMA_FILE}\n"
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if not _create_file(spec, schema_comment + _read_shipped(name).decode()):
            raise CommandError(f"{spec} exists already, so nothing was written.")
        texts = {path: schema_comment + _read_shipped(path.name).decode() for path in descendants}
        texts[schema] = format_schema()
        verbs = {path: "Wrote" if _create_file(path, x) else "Kept" for path, x in texts.items()}
    except OSError as error:
        raise CommandError(
            f"Cannot write {error.filename or directory}: {error.strerror}."
        ) from None
    click.echo("\n".join([f"Wrote {spec}", *(f"{verb} {path}" for path, verb in verbs.items())]))
    path = shlex.quote(str(spec))
    click.echo("\nNext, prove it, look at it in a browser, and write its Python module:")
    click.echo(f"  statebound check {path}")
    click.echo(f"  statebound report {path} --out {name}.html")
    click.echo(f"  statebound generate {path} --out generated")


def _read_shipped(path: str) -> bytes:
    return _SPECS[Path(path).stem].read_bytes()


def _create_file(path: Path, text: str) -> bool:
    """Create `path` with `text`. Return False, and write nothing, if `path` exists."""
    try:
        file = path.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(text.encode())
    except OSError:
        path.unlink()  # a partial file would block a retry
        raise
    return True
