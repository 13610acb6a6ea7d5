"""No command, worker or library loads code from the working directory."""

import _ctypes
import subprocess
import sys
from pathlib import Path

import pytest
import z3
from support.cli import EXECUTABLE, JOB, write_file

# The worker count and delay are fixed, so that workers start for small specs and on one core too.
LAUNCHER = f"""
import os, runpy
from statebound.cli import workers
workers._POOL_DELAY_SECONDS = 0
os.process_cpu_count = lambda: 2
if __name__ == "__main__":
    runpy.run_path({str(EXECUTABLE)!r}, run_name="__main__")
"""


@pytest.mark.parametrize(
    ("flags", "commands"),
    [([], ["generate", "test --runs 1", "diff", "hook check"]), (["-E"], ["check"])],
)
def test_modules_in_the_working_directory_are_not_imported(repository, tmp_path, flags, commands):
    write_file(tmp_path / "bin/launcher.py", LAUNCHER)
    write_file("spec/other.yaml", JOB.replace("machine: job", "machine: other"))
    for name in (*sys.stdlib_module_names, "z3", "click", "statebound", "sitecustomize"):
        write_file(f"{name}.py", f"open({str(tmp_path / 'imported')!r}, 'w')")
    for command in commands:
        arguments = [sys.executable, *flags, tmp_path / "bin/launcher.py", *command.split()]
        process = subprocess.run(arguments, capture_output=True, text=True)
        assert (process.returncode, (tmp_path / "imported").exists()) == (0, False), process.stderr


def test_z3_is_not_loaded_from_the_working_directory(repository):
    # Any shared library will do: z3 would load it, and then fail to find its functions.
    library = next(Path(_ctypes.__file__).parent.glob("*.so"))
    for original in (Path(z3.__file__).parent / "lib").glob("libz3*"):
        Path(original.name).symlink_to(library)
    process = subprocess.run([EXECUTABLE, "check"], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
