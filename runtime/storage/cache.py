"""The parsed rows of the runs that were stored or read last."""

from .transaction import StoredRun

MAX_BYTES = 32 * 2**20
"""Of the states' JSON. The last state is kept whatever its size."""
_ENTRY_BYTES = 4096
_TICKET_BYTES = 256


class RunCache:
    """Threads may share it. It has no lock, which a fork could leave acquired."""

    def __init__(self, fallback: RunCache | None = None) -> None:
        """What this cache lacks is looked up in `fallback`."""
        self._entries: dict[str, tuple[StoredRun, int]] = {}
        self._fallback = fallback
        self._added_bytes = 0

    def get_run(self, run_id: str) -> StoredRun | None:
        if entry := self._entries.get(run_id):
            return entry[0]
        return self._fallback.get_run(run_id) if self._fallback else None

    def put_run(self, run_id: str, stored: StoredRun) -> None:
        """Call it only after a commit, because a later read extends the cached logs."""
        snapshot = stored.snapshot
        size = _ENTRY_BYTES + 2 * len(snapshot.text) + snapshot.log_bytes  # `parts` is a copy
        if snapshot.ticket_log:
            size += _TICKET_BYTES * len(snapshot.ticket_log.tickets)
        old_entry = self._entries.pop(run_id, None)
        self._entries[run_id] = stored, size
        self._added_bytes += size - old_entry[1] if old_entry else size
        if self._added_bytes > MAX_BYTES // 4:
            self._evict_oldest()

    def remove_run(self, run_id: str) -> None:
        self._entries.pop(run_id, None)

    def copy_to_fallback(self) -> None:
        if self._fallback:
            for run_id, (stored, _) in self._entries.items():
                self._fallback.put_run(run_id, stored)

    def _evict_oldest(self) -> None:
        """Counts the entries again, so that an update lost between threads does not add up."""
        self._added_bytes, entries = 0, [*self._entries.copy().items()]
        total = sum(size for _, (_, size) in entries)
        for run_id, (_, size) in entries[:-1]:
            if total <= MAX_BYTES * 3 // 4:
                break
            self._entries.pop(run_id, None)
            total -= size
