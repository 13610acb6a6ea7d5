"""The trusted kernel: it checks evidence and alone constructs verdicts."""
