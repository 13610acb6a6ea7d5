"""The main job from a built wheel, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDERS = ("agents", "cli", "codegen", "generated", "language", "runtime", "spec", "verify")


def test_a_wheel_holds_every_file_and_does_the_main_job(tmp_path):
    source, site, project = tmp_path / "source", tmp_path / "site", tmp_path / "project"
    for folder in FOLDERS:
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    files = {path.relative_to(source) for path in source.rglob("*") if path.is_file()}
    files -= {file for file in files if file.parts[0] == "generated" and file.suffix != ".py"}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    install = ["install", "--quiet", "--no-deps", "--no-compile", "--target", site, source]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    assert [file for file in files if not (site / "statebound" / file).exists()] == []

    script = f"""
from statebound.cli import main
assert main.__file__.startswith({str(site)!r})
from statebound.agents import Governor
assert Governor("budgets.db").open_budget("run", max_tokens=5).get_usage().tokens.left == 5
main.main()
"""
    project.mkdir()
    for args in (["init", "card"], ["generate", "spec", "--out", "generated"]):
        environment = os.environ | {"PYTHONPATH": str(site)}
        subprocess.run(
            [sys.executable, "-c", script, *args], check=True, cwd=project, env=environment
        )
    assert (project / "generated/card.py").read_text() == (ROOT / "generated/card.py").read_text()
