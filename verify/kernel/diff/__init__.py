"""The obligations and verdicts of `diff`. `verdicts.DiffObligations` is the entry point."""
