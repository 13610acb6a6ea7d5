"""A run as plain JSON, and the changes to it that a workflow records in its history.

Applying a change needs no generated module and no policy. So any process can replay or read any
run, and neither a new revision of a spec nor a new statebound can replay into a different state.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from zlib import crc32

from ..encoding import decode_json, encode_json
from ..errors import UnreadableRun
from ..machine import Machine, list_budgets
from ..policy.run import Run
from ..policy.snapshots import Snapshot, load_snapshot, restore_stored_form
from ..policy.timers import Timers
from ..records import Evidence, Record, Unfinished
from .payloads import Message, check_step

type Entry = list[Any]
"""["step", at, spec, *Step], ["evidence", at, *NewEvidence] or ["child", run_id]."""
type Logs = Mapping[str, list[Any]]
"""By name: the index of the first entry that is kept, and the entries from there on."""

FORMAT_VERSION = 1
_MAX_SEGMENT_BYTES = 128_000
_MAX_MESSAGE_IDS = 2_000
_MAX_ARCHIVED_KEYS_BYTES = 16_000
_KEY_INDEXES = {"step": 8, "evidence": 4}
_TICKETS_LOG = "_open"
_MAPPINGS = ("counters", "effects", "calls", "links")
_COUNTERS = (
    "entered_seq",
    "last_relevant_seq",
    "last_invalidating_seq",
    "decided_seq",
    "not_before",
    "failure_count",
    "refusal",
    "stalled",
)


@dataclass
class Ledger:
    """The values of its attributes are replaced and never mutated."""

    run_id: str
    machine: str
    revision: str
    """The digest of the only revision that may step the run. It selects the task queues."""
    incarnation: str
    """Tells the run from a deleted one with the same id."""
    parent: Message | None = None
    format: int = FORMAT_VERSION
    version: int = 0
    """The number of changes."""

    spec: str = ""
    """The digest of the revision that took the last step."""
    upgraded_seq: int = 0
    """The last step that changed `spec`. It rewrote the logs."""
    text: str = ""
    logs: Logs = field(default_factory=dict)
    summary: Message = field(default_factory=dict)
    """The fields of `Summary` that change."""
    timers: list[Any] = field(default_factory=list)
    counters: Message = field(default_factory=dict)
    effects: Message = field(default_factory=dict)

    wake_at: float | None = None
    is_at_rest: bool = False
    options: Message | None = None
    """Those of the loop that last claimed a call."""
    offers: list[str] = field(default_factory=list)
    """The keys of the calls that can start."""
    calls: Message = field(default_factory=dict)
    """The claimed calls that have not been reported, by the claim's id."""
    links: Message = field(default_factory=dict)
    """The children whose results have not been accepted, by effect id."""
    is_cancelled: bool = False
    has_reported: bool = False
    deferred: list[Message] = field(default_factory=list)
    """Signals that reached a worker which could not load the run."""

    segment: list[Entry] = field(default_factory=list)
    """The journal and the evidence since the last archive."""
    segment_bytes: int = 0
    archive_count: int = 0
    archived_keys: list[str] = field(default_factory=list)
    """For each of the last archives, the concatenated hashes of its idempotency keys."""
    message_ids: list[str] = field(default_factory=list)
    """Of the last messages applied. Temporal forgets an Update's id at continue-as-new."""

    def apply_change(self, change: Message) -> Ledger:
        ledger = replace(self, **change["set"], version=self.version + 1)
        for name, items in change["merge"].items():
            merged = getattr(self, name) | items
            setattr(ledger, name, {k: v for k, v in merged.items() if v is not None})
        if "log_entries" in change:
            logs = self.logs if ledger.spec == self.spec else {}
            ledger.logs = _extend_logs(logs, change["log_entries"], change["first_ticket_index"])
        is_archived = ledger.archive_count > self.archive_count
        ledger.segment = [] if is_archived else self.segment + change["entries"]
        ledger.message_ids = (self.message_ids + change["message_ids"])[-_MAX_MESSAGE_IDS:]
        return ledger

    def load_run(self, machine: Machine, now: float, cached: Snapshot | None = None) -> Run:
        """Raises `UnreadableRun`."""
        if cached is None or cached.text != self.text:
            cached = parse_snapshot(machine, self.run_id, self.text, self.logs)
        timers = Timers(*self.timers)
        if self.spec != machine.DIGEST:
            # An alarm that this revision adds has been armed at least since the last step.
            timers = timers.apply_step(
                machine, None, cached.state, None, self.summary["updated_at"]
            )
        run = Run(machine, cached, timers, now, now, **self.counters, check_step=check_step)
        run.effects = {effect.id: effect for effect in self.list_effects()}
        return run

    def may_have_archived(self, key: str, first_index: int) -> bool:
        """False if no archive from `first_index` on has `key`."""
        skipped_count = first_index - (self.archive_count - len(self.archived_keys))
        return skipped_count < 0 or _hash_key(key) in "".join(self.archived_keys[skipped_count:])

    def list_effects(self) -> list[Unfinished]:
        return [Unfinished(**fields) for fields in self.effects.values()]


