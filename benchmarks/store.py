"""The cost of a durable step, beside a bare SQLite transaction and LangGraph's checkpointer.

Needs `langgraph` and `langgraph-checkpoint-sqlite`, and `strace` to count syncs. The files go in
the directory for temporary files: set TMPDIR to a real disk, where a sync has a cost.
"""

import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import batched, count, cycle
from pathlib import Path
from random import Random
from typing import Any, TypedDict

from statebound.runtime import Loop, Store

sys.path.insert(0, str(Path(__file__).parents[1] / "generated"))
import agent_loop
import card

BATCH_SIZE = 150
ROUNDS = 25
LONG_RUN_LENGTH = 10_000
LARGE_STORE_SIZE = 100_000
NO_LIMIT = 10**9
CYCLE_EVENTS = ["claim", "submit", "reject"]
RECEIPT = {"receipt": {"provider": "example", "id": "r-0123456789", "tokens": 812, "ok": True}}

Batch = Callable[[], object]
"""Takes BATCH_SIZE steps."""


def repeat_step(step: Callable[[], object]) -> Batch:
    return lambda: [step() for _ in range(BATCH_SIZE)]


def make_bare_batch(path: Path) -> Batch:
    """The cheapest durable step: one row rewritten, in WAL mode, fully synced."""
    db = sqlite3.connect(path, isolation_level=None)
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
        "CREATE TABLE runs (id TEXT PRIMARY KEY, state TEXT); INSERT INTO runs VALUES ('c', '')"
    )
    counter = count()

    def take_step() -> None:
        db.execute("BEGIN IMMEDIATE")
        db.execute("UPDATE runs SET state = ? WHERE id = 'c'", (f"{next(counter):500}",))
        db.execute("COMMIT")

    return repeat_step(take_step)


def create_card(store: Store, run_id: str) -> None:
    store.create(card, run_id, rework_max_rounds=NO_LIMIT)
    store.send(run_id, "assign", by="loop")


def make_card_batch(store: Store) -> Batch:
    create_card(store, "c")
    events = cycle(CYCLE_EVENTS)
    return repeat_step(lambda: store.send("c", next(events), by="loop"))


