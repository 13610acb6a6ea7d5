"""A tree of agents under one token limit. Usage: python examples/research_team.py [STORE]

The root supervisor starts three agents and a second supervisor, which starts two more. Two of the
agents would call the model for ever. The model is a script.
"""

import asyncio
import sys
import tempfile
from pathlib import Path
from typing import Any

from statebound.runtime import Loop, Store

sys.path.insert(0, str(Path(__file__).parents[1] / "generated"))
import agent_loop
import supervisor

Event = tuple[str, dict[str, Any]]

ROOT_TOKENS = 10_000
TOKENS_PER_CALL = 400
CALLS_PER_ANSWER = 2
# For each supervisor's task, the event that starts each child, and that child's task.
PLANS = {
    "report": [
        ("start_agent", "prices"),
        ("start_agent", "runaway search"),
        ("start_agent", "reviews"),
        ("start_supervisor", "competitors"),
    ],
    "competitors": [("start_agent", "features"), ("start_agent", "runaway crawl")],
}


def decide_supervisor(state: supervisor.State, refusal: object) -> Event | None:
    """Give each child an equal share, and close when all have ended."""
    plan = PLANS[state.task]
    if state.started < len(plan):
        event, task = plan[state.started]
        return event, {"task": task, "tokens": state.max_tokens // len(plan), "cost": 0}
    return ("close", {"summary": list(state.results)}) if state.quiet else None


def decide_agent(state: agent_loop.State, refusal: object) -> Event | None:
    if not state.quiet:
        return None
    is_satisfied = state.steps.used >= CALLS_PER_ANSWER and "runaway" not in state.task
    if is_satisfied or state.tokens.exhausted:
        return "propose_done", {}
    return "think", {"tokens": TOKENS_PER_CALL, "cost": 0}


class ScriptedModel:
    def __init__(self, store: Store) -> None:
        self.store, self.billed_tokens = store, 0

    async def ask_model(self, effect: Any) -> Event:
        await asyncio.sleep(0.02)
        self.billed_tokens += effect.tokens
        usage = {"tokens": effect.tokens, "cost": 0}
        return "model_answered", {**usage, "answer": "notes", "receipt": None}

    def check_outcome(self, effect: Any) -> Event:
        run_id = effect.id.rsplit(":", 2)[0]
        has_answer = "runaway" not in self.store.load(run_id).task
        return "outcome_checked", {"holds": has_answer, "receipt": None}


def print_tree(store: Store, run_id: str, depth: int = 0) -> None:
    state = store.load(run_id)
    usage = f"{state.tokens.used} of {state.tokens.limit} tokens"
    print(f"{'  ' * depth}{state.task}: {state.status}, {usage}")
    for child in store.list_children(run_id):
        print_tree(store, child.run_id, depth + 1)


def run_team(store: Store) -> None:
    store.create(supervisor, "report", task="report", max_tokens=ROOT_TOKENS)
    model = ScriptedModel(store)
    Loop(
        store,
        decide={"supervisor": decide_supervisor, "agent_loop": decide_agent},
        may_send=["start_agent", "start_supervisor", "close", "think", "propose_done"],
        execute={
            "ask_model": model.ask_model,
            "check_outcome": model.check_outcome,
            "read": print,  # these agents use no tools, and ask no person
            "write": print,
            "ask_human": print,
        },
    ).run("report")
    print_tree(store, "report")
    print(f"the model billed {model.billed_tokens} of {ROOT_TOKENS} tokens")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        location = sys.argv[1] if sys.argv[1:] else Path(temporary) / "runs.db"
        with Store(location, [supervisor, agent_loop]) as store:
            run_team(store)
