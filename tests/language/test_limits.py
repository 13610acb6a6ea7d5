"""Past a limit a spec is refused. Within it, no consumer of a tree runs out of stack."""

import gc
import json
import pickle
import sys

import pytest
from support.small_specs import collect_errors, make_spec_text

from statebound.language import SpecError, loads
from statebound.language.digest import compute_digest
from statebound.language.evaluate import evaluate_expression
from statebound.language.expr import substitute_variables
from statebound.language.formatting import format_expression
from statebound.language.interpreter import apply_event, create_run
from statebound.language.loader.limits import MAX_BYTES, MAX_ERRORS, MAX_HEIGHT

BUDGET = "budgets: {b: {limit: 999, unit: u, source: s, reconcile: exact}}\n"


def make_section(name, line, count):
    lines = (line.replace("@", str(i)).replace("$", str(i + 1)) for i in range(count))
    return f"{name}:\n" + "".join(f"  {line}\n" for line in lines)


def make_defines(body, count, first="1"):
    return make_section("define", f"d$: {body}", count) + f"  d0: {first}\n"


def make_guard(text):
    return f"fields: {{n: int, ok: bool}}\nevents: {{go: {{when: {json.dumps(text)}}}}}\n"


TOO_LARGE = {
    "bytes": lambda: "#" * MAX_BYTES,
    "nesting": lambda: "doc: " + "[" * 100_000,
    "nesting by alias": lambda: "a0: &a0 x\n" + make_section("doc", "a$: &a$ [*a@]", 60),
    "aliases": lambda: "a0: &a0 x\n" + make_section("doc", "a$: &a$ [*a@, *a@, *a@]", 30),
    "aliased text": lambda: f"doc: [&a {'x' * 100_000}{', *a' * 100}]",
    "digits": lambda: make_guard(f"n > {'9' * 101}"),
    "digits in a range": lambda: f"params: {{p: {{type: int, max: {'9' * 5000}}}}}",
    "digits in data": lambda: f"params: {{p: {{type: data, default: {'9' * 101}}}}}",
    "a huge divisor": lambda: make_defines("d@ * d@", 8, "9" * 100) + make_guard("n // d8 > 0"),
    "parentheses": lambda: make_guard("(" * 5000 + "ok" + ")" * 5000),
    "negations": lambda: make_guard("not " * 5000 + "ok"),
    "divisions": lambda: make_guard("n" + " // 2" * 5000 + " > 0"),
    "terms": lambda: make_guard("ok" + " or ok" * 30_000),
    "chained comparisons": lambda: make_guard("ok == (" * 40 + "ok" + ") == ok" * 40),
    "doubling defines": lambda: make_defines("d@ + d@", 60),
    "a chain of defines": lambda: make_defines("d@", 3000),
    "a chain read backwards": lambda: make_section("define", "d@: d$", 3000) + "  d3000: 1",
    "a large define used often": lambda: (
        make_defines("d@ + d@", 11) + make_section("invariants", "i@: d11 > 0", 500)
    ),
    "effect amounts": lambda: (
        make_defines("d@ + d@", 10)
        + BUDGET
        + f"effects: {{e: {{args: {{k: int}}, spend: {{b: args.k{' + args.k' * 99}}}}}}}\n"
        + "events: {go: {emit: {e: {k: d10}}}}"
    ),
    "events by statuses": lambda: (
        make_section("statuses", "s@: active", 1500)
        + "  todo: active\n"
        + make_section("events", "e@:", 1500)
    ),
    "steps": lambda: (
        "scenarios: {s: {steps: [{repeat: 9999, steps: [{repeat: 999, steps: [go]}]}]}}"
    ),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_past_a_limit(name):
    assert [error.code for error in collect_errors(make_spec_text(TOO_LARGE[name]()))] == [
        "too-large"
    ]


def test_the_collector_is_left_running():
    loads(make_spec_text())
    collect_errors("[")
    assert gc.isenabled()


def test_errors_have_a_limit():
    errors = collect_errors(make_spec_text(make_section("events", "e@: {to: 0}", MAX_ERRORS + 50)))
    assert [error.code for error in errors] == ["unknown-name"] * MAX_ERRORS + ["too-large"]


def test_the_nearest_of_many_names():
    [error] = collect_errors(
        make_spec_text(make_section("fields", "count_@: int", 999) + "measure: cuont_512")
    )
    assert "`count_512`" in error.message


def use_machine(machine):
    """Everything that recurses over an expression, with a caller's frames already in use."""
    expr = machine.branches["go"][0].when
    last = create_run(machine, "r", {})
    assert evaluate_expression(expr, last.state.values) is True
    assert apply_event(machine, last.state, "go", {}).state.seq == 1
    copy = pickle.loads(pickle.dumps(machine))
    assert copy == machine
    assert hash(substitute_variables(expr, lambda var: var)) == hash(expr)
    assert compute_digest(copy.spec) == compute_digest(machine.spec)
    assert repr(expr)
    compile(format_expression(expr), "shown", "eval")


def with_frames_in_use(count, call):
    return with_frames_in_use(count - 1, call) if count else call()


def nest_text(text, count):
    return "abs(" * count + text + ")" * count


DEEP = {
    "not": lambda n: make_guard("not not " * (n // 2) + "true"),
    "and": lambda n: make_guard("true and (" * (n // 2) + "true" + ")" * (n // 2)),
    "or": lambda n: make_guard("(" * n + "true" + " or ok)" * n),
    "abs": lambda n: make_guard("abs(" * n + "n" + ")" * n + " == 0"),
    "in": lambda n: make_guard("true in [" * (n // 2) + "true" + "]" * (n // 2)),
    "divisor": lambda n: make_guard("1 // (" * (n // 2) + "1" + ")" * (n // 2) + " == 1"),
    "backoff": lambda n: make_guard("backoff(0, " * n + "1" + ", 1)" * n + " == 1"),
    "division": lambda n: make_guard("n" + " // 2" * n + " == 0"),
    "if": lambda n: make_guard("false if ok else " * n + "true"),
    "define": lambda n: make_defines("d@", n, "true") + make_guard(f"d{n}"),
    "amount": lambda n: (
        BUDGET
        + f"effects: {{e: {{args: {{k: int}}, spend: {{b: {nest_text('args.k', n // 2)}}}}}}}\n"
        + f"events: {{go: {{emit: [&e {{e: {{k: {nest_text('0', n // 2)}}}}}, *e, *e]}}}}"
    ),
}


@pytest.mark.parametrize("shape", DEEP)
def test_the_deepest_expression_is_safe(shape):
    def deepest():
        for depth in range(MAX_HEIGHT + 2, MAX_HEIGHT - 10, -1):
            try:
                return loads(make_spec_text(DEEP[shape](depth)))
            except SpecError as error:
                assert error.diagnostics[0].code == "too-large"
        pytest.fail("an expression within the limit was refused")

    assert sys.getrecursionlimit() == 1000
    with_frames_in_use(150, lambda: use_machine(deepest()))


@pytest.mark.parametrize(
    "body",
    [
        make_guard("n" + " + 1 - n" * 400 + " == 400"),
        make_guard("true" + " and n == 0" * 800),
        make_guard("0" + " <= n" * 800),
        make_guard(f"n in {list(range(800))}"),
        BUDGET + f"effects: {{e: {{spend: {{b: 1}}}}}}\nevents: {{go: {{emit: [{'e, ' * 800}]}}}}",
    ],
    ids=["sum", "and", "chain", "in", "emit"],
)
def test_a_long_flat_expression_works(body):
    with_frames_in_use(150, lambda: use_machine(loads(make_spec_text(body))))
