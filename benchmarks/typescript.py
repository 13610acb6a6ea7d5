"""The cost of one event under Node: the generated card beside the same card in XState 5."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]

if __name__ == "__main__":
    script = ROOT / "benchmarks" / "peers" / "xstate_card.mjs"
    subprocess.run(["node", script, ROOT / "generated" / "card.ts"], check=True)
