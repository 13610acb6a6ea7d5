"""The registry of targets."""

import os
import re
from collections.abc import Iterable

from ..language import Machine
from . import python, sql, transitions, typescript
from .target import GenerateError, Options, Target

__all__ = ["TARGETS", "GenerateError", "generate", "select_targets"]

TARGETS = {
    target.name: target
    for target in [
        Target("python", ".py", "#", python.render_module),
        Target("transitions", "_transitions.py", "#", transitions.render_module, needs=("python",)),
        Target("typescript", ".ts", "//", typescript.render_module),
        Target(
            "postgres",
            ".postgres.sql",
            "--",
            sql.render_postgres,
            sql.OPTIONS,
            subject=sql.describe_subject,
        ),
        Target(
            "sqlite",
            ".sqlite.sql",
            "--",
            sql.render_sqlite,
            sql.OPTIONS,
            subject=sql.describe_subject,
        ),
    ]
}


def select_targets(names: Iterable[str]) -> list[Target]:
    """The named targets and those that they need, each once."""
    selected: dict[str, Target] = {}
    for name in names:
        if name not in TARGETS:
            raise GenerateError(f"There is no target `{name}`. Choose from: {', '.join(TARGETS)}.")
        selected |= {target.name: target for target in select_targets(TARGETS[name].needs)}
        selected[name] = TARGETS[name]
    return list(selected.values())


def generate(
    machines: Iterable[Machine],
    targets: Iterable[str] = ("python",),
    options: Options | None = None,
) -> dict[str, str]:
    """The text of each file, by file name. This proves nothing: check the machines first.

    Each machine's descendants are included.
    An option holds for every machine, unless it is written `MACHINE=VALUE,MACHINE=VALUE`.
    """
    selected, options = select_targets(targets), options or {}
    for option in options:
        if not any(option in target.options for target in selected):
            raise GenerateError(f"None of the chosen targets takes the option `{option}`.")
    files: dict[str, str] = {}
    owners: dict[str, str] = {}
    subjects: dict[str, str] = {}
    for machine in _list_with_descendants(machines):
        own = {option: _resolve_option(machine, option, value) for option, value in options.items()}
        for target in selected:
            name = machine.spec.name + target.suffix
            # Some file systems ignore case, and output must check out on all of them.
            if owner := owners.get(name.casefold()):
                raise GenerateError(
                    f"Two specs, with the machines `{owner}` and `{machine.spec.name}`,"
                    f" would both write {name}. Rename one machine."
                )
            owners[name.casefold()] = machine.spec.name
            subject = target.subject and target.subject(machine, own)
            if subject and subjects.setdefault(subject, machine.spec.name) != machine.spec.name:
                raise GenerateError(
                    f"The machines `{subjects[subject]}` and `{machine.spec.name}` would both"
                    f" {subject}. Give each its own, in the form MACHINE=NAME,MACHINE=NAME."
                )
            files[name] = target.header + target.render(machine, own)
    return files


def _list_with_descendants(machines: Iterable[Machine]) -> list[Machine]:
    """The untimed form of each machine and descendant, once for each spec file."""
    members: dict[object, Machine] = {}
    for machine in machines:
        for member in machine.list_family():
            key = (os.path.realpath(member.path), member.spec.name) if member.path else object()
            members.setdefault(key, member.untimed)
    return list(members.values())


def _resolve_option(machine: Machine, option: str, value: str) -> str:
    pairs = [re.fullmatch(r"\s*(\w+)\s*=(.*)", part) for part in value.split(",")]
    if not all(pairs):
        return value
    values = {pair[1]: pair[2].strip() for pair in pairs if pair}
    if machine.spec.name not in values:
        raise GenerateError(f"The option `{option}` has no entry for `{machine.spec.name}`.")
    return values[machine.spec.name]
