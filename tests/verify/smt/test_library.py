"""Where Z3's shared library is loaded from."""

import _ctypes
import subprocess
import sys
from pathlib import Path

from statebound.verify.smt.library import z3


def test_a_library_caller_does_not_load_z3_from_the_working_directory(tmp_path):
    # Any shared library will do: z3 would load it, and then fail to find its functions.
    library = next(Path(_ctypes.__file__).parent.glob("*.so"))
    originals = list((Path(z3.__file__).parent / "lib").glob("libz3*"))
    for original in originals:
        (tmp_path / original.name).symlink_to(library)
    command = [sys.executable, "-P", "-c", "import statebound.verify.check"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert originals and (process.returncode, process.stderr) == (0, "")
