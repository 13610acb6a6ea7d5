"""The spec language: loading, lowering and the reference interpreter."""

from .core import Machine
from .diagnostics import Diagnostic, SpecError
from .loader import load, loads

__all__ = ["Diagnostic", "Machine", "SpecError", "load", "loads"]
