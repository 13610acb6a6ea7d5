"""The interface of a generated module, its numbers, and its stored form beside Python's."""

import json
import random
import re
import subprocess
import types

import pytest
from support.corpus import ROOT
from support.target_specs import AGENT_LOOP_PATH, NEW, OLD, changed, paths, spec

from statebound.codegen import generate
from statebound.language import load, loads

SAFE = 2**53 - 1
LOAD_EACH = """
    return given.map((form) => {
        let state;
        return refusal(() => (state = m.fromDict(form))) ?? m.toDict(state);
    });
"""


@pytest.fixture(scope="module")
def agent_loop():
    return load(AGENT_LOOP_PATH)


@pytest.fixture(scope="module")
def node(compile_module, agent_loop):
    return compile_module(agent_loop)


def load_python_module(machine):
    module = types.ModuleType("generated")
    exec(*generate([machine]).values(), vars(module))
    return module


def test_a_call_and_its_settlement(node):
    node("""
        const first = m.create("run-17", { max_tokens: 50_000 });
        let state = m.think(first, { tokens: 4_000, cost: 900 });
        const [call] = state.effects;
        assert.deepEqual(call, { id: "run-17:1:0", name: "ask_model", tokens: 4_000, cost: 900 });
        assert.deepEqual([state.tokens.left, state.calls, state.open_ask_model], [46_000, 1, 1]);
        assert.deepEqual(m.effectFromDict(m.effectToDict(call)), state.openTickets[0].effect);
        assert.deepEqual(m.fromDict(m.toDict(state)), state);
        assert.equal(refusal(() => m.propose_done(state)),
            "guard: propose_done needs quiet and unchecked");
        state = m.step(state, "timed_out", { ticket: call.id }, "loop");
        assert.deepEqual([state.status, state.seq, state.tokens.used], ["running", 2, 4_000]);
        assert.deepEqual(first, m.create("run-17", { max_tokens: 50_000, task: undefined }));
    """)


def test_what_only_javascript_can_send_is_refused(node):
    node("""
        const state = m.create("r"), cycle = [];
        cycle.push(cycle, cycle);
        const code = (...args) => refusal(() => m.step(state, ...args))?.split(":")[0];
        for (const event of ["toString", "__proto__", ["think"], Symbol(), undefined])
            assert.equal(code(event), "unknown_event");
        for (const by of [undefined, null, ["human"], Symbol()])
            assert.equal(code("cancel", {}, by), "not_allowed");
        for (const args of [0, "", [], new Map(), () => 1, JSON.parse('{"__proto__": 1}')])
            assert.equal(code("propose_done", args), "bad_argument");
        for (const tokens of [1n, NaN, Infinity, 2 ** 53, new Number(1), undefined])
            assert.equal(code("think", { tokens, cost: 1 }), "bad_argument");
        const junk = [cycle, new Date(), [, 1], { a: undefined }, NaN, 1n, () => 1, [2 ** 53]];
        for (const call of junk) assert.equal(code("start_write", { call }), "bad_argument");
        assert.match(refusal(() => m.think(state, { tokens: 1, cost: 1, x: 1 })), /"x" is not exp/);
        assert.match(refusal(() => m.create(17)), /run_id must be text/);
        const elsewhere = (await import("node:vm")).runInNewContext("({ call: { a: [1] } })");
        assert.equal(code("start_write", elsewhere), undefined);
    """)


def test_data_is_copied_in_and_out(node):
    node("""
        const call = { a: [1, { b: 2 }] };
        const state = m.start_write(m.create("r", { constraints: call }), { call });
        call.a.length = 0;
        m.toDict(state).params.constraints.a.length = 0;
        m.toDict(state).open[0].args.call.a.length = 0;
        m.toDict(state).open[0].holds.capacity = 0;
        for (const data of [state.constraints, state.effects[0].call]) {
            assert.deepEqual(data, { a: [1, { b: 2 }] });
            assert.throws(() => (data.a[1].b = 3), TypeError);
        }
        assert.equal(state.openTickets[0].holds.capacity, 1);
    """)


def test_a_log_reads_as_a_list_and_can_branch(node):
    node("""
        const states = [m.create("r")], plain = [];
        for (let n = 0; n < 600; n++) {
            plain.push([n]);
            states.push(m.late_receipt(states[n], { receipt: [n] }));
        }
        for (const n of [0, 255, 256, 511, 599]) {
            const { receipts } = m.late_receipt(states[n], { receipt: "x" });
            assert.deepEqual([...receipts], [...plain.slice(0, n), "x"]);
        }
        const log = states[600].receipts;
        for (const a of [-700, -600, -1, 0, 256, 599, 600, 768]) {
            assert.deepEqual(log.at(a), plain.at(a));
            for (const b of [undefined, -3, 0, 520, 900])
                assert.deepEqual(log.slice(a, b), plain.slice(a, b));
        }
        const news = m.toDict(states[600], { receipts: 200 });
        assert.deepEqual(news.fields.receipts, plain.slice(200));
        assert.deepEqual(m.fromDict(news, states[200]), states[600]);
    """)


