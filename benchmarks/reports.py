"""What `diagram` and `report` cost beside `check`, and how long a report takes to draw.

Needs Chromium on PATH.
"""

import json
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from diff import time_command
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[1]


def make_chain_spec(size: int, get_back_target: Callable[[int], int]) -> str:
    """Statuses in a row, each with a counted step back."""
    statuses = {f"s{n}": "active" for n in range(size)} | {f"s{size}": "terminal"}
    events: dict[str, object] = {}
    for n in range(size):
        events[f"next{n}"] = {"from": f"s{n}", "to": f"s{n + 1}"}
        events[f"back{n}"] = {
            "from": f"s{n}",
            "to": f"s{get_back_target(n)}",
            "set": {"tries": "tries + 1"},
        }
    stop = {"give_up": {"when": "tries >= 3", "to": f"s{size}"}}
    parts = {"fields": {"tries": "int"}, "statuses": statuses, "events": events, "stop": stop}
    return json.dumps({"format": 1, "machine": "chain", "initial": "s0"} | parts)


def make_grouped_spec(group_count: int, group_size: int) -> str:
    """Groups in a row, each with statuses in a row and an event that leaves all of them."""
    members = {f"s{n}": "active" for n in range(group_size)}
    statuses: dict[str, object] = {"done": "terminal"}
    events: dict[str, object] = {}
    for index in range(group_count):
        statuses[f"g{index}"] = {"initial": "s0", "statuses": members}
        following = f"g{index + 1}" if index + 1 < group_count else "done"
        events[f"skip{index}"] = {"from": f"g{index}", "to": following}
        for n in range(group_size - 1):
            events[f"next{index}_{n}"] = {"from": f"g{index}.s{n}", "to": f"g{index}.s{n + 1}"}
    parts = {"statuses": statuses, "events": events}
    return json.dumps({"format": 1, "machine": "grouped", "initial": "g0"} | parts)


def measure_cpu_time(*args: str | Path) -> str:
    return f"{time_command(*args)[0]:.2f} s"


def main() -> None:
    deep = (ROOT / "tests/corpus/lifecycles/deep_off_by_one.yaml").read_text()
    specs = {
        "card": (ROOT / "spec/card.yaml").read_text(),
        "agent_loop": (ROOT / "spec/agent_loop.yaml").read_text(),
        "200 statuses, each can step back": make_chain_spec(200, lambda n: max(n - 2, 0)),
        "200 statuses, each can start over": make_chain_spec(200, lambda n: 0),
        "200 statuses in 20 groups": make_grouped_spec(20, 10),
        "a counterexample of a million steps": deep.replace("100000", "500000"),
    }
    print("| spec | diagram, CPU | check, CPU | report, CPU | file | drawn after |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        spec, out = Path(directory, "spec.yaml"), Path(directory, "report.html")
        for name, text in specs.items():
            spec.write_text(text)
            cells = [name, measure_cpu_time("diagram", spec), measure_cpu_time("check", spec)]
            cells += [
                measure_cpu_time("report", spec, "--out", out),
                f"{out.stat().st_size // 1000} KB",
            ]
            start = time.perf_counter()
            page.goto(out.as_uri())
            page.wait_for_selector("#canvas svg", timeout=120_000)
            print(f"| {' | '.join(cells)} | {time.perf_counter() - start:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
