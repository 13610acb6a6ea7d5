"""`statebound check` as a whole process, beside Spin. Needs `spin` and `gcc`."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from shapes import SHAPES

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / "benchmarks/peers"
STATEBOUND = shlex.quote(str(Path(sys.executable).with_name("statebound")))
SIZES = {
    "reserve_loop": [f"-DS={s} -DT={10 * s} -DA={s}" for s in (10, 20, 40, 80)],
    "rework_loop": [f"-DR={10**k}" for k in range(1, 7)],
}
TIMEOUT_SECONDS = 60
REMARKS = {0: "", 1: ", violated", 2: ", refused as too large", 3: ", unknown"}  # by exit status


def time_command(command, directory):
    """Wall seconds, peak megabytes, and what it printed; None for that if it failed."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        limited = ["timeout", str(TIMEOUT_SECONDS), "sh", "-c", command]
        process = subprocess.Popen(limited, cwd=directory, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        return (
            time.perf_counter() - start,
            usage.ru_maxrss / 1024,
            None if status else output.read(),
        )


def time_fastest(commands, directory, rounds=5):
    """The commands take turns, so that a noisy moment cannot favour one."""
    results = [[time_command(command, directory) for command in commands] for _ in range(rounds)]
    assert all(output is not None for row in results for _, _, output in row), commands
    return [min(column) for column in zip(*results, strict=True)]


def build_spin_command(name, size, optimise="-O2", search=""):
    model = shlex.quote(str(PEERS / f"{name}.pml"))
    return (
        f"spin {size} -a {model} && gcc {optimise} -DMEMLIM=8192 -o pan pan.c && ./pan -a {search}"
    )


def build_check_command(*paths):
    return f"{STATEBOUND} check {shlex.join(map(str, paths))}"


def is_search_complete(output):
    incomplete = "max search depth too small|Search not completed|out of memory|MEMLIM bound"
    return output is not None and "errors: 0" in output and not re.search(incomplete, output)


def compare_with_spin(directory):
    print("| job | statebound, all sizes | Spin -O2, smallest size | share of that | Spin -O0 |")
    print("|---|---|---|---|---|")
    jobs = {name: ([PEERS / f"{name}.yaml"], [name]) for name in SIZES}
    for version, path in (("as released", "tests/language/released"), ("in spec/", "spec")):
        paths = [ROOT / path / f"{name}.yaml" for name in ("card", "agent_loop")]
        jobs[f"card and agent_loop {version}, against both twins"] = paths, list(SIZES)
    for job, (paths, twins) in jobs.items():
        peers = [
            " && ".join(build_spin_command(n, SIZES[n][0], level) for n in twins)
            for level in ("-O2", "-O0")
        ]
        ours, fast, plain = time_fastest([build_check_command(*paths), *peers], directory)
        assert is_search_complete(fast[2])
        ratio = ours[0] / fast[0]
        print(f"| {job} | {ours[0]:.2f} s | {fast[0]:.2f} s | {ratio:.2f} | {plain[0]:.2f} s |")


def find_spin_limit(directory):
    print(
        f"\n| twin | largest size that Spin finishes | too much for {TIMEOUT_SECONDS} s and 8 GB |"
    )
    print("|---|---|---|")
    for name, sizes in SIZES.items():
        last, beyond = "none", "none tried"
        for size in sizes:
            seconds, megabytes, output = time_command(
                build_spin_command(name, size, search="-m40000000 -w26"), directory
            )
            if not is_search_complete(output):
                beyond = f"`{size}`"
                break
            last = f"`{size}`: {seconds:.0f} s, {megabytes:,.0f} MB"
        print(f"| {name} | {last} | {beyond} |")


def measure_scaling(directory):
    sizes = (20, 200, 2000)
    print(f"\n| shape | {' | '.join(f'{n:,} statuses' for n in sizes)} |\n|---|---|---|---|")
    for name, shape in SHAPES.items():
        cells = []
        for size in sizes:
            Path(directory, "spec.yaml").write_text(shape(size))
            seconds, megabytes, output = min(
                time_command(f"{build_check_command('spec.yaml')}; echo $?", directory)
                for _ in range(3 if size < 1000 else 1)
            )
            cells.append(f"{seconds:.1f} s, {megabytes:,.0f} MB{REMARKS[int(output.split()[-1])]}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (compare_with_spin, find_spin_limit, measure_scaling)}
    with tempfile.TemporaryDirectory() as directory:
        for name in sys.argv[1:] or parts:
            parts[name](directory)
