"""Load a spec together with its descendants, which may start each other in any pattern."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ..core import Machine
from ..diagnostics import Diagnostic, SpecError
from ..lower import lower_spec
from . import children, readers
from .children import ChildLink
from .document import Document
from .limits import MAX_SPECS
from .nodes import Scalar
from .spec import SpecReader

FileReader = Callable[[str], bytes]


@dataclass(eq=False)
class _Member:
    path: str
    reader: SpecReader | None = None  # None after a fatal error
    machine: Machine | None = None
    fatal_errors: list[Diagnostic] = field(default_factory=list)
    # By effect: the `spec` value, and the member that it names.
    children: dict[str, tuple[Scalar, _Member]] = field(default_factory=dict)

    @property
    def errors(self) -> list[Diagnostic]:
        return SpecError(self.reader.doc.errors).diagnostics if self.reader else self.fatal_errors

    @contextmanager
    def catch_fatal_error(self) -> Iterator[None]:
        try:
            yield
        except SpecError as error:
            self.reader, self.fatal_errors = None, error.diagnostics


def load_family(doc: Document, path: str, read_child: FileReader) -> Machine:
    """Read the declarations of every spec first, since a parent's events need its children's."""
    root = _read_declarations(path, lambda _: doc)
    members = {os.path.abspath(path): root}
    ordered = [root]
    for member in ordered:
        for effect, node in _list_child_paths(member):
            child_path = os.path.normpath(os.path.join(os.path.dirname(member.path), node.text))
            key = os.path.abspath(child_path)
            if key not in members:
                if len(members) == MAX_SPECS:
                    message = f"A spec and its descendants may be at most {MAX_SPECS} files."
                    raise SpecError([Diagnostic("too-large", 1, 1, message)])
                members[key] = _read_declarations(child_path, lambda p: Document(read_child(p)))
                ordered.append(members[key])
            member.children[effect] = node, members[key]

    usable = {member: member.reader for member in ordered if member.reader and not member.errors}
    links = {member: _make_link(member, usable) for member in ordered}
    for member in ordered:
        own_links = {effect: links[child] for effect, (_, child) in member.children.items()}
        with member.catch_fatal_error():
            _read_behaviour(member, own_links)
    for member in ordered:
        with member.catch_fatal_error():
            _check_children(member, ordered)
    _report_invalid_children(ordered)
    if root.errors or root.machine is None:
        raise SpecError(root.errors)
    if not root.children:
        return root.machine
    return replace(
        root.machine, family=frozendict({m.path: m.machine for m in ordered if m.machine})
    )


def _read_declarations(path: str, open_document: Callable[[str], Document]) -> _Member:
    try:
        return _Member(path, SpecReader(open_document(path)))
    except SpecError as error:
        return _Member(path, fatal_errors=error.diagnostics)


def _list_child_paths(member: _Member) -> list[tuple[str, Scalar]]:
    if member.reader is None:
        return []
    doc, paths = member.reader.doc, []
    for effect, keys in member.reader.child_keys.items():
        node = readers.read_scalar(doc, keys["spec"], "A path") if "spec" in keys else None
        if node is None or node.broken:
            continue
        if not member.path:
            doc.report_error("bad-child", node, "A spec with children must be loaded from a file.")
        elif os.path.isabs(node.text) or not node.text.isprintable():
            message = "`spec` is a path relative to this file, such as `worker.yaml`."
            doc.report_error("bad-child", node, message)
        else:
            paths.append((effect, node))
    return paths


def _make_link(child: _Member, usable: dict[_Member, SpecReader]) -> ChildLink | None:
    if child not in usable:
        return None
    reached, seen = [child], {child}
    for member in reached:
        new = {m: None for _, m in member.children.values() if m in usable and m not in seen}
        reached += new
        seen.update(new)
    budgets = [(m.path, b) for m in reached[1:] for b in usable[m].names.budgets.values()]
    return ChildLink(child.path, usable[child].machine_name, usable[child].names, budgets)


def _read_behaviour(member: _Member, links: dict[str, ChildLink | None]) -> None:
    if member.reader:
        spec = member.reader.read_spec(links)
        if not member.errors:
            machine = lower_spec(spec, member.reader.names.check_action_size)
            member.machine = replace(machine, path=member.path)


def _check_children(member: _Member, family: list[_Member]) -> None:
    for effect, (node, child) in member.children.items():
        if not (member.reader and member.machine and child.machine):
            continue
        doc, spec = member.reader.doc, child.machine.spec
        if effect in member.machine.spec.children:
            keys = member.reader.child_keys[effect]
            children.check_child(doc, keys, member.machine.spec.children[effect], spec)
        first = next(m for m in family if m.machine and m.machine.spec.name == spec.name)
        if first is not child:
            message = f"{child.path} and {first.path} both declare `machine: {spec.name}`."
            doc.report_error("bad-child", node, f"{message} Rename one.")


def _report_invalid_children(family: list[_Member]) -> None:
    """Report the first error of each invalid spec at the root's line that leads to it."""
    causes = {member: _describe_errors(member) for member in family if member.errors}
    invalid = [member for member in causes if member is not family[0]]
    for child in invalid:
        for parent in family:
            nodes = [node for node, member in parent.children.values() if member is child]
            if nodes and parent is family[0] and parent.reader:
                message = f"The child's spec does not load: {causes[child]}"
                for node in nodes:
                    parent.reader.doc.report_error("bad-child", node, message)
            elif nodes and parent not in causes:
                causes[parent] = causes[child]
                invalid.append(parent)


def _describe_errors(member: _Member) -> str:
    first, *others = member.errors
    count = f" It has {len(others)} more." if others else ""
    return f"{member.path}:{first.line}:{first.column}: {first.code}: {first.message}{count}"
