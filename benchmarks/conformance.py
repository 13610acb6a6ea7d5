"""The CPU time of `statebound test`, and of the transitions target beside the plain library."""

import tempfile
import time
from pathlib import Path

import transitions
from diff import time_command
from shapes import build_pipeline

from statebound.verify.conform.python_adapters import import_files

ROOT = Path(__file__).parents[1]
MAX_GROWTH = 15  # of the time, for ten times the statuses


class Model:
    pass


def time_test(*args: object) -> float:
    """The CPU seconds of `statebound test`, including those of Node."""
    seconds, output = time_command("test", *args)
    assert " conform" in output and " differs " not in output, output
    return seconds


def time_pipeline(status_count: int) -> float:
    with tempfile.TemporaryDirectory() as directory:
        spec = Path(directory, "pipeline.yaml")
        spec.write_text(build_pipeline(status_count))
        time_command("generate", spec, "--out", directory, "--target=python")
        return time_test(spec, "--generated", directory)


def time_calls(action, times: int) -> str:
    start = time.process_time()
    for _ in range(times):
        action()
    return f"{(time.process_time() - start) / times * 1e6:.1f} µs"


def main() -> None:
    print("| `statebound test` | Python | and transitions | and TypeScript |")
    print("|---|---:|---:|---:|")
    options = ["--generated", ROOT / "generated"]
    options += ["--target=python", "--target=transitions", "--target=typescript"]
    for spec in ("card", "agent_loop"):
        times = (time_test(ROOT / f"spec/{spec}.yaml", *options[: n + 2]) for n in (1, 2, 3))
        print(f"| {spec} | {' | '.join(f'{seconds:.1f} s' for seconds in times)} |")

    small, large = time_pipeline(20), time_pipeline(200)
    print("\n| 20 statuses | 200 statuses | ratio | target | met |\n|---:|---:|---:|---:|---|")
    met = "yes" if large <= MAX_GROWTH * small else "NO"
    print(f"| {small:.1f} s | {large:.1f} s | {large / small:.1f}x | {MAX_GROWTH}x | {met} |")

    card = import_files(ROOT / "generated" / "card.py", ROOT / "generated" / "card_transitions.py")
    rows = [(row["event"], row["from"], row["to"]) for row in card.core.TRANSITIONS]
    options = {"states": list(card.core.STATUSES), "initial": "todo", "auto_transitions": False}
    plain = transitions.Machine(None, transitions=list(map(list, rows)), **options)
    columns = []
    for machine in (card.Machine(None), plain):
        machine.add_model(task := Model())
        task.block()

        def trigger_pair(task=task):
            task.resume(), task.block()

        cells = [time_calls(trigger_pair, 10_000), time_calls(task.may_resume, 10_000)]
        for count in (100, 10_000):
            cells.append(time_calls(lambda m=machine: m.add_model(Model()), count))
        columns.append(cells)
    print("\n| card | generated | plain `transitions`, with no guards or fields |\n|---|---:|---:|")
    labels = ("two triggers", "`may_`", "`add_model`, of 100", "`add_model`, of 10,000")
    for label, generated, baseline in zip(labels, *columns, strict=True):
        print(f"| {label} | {generated} | {baseline} |")


if __name__ == "__main__":
    main()
