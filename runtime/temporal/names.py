"""The names that statebound uses in a Temporal namespace. Stored runs depend on them."""

RUN_WORKFLOW = "statebound.run"
ARCHIVE_WORKFLOW = "statebound.archive"
REVISIONS_WORKFLOW = "statebound.revisions"
RECORD_ACTIVITY = "statebound.record"
MESSAGE = "statebound.message"
"""The name of both the Update and the Signal."""
RUN_ID_PREFIX = "statebound/run/"
DECIDE = "decide"
"""The key of the call of `decide`. The key of a handler's call is its effect's id."""
CALL_KINDS = (DECIDE, "effect")


def get_call_kind(key: str) -> str:
    return CALL_KINDS[key != DECIDE]


def build_task_queue(machine_name: str, digest: str, call_kind: str | None = None) -> str:
    """The queue of a revision's workflow tasks, or of its activities of `call_kind`."""
    return f"statebound/{machine_name}/{digest}" + (f"/{call_kind}" if call_kind else "")


def build_archive_id(incarnation: str, index: int) -> str:
    return f"statebound/archive/{incarnation}/{index}"
