"""The tables and functions for hosts, descendants, and many open tickets."""

import pickle
import random

import pytest
from support.target_specs import ADDITIONS, TREE, spec

from statebound.codegen import generate
from statebound.language import load


def test_the_tables_describe_each_child(build_module):
    m = build_module(load(TREE))
    assert m.CHILD_EFFECTS == {
        "subtree": {
            "machine": "tree",
            "cancel": "close",
            "delegated": ["tokens"],
            "result_event": "subtree_ended",
            "result_args": {"status": "status", "tokens": "used", "ticket": "ticket"}
            | {"index": "value", "count": "value"},
        },
        "leaf": {
            "machine": "tree_leaf",
            "cancel": None,
            "delegated": [],
            "result_event": "leaf_ended",
            "result_args": {"status": "status", "ticket": "ticket"},
        },
    }
    with pytest.raises(m.Refused, match="must be one of"):
        m.get_json_value(m.new("r"), "seq")


def test_descendants_are_generated_once():
    leaf = load(TREE.parent / ".." / "specs" / "tree_leaf.yaml")
    files = generate([load(TREE)])
    assert list(files) == ["tree.py", "tree_leaf.py"]
    assert generate([leaf, load(TREE), load(TREE)]) == files


def test_a_parked_status_that_waits_is_listed(build_module):
    assert build_module(load(ADDITIONS)).PARKED_WAITS == {"forward.inner.held": 'a "reason"'}


def test_a_stored_denial_does_not_exhaust_a_refuse_budget(build_module):
    m = build_module(load(ADDITIONS))
    stored = m.to_dict(m.new("r"))
    stored["budgets"]["quota"]["denied"] = True
    assert not m.work(m.from_dict(stored | {"spec": "earlier"})).quota.exhausted


def test_many_open_tickets_behave_as_a_tuple(build_module):
    events = {"start": {"emit": "call"}, "end": {"settles": "call"}}
    m, rng = build_module(spec(effects={"call": {}}, events=events)), random.Random(1)
    state, expected = m.new("r"), []
    for index in range(1200):
        before, snapshot = state, tuple(expected)
        if index < 400 or not expected or rng.random() < 0.2:
            state = m.start(state)
            expected.append(m.Ticket(state.effects[0], frozendict()))
        else:
            state = m.end(state, ticket=expected.pop(rng.randrange(len(expected))).effect.id)
        tickets = state.open_tickets
        assert (tickets, len(tickets), before.open_tickets) == (
            tuple(expected),
            len(expected),
            snapshot,
        )
        if expected:
            position = rng.randrange(-len(expected), len(expected))
            assert tickets[position] == expected[position]
        if index % 100 == 0:
            assert {state} == {m.from_dict(m.to_dict(state)), pickle.loads(pickle.dumps(state))}
            assert tickets[1:-1] == tuple(expected[1:-1])
            with pytest.raises(IndexError):
                tickets[len(expected)]
