"""Reads and writes one run's rows in the journal, the evidence, the logs and the outbox."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Literal

from ..encoding import decode_json, encode_valid_json
from ..errors import UnreadableRun
from ..policy.run import NewEvidence
from ..records import Evidence, Record, Unfinished
from .database import Database

MAX_SEQ = 2**62
MAX_INLINE_LENGTH = 400
"""For the values of one row in a clustered table. From about 480 bytes, a row takes a page."""
EFFECT_COLUMNS = "lease_until, id, name, args, spec, seq, phase, attempts, since, note"
EFFECT_ORDER = "seq, length(id), id"


def parse_effects(
    rows: Iterable[Sequence[Any]], now: float
) -> tuple[dict[str, Unfinished], dict[str, float]]:
    effects, leases = {}, {}
    for lease_until, effect_id, name, args, *columns in rows:
        effects[effect_id] = Unfinished(effect_id, name, decode_json(args), *columns)
        if lease_until > now:
            leases[effect_id] = lease_until
    return effects, leases


@dataclass(slots=True)
class RunTables:
    """Use it inside a transaction. It implements `policy.requests.History`."""

    db: Database
    run_id: str

    def list_records(self, first_seq: int, last_seq: int = MAX_SEQ) -> list[Record]:
        return self._select_records("seq BETWEEN ? AND ? ORDER BY seq", first_seq, last_seq)

    def find_record_by_key(self, key: str) -> Record | None:
        return next(iter(self._select_records("key = ?", key)), None)

    def was_emitted(self, effect_id: str) -> bool:
        seq = effect_id.removeprefix(f"{self.run_id}:").partition(":")[0]
        if not (seq.isdecimal() and len(seq) < len(str(MAX_SEQ))):
            return False
        records = self.list_records(int(seq), int(seq))
        return any(effect["id"] == effect_id for record in records for effect in record.effects)

    def shorten_text(self, text: str) -> str:
        """Return what to store for the JSON `text` in a row that is above `MAX_INLINE_LENGTH`.

        That is a reference to a row of `statebound_texts`, whose pages SQLite fills.
        """
        if not self.db.clustered or len(text) < 64:
            return text
        key = (self.run_id, f"#{sha256(text.encode()).hexdigest()[:32]}")
        self.db.execute(
            "INSERT INTO statebound_texts SELECT ?, ?, ? WHERE NOT EXISTS"
            " (SELECT 1 FROM statebound_texts WHERE run_id = ? AND reference = ?)",
            (*key, text, *key),
        )
        return key[1]

    def list_evidence(self) -> list[Evidence]:
        return self._select_evidence("TRUE")

    def find_evidence_by_key(self, key: str, kind: str = "late") -> dict[str, Any] | None:
        evidence = self._select_evidence("key = ? AND kind = ?", key, kind)
        return evidence[0].detail if evidence else None

    def find_archived_state(self, seq: int, kind: Literal["upgraded", "imported"]) -> Any:
        evidence = self._select_evidence("seq = ? AND kind = ?", seq, kind)
        return evidence[0].detail["state"] if evidence else None

    def is_key_stored(self, key: str) -> bool:
        return bool(self.find_record_by_key(key) or self.find_evidence_by_key(key))

    def append_evidence(self, evidence: NewEvidence, now: float) -> None:
        self.db.execute(
            "INSERT INTO statebound_evidence (run_id, entry_index, seq, kind, key, detail, at)"
            " SELECT ?, coalesce(max(entry_index), 0) + 1, ?, ?, ?, ?, ?"
            " FROM statebound_evidence WHERE run_id = ?",
            (self.run_id, *evidence, now, self.run_id),
        )

    def read_log(self, field: str, start: int, stop: int) -> str:
        """The entries from `start` to the end of the log, which must be `stop`, as a JSON array."""
        rows = self.db.execute(
            "SELECT entry FROM statebound_logs"
            " WHERE run_id = ? AND field = ? AND entry_index >= ? ORDER BY entry_index",
            (self.run_id, field, start),
        ).fetchall()
        if (row_count := start + len(rows)) != stop:
            raise ValueError(f"the log {field} has {row_count} rows, not {stop}")
        return f"[{','.join(self._resolve_text(entry) for (entry,) in rows)}]"

    def read_effects(self, now: float) -> tuple[dict[str, Unfinished], dict[str, float]]:
        """The unfinished effects, oldest first, and the unexpired leases on single effects."""
        query = f"SELECT {EFFECT_COLUMNS} FROM statebound_effects WHERE run_id = ?"
        rows = self.db.execute(f"{query} ORDER BY {EFFECT_ORDER}", (self.run_id,))
        return parse_effects(rows, now)

    def insert_effect(self, effect: Unfinished) -> None:
        request = (effect.id, effect.name, encode_valid_json(effect.args), effect.spec, effect.seq)
        self.db.write(
            "INSERT INTO statebound_effects"
            " (run_id, id, name, args, spec, seq, phase, attempts, since, note, lease_until)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
            (self.run_id, *request, effect.phase, effect.attempts, effect.since, effect.note),
        )

    def update_effect(self, effect: Unfinished, lease_until: float = 0) -> None:
        values = (effect.phase, effect.attempts, effect.since, effect.note, lease_until)
        self.db.write(
            "UPDATE statebound_effects SET phase = ?, attempts = ?, since = ?, note = ?,"
            " lease_until = ? WHERE run_id = ? AND id = ?",
            (*values, self.run_id, effect.id),
        )

    def delete_effect(self, effect_id: str) -> None:
        statement = "DELETE FROM statebound_effects WHERE run_id = ? AND id = ?"
        self.db.write(statement, (self.run_id, effect_id))

    def _resolve_text(self, text: str) -> str:
        if not text.startswith("#"):
            return text
        query = "SELECT content FROM statebound_texts WHERE run_id = ? AND reference = ?"
        if (row := self.db.execute(query, (self.run_id, text)).fetchone()) is None:
            raise UnreadableRun(f"the run {self.run_id!r} lacks its stored text {text}")
        return str(row[0])

    def _select_records(self, condition: str, *values: object) -> list[Record]:
        rows = self.db.execute(
            "SELECT seq, at, event, args, sender, actor, key, spec, status, effects"
            f" FROM statebound_journal WHERE run_id = ? AND {condition}",
            (self.run_id, *values),
        ).fetchall()

        def decode_text(text: str) -> Any:
            return decode_json(self._resolve_text(text))

        return [
            Record(
                seq, at, event, decode_text(args), by, actor, key, spec, status, decode_text(out)
            )
            for seq, at, event, args, by, actor, key, spec, status, out in rows
        ]

    def _select_evidence(self, condition: str, *values: object) -> list[Evidence]:
        # Sorted here: ORDER BY would make SQLite prefer the primary key to the index of keys.
        rows = self.db.execute(
            "SELECT entry_index, seq, at, kind, detail FROM statebound_evidence"
            f" WHERE run_id = ? AND {condition}",
            (self.run_id, *values),
        )
        return [
            Evidence(seq, at, kind, decode_json(text)) for _, seq, at, kind, text in sorted(rows)
        ]
