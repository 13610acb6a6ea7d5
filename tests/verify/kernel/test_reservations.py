"""Each aggregate admits every real set of open tickets."""

from itertools import product

import pytest

from statebound.verify.kernel.reservations import BoundedAggregate, NonNegativeAggregate
from statebound.verify.smt import terms as t

COUNT, VALUE = t.var("count"), t.var("value")
BOUNDED = BoundedAggregate("a", COUNT, VALUE, False, (2, 3), tracks_distinctness=True)
INDICATOR = NonNegativeAggregate(t.var("sum"), COUNT, VALUE, True)
DISTANCE = NonNegativeAggregate(t.var("sum"), COUNT, VALUE, False)
DOMAINS = [(BOUNDED, (-2, 0, 1, 2, 3)), (INDICATOR, (0, 1)), (DISTANCE, (0, 1, 4))]


def encode_tickets(aggregate, values):
    return aggregate.encode_values(values) | {COUNT: len(values)}


def apply_updates(state, updates):
    return state | {variable: t.evaluate_term(x, state) for variable, x in updates.items()}


def is_admitted(aggregate, state, value):
    return t.evaluate_term(aggregate.constrain_value(), state | {VALUE: value})


@pytest.mark.parametrize(("aggregate", "domain"), DOMAINS)
def test_each_ticket_is_admitted_after_a_settlement_and_an_emission(aggregate, domain):
    for settled, first, second, emitted in product(domain, repeat=4):
        state = encode_tickets(aggregate, [settled, first, second]) | {VALUE: settled}
        updates = {COUNT: t.num(2)}
        aggregate.close_ticket(updates)
        aggregate.open_ticket(updates, t.num(emitted))
        state, remaining = apply_updates(state, updates) | {COUNT: 3}, [first, second, emitted]
        assert state[aggregate.sum] == sum(remaining)
        assert all(is_admitted(aggregate, state, value) for value in remaining)
        if aggregate is BOUNDED and state[BOUNDED.are_distinct]:
            assert len(set(remaining)) == 3


@pytest.mark.parametrize(
    ("aggregate", "values", "absent"),
    [(BOUNDED, [1, 2], 0), (BOUNDED, [2], 3), (INDICATOR, [1, 1], 0), (DISTANCE, [0, 0], 1)],
)
def test_a_value_that_contradicts_the_aggregate_is_excluded(aggregate, values, absent):
    assert not is_admitted(aggregate, encode_tickets(aggregate, values), absent)
