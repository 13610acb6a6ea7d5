"""What `statebound diff` costs beside `statebound check`, for real changes to real specs.

Both run as commands, and `check` on the old spec. The figures are CPU seconds, the least of `RUNS`.
Arguments select specs by name.
"""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
COMMAND = Path(sys.executable).with_name("statebound")
RUNS = 2

# Each change is a list of replacements in the spec's text.
CHANGES = {
    "spec/card.yaml": {
        "reword a guard": [("when: recoveries < 3", "when: not recoveries >= 3")],
        "change a default": [("default: 4", "default: 6")],
        "raise a cap": [
            ("when: review_retry >= 3", "when: review_retry >= 5"),
            (
                "review_retry: {type: int, min: 0, max: 3}",
                "review_retry: {type: int, min: 0, max: 5}",
            ),
        ],
        "lower a cap": [
            ("when: route_misses >= 3", "when: route_misses >= 2"),
            (
                "route_misses: {type: int, min: 0, max: 3}",
                "route_misses: {type: int, min: 0, max: 2}",
            ),
        ],
        "add an event": [
            ("  comment: {by: world}", "  comment: {by: world}\n  label: {by: world}")
        ],
        "add a field and a guard": [
            ("  owned: bool", "  owned: bool\n  questions: {type: int, min: 0}"),
            (
                "to: awaiting}",
                "to: awaiting, when: questions < 5, set: {questions: questions + 1}}",
            ),
        ],
    },
    "spec/agent_loop.yaml": {
        "change a default": [("default: 10}", "default: 6}")],
        "tighten a guard": [
            (
                "not stopping\n    args: {call: data}",
                "not stopping and quiet\n    args: {call: data}",
            )
        ],
        "count lost writes as stalls": [
            ("set: {in_doubt: true}", "set: {in_doubt: true, stalled: stalled + 1}")
        ],
        "swap two stop rules": [
            ("  token_budget: {when: checked and tokens.exhausted, to: exhausted}\n", ""),
            (
                "  effect_budget:",
                "  token_budget: {when: checked and tokens.exhausted, to: exhausted}\n"
                "  effect_budget:",
            ),
        ],
        "cap the steps at 100": [("limit: max_steps,", "limit: 'min(max_steps, 100)',")],
        "add a reserved budget": [
            (
                "  capacity: {limit:",
                "  calls_made: {limit: 100, unit: call, source: provider, reconcile: receipt}\n"
                "  capacity: {limit:",
            ),
            ("cost: args.cost, capacity: 1}", "cost: args.cost, capacity: 1, calls_made: 1}"),
            (
                "  effect_budget:",
                "  call_budget: {when: checked and calls_made.exhausted, to: exhausted}\n"
                "  effect_budget:",
            ),
        ],
        "raise a limit": [("limit: max_writes,", "limit: max_writes + 1,")],
    },
    "spec/agent_budget.yaml": {
        "admit a call at the deadline": [("args.now < deadline", "args.now <= deadline")],
        "keep top-ups across windows": [("      extra_tokens: 0\n", "")],
    },
    "spec/supervisor.yaml": {
        "cap the children at 50": [
            ("and started < max_children", "and started < min(max_children, 50)")
        ],
        "tolerate one failure": [("failures == 0, to", "failures <= 1, to")],
    },
    "tests/corpus/lifecycles/job_queue_with_pending.yaml": {
        "discard after 30 attempts": [
            (
                "stop:\n",
                "stop:\n  hard_cap: {from: retryable, when: attempt >= 30, to: discarded}\n",
            )
        ],
    },
    "tests/corpus/language/saga_with_timeouts.yaml": {
        "stop refilling the retries": [("    exit: {set: {retries_left: max_retries}}\n", "")],
    },
    "tests/corpus/language/partial_refunds.fixed.yaml": {
        "allow 20 open refunds": [
            ("when: refunded +", "when: create_refund.open < 20 and refunded +")
        ],
    },
    "tests/corpus/finishing/circuit_breaker.fixed.yaml": {
        "let a success undo one failure": [
            (
                "closed, set: {failures: 0}}\n  call_",
                "closed, set: {failures: 'max(failures - 1, 0)'}}\n  call_",
            )
        ],
    },
    "tests/corpus/finishing/rolling_update.fixed.yaml": {
        "start at most 25 pods at once": [
            ("when: starting + ready <", "when: starting < 25 and starting + ready <")
        ],
    },
}


def time_command(*args: object) -> tuple[float, str]:
    times = []
    for _ in range(RUNS):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run([COMMAND, *map(str, args)], capture_output=True, text=True)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
        assert done.returncode in (0, 1, 3) and not done.stderr, done.stdout + done.stderr
    return min(times), done.stdout


def main() -> None:
    print("| spec | change | found | check | diff | ratio |\n|---|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        for path, changes in CHANGES.items():
            old, name = ROOT / path, Path(path).stem
            if sys.argv[1:] and name not in sys.argv:
                continue
            new = shutil.copytree(old.parent, Path(directory, name)) / old.name  # with its children
            check, _ = time_command("check", old)
            for title, edits in changes.items():
                text = old.read_text(encoding="utf-8")
                for before, after in edits:
                    assert text.count(before) == 1, before
                    text = text.replace(before, after)
                new.write_text(text, encoding="utf-8")
                diff, output = time_command("diff", old, new, "--format", "json")
                levels = Counter(change["level"] for change in json.loads(output)["changes"])
                found = (
                    ", ".join(f"{count} {level}" for level, count in levels.items()) or "nothing"
                )
                figures = f"{check:.2f} s | {diff:.2f} s | {diff / check:.1f}"
                print(f"| {name} | {title} | {found} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
