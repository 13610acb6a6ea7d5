"""Formatters: each takes results and returns text, and none prints."""
