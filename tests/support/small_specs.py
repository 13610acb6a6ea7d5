"""Small specs for the tests of the language."""

from textwrap import dedent

import pytest

from statebound.language import SpecError, loads
from statebound.language.interpreter import Refused, apply_event, create_run

DEFAULTS = {
    "format": "1",
    "machine": "m",
    "initial": "todo",
    "statuses": "{todo: active, doing: active, held: parked, done: terminal}",
    "events": "{go: {to: doing}}",
}


def make_spec_text(body=""):
    """`body`, then whichever required sections it lacks."""
    body = dedent(body).strip("\n") + "\n"
    given = {line.replace("▸", "").split(":")[0] for line in body.split("\n")}
    return body + "".join(f"{k}: {v}\n" for k, v in DEFAULTS.items() if k not in given)


def make_machine(body=""):
    return loads(make_spec_text(body))


def collect_errors(text):
    with pytest.raises(SpecError) as caught:
        loads(text)
    return caught.value.diagnostics


class Run:
    """A run on the interpreter. `run["tokens.used"]` reads its state."""

    def __init__(self, body, **params):
        self.machine = make_machine(body)
        self.last = create_run(self.machine, "r", params)

    @property
    def state(self):
        return self.last.state

    def __getitem__(self, key):
        return self.state.values[key]

    def send(self, event, by=None, /, **args):
        self.last = apply_event(self.machine, self.state, event, args, by)
        return self

    def refusal(self, event, by=None, /, **args):
        before = dict(self.state.values)
        with pytest.raises(Refused) as caught:
            apply_event(self.machine, self.state, event, args, by)
        assert self.state.values == before
        return caught.value.code
