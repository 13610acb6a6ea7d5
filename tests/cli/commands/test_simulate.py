import os
import pty
import select
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.cli import EXECUTABLE

from statebound.cli.main import main
from statebound.language import load
from statebound.language.replay import replay_trace

SPEC = """format: 1
machine: order
params: {size: {type: int, min: 1, default: 5}}
fields: {paid: int, note: text}
initial: open
statuses: {open: active, late: active, done: terminal}
effects: {charge: {args: {cents: int}}}
events:
  pay:
    args: {cents: int, note: {type: text, default: ""}}
    when: args.cents == size * 10
    set: {note: args.note}
    emit: {charge: {cents: args.cents}}
  charged: {by: world, settles: charge, set: {paid: paid + ticket.cents}}
  remind: {by: timer, from: open, to: late}
  expire: {by: timer, to: done}
  undo: {by: human, from: late, to: open}
alarms:
  reminder: {when: status == open, after: 1h, fire: remind}
  expiry: {after: 1d, fire: expire}
invariants: {punctual: status != late}
"""


@pytest.fixture(autouse=True)
def write_spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("order.yaml").write_text(SPEC)


def run_simulator(script, *options):
    arguments = ["simulate", "order.yaml", *options]
    result = CliRunner().invoke(main, arguments, input=script, catch_exceptions=False)
    return result.exit_code, result.output


def test_it_shows_what_can_happen_and_why_the_rest_cannot():
    status, output = run_simulator("")
    assert status == 0
    assert "can happen:\n  remind (by timer)\nmay happen, with other arguments:\n  pay " in output
    for reason in ("needs args.cents == size * 10", "unknown_ticket", "not_due", "wrong_status"):
        assert reason in output


def test_events_show_their_changes_and_undo_takes_them_back():
    script = "pay cents=20 note='no: 1'\npay {cents: 20}\ncharged ticket=2:0\n:undo\n"
    status, output = run_simulator(script, "--param", "size=2")
    assert status == 0
    assert 'note: "" -> "no: 1"\n  charge.open: 0 -> 1\n  emits charge(cents=20)' in output
    assert "step 3: charged\n  paid: 0 -> 20\n  charge.open: 2 -> 1" in output
    assert "> :undo\nstep 2: open (active)" in output


def test_waiting_fires_the_timers_in_order():
    _, output = run_simulator("wait 59m\nwait 2d\n")
    assert "timer reminder: remind in 1m" in output
    assert output.endswith(
        "step 1: remind\n  status: open -> late\n"
        "step 2: expire\n  status: late -> done\n  reason: none -> expire\n"
    )


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("pay cents=1", "refused (guard)"),
        ("pay 1", "NAME=VALUE"),
        ("pay note='x", "No closing quotation"),
        ("pay cents={", "not valid YAML"),
        ("py", "Did you mean `pay`?"),
        ("charged ticket=x", "SEQ:INDEX"),
        ("wait soon", "A duration is"),
        (":undo", "nothing to undo"),
    ],
)
def test_a_bad_line_changes_nothing_and_fails_a_script(line, advice):
    status, output = run_simulator(f"{line}\nstate\nquit\nremind\n")
    assert (status, advice in output) == (1, True)
    assert "> state\nstep 0: open" in output
    assert "step 1" not in output


@pytest.mark.parametrize(
    "text",
    [
        SPEC,
        SPEC.rstrip(),
        "\ufeff" + SPEC.replace("\n", "\r\n"),
        SPEC + "scenarios:  # examples\n    first: {steps: []}\n",
        SPEC.replace("initial:", "scenarios:\ninitial:"),
    ],
    ids=["plain", "no_final_newline", "windows", "indented_by_four", "empty_section"],
)
def test_a_saved_run_is_a_scenario_that_a_later_simulation_resumes(text):
    Path("order.yaml").write_bytes(text.encode())
    assert run_simulator("wait 10m\npay cents=50\nwait\nwait 2m\nundo\nsave my run\n")[0] == 0
    saved = Path("order.yaml").read_bytes()
    assert saved.count(b"\r") in (0, saved.count(b"\n"))
    machine = load("order.yaml")
    *_, last = replay_trace(machine, machine.spec.scenarios["my run"].trace)
    assert (last.state.seq, last.state.values["elapsed(expiry)"]) == (3, 3720)
    status, output = run_simulator("save my run\n", "--scenario", "my run")
    assert (status, output.startswith("step 3: open")) == (1, True)
    assert Path("order.yaml").read_bytes() == saved


def test_it_starts_from_a_counterexample():
    _, output = run_simulator("", "--counterexample", "invariant:punctual", "--effort", "0.1")
    assert output.startswith("step 1: late")
    assert run_simulator("", "--scenario", "none")[0] == 2


def test_a_terminal_completes_events_and_arguments():
    controller, terminal = pty.openpty()
    command = [EXECUTABLE, "simulate", "order.yaml"]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        output = b""
        for keys, expected in ((b"", b"\n> "), (b"pa\tc\t50\n", b"emits charge(cents=50)")):
            os.write(controller, keys)
            while expected not in output and select.select([controller], [], [], 60)[0]:
                output += os.read(controller, 4096)
        os.write(controller, b"quit\n")
    os.close(controller)
    os.close(terminal)
    assert (process.returncode, b"emits charge(cents=50)" in output) == (0, True)
