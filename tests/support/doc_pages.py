"""Runs the examples of a Markdown page from top to bottom, in a directory of its own.

The directory starts with copies of `COPIED`. A fenced block's language selects the action:

  console  Each `$ ` line is run, and must print the lines below it, if there are any.
  sh       It is run.
  python   It is run. The blocks of a page share one namespace.
  yaml     A whole spec must pass `check`. Anything else must parse, as must json.
  text     Nothing.

In shown output, `...` is any text, or any lines if it stands alone. Comments above a block, such
as `<!-- exit: 1 -->`, say more:

  exit: N         Its last command exits with N.
  file: PATH      Save it there, and do not run it.
  patch: PATH     It is a diff without headers; apply it to that file.
  violates: A, B  The spec violates just these checks.
  output: COMMAND It is what the command prints.
  prints          It is what the Python block before it printed.
  from: PATH      It is an excerpt of that file of the repository.
  tested in: PATH That test runs it.
  not run: WHY    Leave it alone.

Two comments stand alone: `run: COMMAND` is hidden set-up, and `start: empty` goes on in a new,
empty directory.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import yaml

from statebound.language import loads
from statebound.verify.check import check

ROOT = Path(__file__).parents[2]
COPIED = ("spec", "generated", "examples", "tests/corpus/lifecycles")
FENCE = r"^(?P<indent> *)(?P<fence>`{3,})(?P<language>[^\n`]*)\n(?P<text>.*?)^ *(?P=fence)$"
_DIRECTIVES = "exit|file|patch|violates|output|prints|from|tested in|not run|run|start"
_BLOCK_OR_DIRECTIVE = re.compile(
    rf"{FENCE}|^ *<!-- (?P<mark>{_DIRECTIVES})(?:: (?P<value>.*?))? -->", re.M | re.S
)
_TIMEOUT_SECONDS = 300

# Runs each block that arrives on a line of its input, and answers on a line of its output.
_PYTHON_RUNNER = """
import contextlib, importlib, io, json, os, sys, traceback, types
sys.modules["__main__"] = page = types.ModuleType("__main__")
answers = open(os.dup(1), "w")
os.dup2(2, 1)
for line in sys.stdin:
    importlib.invalidate_caches()
    printed, error = io.StringIO(), None
    try:
        with contextlib.redirect_stdout(printed):
            exec(compile(json.loads(line), "the block", "exec"), vars(page))
    except BaseException:
        error = traceback.format_exc()
    print(json.dumps([printed.getvalue(), error]), file=answers, flush=True)
