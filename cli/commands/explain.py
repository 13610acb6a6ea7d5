"""`statebound explain`."""

import textwrap

import click

from ...language.codes import TABLES, Entry, Table, load_table
from ...language.diagnostics import find_nearest_name

_BASE_SPEC_INTRO = "The examples add to this spec, or replace the section of the same name:"


@click.command("explain")
@click.argument("code", required=False)
@click.option("--markdown", is_flag=True, help="Print every code as one Markdown page.")
def command(code: str | None, markdown: bool) -> None:
    """Say what an error, a check, a refusal or a change means.

    CODE is as other commands print it: unknown-name, bounded_epochs, invariant:NAME or busy.
    Without it, all codes are listed.
    """
    tables = [load_table(name) for name in TABLES]
    if markdown and code is not None:
        raise click.UsageError("--markdown prints every code, so it takes no CODE.")
    if markdown:
        click.echo(_format_markdown(tables).encode())  # UTF-8, whatever the terminal's encoding is
    elif code is None:
        click.echo(
            "\n\n".join(
                f"{table.title}\n{_indent_text('\n'.join(table.entries))}" for table in tables
            )
        )
    else:
        matches = [
            (table, name)
            for table in tables
            for name in table.entries
            if _normalize_code(name) == _normalize_code(code)
        ]
        if not matches:
            match = find_nearest_name(code, [name for table in tables for name in table.entries])
            hint = f"Did you mean {match}?" if match else "`statebound explain` lists them all."
            raise click.UsageError(f"There is no code {code!r}. {hint}")
        click.echo("\n\n".join(_format_entry(table, name) for table, name in matches))


def _normalize_code(code: str) -> str:
    return code.partition(":")[0].lower().replace("_", "-")


def _indent_text(text: str) -> str:
    return textwrap.indent(text.rstrip(), "  ")


def _format_entry(table: Table, code: str) -> str:
    entry = table.entries[code]
    parts = [code, textwrap.fill(entry.meaning, 88, break_on_hyphens=False)]
    parts += [f"{label}:\n{_indent_text(text)}" for label, text in _get_examples(table, entry)]
    if table.base and not entry.whole:
        parts.append(f"{_BASE_SPEC_INTRO}\n{_indent_text(table.base)}")
    return "\n\n".join(parts)


def _get_examples(table: Table, entry: Entry) -> list[tuple[str, str]]:
    return [*zip(table.labels, (entry.wrong, entry.right), strict=True)] if entry.wrong else []


def _format_markdown(tables: list[Table]) -> str:
    parts = [
        "# Codes",
        "<!-- Written by `statebound explain --markdown`, from language/codes_*.yaml. -->",
        "`statebound explain CODE` prints any entry of this page.",
    ]
    for table in tables:
        parts += [f"## {table.title}", table.about]
        parts += [_BASE_SPEC_INTRO, f"```yaml\n{table.base}```"] if table.base else []
        for code, entry in table.entries.items():
            examples = (
                f"```yaml\n# {label}\n{text}```" for label, text in _get_examples(table, entry)
            )
            parts += [f"### `{code}`", entry.meaning, *examples]
    return "\n\n".join(parts)
