"""The identifier that generated code exports for each name of a spec."""

from collections.abc import Iterator, Mapping

from ..language.model import Item, Spec
from .python.names import Names as PythonNames
from .python.names import remove_marks
from .typescript.names import Names as TypeScriptNames


def find_changed_identifiers(old: Spec, new: Spec) -> Iterator[tuple[str, str, str, str, Item]]:
    """Each item that keeps its name in the spec, but whose identifier in code changes.

    Yields the language, a description, the old and new identifiers, and the item in the new spec.
    """
    before = _collect_identifiers(old)
    for key, (new_identifier, item) in _collect_identifiers(new).items():
        if key in before and before[key][0] != new_identifier:
            yield *key, before[key][0], new_identifier, item


def _collect_identifiers(spec: Spec) -> dict[tuple[str, str], tuple[str, Item]]:
    python, typescript = PythonNames(spec), TypeScriptNames(spec)
    identifiers: dict[tuple[str, str], tuple[str, Item]] = {}

    def add_identifier(language: str, subject: str, identifier: str, item: Item) -> None:
        identifiers[language, subject] = remove_marks(identifier), item

    sections: dict[str, Mapping[str, Item]] = {"param": spec.params, "field": spec.fields}
    sections |= {"budget": spec.budgets, "define": spec.defines}
    for language, names, members in (
        ("Python", python, python.attributes),
        ("TypeScript", typescript, typescript.members),
    ):
        for noun, items in sections.items():
            for name, item in items.items():
                add_identifier(language, f"{noun} {name}", members[name], item)
        for name, event in spec.events.items():
            add_identifier(language, f"event {name}", names.functions[name], event)
        for name, effect in spec.effects.items():
            for arg, identifier in names.effect_args[name].items():
                add_identifier(
                    language, f"argument {arg} of effect {name}", identifier, effect.args[arg]
                )
        for name, identifier in names.open_counts.items():
            add_identifier(language, f"open count of effect {name}", identifier, spec.effects[name])
        for name, identifier in names.sums.items():
            effect = spec.effects[name.partition(".")[0]]
            add_identifier(language, f"sum of {name}", identifier, effect)
    for name, event in spec.events.items():
        for arg, identifier in python.keywords[name].items():
            add_identifier("Python", f"argument {arg} of event {name}", identifier, event.args[arg])
    for name, identifier in python.classes.items():
        add_identifier("Python", f"class of effect {name}", identifier, spec.effects[name])
    return identifiers
