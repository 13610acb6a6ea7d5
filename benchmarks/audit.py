"""`statebound audit` on a million lines of interleaved runs, beside `json.loads` of those lines."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

ROOT = Path(__file__).parents[1]
RUN_COUNT = 1_000
RECEIPT = {"id": "receipt-1"}
# For each spec: the params, the first lines of a run, and the lines that then repeat.
WORKLOADS = {
    "card": (
        {"rework_max_rounds": 10**6},
        [("assign", {}, "todo")],
        [("claim", {}, "in_progress"), ("submit", {}, "in_review"), ("reject", {}, "todo")],
    ),
    "agent_loop": (
        {"max_steps": 10**6, "max_tokens": 10**9, "max_cost": 10**9},
        [],
        [
            ("think", {"tokens": 900, "cost": 30}, "running"),
            (
                "model_answered",
                {"tokens": 500, "cost": 20, "answer": "read", "receipt": RECEIPT},
                "running",
            ),
            ("start_read", {"call": {"path": "a.py"}}, "running"),
            ("tool_returned", {"advanced": True, "result": "text", "receipt": RECEIPT}, "running"),
        ],
    ),
}


def generate_run(run_id, params, first_lines, repeated_lines):
    extra = {"params": params}
    for lines in (first_lines, cycle(repeated_lines)):
        for event, args, status in lines:
            record = {"run_id": run_id, "event": event, "status": status}
            yield json.dumps(record | ({"args": args} if args else {}) | extra) + "\n"
            extra = {}


def measure_audit(name, line_count):
    rng = random.Random(0)
    runs = [generate_run(f"run-{index}", *WORKLOADS[name]) for index in range(RUN_COUNT)]
    with tempfile.NamedTemporaryFile("w+", suffix=".jsonl") as log:
        log.writelines(islice(iter(lambda: next(rng.choice(runs)), None), line_count))
        log.seek(0)
        start = time.process_time()
        for line in log:
            json.loads(line)
        parsing = time.process_time() - start
        command = ["statebound", "audit", ROOT / f"spec/{name}.yaml", log.name]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    seconds = usage.ru_utime + usage.ru_stime
    figures = f"{seconds:.1f} | {parsing:.2f} | {seconds / parsing:.1f}"
    print(f"| {name} | {line_count:,} | {figures} | {usage.ru_maxrss / 1024:.0f} |")


if __name__ == "__main__":
    print("| spec | lines | audit, s | parsing, s | ratio | MB |\n|---|---|---|---|---|---|")
    for name in WORKLOADS:
        for line_count in map(int, sys.argv[1:] or (100_000, 1_000_000)):
            measure_audit(name, line_count)
