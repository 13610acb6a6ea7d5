"""The rules of docs/architecture.md."""

import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = ("agents", "cli", "codegen", "language", "runtime", "verify")
SOURCES = sorted(path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))


def test_only_the_command_line_prints_or_exits():
    forbidden = {
        "print",
        "exit",
        "sys.exit",
        "os._exit",
        "sys.stdout",
        "sys.stderr",
        "click",
    }
    for path in SOURCES:
        nodes = ast.walk(ast.parse(path.read_bytes()))
        names = [node for node in nodes if isinstance(node, ast.Name | ast.Attribute)]
        used = {ast.unparse(node) for node in names if isinstance(node.ctx, ast.Load)}
        assert path.is_relative_to(ROOT / "cli") or not used & forbidden, path


def test_help_loads_nothing_heavy():
    script = """
import sys
from statebound.cli.main import main
main(["--help"], standalone_mode=False)
assert not {"z3", "jinja2", "hypothesis", "psycopg", "httpx2"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