def create_ledger(run: Run, incarnation: str, parent: Message | None = None) -> Ledger:
    """The ledger of a new or imported run. Raises the machine's `Refused` if it is too large."""
    try:
        check_step(run, run.snapshot, run.new_steps[0])
    except ValueError as error:
        raise run.machine.Refused("bad_argument", str(error)) from None
    empty = Ledger(run.state.run_id, run.machine.MACHINE, run.machine.DIGEST, incarnation, parent)
    ledger = replace(empty, links=link_children(run, {}))
    return empty.apply_change(build_change(empty, ledger, run, [], can_archive=False))


def link_children(run: Run, links: Message) -> Message:
    """Add `run.new_children` to `links`, mark those to cancel, and clear both in `run`."""
    links = links | {
        effect["id"]: {"seq": seq, "name": effect["name"], "unstarted": effect}
        for seq, effect in run.new_children
    }
    if run.cancel_seqs:
        names = {ticket.effect.id: ticket.effect.name for ticket in run.state.open_tickets}
        for effect_id, link in links.items():
            if "cancel" not in link and link["seq"] <= run.cancel_seqs.get(
                names.get(effect_id, ""), -1
            ):
                links[effect_id] = link | {"cancel": "due", "name": names[effect_id]}
    run.new_children, run.cancel_seqs = (), {}
    return links


def build_change(
    old: Ledger, new: Ledger, run: Run | None, entries: list[Entry], can_archive: bool = True
) -> Message:
    """The change from `old` to `new`, into which the unsaved changes of `run` are written."""
    change: Message = {"set": {}, "merge": {}, "message_ids": []}
    if run is not None:
        entries = _store_run(old, new, run) + entries
        if run.new_steps:
            ticket_log, sizes = run.snapshot.ticket_log, run.snapshot.log_sizes
            first_index = ticket_log.first_index if ticket_log else sizes.get(_TICKETS_LOG, 0)
            change |= {"log_entries": run.new_log_entries, "first_ticket_index": first_index}
    new.segment_bytes += len(encode_json(entries)) if entries else 0
    if new.segment_bytes > _MAX_SEGMENT_BYTES and can_archive:
        new.segment_bytes, new.archive_count = 0, old.archive_count + 1
        new.archived_keys = _extend_archived_keys(old.archived_keys, old.segment + entries)
    for name, value in vars(new).items():
        if value is (old_value := getattr(old, name)) or value == old_value:
            continue
        if name in _MAPPINGS:
            items = {key: item for key, item in value.items() if old_value.get(key) != item}
            change["merge"][name] = dict.fromkeys(k for k in old_value if k not in value) | items
        else:
            change["set"][name] = value
    return change | {"entries": entries}


def parse_snapshot(
    machine: Machine, run_id: str, text: str, logs: Logs, earlier: Snapshot | None = None
) -> Snapshot:
    """`earlier` is of the same run and revision. The log entries that it holds are not parsed."""
    try:
        return load_snapshot(machine, text, lambda *span: _read_log(logs, *span), earlier)
    except (ValueError, LookupError) as error:
        raise UnreadableRun(f"the run {run_id!r} cannot be loaded: {error}") from None


