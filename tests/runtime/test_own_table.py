"""The documented pattern for a state that is kept outside a store."""

import json
import re
import sqlite3
import threading
from contextlib import closing
from types import ModuleType, SimpleNamespace

import psycopg
from support.runtime import ROOT, TIMEOUT_SECONDS, start_thread

from statebound.codegen import generate
from statebound.language import loads

PAGE = (ROOT / "docs/applications.md").read_text()


def test_only_one_of_two_racing_refunds_is_accepted(location):
    order = ModuleType("order")
    [source] = generate([loads(re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1])]).values()
    exec(source, vars(order))
    have_read = threading.Barrier(2)

    def load_together(data):
        if data["seq"] == 0:
            have_read.wait(TIMEOUT_SECONDS)
        return order.from_dict(data)

    code = re.search(r"```python\n(import json\n.*?)```", PAGE, re.S)[1]
    namespace = {"order": SimpleNamespace(**vars(order) | {"from_dict": load_together})}
    connect, placeholder = sqlite3.connect, "?"
    if location.startswith("postgresql:"):
        connect, placeholder = psycopg.connect, "%s"
    exec(code.replace("?", placeholder), namespace)

    def request_refund():
        with closing(connect(location)) as connection, connection:
            try:
                return namespace["send_event"](
                    connection, "a", "refund", {"cents": 60}, "human"
                ).seq
            except order.Refused as refusal:
                return refusal.code

    with closing(connect(location)) as connection, connection:
        connection.execute("CREATE TABLE orders (id TEXT PRIMARY KEY, seq BIGINT, state TEXT)")
        form = json.dumps(order.to_dict(order.new("a")))
        connection.execute(f"INSERT INTO orders VALUES ('a', 0, {placeholder})", (form,))
    racers = [start_thread(request_refund) for _ in range(2)]
    assert {racer.result(TIMEOUT_SECONDS) for racer in racers} == {1, "guard"}
