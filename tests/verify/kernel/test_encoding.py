"""Each step of the interpreter is exactly one edge, whose updates give the same state."""

import random

import pytest
from support.corpus import CORPUS, ROOT
from support.exhaustive import enumerate_arguments
from support.random_specs import generate_spec_text

from statebound.language import interpreter, load, loads
from statebound.verify.kernel.encoding import Encoding
from statebound.verify.kernel.invariants import InductiveInvariant
from statebound.verify.kernel.transition_system import START, WAIT
from statebound.verify.smt import terms as t
from statebound.verify.smt.resource_budget import ResourceBudget
from statebound.verify.smt.solver import Solver

TEXTS = ("", "a0", "a1", "b", "token-1")


def choose_arguments(rng, decls):
    def choose_value(decl):
        if decl.type.kind != "int":
            return rng.choice(enumerate_arguments({"x": decl}, TEXTS))["x"]
        low = decl.min if decl.min is not None else -1
        return rng.randint(low, low + 4 if decl.max is None else decl.max)

    return {name: choose_value(decl) for name, decl in decls.items()}


def apply_edge(encoding, location, values, inputs, event, ticket):
    """The abstract state after the one edge that is enabled, or None if none is."""
    evaluate, valuation = encoding.symbols.evaluate_term, values | inputs
    edges = [
        edge
        for edge in encoding.system.outgoing[location]
        if (edge.transition.event, edge.transition.ticket) == (event, ticket)
        and evaluate(edge.condition, valuation)
    ]
    if not edges:
        return None
    [edge] = edges
    return edge.target, values | {v: evaluate(x, valuation) for v, x in edge.updates.items()}


def assert_same_state(encoding, abstract, state):
    """Only the bounds on a ticket's value, and their distinctness, may be less precise."""
    location, values = abstract
    approximate = (".low", ".high", ".distinct?")
    expected = {
        v: x for v, x in encoding.encode_state(state).items() if not v.endswith(approximate)
    }
    assert (location, {v: values[v] for v in expected}) == (state.status, expected)


def compare_random_run(encoding, rng):
    machine, encode = encoding.machine, encoding.symbols.encode_state_value
    params = choose_arguments(rng, machine.spec.params)
    state = interpreter.create_run(machine, "run", params).state
    values = {v: encode(params[decl.name]) for v, decl in encoding.params.items()}
    values |= {v: x.value for v, x in encoding.system.initial_values.items()}
    abstract = apply_edge(encoding, START, values, {}, None, None)
    for _ in range(40):
        assert_same_state(encoding, abstract, state)
        event, wait = rng.choice([*machine.spec.events.values()]), rng.choice((0, 0, 1, 3, 500))
        args, inputs, effect = choose_arguments(rng, event.args), {WAIT: wait}, None
        if event.settles:
            if not (tickets := [ticket for ticket in state.open if ticket.name in event.settles]):
                continue
            ticket = rng.choice(tickets)
            args["ticket"], effect = ticket.id, ticket.name
            inputs |= encoding.encode_ticket(ticket)
        for edge in encoding.system.outgoing[state.status]:
            if edge.transition.event == event.name:
                decls = edge.transition.args.items()
                inputs |= {v: encode(args[d.name]) for v, d in decls if d.name in args}
        after = apply_edge(encoding, *abstract, inputs, event.name, effect)
        try:
            state = interpreter.apply_event(machine, state, event.name, args, wait=wait).state
        except interpreter.Refused:
            assert after is None
        else:
            assert after is not None
            abstract = after


@pytest.mark.parametrize(
    "path", [path for path in CORPUS if path.parent.name == "language"], ids=lambda path: path.stem
)
def test_edges_agree_with_the_interpreter(path):
    encoding, rng = Encoding(load(path)), random.Random(0)
    for _ in range(6):
        compare_random_run(encoding, rng)


def test_edges_agree_with_the_interpreter_on_random_specs():
    for seed in range(60):
        encoding, rng = Encoding(loads(generate_spec_text(seed))), random.Random(seed)
        for _ in range(3):
            compare_random_run(encoding, rng)


def test_each_precondition_of_an_edge_follows_from_its_condition():
    system = Encoding(load(ROOT / "spec/agent_loop.yaml")).system
    invariant = InductiveInvariant(system, Solver(ResourceBudget(10)))
    assert len(set(system.relaxed_edges.values())) < len(system.relaxed_edges)
    for edge in system.edges:
        conjuncts = set(t.list_conjuncts(edge.condition))
        for precondition in invariant.list_preconditions(edge):
            assert conjuncts.issuperset(t.list_conjuncts(precondition))
