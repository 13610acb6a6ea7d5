"""The current schema. `{clustered}` is the only part that differs by database."""

VERSION = 2

APPEND_ONLY_TABLES = ("statebound_journal", "statebound_evidence", "statebound_texts")

# Of two revisions of a machine, the one with the higher position is the newer.
REVISIONS_TABLE = """CREATE TABLE statebound_revisions (
    machine TEXT NOT NULL,
    spec TEXT NOT NULL,
    position BIGINT NOT NULL,
    activated_at DOUBLE PRECISION NOT NULL,
    actor TEXT,
    PRIMARY KEY (machine, spec)
)"""

# They find the runs that an earlier revision scheduled, without reading any other.
REVISION_INDEXES = (
    "CREATE INDEX statebound_live ON statebound_runs (machine, scheduled_spec)"
    " WHERE kind != 'terminal'",
    "CREATE INDEX statebound_ended ON statebound_runs (machine, status, scheduled_spec)"
    " WHERE kind = 'terminal'",
)

# `children` describes the phases. `seq` is the parent's step that emitted the effect.
CHILDREN_STATEMENTS = (
    """CREATE TABLE statebound_children (
        run_id TEXT NOT NULL PRIMARY KEY,
        parent_run_id TEXT NOT NULL,
        effect_id TEXT NOT NULL,
        seq BIGINT NOT NULL,
        phase TEXT NOT NULL,
        note TEXT
    )""",
    "CREATE INDEX statebound_parents ON statebound_children (parent_run_id, phase)",
)

WORKER_STATEMENTS = (
    "CREATE INDEX statebound_leased ON statebound_runs (worker) WHERE worker IS NOT NULL",
    "CREATE INDEX statebound_queued ON statebound_runs (machine, queued_for, queued_at)"
    " WHERE queued_for != ''",
    # Handlers that are still running after their cancellation.
    """CREATE TABLE statebound_overdue (
        worker TEXT NOT NULL,
        run_id TEXT NOT NULL,
        effect_id TEXT NOT NULL,
        effect_name TEXT NOT NULL,
        since DOUBLE PRECISION NOT NULL,
        lease_until DOUBLE PRECISION NOT NULL
    )""",
)

# On SQLite, the long values of the journal and the logs. See `tables.RunTables.shorten_text`.
TEXTS_TABLE = """CREATE TABLE statebound_texts (
    run_id TEXT NOT NULL,
    reference TEXT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (run_id, reference)
)"""

STATEMENTS = (
    "CREATE TABLE statebound_schema (version INTEGER NOT NULL)",
    f"INSERT INTO statebound_schema VALUES ({VERSION})",
    REVISIONS_TABLE,
    TEXTS_TABLE,
    # `transaction.Row` describes the columns.
    """CREATE TABLE statebound_runs (
        run_id TEXT PRIMARY KEY,
        machine TEXT NOT NULL,
        incarnation INTEGER NOT NULL,
        seq BIGINT NOT NULL,
        spec TEXT NOT NULL,
        status TEXT NOT NULL,
        kind TEXT NOT NULL,
        updated_at DOUBLE PRECISION NOT NULL,
        upgraded_seq BIGINT NOT NULL,
        scheduled_spec TEXT NOT NULL,
        worker TEXT,
        lease_until DOUBLE PRECISION NOT NULL,
        queued_for TEXT NOT NULL,
        queued_at DOUBLE PRECISION NOT NULL,
        wake_at DOUBLE PRECISION,
        entered_seq BIGINT NOT NULL,
        last_relevant_seq BIGINT NOT NULL,
        last_invalidating_seq BIGINT NOT NULL,
        decided_seq BIGINT NOT NULL,
        not_before DOUBLE PRECISION NOT NULL,
        failure_count INTEGER NOT NULL,
        refusal TEXT,
        stalled TEXT,
        timers TEXT NOT NULL,
        state TEXT NOT NULL,
        version BIGINT NOT NULL
    )""",
    "CREATE INDEX statebound_due ON statebound_runs (machine, wake_at) WHERE wake_at IS NOT NULL",
    *REVISION_INDEXES,
    *CHILDREN_STATEMENTS,
    *WORKER_STATEMENTS,
    # The first record is the run's creation or import. It has no event; its args are the params.
    """CREATE TABLE statebound_journal (
        run_id TEXT NOT NULL,
        seq BIGINT NOT NULL,
        at DOUBLE PRECISION NOT NULL,
        event TEXT NOT NULL,
        args TEXT NOT NULL,
        sender TEXT NOT NULL,
        actor TEXT,
        key TEXT,
        spec TEXT NOT NULL,
        status TEXT NOT NULL,
        effects TEXT NOT NULL,
        PRIMARY KEY (run_id, seq)
    ) {clustered}""",
    "CREATE UNIQUE INDEX statebound_keys ON statebound_journal (run_id, key) WHERE key IS NOT NULL",
    """CREATE TABLE statebound_logs (
        run_id TEXT NOT NULL,
        field TEXT NOT NULL,
        entry_index BIGINT NOT NULL,
        entry TEXT NOT NULL,
        PRIMARY KEY (run_id, field, entry_index)
    ) {clustered}""",
    # The outbox: unfinished effects only. `lease_until` is 0 except during a handover.
    """CREATE TABLE statebound_effects (
        run_id TEXT NOT NULL,
        id TEXT NOT NULL,
        name TEXT NOT NULL,
        args TEXT NOT NULL,
        spec TEXT NOT NULL,
        seq BIGINT NOT NULL,
        phase TEXT NOT NULL,
        attempts INTEGER NOT NULL,
        since DOUBLE PRECISION NOT NULL,
        note TEXT,
        lease_until DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (run_id, id)
    ) {clustered}""",
    """CREATE TABLE statebound_evidence (
        run_id TEXT NOT NULL,
        entry_index BIGINT NOT NULL,
        seq BIGINT NOT NULL,
        at DOUBLE PRECISION NOT NULL,
        kind TEXT NOT NULL,
        key TEXT,
        detail TEXT NOT NULL,
        PRIMARY KEY (run_id, entry_index)
    )""",
    "CREATE INDEX statebound_late_keys ON statebound_evidence (run_id, key) WHERE key IS NOT NULL",
)
