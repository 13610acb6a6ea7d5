"""Machines, loops and processes for the tests of the runtime."""

import multiprocessing
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType

from statebound.cli.commands.runs.modules import load_modules
from statebound.codegen import generate
from statebound.runtime import Loop
from support.small_specs import make_machine

ROOT = Path(__file__).parents[2]
_shipped = {machine.MACHINE: machine for machine in load_modules([ROOT / "generated"])}
card, agent_loop = _shipped["card"], _shipped["agent_loop"]

TIMEOUT_SECONDS = 30
FAST_OPTIONS = {"poll": 0.01, "pause": 0.001}
PAY = ("start_write", {"call": "pay"})
PAID = ("tool_returned", {"advanced": True, "result": "paid", "receipt": "r1"})


@cache
def generate_source(body):
    [text] = generate([make_machine(body)]).values()
    return text


def generate_module(body):
    module = ModuleType("generated_machine")
    exec(generate_source(body), vars(module))
    return module


def pay_once(state, refusal):
    if not state.quiet:
        return None
    return ("propose_done", {}) if state.writes.used else PAY


def make_agent_loop(store, decide=pay_once, options=None, **handlers):
    """A loop for agent_loop that pays and then succeeds, but for what the test replaces."""
    execute = dict.fromkeys(agent_loop.EFFECTS, lambda effect: None) | {
        "write": lambda effect: PAID,
        "check_outcome": lambda effect: ("outcome_checked", {"holds": True, "receipt": "r2"}),
    }
    may_send = ["think", "start_read", "start_write", "propose_done", "escalate"]
    options = FAST_OPTIONS | (options or {})
    return Loop(store, decide=decide, may_send=may_send, execute=execute | handlers, **options)


def make_card_loop(store, decide=lambda state, refusal: None, options=None, **handlers):
    execute = dict.fromkeys(card.EFFECTS, lambda effect: None) | handlers
    may_send = ["assign", "admission_failed", "claim", "submit", "reject", "approve"]
    options = FAST_OPTIONS | (options or {})
    return Loop(store, decide=decide, may_send=may_send, execute=execute, **options)


def create_parked_card(store, run_id):
    """A card that has been rejected too often, whose question has not been posted."""
    store.create(card, run_id, rework_max_rounds=1)
    for event in ["assign", "claim", "submit", "reject"]:
        state = store.send(run_id, event, by="loop")
    return state


def get_events(store, run_id):
    return [record.event for record in store.history(run_id) if record.event != "tick"]


def get_evidence_kinds(store, run_id):
    return [item.kind for item in store.evidence(run_id)]


def get_findings(store, kind):
    return [finding for finding in store.doctor() if finding.kind == kind]


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, (
            f"the condition is still false after {TIMEOUT_SECONDS} s"
        )
        time.sleep(0.005)
    return result


def start_thread(function, *args):
    future = Future()

    def run():
        try:
            future.set_result(function(*args))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


@contextmanager
def serve_in_threads(*loops):
    workers = [start_thread(loop.serve) for loop in loops]
    try:
        yield
    finally:
        for loop in loops:
            loop.stop()
        for worker in workers:
            worker.result(TIMEOUT_SECONDS)


fork_context = multiprocessing.get_context("fork")


def start_process(function, *args):
    process = fork_context.Process(target=function, args=args, daemon=True)
    process.start()
    return process


def wait_for_exit(process):
    process.join(TIMEOUT_SECONDS)
    if process.is_alive():
        process.kill()
        raise AssertionError("the process hangs")
    return process.exitcode


class AppendOnlyLog:
    """Lines that any process can add, and that outlive it."""

    def __init__(self, path):
        self.path = path
        path.touch()

    def add(self, line):
        with self.path.open("a") as file:
            file.write(f"{line}\n")

    @property
    def lines(self):
        return self.path.read_text().splitlines()


def execute_sql(store, statement, *values):
    """Run `statement` on the connection of `store`, and return its rows."""
    with store._db.transaction(write=True):
        cursor = store._db.execute(statement, values)
        return cursor.fetchall() if cursor.description else None