def list_records(entries: Iterable[Entry]) -> list[Record]:
    steps = (entry[1:] for entry in entries if entry[0] == "step")
    return [
        Record(
            seq, at, event, decode_json(args), by, actor, key, spec, status, decode_json(effects)
        )
        for at, spec, seq, event, args, by, actor, key, status, effects in steps
    ]


def list_evidence(entries: Iterable[Entry]) -> list[Evidence]:
    items = (entry[1:] for entry in entries if entry[0] == "evidence")
    return [Evidence(seq, at, kind, decode_json(detail)) for at, seq, kind, _, detail in items]


def select_entries(entries: Iterable[Entry], key: object, effect_id: object) -> list[Entry]:
    """The entries that were stored with `key`, and the step that emitted `effect_id`."""
    parts = effect_id.rsplit(":", 2) if isinstance(effect_id, str) else []
    seq_text = parts[1] if len(parts) == 3 else None
    return [
        entry
        for entry in entries
        if (
            entry[0] == "step"
            and ((key and entry[8] == key) or (seq_text and str(entry[3]) == seq_text))
        )
        or (entry[0] == "evidence" and key and entry[4] == key)
    ]


def list_new_entries(run: Run, at: float) -> list[Entry]:
    steps = [["step", at, run.machine.DIGEST, *step] for step in run.new_steps]
    return steps + [["evidence", run.now, *evidence] for evidence in run.new_evidence]


def _hash_key(key: str) -> str:
    return f"{crc32(key.encode()):08x},"


def _extend_archived_keys(archived_keys: list[str], entries: list[Entry]) -> list[str]:
    keys = (entry[_KEY_INDEXES[entry[0]]] for entry in entries if entry[0] in _KEY_INDEXES)
    result = [*archived_keys, "".join(_hash_key(key) for key in keys if key)]
    while len(encode_json(result)) > _MAX_ARCHIVED_KEYS_BYTES:
        del result[0]
    return result


def _store_run(old: Ledger, new: Ledger, run: Run) -> list[Entry]:
    state, digest, timers = run.state, run.machine.DIGEST, run.timers
    at = max(run.now, old.summary.get("updated_at", 0))
    entries = list_new_entries(run, at)
    if run.new_steps:
        if old.spec not in ("", digest):
            new.upgraded_seq = state.seq
            old_state, _ = restore_stored_form(old.text, lambda *span: _read_log(old.logs, *span))
            detail = encode_json({"to": digest, "state": old_state})
            entries.insert(0, ["evidence", run.now, old.summary["seq"], "upgraded", None, detail])
        budgets = zip(run.machine.BUDGETS, list_budgets(state), strict=True)
        new.spec, new.text = digest, run.snapshot.text
        new.summary = {"status": state.status, "kind": run.kind, "seq": state.seq, "updated_at": at}
        new.summary |= {"reason": state.reason, "used": {name: b.used for name, b in budgets}}
    elif old.spec != digest:  # the run's own revision still needs its timers
        timers = Timers(old.timers[0], old.timers[1], {**old.timers[2], **timers.clocks})
    new.timers = [*timers]
    new.counters = {name: value for name in _COUNTERS if (value := getattr(run, name)) is not None}
    if run.changed_effect_ids:
        new.effects = {effect_id: vars(effect) for effect_id, effect in run.effects.items()}
    return entries


def _read_log(logs: Logs, name: str, start: int, stop: int) -> str:
    first_index, entries = logs[name]
    if start < first_index or stop > first_index + len(entries):
        raise LookupError(f"the log {name} lacks entries between {start} and {stop}")
    return f"[{','.join(entries[start - first_index : stop - first_index])}]"


def _extend_logs(logs: Logs, new_entries: list[Any], first_ticket_index: int) -> Logs:
    result = dict(logs)
    for name, index, text in new_entries:
        if result.get(name) is logs.get(name):
            first_index, entries = logs.get(name, (index, []))
            result[name] = [first_index, [*entries]]
        result[name][1].append(text)
    if _TICKETS_LOG in result:
        first_index, entries = result[_TICKETS_LOG]
        result[_TICKETS_LOG] = [first_ticket_index, entries[first_ticket_index - first_index :]]
    return result
