"""The generated text, as the compiler sees it."""

import random
import re

import pytest
from support.corpus import LIFECYCLES, ROOT
from support.target_specs import (
    ADDITIONS,
    AGENT_LOOP_PATH,
    HOSTILE,
    OPERATORS,
    SHIPPED,
    TREE,
    large,
    named_by,
    spec,
)

from statebound.codegen import GenerateError, generate
from statebound.language import load

STRICTEST = """
    --noEmit --noUnusedLocals --noUnusedParameters --noUncheckedIndexedAccess --noImplicitReturns
    --exactOptionalPropertyTypes --noPropertyAccessFromIndexSignature --noImplicitOverride
    --noFallthroughCasesInSwitch --erasableSyntaxOnly --verbatimModuleSyntax --isolatedModules
    --declaration
"""
CALLER = """\
import * as m from "./agent_loop.js";

export const state: m.State = m.think(m.create("r", { max_tokens: 5 }), { tokens: 1, cost: 2 });
for (const call of state.effects) {
  if (call.name === "ask_model") m.timed_out(state, { ticket: call.id + call.tokens });
  if (call.name === "write") call.tokens; // wrong
}
m.think(state, { tokens: "1", cost: 2 }); // wrong
m.think(state, { tokens: 1 }); // wrong
m.create("r", { max_token: 5 }); // wrong
m.report_obstacle(state, { obstacle: "none", evidence: 1, options: 2 }); // wrong
m.late_receipt(state, { receipt: new Date() }); // wrong
m.step(state, "cancel", {}, "admin"); // wrong
state.seq = 3; // wrong
state.tokens.used = 0; // wrong
state.effects.pop(); // wrong
m.cancel({ ...state, progress: 1 }); // wrong
export const done = state.status === "suceeded"; // wrong
export const event: m.Event = "ponder"; // wrong
"""
WORDS = """
    arguments await break case catch class const continue debugger default delete do enum eval
    export extends finally for function implements import instanceof interface let new package
    private protected public return static super switch this throw try typeof undefined var void
    while with yield abstract accessor as async declare get infer is keyof namespace of override
    readonly satisfies set type using constructor hasOwnProperty isPrototypeOf toString valueOf
    toLocaleString propertyIsEnumerable prototype then toJSON require exports module NaN Infinity
"""


def text_of(machine):
    return generate([machine], ["typescript"])[f"{machine.spec.name}.ts"]


def make_spec_of_every_word():
    code = re.sub(r'/\*(.|\n)*?\*/|"[^"\n]*"|//.*', "", text_of(load(AGENT_LOOP_PATH)))
    words = {*re.findall(r"(?<![\w.])[A-Za-z]\w*", code), *WORDS.split()}
    return named_by(words - {"true", "false", "null"})


def decided_comparisons(seed):
    """Conditions that repeat or contradict each other, which the compiler likes to reject."""
    rng = random.Random(seed)
    atoms = ["p", "p == true", "p != q", "n == 1", "n == 2", "n in [1, 2]", "n + 1 in [1, n]"]
    atoms += ["mode == x", "mode != y", "mode in [x, y]", "mode == other", "other == z", "1 == 2"]
    atoms += ["status == a", "status in [b, c]", "status.active", "d == 1", "d == 2", "e == x"]
    atoms += ["true == false", "(1 if p else 2) == 3", "reason == none", "x == mode"]

    def generate_condition(depth=2):
        if not depth:
            return rng.choice(atoms)
        stored = rng.choice(["({}) and ({})", "({}) or ({})", "not ({})", "{}"])
        return stored.format(generate_condition(depth - 1), generate_condition(depth - 1))

    def generate_case():
        return {
            "from": rng.sample("abc", 2),
            "when": generate_condition(),
            "set": {"p": generate_condition(1)},
        }

    return spec(
        f"decided_{seed}",
        statuses={"a": "active", "b": "active", "c": "active", "rest": "parked"},
        fields={"p": "bool", "q": "bool", "n": "int", "mode": ["x", "y"], "other": ["y", "z"]},
        define={"d": "n + 1", "e": "mode"},
        events={f"e{i}": {"cases": [generate_case() for _ in range(3)]} for i in range(15)},
        stop={f"r{i}": {"when": generate_condition(), "to": "rest"} for i in range(5)},
        invariants={f"i{i}": generate_condition() for i in range(5)},
        alarms={f"l{i}": {"when": generate_condition()} for i in range(5)},
    )


