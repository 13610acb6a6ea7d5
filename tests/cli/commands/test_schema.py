"""The schema accepts what the loader accepts, and rejects wrong shapes."""

import json

import pytest
from jsonschema import Draft7Validator
from support.cli import ROOT, invoke_cli
from support.small_specs import collect_errors, make_machine, make_spec_text

from statebound.language.codes import load_table
from statebound.language.keys import SHAPES
from statebound.language.loader import readers, yaml_parser
from statebound.language.loader.document import Document

SCHEMA = json.loads(invoke_cli("schema").stdout)


def get_schema_errors(text):
    # Editors read YAML 1.2, as the loader does and `yaml.safe_load` does not.
    doc = Document(text.encode())
    data = readers.read_json(doc, yaml_parser.parse_yaml(doc))
    return [error.message for error in Draft7Validator(SCHEMA).iter_errors(data)]


def test_it_is_a_schema_that_describes_every_key():
    Draft7Validator.check_schema(SCHEMA)
    for name, keys in SHAPES.items():
        shape = SCHEMA["definitions"].get(name, SCHEMA)
        properties = shape.get("properties") or shape["anyOf"][1]["properties"]
        assert list(properties) == list(keys)
        assert all(about["description"].endswith(".") for about in properties.values())


def test_every_good_spec_validates():
    directories = ("spec", "tests/corpus/lifecycles", "cli/templates")
    get_texts = [
        p.read_text("utf-8") for directory in directories for p in (ROOT / directory).glob("*.yaml")
    ]
    for codes in map(load_table, ("errors", "checks", "refusals")):
        get_texts += [codes.spec(entry.right) for entry in codes.entries.values()]
    assert len(get_texts) > 70
    for text in get_texts:
        assert get_schema_errors(text) == [], text


@pytest.mark.parametrize(
    "body",
    [
        "params:\nstop:\ndoc:\nmeasure:\nupgrade:\nevents: {go: }",
        "initial: 404\nstatuses: {404: active, on: parked}\nevents: {no: {from: [404], to: on}}",
        "effects: {e: }\nevents: {go: {emit: [e, {e: }], settles: e, when: true}}",
        "fields: {n: int}\nmeasure: n\nupgrade: {renamed: {fields: {m: n}}, dropped: {params: p}}",
        "scenarios: {s: {steps: [{send: go, ticket: [1, 0]}], cycle: [{repeat: 2, steps: [go]}]}}",
    ],
)
def test_rarer_forms_validate(body):
    make_machine(body)
    assert get_schema_errors(make_spec_text(body)) == []


def test_a_number_with_underscores_validates_as_an_editor_reads_it():
    assert get_schema_errors(make_spec_text("params: {p: {type: int, max: '200_000'}}")) == []


@pytest.mark.parametrize(
    "body",
    [
        "format: 2",
        "feilds: {n: int}",
        "fields: [n]",
        "fields: {n: integer}",
        "fields: {n: []}",
        "fields: {n: {min: 0}}",
        "fields: {n: {type: int, default: 0}}",
        "fields: {n: {type: int, min: low}}",
        "fields: {n: {type: int, evidence: yes}}",
        "statuses: {todo: actve, doing: active}",
        "budgets: {b: {limit: 1, unit: u, reconcile: exact}}",
        "budgets: {b: {limit: 1, unit: u, source: s, reconcile: roughly}}",
        "events: {go: {by: robot}}",
        "events: {go: {guard: true}}",
        "events: {go: {to: [done]}}",
        "events: {go: {to: done, cases: [{}]}}",
        "events: {go: {cases: [{by: human}]}}",
        "stop: {halt: {when: true}}",
        "invariants: {i: {when: true}}",
        "scenarios: {s: {steps: [{repeat: 2}]}}",
        "scenarios: {s: {steps: [{send: go, refused: nope}]}}",
    ],
)
def test_a_wrong_shape_does_not_validate(body):
    assert collect_errors(make_spec_text(body))
    assert get_schema_errors(make_spec_text(body))
