"""Terms fold as they are built. Each must still mean what the language's expression means."""

import json
import random

from support.base_specs import SpecGenerator

from statebound.language import loads
from statebound.language.evaluate import evaluate_expression
from statebound.verify.kernel.encoding import Encoding
from statebound.verify.search.compiled_system import CompiledSystem
from statebound.verify.smt import terms as t
from statebound.verify.smt.resource_budget import ResourceBudget
from statebound.verify.smt.solver import Solver


def test_z3_and_the_compiled_form_agree_with_the_interpreter():
    rng, solver = random.Random(7), Solver(ResourceBudget(10))
    builder, scope = SpecGenerator(rng), {"int": ["x", "y"], "bool": ["b"], "enum": ["c"]}
    spec = {
        "format": 1,
        "machine": "m",
        "fields": {"x": "int", "y": "int", "b": "bool", "c": ["red", "green", "blue"]},
        "initial": "s",
        "statuses": {"s": "active"},
        "events": {"e": {"to": "s"}},
        "possible": {f"q{n}": builder.generate_condition(scope, 3) for n in range(400)},
    }
    encoding = Encoding(loads(json.dumps(spec)))
    compiled, variables = CompiledSystem(encoding.system), encoding.system.variables
    for formula in encoding.spec.possible.values():
        term = encoding.translate_at("s", formula.value)
        for _ in range(4):
            values = {"x": rng.randint(-9, 9), "y": rng.randint(-3, 3), "b": rng.random() < 0.5}
            values |= {"c": rng.choice(spec["fields"]["c"]), "reason": "none"}
            coded = {v: encoding.symbols.encode_value(values[v.key]) for v in variables}
            truth = evaluate_expression(formula.value, values)
            there = [t.eq(variable, value) for variable, value in t.to_constants(coded).items()]
            assert solver.is_unsat(*there, t.not_(term) if truth else term)
            assert t.substitute(term, t.to_constants(coded)) == t.make_constant(truth, True)
            assert bool(compiled.compile_term(term)(tuple(coded.values()), {})) == truth


def test_a_quotient_folds_to_the_value_that_z3_gives_it():
    solver, dividend, divisor = Solver(ResourceBudget(10)), t.var("a"), t.var("b")
    quotient = t.make_quotient(dividend, divisor)
    for a, b, expected in ((7, 2, 3), (-7, 2, -4), (7, 0, 7), (-7, -2, -7)):
        constants = t.to_constants({dividend: a, divisor: b})
        assert t.substitute(quotient, constants) == t.num(expected)
        premises = (t.eq(variable, value) for variable, value in constants.items())
        assert solver.is_unsat(*premises, t.not_(t.eq(quotient, t.num(expected))))
