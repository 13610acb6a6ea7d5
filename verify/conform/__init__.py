"""Conformance tests: compare an implementation with the reference interpreter."""

import warnings
from pathlib import Path
from types import ModuleType

from ...language import Machine, load
from .adapter import Adapter, CannotTest, Refused
from .python_adapters import PythonAdapter, TransitionsAdapter
from .results import Result
from .suite import DEFAULT_EFFORT, DEFAULT_RUNS, Suite

__all__ = [
    "DEFAULT_EFFORT",
    "DEFAULT_RUNS",
    "Adapter",
    "CannotTest",
    "Refused",
    "Result",
    "Suite",
    "assert_conforms",
    "conform",
]


def conform(
    machine: Machine,
    implementation: Adapter | ModuleType,
    *,
    seed: int = 0,
    runs: int = DEFAULT_RUNS,
    effort: float = DEFAULT_EFFORT,
) -> Result:
    """Test an adapter, or a generated module of either Python target."""
    adapter = implementation
    if isinstance(adapter, ModuleType) and hasattr(adapter, "GraphMachine"):
        adapter = TransitionsAdapter(adapter)
    elif isinstance(adapter, ModuleType):
        adapter = PythonAdapter(adapter)
    try:
        return Suite(machine, effort).run(adapter, seed=seed, runs=runs)
    finally:
        getattr(adapter, "close", lambda: None)()


def assert_conforms(
    spec: str | Path,
    implementation: Adapter | ModuleType,
    *,
    seed: int = 0,
    runs: int = DEFAULT_RUNS,
    effort: float = DEFAULT_EFFORT,
) -> Result:
    """Raise `AssertionError` with the shrunk scenario on a difference. Warn of missed coverage."""
    __tracebackhide__ = True
    result = conform(load(spec), implementation, seed=seed, runs=runs, effort=effort)
    if failure := result.failure:
        summary = (
            "The implementation differs from"
            if failure.adapter is not None
            else "A run violates a check of"
        )
        raise AssertionError(f"{summary} {spec}: {failure}") from failure.cause
    if missed := result.missed:
        details = "".join(f"\n  line {line}: {description}" for line, description in missed[:10])
        warnings.warn(f"{len(missed)} coverage targets were not covered:{details}", stacklevel=2)
    return result
