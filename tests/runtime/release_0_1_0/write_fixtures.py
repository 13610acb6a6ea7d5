"""Wrote the other files in this directory, which must not change.

It runs only under statebound 0.1.0: `python write_fixtures.py URL`, with the URL of an empty
PostgreSQL database. Each `NAME.module` is the Python module that 0.1.0 generates from `NAME.yaml`.
`expected.json` is what 0.1.0 reads from both stores.
"""

import json
import logging
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from types import ModuleType

from statebound.codegen import generate
from statebound.language import loads
from statebound.runtime import Loop, Stalled, Store

DIRECTORY = Path(__file__).parent
START_TIME = 1_790_000_000.0


def write_module(name):
    [source] = generate([loads((DIRECTORY / f"{name}.yaml").read_text())]).values()
    (DIRECTORY / f"{name}.module").write_text(source)
    module = ModuleType(name)
    exec(source, vars(module))
    return module


def fill_store(location):
    now = START_TIME
    old = Store(location, [first], clock=lambda: now)
    for run_id in ["upgraded", "not-upgraded", "ended"]:
        old.create(first, run_id, customer="Zoë \0 %s ?")
        old.send(run_id, "note", {"text": "first"}, by="world", key="note-1")
    old.send("ended", "ship", by="loop")
    old.send("not-upgraded", "pay", by="loop")

    now += 60
    new = Store(location, [second, agent_loop], clock=lambda: now)
    new.send("upgraded", "note", {"text": "second"}, by="world")
    for run_id in ["open-ticket", "late-result", "in-doubt", "parked", "stalled"]:
        new.create(second, run_id)
    new.send("open-ticket", "pay", by="loop", key="pay-1")
    [effect] = new.send("late-result", "pay", by="loop").effects
    new.send("late-result", "time_out", {"ticket": effect.id}, by="loop")
    with suppress(second.Refused):
        args = {"ticket": effect.id, "receipt": {"id": 10**30}}
        new.send("late-result", "paid", args, by="world", key="late-1")
    for run_id in ["in-doubt", "parked"]:
        new.send(run_id, "hold", by="loop")
    handlers = dict.fromkeys(second.EFFECTS, lambda effect: 1 / 0)
    loop = Loop(new, decide=lambda *_: 1 / 0, may_send=[], execute=handlers, max_failures=1)
    loop.run("in-doubt")
    with suppress(Stalled):
        loop.run("stalled")

    for run_id in ["agent-busy", "agent-parked", "agent-cancelled", "agent-out-of-time"]:
        new.create(agent_loop, run_id, max_ms=1000, constraints={"tools": ["git"]})
        new.send(run_id, "artifact_saved", {"artifact": "x" * 600}, by="world")
        if run_id != "agent-parked":
            new.send(run_id, "think", {"tokens": 500, "cost": 5}, by="loop")
            new.send(run_id, "start_write", {"call": "pay"}, by="loop")
    question = dict.fromkeys(agent_loop.EVENTS["escalate"]["args"], "May I?")
    new.send("agent-parked", "escalate", question, by="loop")
    new.send("agent-cancelled", "cancel", by="human", actor="operator")
    new.send("agent-out-of-time", "tick", {"elapsed_ms": 1500}, by="world")

    runs = {
        summary.run_id: {
            "summary": asdict(summary),
            "state": new.machine_of(summary.run_id).to_dict(new.load(summary.run_id)),
            "history": [*map(asdict, new.history(summary.run_id))],
            "evidence": [*map(asdict, new.evidence(summary.run_id))],
            "unfinished": [*map(asdict, new.unfinished(summary.run_id))],
            "replay_ok": new.replay(summary.run_id).ok,
        }
        for summary in new.runs()
    }
    findings = [[f.run_id, f.kind, f.name, f.since, f.question] for f in new.doctor()]
    first_states = [first.to_dict(old.load(run_id)) for run_id in ["not-upgraded", "ended"]]
    old.close()
    new.close()
    return {"runs": runs, "findings": findings, "first_revision_states": first_states}


if __name__ == "__main__":
    logging.disable()
    first, second, agent_loop = map(write_module, ["order_first", "order_second", "agent_loop"])
    expected = fill_store(DIRECTORY / "runs.sqlite")
    assert fill_store(sys.argv[1]) == expected
    (DIRECTORY / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    options = ["--no-owner", "--no-privileges", "--file", DIRECTORY / "runs.postgres.sql"]
    subprocess.run(["pg_dump", *options, sys.argv[1]], check=True)
