"""The `python` target: one typed module for a machine, on the standard library alone."""

import keyword

from ...language import Machine
from ..target import GenerateError, Options, render_template
from .context import TemplateContext
from .formatting import format_docstring
from .names import IMPORTS

# A file with one of these names would hide what the module imports, directly or not, or would
# itself be hidden by a module that Python has loaded at start.
_UNIMPORTABLE = {"abc", "annotationlib", "builtins", "codecs", "collections", "contextlib"}
_UNIMPORTABLE |= {"copyreg", "encodings", "enum", "errno", "functools", "gc", "io", "itertools"}
_UNIMPORTABLE |= {"keyword", "marshal", "math", "operator", "os", "posix", "re", "reprlib"}
_UNIMPORTABLE |= {"site", "stat", "sys", "time", "types", "typing", "warnings"}
_UNIMPORTABLE |= {"ast", "genericpath", "linecache", "posixpath", "zipimport"}


def render_module(machine: Machine, options: Options) -> str:
    name = machine.spec.name
    if keyword.iskeyword(name) or name in _UNIMPORTABLE:
        what = "keyword" if keyword.iskeyword(name) else "standard module"
        raise GenerateError(
            f"`import {name}` cannot work, because `{name}` is a Python {what}."
            f" Rename the machine, for example to `{name}_machine`."
        )
    view = TemplateContext(machine)
    body, used = view.names.resolve_builtins(
        render_template("python/templates/module.py.jinja", **view.build_variables())
    )
    imports = {
        module: [name for name in names if name in used] for module, names in IMPORTS.items()
    }
    doc = format_docstring(machine.spec.doc or f"The {name} machine.")
    return (
        render_template("python/templates/head.py.jinja", doc=doc, imports=imports, used=used)
        + body
    )
