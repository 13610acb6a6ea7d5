"""Code generation: a pure function from machines to the text of files."""

from .targets import TARGETS, GenerateError, generate

__all__ = ["TARGETS", "GenerateError", "generate"]