"""


@dataclass
class Block:
    line: int
    language: str
    text: str
    directives: dict[str, str]


def parse_blocks(markdown):
    directives = {}
    for match in _BLOCK_OR_DIRECTIVE.finditer(markdown):
        line = markdown.count("\n", 0, match.start()) + 1
        if match["mark"] in ("run", "start"):
            yield Block(line, "", "", {match["mark"]: match["value"]})
        elif match["mark"]:
            directives[match["mark"]] = match["value"]
        else:
            text = re.sub(rf"(?m)^{match['indent']}", "", match["text"])
            yield Block(line, match["language"].strip(), text, directives)
            directives = {}
    assert not directives, f"no block follows {directives}"


def matches_output(expected, actual):
    def split_lines(text):
        return [line.rstrip() for line in text.strip("\n").split("\n")]

    pattern = "".join(
        r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line).replace(r"\.\.\.", ".*") + r"\n"
        for line in split_lines(expected)
    )
    return re.fullmatch(pattern, "\n".join(split_lines(actual)) + "\n") is not None


def _assert_output(expected, actual):
    assert matches_output(expected, actual), (
        f"The page shows:\n{expected}\nbut the real text is:\n{actual}"
    )


def run_page(markdown, directory, name="page"):
    for part in COPIED:
        if (ROOT / part).exists():
            ignored = shutil.ignore_patterns("__pycache__", "node_modules")
            shutil.copytree(ROOT / part, directory / "project" / part, ignore=ignored)
    with ExitStack() as stack:
        runner = _PageRunner(directory / "project", stack)
        for block in parse_blocks(markdown):
            try:
                runner.run_block(block)
            except Exception as error:
                raise AssertionError(f"{name}:{block.line}: {error}") from None


class _PageRunner:
    def __init__(self, directory, stack):
        self.directory, self.stack = directory, stack
        self.python = self.printed = None

    def run_block(self, block):
        directives, text = block.directives, block.text
        status = int(directives.get("exit", 0))
        if "start" in directives:
            self.directory, self.python = self.directory.with_name(f"from_line_{block.line}"), None
            self.directory.mkdir()
        elif "run" in directives:
            self.run_shell(directives["run"])
        elif "not run" in directives:
            assert directives["not run"], "say why it is not run"
        elif "tested in" in directives:
            assert (ROOT / directives["tested in"]).is_file(), (
                f"there is no {directives['tested in']}"
            )
        elif "from" in directives:
            source = (ROOT / directives["from"]).read_text(encoding="utf-8")
            _assert_output(*(re.sub(r"(?m)^ +", "", part) for part in (f"...\n{text}...", source)))
        elif "output" in directives:
            _assert_output(text, self.run_shell(directives["output"], status))
        elif "prints" in directives:
            _assert_output(text, self.printed)
        elif "patch" in directives:
            self.apply_patch(self.directory / directives["patch"], text)
        elif block.language in ("yaml", "json") or "file" in directives:
            self.check_data(block)
        elif block.language == "console":
            self.run_console(text, status)
        elif block.language in ("sh", "bash"):
            self.run_shell(text, status)
        elif block.language == "python":
            self.run_python(text)
        else:
            assert block.language == "text", f"nothing checks this {block.language} block"

    def build_environment(self):
        identity = {"NAME": "statebound", "EMAIL": "statebound@example.invalid"}
        git = {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in identity.items()}
        return {
            **{name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
            **git,
            "GIT_CONFIG_GLOBAL": os.devnull,
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
            "PYTHONPATH": os.pathsep.join([str(self.directory), str(self.directory / "generated")]),
            "PYTHONUNBUFFERED": "1",
        }

    def run_shell(self, command, status=0):
        process = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", command],
            cwd=self.directory,
            env=self.build_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=_TIMEOUT_SECONDS,
        )
        assert process.returncode == status, (
            f"`{command}` exits {process.returncode}:\n{process.stdout}"
        )
        return process.stdout

    def run_console(self, text, status):
        before, *parts = re.split(r"(?m)^\$ ((?:.*\\\n)*.*)\n", text)
        assert parts and not before, "a console block starts with `$ `"
        while parts:
            command, expected, *parts = parts
            actual = self.run_shell(command, 0 if parts else status)
            if expected.strip():
                _assert_output(expected, actual)

    def run_python(self, text):
        if self.python is None:
            self.python = subprocess.Popen(
                [sys.executable, "-c", _PYTHON_RUNNER],
                cwd=self.directory,
                env=self.build_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            self.stack.enter_context(self.python)
            self.stack.callback(self.python.kill)
        print(json.dumps(text), file=self.python.stdin, flush=True)
        self.printed, error = json.loads(self.python.stdout.readline())
        assert error is None, error

    def check_data(self, block):
        text = block.text
        if "file" in block.directives:
            path = self.directory / block.directives["file"]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        if block.language == "json":
            json.loads(text)
        elif block.language == "yaml" and {"format", "machine"} <= set(
            re.findall(r"(?m)^\w+", text)
        ):
            machine = loads(text, self.directory / block.directives.get("file", "spec.yaml"))
            unproved = {c.id: c for c in check(machine).checks if c.verdict != "proved"}
            expected = dict.fromkeys(
                re.findall(r"[^, ]+", block.directives.get("violates", "")), "violated"
            )
            assert {id: c.verdict for id, c in unproved.items()} == expected, [
                (c.id, c.verdict, c.message) for c in unproved.values()
            ]
        elif block.language == "yaml":
            assert "violates" not in block.directives, "this is not a whole spec"
            yaml.compose(textwrap.dedent(text))

    def apply_patch(self, path, diff):
        text = "\n" + path.read_text(encoding="utf-8")
        for hunk in re.split(r"(?m)^@@.*\n", diff):
            old, new = (
                "\n" + "".join(f"{line[1:]}\n" for line in hunk.splitlines() if line[:1] != other)
                for other in "+-"
            )
            if hunk:
                assert text.count(old) == 1, f"{path.name} does not have this just once:{old}"
                text = text.replace(old, new)
        path.write_text(text[1:], encoding="utf-8")
