"""Proofs, conformance tests and diffs."""
