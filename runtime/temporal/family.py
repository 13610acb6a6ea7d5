"""What a transition does for a run's children and for its parent.

A link is a parent's record of one child. Besides `seq` and the effect's `name`, it may have:

    unstarted  the effect, until the child workflow is started
    run_id     the child's id, from then on
    cancel     "due", and then "sent", or "none" if the effect has no cancel event
    result     the event and the arguments that the child has reported
    note       why the child cannot be started, or why its result was refused
"""

from collections.abc import Mapping
from hashlib import sha256
from types import SimpleNamespace
from typing import Any, cast

from ..encoding import encode_json
from ..errors import StoreError
from ..machine import Machine, get_child_effects
from ..policy import children
from ..policy.clocks import apply_charged_event
from ..policy.effects import describe_refusal
from ..policy.requests import Request, keep_refused_result
from ..policy.run import Run
from .ledger import Ledger, create_ledger, link_children
from .payloads import MAX_EVENT_BYTES, Message, check_event

# Temporal limits the pending children and Signals of an execution, and the size of a task.
_MAX_COMMANDS = 100


def deliver_results(run: Run, ledger: Ledger) -> None:
    """Send `run` each result that is new, or that it refused before its last step."""
    links = ledger.links = dict(ledger.links)
    reported = {effect_id: link for effect_id, link in links.items() if "result" in link}
    open_children = children.map_open_children(run) if reported else {}
    kept_bytes = 0
    for effect_id, link in reported.items():
        request = Request(link["result"][0], link["result"][1], "child")
        try:
            if effect_id in open_children:
                apply_charged_event(run, request.event, request.args, request.by)
        except run.machine.Refused as refusal:
            if "note" not in link:
                keep_refused_result(run, request, refusal.code)
                run.warnings += (
                    f"the result of the child {link['run_id']} was refused: {refusal}",
                )
            if run.kind != "terminal":
                links[effect_id] = link | {"note": describe_refusal(refusal)}
                if (kept_bytes := kept_bytes + len(encode_json(request.args))) > MAX_EVENT_BYTES:
                    del links[effect_id]["result"]
                    links[effect_id]["note"] += "; it is too large to be sent again"
                continue
        del links[effect_id]


def build_commands(
    run: Run, ledger: Ledger, machines: Mapping[str, Machine]
) -> tuple[list[Message], list[tuple[str, Message]], bool]:
    """The ledgers of the children to start, the Signals to send, and whether more are due."""
    links = ledger.links = link_children(run, ledger.links)
    starts: list[Message] = []
    signals, start_bytes = _report_end(run, ledger), 0
    for effect_id, link in links.items():
        if len(starts) + len(signals) >= _MAX_COMMANDS or start_bytes > MAX_EVENT_BYTES:
            return starts, signals, True
        if effect := link.get("unstarted"):
            try:
                child = _create_child(run, ledger, effect, machines)
            except (StoreError, ValueError, KeyError) as error:
                links[effect_id] = link | {"note": f"its child cannot be started: {error}"}
                continue
            starts.append(vars(child))
            start_bytes += len(encode_json(starts[-1]))
            link = {key: link[key] for key in ("seq", "name", "cancel") if key in link}
            link = links[effect_id] = link | {"run_id": child.run_id}
        if link.get("cancel") == "due":
            messages = _build_cancel_messages(run, link)
            links[effect_id] = link | {"cancel": "sent" if messages else "none"}
            signals += [(link["run_id"], message) for message in messages]
    return starts, signals, False


def list_cancellations(run: Run, ledger: Ledger) -> list[tuple[str, Message]]:
    """Each open child that has been told to cancel or is about to be, with the message."""
    rows = get_child_effects(run.machine)
    return [
        (
            link.get("run_id") or children.build_child_id(rows[link["name"]]["machine"], effect_id),
            message,
        )
        for effect_id, link in ledger.links.items()
        if "cancel" in link and "result" not in link and "note" not in link
        for message in _build_cancel_messages(run, link)
    ]


def _build_cancel_messages(run: Run, link: Message) -> list[Message]:
    event = get_child_effects(run.machine).get(link["name"], {}).get("cancel")
    return [{"type": "cancel", "event": event}] if event else []


def _create_child(
    run: Run, ledger: Ledger, effect: Message, machines: Mapping[str, Machine]
) -> Ledger:
    row = get_child_effects(run.machine)[effect["name"]]
    parent = {"run_id": ledger.run_id, "effect_id": effect["id"], "machine": ledger.machine}
    parent |= {"root_run_id": (ledger.parent or {}).get("root_run_id", ledger.run_id)}
    declaration = {key: row[key] for key in ("result_event", "result_args")}
    child = children.create_child(run.machine, effect, machines, run.now)
    incarnation = sha256(f"{ledger.incarnation}{child.state.run_id}".encode()).hexdigest()[:32]
    return create_ledger(child, incarnation, parent | {"declaration": declaration})


def _report_end(run: Run, ledger: Ledger) -> list[tuple[str, Message]]:
    """The child builds its result, by the declaration with which its parent started it."""
    if ledger.parent is None or ledger.has_reported or run.kind != "terminal":
        return []
    parent, ledger.has_reported = ledger.parent, True
    module = SimpleNamespace(MACHINE=parent["machine"], CHILD_EFFECTS={"": parent["declaration"]})
    report: dict[str, Any]
    try:
        result = children.build_result(cast(Machine, module), "", parent["effect_id"], run)
        check_event(*result)
        report = {"result": result}
    except (StoreError, ValueError) as error:
        report = {"note": f"its result cannot be sent: {error}"}
    message = {"type": "child_ended", "effect_id": parent["effect_id"], "report": report}
    return [(parent["run_id"], message)]
