"""Traces as a table for the terminal, and as scenarios."""

from textwrap import dedent, indent

import pytest

from statebound.cli.render.text import format_trace_table
from statebound.cli.render.traces import format_scenario
from statebound.language import loads
from statebound.language.trace import Repeat, Send, Trace

POLLER = """
format: 1
machine: poller
fields: {replies: log}
initial: polling
statuses: {polling: active, expired: terminal}
effects: {fetch: {args: {size: int}}}
events:
  poll: {by: timer, when: sum(fetch.size) < 100, emit: {fetch: {size: 5}}}
  reply: {by: world, settles: fetch, append: {replies: ticket.size}}
  expire: {by: timer, to: expired}
alarms:
  tick: {after: 1m, fire: poll}
  deadline: {after: 1h, fire: expire}
"""


def test_the_table_shows_the_clock_and_sums_and_no_ghost_variable():
    steps = (
        Send("expire", refused="not_due", wait=10),
        Repeat(2, (Send("poll"),)),
        Send("reply", wait=3605),
    )
    table = "\n".join(format_trace_table(loads(POLLER), Trace({}, steps)))
    assert table == dedent("""\
        step   clock  event              changes
           0      0s  (new run)          status=polling
           1     10s  wait 10s, expire   refused: not_due
         2-3      2m  2 x (poll)         fetch.open=2, sum(fetch.size)=10; emits fetch
           4  1h2m5s  wait 3605s, reply  len(replies)=1, fetch.open=1, sum(fetch.size)=5""")


@pytest.mark.parametrize(
    "text", ["a.b", "args.note", "ticket.size", "true.", "a.1", "5m", "a if b else c"]
)
def test_a_text_argument_loads_unchanged(text):
    spec = POLLER.replace("events:\n", "events:\n  comment: {by: human, args: {note: text}}\n")
    trace = Trace({}, (Send("comment", {"note": text}),))
    scenario = indent("\n".join(format_scenario("pasted", trace)), "  ")
    assert loads(f"{spec}scenarios:\n{scenario}\n").spec.scenarios["pasted"].trace == trace


@pytest.mark.parametrize("wait", [0, 1, 60, 90, 7200, 86400, 86401, 10**30])
def test_a_scenario_with_waits_loads_as_the_same_trace(wait):
    send = Send("reply", ticket=(1, 0), refused="unknown_ticket", wait=wait)
    trace = Trace({}, (send, Repeat(3, (send,))), (Send("poll", wait=wait),))
    scenario = indent("\n".join(format_scenario("pasted", trace)), "  ")
    assert loads(f"{POLLER}scenarios:\n{scenario}\n").spec.scenarios["pasted"].trace == trace
