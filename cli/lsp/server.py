"""Errors on each edit, verdicts in the background on each save, and the protocol's requests."""

import asyncio
from contextlib import suppress
from importlib.metadata import version

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from ...language import Machine, SpecError, loads
from ...verify.check import CancellationToken, Cancelled, check
from . import navigation
from .diagnostics import Problem, convert_error, convert_report
from .positions import Buffer

type PositionParams = (
    types.CompletionParams | types.HoverParams | types.DefinitionParams | types.RenameParams
)


class SpecServer(LanguageServer):
    def __init__(self, effort: float) -> None:
        super().__init__("statebound", version("statebound"), types.TextDocumentSyncKind.Full)
        self._effort = effort
        self._problems: dict[str, list[Problem]] = {}
        self._checks: dict[str, CancellationToken] = {}

    def get_buffer(self, uri: str) -> Buffer:
        return Buffer(self.workspace.get_text_document(uri))

    def locate_cursor(self, params: PositionParams) -> tuple[Buffer, int]:
        buffer = self.get_buffer(params.text_document.uri)
        return buffer, buffer.get_offset(params.position)

    def cancel_checks(self, *uris: str) -> None:
        """With no `uris`, cancel every check."""
        for uri in uris or list(self._checks):
            if token := self._checks.pop(uri, None):
                token.cancel()

    def publish_problems(self, uri: str, version: int | None, problems: list[Problem]) -> None:
        self._problems[uri] = problems
        diagnostics = [problem.diagnostic for problem in problems]
        self.text_document_publish_diagnostics(
            types.PublishDiagnosticsParams(uri, diagnostics, version)
        )

    def publish_errors(self, buffer: Buffer) -> Machine | None:
        """This also withdraws the verdicts, which were those of an earlier text."""
        self.cancel_checks(buffer.uri)
        machine, problems = None, []
        try:
            machine = loads(buffer.text, buffer.path)
        except SpecError as error:
            # An editor may attach the server to every YAML file.
            errors = (item for item in error.diagnostics if item.code != "no-spec")
            problems = [convert_error(buffer, item) for item in errors]
        self.publish_problems(buffer.uri, buffer.version, problems)
        return machine

    async def publish_verdicts(self, uri: str) -> None:
        buffer = self.get_buffer(uri)
        if (machine := self.publish_errors(buffer)) is None:
            return
        token = self._checks[uri] = CancellationToken()
        with suppress(Cancelled):
            report = await asyncio.to_thread(check, machine, self._effort, cancellation=token)
            if self._checks.get(uri) is token:
                self.publish_problems(
                    uri, buffer.version, [*convert_report(buffer, machine, report)]
                )

    def list_code_actions(self, uri: str, selection: types.Range) -> list[types.CodeAction]:
        return [
            types.CodeAction(
                title,
                types.CodeActionKind.QuickFix,
                [diagnostic],
                edit=types.WorkspaceEdit(changes={uri: [fix]}),
            )
            for diagnostic, title, fix in self._problems.get(uri, ())
            if fix and selection.start.line <= diagnostic.range.start.line <= selection.end.line
        ]


def create_server(effort: float) -> SpecServer:
    server = SpecServer(effort)

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    async def check_opened_file(params: types.DidOpenTextDocumentParams) -> None:
        await server.publish_verdicts(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    async def check_saved_file(params: types.DidSaveTextDocumentParams) -> None:
        await server.publish_verdicts(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def load_changed_file(params: types.DidChangeTextDocumentParams) -> None:
        server.publish_errors(server.get_buffer(params.text_document.uri))

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def clear_closed_file(params: types.DidCloseTextDocumentParams) -> None:
        server.cancel_checks(params.text_document.uri)
        server.publish_problems(params.text_document.uri, None, [])

    @server.feature(types.SHUTDOWN)
    def cancel_all_checks(params: None) -> None:
        server.cancel_checks()

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION)
    def list_code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        return server.list_code_actions(params.text_document.uri, params.range)

    @server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(["."]))
    def complete_word(params: types.CompletionParams) -> list[types.CompletionItem]:
        return navigation.complete_word(*server.locate_cursor(params))

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    def describe_name(params: types.HoverParams) -> types.Hover | None:
        return navigation.describe_name(*server.locate_cursor(params))

    @server.feature(types.TEXT_DOCUMENT_DEFINITION)
    def find_definition(params: types.DefinitionParams) -> types.Location | None:
        return navigation.find_definition(*server.locate_cursor(params))

    @server.feature(types.TEXT_DOCUMENT_RENAME)
    def rename_symbol(params: types.RenameParams) -> types.WorkspaceEdit:
        return navigation.rename_symbol(*server.locate_cursor(params), params.new_name)

    return server