def test_the_strictest_compiler_finds_only_the_callers_mistakes(run_tsc, tmp_path):
    odd = [
        spec(),
        spec(events={}),
        spec(statuses={"a": "terminal"}),
        make_spec_of_every_word()[1],
        large(30),
    ]
    odd += [spec(events={"go": {"args": {"idle": "int"}}}, effects={"never": {}})]
    odd += [decided_comparisons(seed) for seed in range(4)]
    for index, machine in enumerate(
        [*map(load, [*LIFECYCLES, HOSTILE, OPERATORS, ADDITIONS, TREE]), *odd]
    ):
        (tmp_path / f"{machine.spec.name}_{index}.ts").write_text(
            text_of(machine), encoding="utf-8"
        )
    for path in SHIPPED:
        (tmp_path / f"{path.stem}.ts").write_text(text_of(load(path)), encoding="utf-8")
    (tmp_path / "caller.ts").write_text(CALLER)
    message = run_tsc(tmp_path, *STRICTEST.split(), *(path.name for path in tmp_path.glob("*.ts")))
    wrong = {f"caller.ts({n}" for n, line in enumerate(CALLER.splitlines(), 1) if "wrong" in line}
    assert set(re.findall(r"(?m)^\S[^,\n]*", message)) == wrong, message


def test_any_word_can_be_a_name(compile_module):
    names, machine = make_spec_of_every_word()
    script = """
        const ones = Object.fromEntries(given.map((name) => [name, 1]));
        assert.ok(Object.values(m.toDict(m.create("r")).params).every((value) => value === 0));
        let state = m.step(m.create("r", ones), "go1", ones);
        assert.deepEqual(m.fromDict({ ...m.toDict(state), spec: "old" }), state);
        const [stored] = m.toDict(state).effects;
        state = m.step(state, "end1", { ...ones, ticket: stored.id });
        for (const name of given) state = m.step(state, name);
        assert.equal(m.then, undefined);
        assert.equal(m.delete_(m.step_(m.Math_(m.valueOf(state)))).seq, state.seq + 4);
        assert.deepEqual([state.class, state.runId, state.runId_], [1, "r", 1]);
        return [stored.args, m.toDict(state).params, state.seq, state.t1];
    """
    zeros, ones = dict.fromkeys(names, 0), dict.fromkeys(names, 1)
    assert compile_module(machine)(script, names) == [zeros, ones, 2 + len(names), "true1"]


def test_texts_stay_text(compile_module):
    text = "*/ throw 1; /* `${process.exit(3)}` \\u0041 \"' </script> \u2028\u202e\0\x7f"
    label = '"; `${x}` */ \\'
    machine = spec(
        doc=f"{text}\n@ts-expect-error",
        params={"p": {"type": "data", "default": {"__proto__": {"a": text}}, "doc": text}},
        fields={"t": "text", "e": {"type": [label, "__proto__"], "doc": "@ts-expect-error"}},
        statuses={"a": "active", "__proto__": "active", label: "terminal"},
        events={
            "go": {"to": "__proto__", "doc": text, "set": {"t": "$" + "{e}" + make_doubled(text)}},
            "end": {"to": label},
        },
        alarms={"__proto__": {"when": "true", "after": 5}},
    )
    script = """
        const state = m.go(m.create("r"));
        const ended = m.fromDict(JSON.parse(JSON.stringify(m.toDict(m.end(state)))));
        return [state.t, ended.p, m.armedAlarms(state), m.STATUSES, refusal(() => m.go(ended))];
    """
    assert compile_module(machine)(script) == [
        f"${label}{text}",
        {"__proto__": {"a": text}},
        {"__proto__": 5},
        {"a": "active", "__proto__": "active", label: "terminal"},
        f"terminal: go cannot happen in {label}",
    ]
    assert all(line.isprintable() for line in text_of(machine).split("\n"))


def make_doubled(text):
    return text.replace("{", "{{").replace("}", "}}")


@pytest.mark.parametrize(
    "sections",
    [
        {"params": {"n": {"type": "int", "default": 2**53}}},
        {"fields": {"n": {"type": "data", "initial": [-(2**53)]}}},
        {"fields": {"n": "int"}, "events": {"go": {"set": {"n": f"n + {2**53}"}}}},
        {"events": {"go": {"when": f"{2**53} == {2**53 + 1}"}}},
    ],
)
def test_a_constant_that_would_be_rounded_is_an_error(sections):
    with pytest.raises(GenerateError, match="9007199254740992, which TypeScript cannot hold"):
        text_of(spec(**sections))


def test_output_grows_linearly():
    assert len(text_of(large(300))) < 10 * len(text_of(large(30)))


def test_checked_in_modules_are_current():
    for name, text in generate(map(load, SHIPPED), ["typescript"]).items():
        assert (ROOT / "generated" / name).read_text(encoding="utf-8") == text
