"""The assumptions that a spec states by a key, and the proved ranges of effect arguments."""

from collections.abc import Iterator

from ....language.core import Machine
from ....language.model import Decl
from ..finish_problem import is_service
from .changes import Change
from .mapping import StateMapping

_PHRASES = {"waits": "wait without limit", "endless": "count as finished"}


def compare_assumptions(mapping: StateMapping) -> Iterator[Change]:
    """All but `renews_epoch`, and the host's assumption about timers, which is never reported."""
    old, new = mapping.old.spec, mapping.new.spec
    predecessors = {name: list[str]() for name in new.statuses}
    for name in old.statuses:
        predecessors.get(mapping.get_successor("statuses", name) or "", []).append(name)
    for name, status in new.statuses.items():
        for key, phrase in _PHRASES.items():
            assumed = [getattr(old.statuses[n], key) is not None for n in predecessors[name]]
            subject, reason = f"{key} at {name}", getattr(status, key)
            if reason is not None and not (assumed and all(assumed)):
                message = f"the status {name} may now {phrase}: {reason}"
                yield Change("assumption-added", subject, message, status.line)
            elif reason is None and any(assumed):
                message = f"the status {name} may no longer {phrase}"
                yield Change("claim-changed", subject, message, status.line)
    for name, waiver in new.waivers.items():
        if name not in old.waivers:
            message = f"the check {name} is now waived: {waiver.reason}"
            yield Change("assumption-added", f"waiver of {name}", message, waiver.line)
    for name, waiver in old.waivers.items():
        if name not in new.waivers:
            message = f"the check {name} is no longer waived"
            yield Change("claim-changed", f"waiver of {name}", message, waiver.line, "old")
    if is_service(new) and not is_service(old):
        message = (
            "the spec is now a service: only a human event parks or ends a run, so can_finish no"
            " longer proves that a run can end"
        )
        yield Change("assumption-added", "service", message, new.line or 1)


def compare_argument_ranges(mapping: StateMapping) -> Iterator[Change]:
    """No invariant reads an effect's argument, so only its new range can imply its old one."""
    for old_name, name in mapping.new_names["effects"].items():
        old, new = mapping.old.spec.effects[old_name], mapping.new.spec.effects[name]
        for arg in (arg for arg in old.args if arg in new.args):
            if old.args[arg].type.kind == new.args[arg].type.kind == "int":
                for key in list_widened_limits(old.args[arg], new.args[arg]):
                    if not (new.child and _is_limit_of_child(mapping.old, old_name, arg, key)):
                        subject = f"range of argument {arg} of effect {name}"
                        limit = getattr(old.args[arg], key)
                        message = (
                            f"the argument {arg} of the effect {name} is no longer proved to keep"
                            f" its {key} of {limit}"
                        )
                        yield Change("invariant-lost", subject, message, new.args[arg].line)


def list_widened_limits(old: Decl, new: Decl) -> Iterator[str]:
    if old.min is not None and (new.min is None or new.min < old.min):
        yield "min"
    if old.max is not None and (new.max is None or new.max > old.max):
        yield "max"


def _is_limit_of_child(machine: Machine, effect: str, arg: str, key: str) -> bool:
    """Whether the limit is that of the child's param, which is the only reader of the argument."""
    if effect not in machine.spec.children:
        return False
    param = machine.get_child(effect).spec.params[arg]
    return bool(getattr(param, key) == getattr(machine.spec.effects[effect].args[arg], key))
