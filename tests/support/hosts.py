"""Specs, loops and worker processes for the tests that run on every host."""

import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from statebound.runtime import Loop, Store, idempotent
from support.runtime import FAST_OPTIONS, ROOT, AppendOnlyLog, generate_source

PAYMENT = """
fields: {receipts: log, notes: log, total: int, is_revoked: bool}
effects: {pay: {withdraw: {when: is_revoked}}, notify: {}}
events:
  ask: {emit: pay}
  announce: {emit: notify}
  paid: {by: world, settles: pay, args: {receipt: text}, append: {receipts: args.receipt}, to: done}
  time_out: {settles: pay, to: held}
  count_up: {by: world, set: {total: total + 1}}
  note: {by: world, args: {value: data}, append: {notes: args.value}}
  comment: {by: world, args: {value: data}}
  hold: {by: world, to: held}
  revoke: {by: human, set: {is_revoked: true}, to: done}
alarms: {deadline: {when: pay.open > 0, after: %s, fire: time_out}}
"""
PAID = ("paid", {"receipt": "r1"})


def make_loop(store, decide=lambda state, refusal: None, options=None, **handlers):
    execute = {"pay": lambda effect: PAID, "notify": lambda effect: None} | handlers
    options = FAST_OPTIONS | {"poll": 0.02} | (options or {})
    return Loop(store, decide=decide, may_send=["ask", "announce"], execute=execute, **options)


@contextmanager
def run_worker_process(location, directory, is_idempotent):
    """A worker for `PAYMENT % "1h"`, whose handler of `notify` writes to `calls` and hangs."""
    Path(directory, "payment.py").write_text(generate_source(PAYMENT % "1h"))
    program = (
        f"import sys; sys.path += {[str(ROOT / 'tests'), str(directory)]!r}\n"
        "import payment, support.hosts\n"
        f"support.hosts.serve_and_hang({location!r}, payment, {str(directory)!r}, {is_idempotent})"
    )
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        try:
            yield process
        finally:
            process.kill()


def serve_and_hang(location, machine, directory, is_idempotent):
    def notify(effect, replay=False):
        AppendOnlyLog(Path(directory, "calls")).add(f"{effect.id} {replay}")
        time.sleep(600)

    handler = idempotent(notify) if is_idempotent else notify
    make_loop(Store(location, [machine]), options={"lease": 1.5}, notify=handler).serve()
