"""The prover against exhaustive search, on random specs: `random_specs.py [COUNT [FIRST_SEED]]`."""

import gc
import sys
import time
import traceback
from collections import Counter
from multiprocessing import Pool
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.exhaustive import ExplicitStateOracle, find_disagreements
from support.random_specs import generate_spec_text

from statebound.language import loads
from statebound.verify.check import check
from statebound.verify.inference import first_epoch

EFFORT = 2
MAX_STATES = 600


def compare_spec(seed):
    gc.set_threshold(100_000)
    # Finite specs would otherwise never use the estimate that large ones get.
    first_epoch._MAX_EXACT_CELLS = seed % 2 * 600_000
    try:
        machine = loads(generate_spec_text(seed))
        oracle, start = ExplicitStateOracle(machine, MAX_STATES), time.process_time()
        report = check(machine, effort=EFFORT)
        seconds = time.process_time() - start
        wrong = list(find_disagreements(oracle, report))
    except Exception:
        print(f"seed {seed}: {traceback.format_exc(-3)}", file=sys.stderr)
        return Counter(["exceptions"])
    unknown_ids = [item.id for item in report.checks if item.verdict == "unknown"]
    if wrong or unknown_ids or seconds > 3:
        print(
            f"seed {seed}: {seconds:.1f} s, wrong {wrong}, unknown {unknown_ids}", file=sys.stderr
        )
    kind = "finite" if oracle.complete else "larger"
    verdicts = (f"{kind}: {item.verdict}" for item in report.checks)
    return Counter([f"{kind} specs", *verdicts, *["wrong"] * len(wrong)])


if __name__ == "__main__":
    count, first_seed = [*map(int, sys.argv[1:]), 0][:2] if sys.argv[1:] else (200, 0)
    seeds = range(first_seed, first_seed + count)
    with Pool() as pool:
        total = sum(pool.imap_unordered(compare_spec, seeds, 5), Counter())
    print("| what | count |\n|---|---|")
    for what in sorted({*total, "wrong"}):
        print(f"| {what} | {total[what]:,} |")
    sys.exit(bool(total["wrong"] or total["exceptions"]))
