"""The programs in examples/."""

import re
import subprocess
import sys

from support.runtime import ROOT, get_events


def run_example(name, location):
    command = [sys.executable, ROOT / "examples" / name, location]
    return subprocess.check_output(command, text=True, timeout=120)


def test_the_repair_agent(location, store):
    lines = run_example("repair_agent.py", location).splitlines()
    assert [line.split(":")[0] for line in lines[:8]] == [
        '"done" refused',
        "edited stats.py",
        '"done" refused',
        "question",
        "parked",
        "edited stats.py",
        '"done" confirmed',
        "succeeded",
    ]
    repair, five = store.load("repair"), store.load("five")
    assert (repair.tokens.used, repair.cost.used) == (1200, 1200 * 12)
    assert (five.reason, five.tokens.used, five.cost.used) == ("token_budget", 800, 800 * 15)
    assert int(re.search(r"never more than (\d+)", lines[-1])[1]) <= 1000


def test_the_card_board(location, store):
    text = run_example("card_board.py", location)
    assert re.findall(r"card-1: hold_card card-1:13:0, held: (\w+)", text) == [
        "false",
        "true",
        "true",
    ]
    assert text.count("card-1: posted 'E2: rejected 4 times.") == 1
    assert "questions on the board: 1\n" in text
    assert get_events(store, "card-1")[12:14] == ["reject", "resume"]
    assert text.count("card-1: blocked at step 13") == 2
    first, second = map(int, re.search(r"waited (\d+) s and (\d+) s", text).groups())
    assert (first >= 60, second >= 120) == (True, True)
    assert (store.load("card-1").status, store.load("card-2").reason) == ("done", "admission_loop")


def test_the_research_team(location):
    assert run_example("research_team.py", location).splitlines() == [
        "report: failed, 6000 of 10000 tokens",
        "  prices: succeeded, 800 of 2500 tokens",
        "  runaway search: exhausted, 2400 of 2500 tokens",
        "  reviews: succeeded, 800 of 2500 tokens",
        "  competitors: failed, 2000 of 2500 tokens",
        "    features: succeeded, 800 of 1250 tokens",
        "    runaway crawl: exhausted, 1200 of 1250 tokens",
        "the model billed 6000 of 10000 tokens",
    ]
