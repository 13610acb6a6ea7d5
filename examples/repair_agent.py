"""An agent repairs a file until its tests pass. Usage: python examples/repair_agent.py [STORE]

The model is a script. To use a real one, replace `call_model` with one that returns this JSON.
"""

import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from statebound.runtime import Loop, Store

sys.path.insert(0, str(Path(__file__).parents[1] / "generated"))
import agent_loop

Event = tuple[str, dict[str, Any]]

# Micro-dollars a token. A run keeps the version that it began with, so its cost can be audited.
PRICES = {"2026-01": 15, "2026-07": 12}
MAX_TOKENS_A_CALL = 300

BROKEN = "def mean(values):\n    return sum(values) // len(values)\n"
TESTS = """\
import unittest
from stats import mean

class Mean(unittest.TestCase):
    def test_fraction(self):
        self.assertEqual(mean([1, 2]), 1.5)

    def test_empty(self):
        self.assertRaises(ValueError, mean, [])
"""
GUARD = '    if not values:\n        raise ValueError("no values")\n'


async def call_model(
    source: str, failures: list[str], rulings: list[Any]
) -> tuple[dict[str, Any], int]:
    """The next action, and the tokens that it took."""
    await asyncio.sleep(0.05)
    if failures and "//" in source:
        return {"do": "edit", "source": source.replace("//", "/")}, 200
    if len(failures) > 1 and not rulings:
        return {
            "do": "ask",
            "about": "May mean([]) raise ValueError? Callers may not expect it.",
        }, 200
    if rulings and GUARD not in source:
        return {"do": "edit", "source": source.replace(":\n", f":\n{GUARD}", 1)}, 200
    return {"do": "done"}, 200  # claimed at first, and after every edit


def build_think_event(state: agent_loop.State) -> Event:
    """A paid call is an effect, so the most that it can cost is reserved before it is made."""
    cost = MAX_TOKENS_A_CALL * PRICES[state.price_version]
    return "think", {"tokens": MAX_TOKENS_A_CALL, "cost": cost}


def is_out_of_budget(state: agent_loop.State) -> bool:
    return any(getattr(state, name).exhausted for name in agent_loop.BUDGETS)


def decide(state: agent_loop.State, refusal: agent_loop.Refused | None) -> Event | None:
    """Do what the model last said, or ask it. It knows only the state, which is durable."""
    if not state.quiet:
        return None
    if is_out_of_budget(state):
        return "propose_done", {}  # the last check is free
    last = state.receipts[-1] if state.receipts else {}
    if last.get("rulings") != len(state.human_decisions):
        return build_think_event(state)  # something has happened since the model last spoke
    answer = state.observation
    if answer["do"] == "edit":
        return "start_write", {"call": {"source": answer["source"]}}
    if answer["do"] == "ask":
        return "escalate", {
            "blocked": answer["about"],
            "alternatives": "Raise ValueError, or change the test.",
            "risk": "A caller that catches ZeroDivisionError would break.",
            "cost": f"{state.cost.left} micro-dollars are left.",
            "action": "Send authorize with your ruling, or cancel.",
        }
    return "propose_done", {}


class RepairHandlers:
    """The handlers. The effect's id says which run it belongs to."""

    def __init__(self, store: Store, directory: Path) -> None:
        self.store, self.directory, self.file = store, directory, directory / "stats.py"
        directory.mkdir()
        self.file.write_text(BROKEN)
        (directory / "test_stats.py").write_text(TESTS)
        self.handlers = {name: getattr(self, name) for name in agent_loop.EFFECTS}

    async def ask_model(self, effect: agent_loop.AskModel) -> Event:
        state: agent_loop.State = self.store.load(effect.id.rsplit(":", 2)[0])
        failures = [receipt["failure"] for receipt in state.receipts if "failure" in receipt]
        answer, tokens = await call_model(self.file.read_text(), failures, [*state.human_decisions])
        receipt = {"price_version": state.price_version, "rulings": len(state.human_decisions)}
        cost = tokens * PRICES[state.price_version]
        return "model_answered", {
            "tokens": tokens,
            "cost": cost,
            "answer": answer,
            "receipt": receipt,
        }

    def read(self, effect: agent_loop.Read) -> Event:
        return "tool_returned", {"advanced": False, "result": self.file.read_text(), "receipt": {}}

    def write(self, effect: agent_loop.Write) -> Event:
        written = self.file.write_text(effect.call["source"])
        print(f"edited {self.file.name}")
        return "tool_returned", {"advanced": True, "result": None, "receipt": {"written": written}}

    def check_outcome(self, effect: agent_loop.CheckOutcome) -> Event:
        """Only the tests can say that the work is done."""
        command = [sys.executable, "-B", "-m", "unittest"]
        tests = subprocess.run(
            command, cwd=self.directory, capture_output=True, text=True, timeout=60
        )
        passed = tests.returncode == 0
        print('"done" confirmed: the tests pass' if passed else '"done" refused: the tests fail')
        receipt = {} if passed else {"failure": tests.stderr}
        return "outcome_checked", {"holds": passed, "receipt": receipt}

    def ask_human(self, effect: agent_loop.AskHuman) -> None:
        print(f"question: {effect.blocked}")


def run_repair(store: Store, directory: Path) -> None:
    store.create(agent_loop, "repair", objective="Make the tests pass.", price_version="2026-07")
    loop = Loop(
        store,
        decide=decide,
        may_send=["think", "start_write", "propose_done", "escalate"],
        execute=RepairHandlers(store, directory).handlers,
    )
    state = loop.run("repair")
    print(f"parked: {state.status}")
    answer = {"decision": "Yes."}
    store.send("repair", "authorize", answer, by="human", actor="operator", expected_seq=state.seq)
    state = loop.run("repair")
    print(
        f"{state.status}: {state.tokens.used} tokens cost {state.cost.used} micro-dollars"
        f" at the prices of {state.price_version}"
    )


def run_parallel_calls(store: Store, directory: Path) -> None:
    """Five calls of up to 300 tokens share a limit of 1,000."""
    store.create(agent_loop, "five", max_tokens=1_000, max_parallel=5, price_version="2026-01")
    max_parallel = max_committed = 0

    def decide_in_parallel(
        state: agent_loop.State, refusal: agent_loop.Refused | None
    ) -> Event | None:
        nonlocal max_parallel, max_committed
        max_parallel = max(max_parallel, state.open_ask_model)
        max_committed = max(max_committed, state.tokens.used + state.tokens.held)
        if state.steps.used < 5 and not is_out_of_budget(state):
            return build_think_event(state)
        return ("propose_done", {}) if state.quiet else None

    handlers = RepairHandlers(store, directory).handlers
    loop = Loop(
        store, decide=decide_in_parallel, may_send=["think", "propose_done"], execute=handlers
    )
    state = loop.run("five")
    print(
        f"{state.status} ({state.reason}): {state.steps.used} of 5 calls ran, up to {max_parallel}"
        f" at once, and never more than {max_committed} of 1000 tokens were used or held"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        with Store(sys.argv[1] if sys.argv[1:] else directory / "runs.db", [agent_loop]) as store:
            run_repair(store, directory / "repair")
            print()
            run_parallel_calls(store, directory / "five")
