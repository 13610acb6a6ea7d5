"""The digest is a released format: stored runs and accepted breaks carry it."""

from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest

from statebound.language import digest, load, model

RELEASED = Path(__file__).with_name("released")
# What release 0.1.0 computes: the digest, and the fingerprint that accepted breaks derive from.
GOLDEN = {
    "agent_loop": ("f715ba115db98942", "a2ec42c0eea72aa2"),
    "card": ("9de5bf9c3ab607a4", "a965d402ac3304c1"),
    "examples": ("1766dc8253dda5d5", "e7be3908b52d4fe2"),
    "hostile": ("19aca682041b7ab9", "36c6bfb9af57138d"),
    "operators": ("ad6ce9fc9a7248dd", "4fabaef45479a018"),
}


@pytest.mark.parametrize("name", GOLDEN)
def test_a_released_spec_keeps_its_hashes(name):
    spec = load(RELEASED / f"{name}.yaml").spec
    parts = (spec, spec.defines, spec.possible, spec.scenarios, spec.measure, spec.upgrade)
    assert (digest.compute_digest(spec), digest.compute_fingerprint(parts)) == GOLDEN[name]


def test_an_object_with_no_serialization_is_an_error():
    with pytest.raises(TypeError, match="set has no serialization"):
        digest.compute_fingerprint({1})


@pytest.mark.parametrize(
    "node_class",
    [c for c in vars(model).values() if is_dataclass(c) and c.__module__ == model.__name__][1:],
)
def test_each_attribute_that_has_a_meaning_is_serialized(node_class):
    read_names = {"name"}

    class Recorder(node_class):
        def __getattribute__(self, name):
            read_names.add(name)
            return node_class if name == "__class__" else ()

    digest._get_members(object.__new__(Recorder))
    assert {field.name for field in fields(node_class) if field.compare} <= read_names
