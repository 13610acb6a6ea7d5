"""Schedules the strategies for `diff`. The kernel constructs its verdicts."""