def test_arithmetic_is_exact_or_refused(compile_module):
    formulas = ["a + b", "a - b", "a * b", "-a", "a // 3", "a % 7", f"a // {SAFE}", f"a % {SAFE}"]
    formulas += ["a + b - b", f"1 if a < {10**20} and a != -{2**53} else 0"]
    formulas += [f"backoff(a, 3, {10**30})"]
    args = {"a": {"type": "int", "max": 2**63}, "b": "int"}
    events = {
        f"e{i}": {"args": args, "set": {"n": re.sub(r"\b[ab]\b", r"args.\g<0>", formula)}}
        for i, formula in enumerate(formulas)
    }
    rng = random.Random(0)
    edges = [0, 1, -1, 2, -7, 51, 52, 94_906_265, -94_906_267, SAFE, -SAFE, SAFE - 1, 2 - SAFE]
    pairs = [(a, b) for a in edges for b in edges]
    pairs += [(rng.randint(-SAFE, SAFE), rng.randint(-SAFE, SAFE)) for _ in range(200)]
    script = """
        return Object.keys(m.EVENTS).map((event) => given.map(([a, b]) => {
            let n;
            const refused = refusal(() => (n = m.step(m.create("r"), event, { a, b }).n));
            return Object.is(n, -0) ? "-0" : refused?.split(":")[0] ?? n;
        }));
    """
    actual = compile_module(spec(fields={"n": "int"}, events=events))(script, pairs)

    def compute_expected(formula, a, b):
        known = {"a": a, "b": b, "backoff": lambda n, base, cap: base << min(max(n, 0), 99)}
        value, on_the_way = eval(formula, known), a + b if formula == "a + b - b" else 0
        return value if max(abs(value), abs(on_the_way)) <= SAFE else "unsafe_integer"

    assert actual == [[compute_expected(formula, a, b) for a, b in pairs] for formula in formulas]


def test_a_run_can_pass_between_python_and_typescript(node, agent_loop):
    py = load_python_module(agent_loop)
    receipt = {"é\ud800": [1.5, None, -SAFE]}
    state = py.think(py.late_receipt(py.new("a:b"), receipt=receipt), tokens=5, cost=1)
    args = {"ticket": "a:b:2:0", "tokens": 9, "cost": 1, "answer": "x", "receipt": receipt}
    script = 'return m.toDict(m.step(m.fromDict(given[0]), "model_answered", given[1], "world"));'
    assert py.from_dict(node(script, [py.to_dict(state), args])) == py.model_answered(state, **args)

    beyond = [py.new("r", max_tokens=2**53 + 1), py.late_receipt(state, receipt={"id": 2**53 + 1})]
    assert all("safe integer" in message for message in node(LOAD_EACH, [*map(py.to_dict, beyond)]))


def test_the_tables_are_those_of_python(node, agent_loop):
    py = load_python_module(agent_loop)
    names = ["MACHINE", "DIGEST", "STATUSES", "TRANSITIONS", "STOP_RULES", "PARAMS", "FIELDS"]
    names += ["LOGS", "EVENTS", "EFFECTS", "BUDGETS", "ALARMS"]
    assert node("return given.map((name) => m[name]);", names) == [getattr(py, n) for n in names]


def assert_both_read_alike(node, py, stored):
    junk = (..., None, True, -1, 0, 1.5, "x", "toString", [[]], {"a": {}}, {"__proto__": 1})
    stored_states = [stored, None, [], stored | {"more": 1}, stored | {"open": stored["open"] * 2}]
    stored_states += [changed(stored, path, value) for path in paths(stored) for value in junk]
    loaded = 0
    for damaged, actual in zip(stored_states, node(LOAD_EACH, stored_states), strict=True):
        try:
            expected = py.to_dict(py.from_dict(damaged))
        except ValueError as error:
            message = str(error).replace("'", '"').replace("a mapping", "a plain object")
            assert isinstance(actual, str), damaged
            # The two languages have their own names for types, which stand in <>.
            assert (
                actual.replace("'", '"').split("<")[0] == f"bad_argument: {message}".split("<")[0]
            )
        else:
            assert json.dumps(actual, sort_keys=True) == json.dumps(expected, sort_keys=True)
            loaded += 1
    assert loaded > 20


@pytest.mark.parametrize("revision", [{}, {"spec": "earlier"}])
def test_a_damaged_state_is_judged_as_python_does(node, agent_loop, revision):
    py = load_python_module(agent_loop)
    state = py.think(py.late_receipt(py.new("a:b"), receipt=1), tokens=5, cost=1)
    assert_both_read_alike(node, py, py.to_dict(state) | revision)


def test_an_upgrade_goes_as_in_python(compile_module):
    old, machine = load_python_module(loads(OLD)), loads(NEW)
    node, stored = compile_module(machine), old.to_dict(old.go(old.new("r")))
    assert_both_read_alike(node, load_python_module(machine), stored)
    extra = [changed(stored, ["params", name], 1) for name in ("attempts", "gone")]
    upgraded, twice, gone = node(LOAD_EACH, [stored, *extra])
    assert upgraded["status"] == "paused" and "both become" in twice and '"gone" is gone' in gone


def test_the_example_in_the_manual_runs_under_node(tmp_path):
    page = (ROOT / "docs" / "typescript.md").read_text(encoding="utf-8")
    [example] = re.findall(r"(?s)```typescript\n(.*?)```", page)
    (ROOT / "generated" / "agent_loop.ts").copy_into(tmp_path)
    (tmp_path / "main.ts").write_text(f"{example}console.log([state.seq, state.tokens.used] + '');")
    assert subprocess.check_output(["node", "main.ts"], cwd=tmp_path, text=True) == "2,4000\n"
