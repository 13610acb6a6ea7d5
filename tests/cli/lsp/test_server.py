"""`statebound lsp`, through a real client."""

import asyncio

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from support.corpus import get_spec_path
from support.lsp import open_editor

from statebound.language import loads

SPEC = """format: 1
machine: job
params: {limit: {type: int, min: 1, default: 3, doc: How often to try.}}
fields: {tries: int}
initial: working
statuses: {working: active, done: terminal}
events:
  retry: {when: tries < limit, set: {tries: tries + 1}}
  finish: {to: done}
"""


def run_editor(tmp_path, script):
    async def run_script():
        async with open_editor(tmp_path / "job.yaml") as editor:
            await script(editor)

    asyncio.run(run_script())


def test_errors_have_exact_ranges_and_quick_fixes(tmp_path):
    async def edit_file(editor):
        for old, new, marked in [
            ("< limit", "< limt", "limt"),
            ("to: done", "to: 'dnoe'", "dnoe"),
            ("when:", "wehn:", "wehn"),
        ]:
            [error] = await editor.replace_text(SPEC.replace(old, new))
            assert editor.get_text(error.range) == marked
            [action] = await editor.request_actions(error)
            assert editor.apply_edit(action.edit).replace("'", "") == SPEC
        [error] = await editor.replace_text(SPEC.replace("{to: done}", "{doc: \U0001f600, to: x}"))
        assert (error.range.start.character, error.range.end.character) == (24, 25)  # UTF-16
        assert not await editor.replace_text("services: {web: {}}")

    run_editor(tmp_path, edit_file)


def test_a_save_gives_verdicts_and_an_edit_cancels_them(tmp_path):
    async def edit_file(editor):
        await editor.replace_text(get_spec_path("hailstone").read_text())
        editor.save_file()
        await editor.published.get()
        assert not await editor.replace_text(SPEC.replace("when: tries < limit, ", ""))
        editor.save_file()
        verdicts = await editor.receive_verdicts()
        assert list(verdicts) == ["bounded_epochs", "summary"]
        assert editor.get_text(verdicts["bounded_epochs"].range).startswith("retry:")
        [action] = await editor.request_actions(verdicts["bounded_epochs"])
        [scenario] = loads(editor.apply_edit(action.edit)).spec.scenarios.values()
        assert [step.event for step in scenario.trace.cycle] == ["retry"]

    run_editor(tmp_path, edit_file)


def test_navigation_works_inside_expressions_of_a_file_with_errors(tmp_path):
    async def edit_file(editor):
        client, document = editor.client, editor.document
        assert await editor.replace_text(SPEC + "  lose: {to: nowhere}\n  half: {when: 1 < \n")
        cursor = editor.find_position("< li|mit")
        hover = await client.text_document_hover_async(types.HoverParams(document, cursor))
        assert hover.contents.value.startswith("param limit")
        assert hover.contents.value.endswith("How often to try.")
        location = await client.text_document_definition_async(
            types.DefinitionParams(document, cursor)
        )
        assert location.range.start == editor.find_position("{|limit:")
        params = types.CompletionParams(document, editor.find_position("1 < |"))
        words = {item.label for item in await client.text_document_completion_async(params)}
        assert {"limit", "tries"} <= words
        edit = await client.text_document_rename_async(types.RenameParams(document, cursor, "cap"))
        assert editor.apply_edit(edit) == editor.text.replace("limit", "cap")
        with pytest.raises(JsonRpcException, match="already declared"):
            await client.text_document_rename_async(types.RenameParams(document, cursor, "tries"))
        await editor.replace_text(SPEC + "  half: {when: limit < \n")
        with pytest.raises(JsonRpcException, match="syntax error"):
            await client.text_document_rename_async(types.RenameParams(document, cursor, "cap"))

    run_editor(tmp_path, edit_file)
