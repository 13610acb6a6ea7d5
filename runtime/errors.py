"""What the runtime raises, besides a machine's own `Refused`."""

import re

_PASSWORD = re.compile(r"(://[^:/@\s]*:).*(?=@)|(password\s*=\s*)(?:'[^']*'|[^&\s]*)", re.I)


class StoreError(Exception):
    """The operation failed. Unless this is `Unavailable`, repeating it fails again."""


class Unavailable(StoreError):
    """A transient database failure. A write may have been committed: repeat it with its key."""


class UnknownRun(StoreError, LookupError):
    """No run has this id."""


class UnreadableRun(StoreError):
    """The store's modules cannot load the run."""


class NewerRevision(UnreadableRun):
    """The run belongs to a later revision of its spec than the module. Nothing was changed."""


class RunExists(StoreError, ValueError):
    """A run with this id exists."""


class KeyReused(StoreError, ValueError):
    """The idempotency key was already used with another event, argument or sender."""


class Stalled(RuntimeError):
    """`decide` failed too many times in a row. The run is still active, and in the doctor."""


class Stopped(RuntimeError):
    """The loop has drained and takes no more work."""


def redact_passwords(text: str) -> str:
    return _PASSWORD.sub(r"\1\2***", text)
