"""The order of a machine's revisions: the Signals in the history of a workflow with no worker."""

from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from ..machine import Machine
from .connection import RPC_TIMEOUT
from .names import MESSAGE, REVISIONS_WORKFLOW
from .payloads import decode_payload

_ID_PREFIX = "statebound/revisions/"


async def read_revisions(client: Client, machine_name: str) -> list[str]:
    """The digests, oldest first."""
    digests: dict[str, None] = {}
    handle = client.get_workflow_handle(_ID_PREFIX + machine_name)
    try:
        async for event in handle.fetch_history_events(rpc_timeout=RPC_TIMEOUT):
            for payload in event.workflow_execution_signaled_event_attributes.input.payloads:
                digest, actor = decode_payload(payload)
                if actor is not None:
                    digests.pop(digest, None)
                digests[digest] = None
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
    return [*digests]


async def register_revision(client: Client, machine: Machine, actor: str | None = None) -> None:
    """Make the revision the newest: if it is unknown, or in any case for an `actor`'s rollback."""
    if actor is not None or machine.DIGEST not in await read_revisions(client, machine.MACHINE):
        await client.start_workflow(
            REVISIONS_WORKFLOW,
            id=_ID_PREFIX + machine.MACHINE,
            task_queue=REVISIONS_WORKFLOW,
            start_signal=MESSAGE,
            start_signal_args=[[machine.DIGEST, actor]],
            rpc_timeout=RPC_TIMEOUT,
        )
