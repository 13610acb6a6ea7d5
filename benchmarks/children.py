"""The cost of a parent with 1,000 open children, beside one with 100.

The parent starts all its children before any of them works. One loop then runs the tree to its end.
Pass a PostgreSQL URL of an empty database to measure that instead of SQLite.
"""

import sys
import tempfile
import time
from pathlib import Path
from types import ModuleType
from typing import Any

from statebound.codegen import generate
from statebound.language import loads
from statebound.runtime import Loop, Store

SIZES = (100, 1000)
MAX_RATIO = 15
ROUNDS = 3

PARENT = """
format: 1
machine: parent
params: {max_tokens: {type: int, min: 1}, child_count: {type: int, min: 1}}
fields: {started: int, answers: log, is_closing: bool}
budgets: {tokens: {limit: max_tokens, unit: token, source: the children, reconcile: receipt}}
initial: delegating
statuses: {delegating: active, done: terminal}
effects:
  run_child:
    args: {max_tokens: {type: int, min: 1}}
    reserve: {tokens: args.max_tokens}
    child: {spec: child.yaml, cancel: {when: is_closing, send: revoke}}
events:
  delegate:
    when: started < child_count
    set: {started: started + 1}
    emit: {run_child: {max_tokens: 10}}
  child_ended: {by: child, settles: run_child, args: {answer: data}, append: {answers: args.answer}}
  close: {by: world, set: {is_closing: true}}
stop:
  finished: {when: run_child.open == 0 and (started == child_count or tokens.exhausted), to: done}
"""
CHILD = b"""
format: 1
machine: child
params: {max_tokens: {type: int, min: 1}}
fields: {answer: data}
budgets: {tokens: {limit: max_tokens, unit: token, source: accepted calls, reconcile: exact}}
initial: working
statuses: {working: active, done: terminal, stopped: terminal}
events:
  finish: {args: {answer: data}, spend: {tokens: 1}, to: done, set: {answer: args.answer}}
  revoke: {by: world, to: stopped}
stop: {out_of_tokens: {when: tokens.exhausted, to: stopped}}
"""


def generate_modules() -> dict[str, Any]:
    modules = {}
    for source in generate([loads(PARENT, "parent.yaml", lambda _: CHILD)]).values():
        module = ModuleType("generated")
        exec(source, vars(module))
        modules[module.MACHINE] = module
    return modules


def measure_tree(store: Store, run_id: str, size: int, must_cancel: bool) -> tuple[float, float]:
    """The CPU and wall seconds from the parent's creation to its end."""
    decide = {"parent": lambda *_: None, "child": lambda *_: ("finish", {"answer": "ok"})}
    loop = Loop(store, decide=decide, may_send=["finish"])
    cpu_start, wall_start = time.process_time(), time.perf_counter()
    store.create(store.machines["parent"], run_id, max_tokens=10 * size + 1, child_count=size)
    for _ in range(size):
        state = store.send(run_id, "delegate", by="loop")
    assert len(state.open_tickets) == size
    if must_cancel:
        store.send(run_id, "close", by="world")
    state = loop.run(run_id)
    assert (len(state.answers), state.tokens.used) == (size, 0 if must_cancel else size)
    return time.process_time() - cpu_start, time.perf_counter() - wall_start


def main(location: str | Path) -> None:
    print("| the children | clock | 100 children | 1,000 children | ratio | target | met |")
    print("|---|---|---|---|---|---|---|")
    with Store(location, generate_modules().values()) as store:
        for label, must_cancel in [("finish", False), ("are cancelled", True)]:
            times: dict[int, list[tuple[float, float]]] = {size: [] for size in SIZES}
            for index in range(ROUNDS):
                for size in SIZES:
                    run_id = f"{label} {size} {index}"
                    times[size].append(measure_tree(store, run_id, size, must_cancel))
            for index, clock in enumerate(["CPU", "wall"]):
                small, large = (min(each[index] for each in times[size]) for size in SIZES)
                ratio = large / small
                cells = [label, clock, f"{small:.2f} s", f"{large:.2f} s", f"{ratio:.1f}"]
                cells += [f"at most {MAX_RATIO}", "yes" if ratio <= MAX_RATIO else "NO"]
                print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(sys.argv[1] if sys.argv[1:] else Path(directory) / "runs.db")
