"""The time from an edit of `agent_loop` to its errors, through a real client."""

import asyncio
import statistics
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from support.lsp import open_editor  # noqa: E402


async def measure_latency(is_checking):
    path, milliseconds = ROOT / "spec/agent_loop.yaml", []
    text = path.read_text()
    async with open_editor(path) as editor:
        for index in range(20):
            if is_checking:
                await editor.replace_text(text)
                editor.save_file()
                await asyncio.sleep(0.05 * (index + 1))
            start = time.perf_counter()
            [_] = await editor.replace_text(text.replace("and revoked,", f"and revoke{index},", 1))
            milliseconds.append(1000 * (time.perf_counter() - start))
    title = "while a check runs" if is_checking else "idle"
    print(f"| {title} | {statistics.median(milliseconds):.0f} | {max(milliseconds):.0f} |")


if __name__ == "__main__":
    print("| server | median, ms | slowest, ms |\n|---|---|---|")
    for is_checking in (False, True):
        asyncio.run(measure_latency(is_checking))
