"""The `typescript` target: one ES module for a machine, which imports nothing."""

from ...language import Machine
from ..target import GenerateError, Options, render_template
from .context import TemplateContext


def render_module(machine: Machine, options: Options) -> str:
    try:
        return render_template(
            "typescript/templates/module.ts.jinja", **TemplateContext(machine).build_variables()
        )
    except OverflowError as error:
        raise GenerateError(
            f"`{machine.spec.name}` uses the number {error}, which TypeScript cannot hold."
            " Only a `min`, a `max`, the cap of `backoff` or one side of a comparison"
            " may lie beyond ±(2**53 - 1)."
        ) from None