def make_loop_batch(store: Store) -> Batch:
    """The same cycles, each step proposed by `decide`, until the card parks."""
    moves = dict(zip(["todo", "in_progress", "in_review"], CYCLE_EVENTS, strict=True))
    loop = Loop(
        store,
        decide=lambda state, _: (moves[state.status] if state.owned else "assign", {}),
        may_send=["assign", *CYCLE_EVENTS],
        execute=dict.fromkeys(card.EFFECTS, lambda _: None),
    )
    counter = count()

    def run_batch() -> None:
        run_id = f"c{next(counter)}"
        store.create(card, run_id, rework_max_rounds=BATCH_SIZE // len(CYCLE_EVENTS))
        assert loop.run(run_id).seq == BATCH_SIZE + 1

    return run_batch


def make_log_batch(store: Store, length: int) -> Batch:
    """Appends to a log that has `length` entries. At 0, each batch has a new run."""
    counter = count()
    store.create(agent_loop, "long")
    for _ in range(length):
        store.send("long", "late_receipt", RECEIPT, by="world")

    def run_batch() -> None:
        run_id = "long" if length else store.create(agent_loop, f"a{next(counter)}").run_id
        for _ in range(BATCH_SIZE):
            store.send(run_id, "late_receipt", RECEIPT, by="world")

    return run_batch


def make_large_param_batch(store: Store) -> Batch:
    """As a new run's `make_log_batch`, with a `data` param and a text param of 1 MB each."""
    constraints = [{"path": f"src/{index:020}.py", "size": index} for index in range(20_000)]
    store.create(agent_loop, "a", constraints=constraints, objective="x" * 10**6)
    return repeat_step(lambda: store.send("a", "late_receipt", RECEIPT, by="world"))


def make_transaction_batch(store: Store) -> Batch:
    """A step is a transaction that moves two cards."""
    run_ids, events = ["a", "b"], cycle(CYCLE_EVENTS)
    for run_id in run_ids:
        create_card(store, run_id)

    def take_step() -> None:
        event = next(events)
        with store.transaction(run_ids=run_ids) as transaction:
            for run_id in run_ids:
                transaction.send(run_id, event, by="loop")

    return repeat_step(take_step)


def measure_entry_bytes(path: Path, length: int) -> float:
    """The file's bytes for each step that appends a text of `length` to a log."""
    with Store(path, [agent_loop]) as store, store.transaction() as transaction:
        transaction.create(agent_loop, "a")
        for index in range(2000):
            transaction.send("a", "artifact_saved", {"artifact": f"{index:{length}}"}, by="world")
    return path.stat().st_size / 2000


def make_random_access_batch(store: Store, size: int, active_count: int) -> Batch:
    """Steps of `active_count` runs, picked at random, in a store of `size`."""
    for indexes in batched(range(size), 1000, strict=False):
        with store.transaction() as transaction:
            for index in indexes:
                transaction.create(card, f"card-{index}")
    random = Random(0)
    ids = [f"card-{index}" for index in random.sample(range(size), active_count)]
    return repeat_step(lambda: store.send(random.choice(ids), "comment", by="world"))


def make_langgraph_batch(path: Path) -> Batch:
    """The card's cycle as a graph, which waits for each step's checkpoint as our store does."""
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, START, StateGraph

    class Card(TypedDict):
        status: str
        delivery_round: int

    graph = StateGraph(Card)
    graph.add_node("claim", lambda _: {"status": "in_progress"})
    graph.add_node("submit", lambda _: {"status": "in_review"})
    graph.add_node(
        "reject", lambda s: {"status": "todo", "delivery_round": s["delivery_round"] + 1}
    )
    for source, target in zip([START, *CYCLE_EVENTS], CYCLE_EVENTS, strict=False):
        graph.add_edge(source, target)
    cycle_count = BATCH_SIZE // len(CYCLE_EVENTS)
    graph.add_conditional_edges(
        "reject", lambda s: "claim" if s["delivery_round"] < cycle_count else END
    )
    db = sqlite3.connect(path, check_same_thread=False)
    db.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
    app = graph.compile(checkpointer=SqliteSaver(db))
    counter = count()

    def run_batch() -> None:
        config: Any = {
            "configurable": {"thread_id": f"c{next(counter)}"},
            "recursion_limit": NO_LIMIT,
        }
        end = app.invoke({"status": "todo", "delivery_round": 0}, config, durability="sync")
        assert end["delivery_round"] == cycle_count

    return run_batch


def count_syncs_per_event(directory: Path) -> float:
    """Counted by strace, as the difference between a longer and a shorter run."""
    counts = []
    for batches in (1, 11):
        log = directory / f"syncs{batches}"
        trace = ["strace", "-f", "-qq", "-e", "trace=fsync,fdatasync", "-o", str(log)]
        subprocess.run([*trace, sys.executable, __file__, f"{log}.db", str(batches)], check=True)
        counts.append(log.read_text().count("sync("))
    return (counts[1] - counts[0]) / (10 * BATCH_SIZE)


def measure_batches(batches: dict[str, Batch]) -> dict[str, float]:
    """The median microseconds of a step. They take turns, so that a busy machine slows them all."""
    times: dict[str, list[float]] = {name: [] for name in batches}
    for _ in range(ROUNDS):
        for name, run_batch in batches.items():
            started_at = time.perf_counter()
            run_batch()
            times[name].append((time.perf_counter() - started_at) / BATCH_SIZE * 1e6)
    return {name: statistics.median(each) for name, each in times.items()}


def main(directory: Path) -> None:
    def open_store(name: str) -> Store:
        return Store(directory / f"{name}.db", [card, agent_loop])

    microseconds = measure_batches(
        {
            "bare": make_bare_batch(directory / "bare.db"),
            "card": make_card_batch(open_store("card")),
            "short": make_log_batch(open_store("short"), 0),
            "long": make_log_batch(open_store("long"), LONG_RUN_LENGTH),
            "param": make_large_param_batch(open_store("param")),
            "two": make_transaction_batch(open_store("two")),
            "few": make_random_access_batch(open_store("few"), 100, 100),
            "many": make_random_access_batch(open_store("many"), LARGE_STORE_SIZE, 100),
            "cold": make_random_access_batch(
                open_store("cold"), LARGE_STORE_SIZE, LARGE_STORE_SIZE
            ),
            "loop": make_loop_batch(open_store("loop")),
            "langgraph": make_langgraph_batch(directory / "langgraph.db"),
        }
    )
    print("| step | time | beside | time | ratio | target | met |")
    print("|---|---|---|---|---|---|---|")
    # "The same" is taken to mean within a quarter.
    for label, subject, baseline_label, baseline, max_ratio in [
        ("`send`, card", "card", "a bare transaction", "bare", 1.5),
        ("`send`, agent loop, appending to a log", "short", "a bare transaction", "bare", 1.5),
        ("`send`, card", "card", "LangGraph", "langgraph", 1 / 3),
        ("`Loop.run`, card", "loop", "LangGraph", "langgraph", 1 / 3),
        (f"after {LONG_RUN_LENGTH:,} steps and log entries", "long", "a new run", "short", 1.25),
        ("with params of 2 MB", "param", "a new run", "short", 1.25),
        ("a transaction on two cards", "two", "a bare transaction", "bare", 2.5),
        (f"100 live runs of {LARGE_STORE_SIZE:,}", "many", "100 of 100", "few", 1.25),
        (f"any of {LARGE_STORE_SIZE:,} runs, read afresh", "cold", "100 of 100", "few", 1.25),
    ]:
        ratio = microseconds[subject] / microseconds[baseline]
        cells = [label, f"{microseconds[subject]:,.0f} µs", baseline_label]
        cells += [f"{microseconds[baseline]:,.0f} µs", f"{ratio:.2f}", f"at most {max_ratio:.2f}"]
        print(f"| {' | '.join(cells)} | {'yes' if ratio <= max_ratio else 'NO'} |")
    print()
    for length in (100, 600, 5000):
        size = measure_entry_bytes(directory / f"entries{length}.db", length)
        print(f"A log entry of {length:,} bytes, with its journal record, takes {size:,.0f} bytes.")
    if shutil.which("strace"):
        print(
            f"\nSyncs per event, with SQLite's checkpoints: {count_syncs_per_event(directory):.3f}"
        )
    else:
        print("\nSyncs per event: not counted, because strace is not installed.")


if __name__ == "__main__":
    if sys.argv[1:]:  # under strace
        traced = make_card_batch(Store(sys.argv[1], [card]))
        for _ in range(int(sys.argv[2])):
            traced()
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(Path(temporary))
