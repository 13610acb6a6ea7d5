"""The public names of the results that the kernel constructs."""

from .kernel.results import (
    DEFAULT_EFFORT,
    Assumption,
    Bound,
    Chain,
    Check,
    Cycle,
    Overlap,
    Report,
    Verdict,
)

__all__ = [
    "DEFAULT_EFFORT",
    "Assumption",
    "Bound",
    "Chain",
    "Check",
    "Cycle",
    "Overlap",
    "Report",
    "Verdict",
]
