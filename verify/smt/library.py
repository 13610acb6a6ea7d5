"""Imports Z3, which by default looks for its shared library in the working directory first."""

import builtins
import os
import sys

_directories = [os.path.join(path, "z3", "lib") for path in sys.path if path]
vars(builtins).setdefault("Z3_LIB_DIRS", [*_directories, os.path.join(sys.prefix, "lib")])

import z3  # noqa: E402

__all__ = ["z3"]
