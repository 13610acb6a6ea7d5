"""An editor's side of the protocol, on pygls's client, against the real `statebound lsp`."""

import asyncio
from contextlib import asynccontextmanager

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from support.cli import EXECUTABLE

TIMEOUT_SECONDS = 120


class Editor:
    """One open file. Its text has no character outside the Basic Multilingual Plane."""

    def __init__(self, client, uri):
        self.client, self.uri, self.text, self.version = client, uri, "", 0
        self.document, self.published = types.TextDocumentIdentifier(uri), asyncio.Queue()

        @client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def queue_diagnostics(params):
            self.published.put_nowait(params)

    async def replace_text(self, text):
        """Returns the diagnostics of the new version."""
        self.text, self.version = text, self.version + 1
        document = types.VersionedTextDocumentIdentifier(self.version, self.uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        while (published := await self.published.get()).version != self.version:
            pass
        return published.diagnostics

    def save_file(self):
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(self.document))

    async def receive_verdicts(self):
        while not (diagnostics := (await self.published.get()).diagnostics):
            pass
        return {diagnostic.code: diagnostic for diagnostic in diagnostics}

    def find_position(self, context):
        """The position of `|` in `context`, which is otherwise a part of the text."""
        offset = self.text.index(context.replace("|", "")) + context.index("|")
        before = self.text[:offset].split("\n")
        return types.Position(len(before) - 1, len(before[-1]))

    def get_offset(self, position):
        return (
            sum(len(line) + 1 for line in self.text.split("\n")[: position.line])
            + position.character
        )

    def get_text(self, span):
        return self.text[self.get_offset(span.start) : self.get_offset(span.end)]

    def apply_edit(self, edit):
        text = self.text
        for item in sorted(edit.changes[self.uri], key=lambda e: e.range.start, reverse=True):
            start, end = map(self.get_offset, (item.range.start, item.range.end))
            text = text[:start] + item.new_text + text[end:]
        return text

    async def request_actions(self, diagnostic):
        context = types.CodeActionContext([diagnostic])
        params = types.CodeActionParams(self.document, diagnostic.range, context)
        return await self.client.text_document_code_action_async(params)


@asynccontextmanager
async def open_editor(path):
    client = LanguageClient("test", "1")
    editor = Editor(client, path.as_uri())
    await client.start_io(str(EXECUTABLE), "lsp")
    async with asyncio.timeout(TIMEOUT_SECONDS):
        try:
            await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
            item = types.TextDocumentItem(editor.uri, "yaml", 0, "")
            client.text_document_did_open(types.DidOpenTextDocumentParams(item))
            yield editor
        finally:
            await client.shutdown_async(None)
            client.exit(None)
            await client.stop()
