"""The host that keeps each run in a Temporal workflow. See docs/temporal.md."""
