"""Operations that follow the links from a run to its descendants."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from ..errors import StoreError, UnknownRun, UnreadableRun
from .ledger import Ledger
from .payloads import Message
from .repository import TemporalRepository, map_concurrently

_START_TIMEOUT_SECONDS = 10


async def list_child_ids(repository: TemporalRepository, ledger: Ledger) -> list[str]:
    return [entry[1] for entry in await repository.read_entries(ledger) if entry[0] == "child"]


async def read_child(repository: TemporalRepository, run_id: str) -> Ledger:
    """A child's workflow starts just after the change that names it."""
    deadline = time.monotonic() + _START_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(UnknownRun):
            return await repository.read_ledger(run_id)
        await asyncio.sleep(0.02)
    return await repository.read_ledger(run_id)


async def read_descendants(
    repository: TemporalRepository, run_id: str, is_recursive: bool = True
) -> list[Ledger]:
    """The children, oldest first. With `is_recursive`, each is followed by its own."""
    descendants, stack = [], [await repository.read_ledger(run_id)]
    while stack:
        descendants.append(ledger := stack.pop())
        if is_recursive or ledger.run_id == run_id:
            child_ids = (await list_child_ids(repository, ledger))[::-1]
            stack += await map_concurrently(lambda each: read_child(repository, each), child_ids)
    return descendants[1:]


async def confirm_cancellations(
    repository: TemporalRepository, cancellations: Sequence[tuple[str, Message]]
) -> None:
    """Return once each of these children, and each that they cancel, has taken its step.

    Their parents also signal them, so the cancellation completes if this process dies.
    """

    async def cancel_child(cancellation: tuple[str, Message]) -> list[tuple[str, Message]]:
        await read_child(repository, cancellation[0])
        try:
            _, reply = await repository.execute_update(*cancellation)
        except UnreadableRun as error:
            raise type(error)(
                f"the step was taken, but the cancellation of a child is unconfirmed: {error}"
            ) from None
        return [*reply["cancellations"]]

    while cancellations:
        replies = await map_concurrently(cancel_child, cancellations)
        cancellations = [each for reply in replies for each in reply]


async def delete_trees_by_age(
    repository: TemporalRepository, ended_before: float, machine: str | None
) -> int:
    count = 0
    for root in await repository.list_ledgers():
        if root.parent is None and machine in (None, root.machine) and _has_ended(root):
            tree = await _read_remaining_tree(repository, root)
            if all(_has_ended(e) and e.summary["updated_at"] < ended_before for e in tree):
                count += await _delete_tree(repository, tree)
    return count


async def delete_trees_by_id(repository: TemporalRepository, run_ids: Sequence[str]) -> int:
    trees = []
    for run_id in sorted({*run_ids}):
        root = await repository.read_ledger(run_id)
        if root.parent:
            root_id = root.parent["root_run_id"]
            raise StoreError(f"the run {run_id!r} is a child; delete its root {root_id!r}")
        trees.append(tree := await _read_remaining_tree(repository, root))
        if live := next((each for each in tree if not _has_ended(each)), None):
            raise StoreError(f"the run {live.run_id!r} has not ended, or has an unfinished effect")
    return sum([await _delete_tree(repository, tree) for tree in trees])


def _has_ended(ledger: Ledger) -> bool:
    is_pending = (
        ledger.effects or ledger.calls or any("unstarted" in e for e in ledger.links.values())
    )
    return ledger.summary["kind"] == "terminal" and not is_pending


async def _read_remaining_tree(repository: TemporalRepository, root: Ledger) -> list[Ledger]:
    """Parents first, and without the runs that an interrupted deletion has removed."""
    tree = [root]
    for ledger in tree:  # the list grows during the iteration
        open_ids = {link.get("run_id") for link in ledger.links.values()}
        for child_id in await list_child_ids(repository, ledger):
            with suppress(UnknownRun):
                if child_id in open_ids:
                    tree.append(await read_child(repository, child_id))
                else:
                    tree.append(await repository.read_ledger(child_id))
    return tree


async def _delete_tree(repository: TemporalRepository, tree: list[Ledger]) -> int:
    for ledger in reversed(tree):
        await repository.delete_run(ledger)
    return len(tree)
