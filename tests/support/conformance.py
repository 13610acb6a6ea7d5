"""Generated modules, with injected faults, for the conformance tests."""

from functools import cache

from statebound.codegen import generate
from statebound.language import load
from statebound.verify.conform import Suite
from statebound.verify.conform.python_adapters import import_files
from support.corpus import ROOT


@cache
def load_shipped_spec(name):
    return load(ROOT / "spec" / f"{name}.yaml")


@cache
def get_card_suite():
    return Suite(load_shipped_spec("card"))


def write_generated_files(machine, directory, target, *edits):
    """Each edit is `(old, new)`, and `old` must occur in exactly one file."""
    files = generate([machine], [target])
    for old, new in edits:
        [name] = [name for name, text in files.items() if old in text]
        files[name] = files[name].replace(old, new)
    for name, text in files.items():
        (directory / name).write_text(text, encoding="utf-8")


def import_generated(machine, directory, *edits):
    """The `transitions` module of the machine. Its `core` is the Python target."""
    write_generated_files(machine, directory, "transitions", *edits)
    name = machine.spec.name
    return import_files(directory / f"{name}.py", directory / f"{name}_transitions.py")
