"""Runs in SQLite or PostgreSQL: transactions, the schema, revisions, leases and queries."""
