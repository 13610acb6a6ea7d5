"""A step on Temporal, beside a hand-written workflow that gives the same promises.

Both sides run the shipped card on one local server, and take turns. The hand-written workflow has
Updates with refusal codes, `expected_seq`, keys with content hashes that it carries across
continue-as-new, a pinned digest, a size limit, alarms as timers, and activities that claim their
call. Its journal is Temporal's history.
"""

import asyncio
import hashlib
import json
import statistics
import sys
import threading
import time
from datetime import timedelta
from itertools import cycle
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.runtime import card
from support.temporal import run_server
from temporalio import activity, workflow
from temporalio.client import Client, WorkflowUpdateFailedError
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from statebound.runtime import Loop, Store

MAX_RATIO = 1.25
ROUNDS = 5
SEND_STEPS = 24
LOOP_STEPS = 9
LAP = ("claim", "submit", "reject")
NEXT_EVENTS = {"todo": "claim", "in_progress": "submit", "in_review": "reject"}


def decide(state: Any, refusal: Any) -> Any:
    return NEXT_EVENTS[state.status] if state.owned else "assign", {}


@workflow.defn
class CardWorkflow:
    @workflow.init
    def __init__(self, carried: dict[str, Any]) -> None:
        if carried["state"]["spec"] != card.DIGEST:
            raise RuntimeError("this worker has another revision")
        self.state, self.keys = card.from_dict(carried["state"]), carried["keys"]
        self.is_driven, self.armed_at = carried["is_driven"], carried["armed_at"]
        self.timer: asyncio.TimerHandle | None = None

    @workflow.run
    async def serve_card(self, carried: dict[str, Any]) -> dict[str, Any]:
        while self.is_driven and card.STATUSES[self.state.status] == "active":
            options: Any = {"start_to_close_timeout": timedelta(minutes=1)}
            options["retry_policy"] = RetryPolicy(maximum_attempts=1)
            event, args = await workflow.execute_activity(run_decide, **options)
            self.apply_event(event, args, "loop")
        if self.is_driven:
            return card.to_dict(self.state)
        await workflow.wait_condition(lambda: workflow.info().get_current_history_length() > 1000)
        await workflow.wait_condition(workflow.all_handlers_finished)
        state = {"state": card.to_dict(self.state), "keys": self.keys, "armed_at": self.armed_at}
        workflow.continue_as_new(carried | state)

    @workflow.update
    def claim_call(self) -> dict[str, Any]:
        return card.to_dict(self.state)

    @workflow.update
    def send_event(self, request: dict[str, Any]) -> dict[str, Any]:
        content = json.dumps([request["event"], request["args"], request["by"]], sort_keys=True)
        digest = hashlib.sha256(content.encode()).hexdigest()[:16]
        if request["key"] in self.keys:
            if self.keys[request["key"]] != digest:
                raise ApplicationError("the key was used with other content", type="key_reused")
            return card.to_dict(self.state)
        if request["expected_seq"] != self.state.seq:
            raise ApplicationError("the run has moved", type="stale")
        stored_form = self.apply_event(request["event"], request["args"], request["by"])
        self.keys[request["key"]] = digest
        return stored_form

    def apply_event(self, event: str, args: Any, by: str) -> dict[str, Any]:
        try:
            state = card.step(self.state, event, args, by)
        except card.Refused as refusal:
            raise ApplicationError(str(refusal), type=refusal.code) from None
        stored_form: dict[str, Any] = card.to_dict(state)
        if len(json.dumps(stored_form)) > 900_000:
            raise ApplicationError("the state is too large", type="bad_argument")
        self.state, now, alarms = state, workflow.time(), card.armed_alarms(state)
        self.armed_at = {name: self.armed_at.get(name, now) for name in alarms}
        due = [(self.armed_at[n] + alarms[n], e) for n in alarms if (e := card.ALARMS[n]["fire"])]
        if self.timer:
            self.timer.cancel()
        self.timer = None
        if due:
            at, fire = min(due)
            self.timer = asyncio.get_running_loop().call_later(
                max(at - now, 0.001), self.apply_event, fire, {}, card.EVENTS[fire]["by"]
            )
        return stored_form


@activity.defn
async def run_decide() -> Any:
    handle = activity.client().get_workflow_handle(activity.info().workflow_id or "")
    return decide(card.from_dict(await handle.execute_update(CardWorkflow.claim_call)), None)


class HandWrittenHost:
    async def connect_client(self, address: str) -> None:
        self.client = await Client.connect(address)
        self.worker = Worker(
            self.client,
            task_queue="card",
            workflows=[CardWorkflow],
            activities=[run_decide],
            workflow_runner=UnsandboxedWorkflowRunner(),
        )
        self.task = asyncio.create_task(self.worker.run())

    async def start_run(self, run_id: str, max_rounds: int, is_driven: bool) -> Any:
        state = card.to_dict(card.new(run_id, rework_max_rounds=max_rounds))
        carried = {"state": state, "keys": {}, "armed_at": {}, "is_driven": is_driven}
        handle = await self.client.start_workflow(
            CardWorkflow.serve_card, carried, id=run_id, task_queue="card"
        )
        return card.from_dict(await handle.result()) if is_driven else None

    async def send_event(self, event: str, seq: int) -> Any:
        request = {"event": event, "args": {}, "by": "loop", "key": f"k{seq}", "expected_seq": seq}
        handle = self.client.get_workflow_handle("sent")
        while True:
            try:
                return card.from_dict(await handle.execute_update(CardWorkflow.send_event, request))
            except WorkflowUpdateFailedError as error:
                if "completed" not in str(error.cause):  # else it has continued as new
                    raise


def main() -> int:
    event_loop, peer = asyncio.new_event_loop(), HandWrittenHost()
    threading.Thread(target=event_loop.run_forever, daemon=True).start()

    def run_peer(coroutine: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(coroutine, event_loop).result()

    with run_server() as server, Store(f"temporal://{server.address}/default", [card]) as store:
        run_peer(peer.connect_client(server.address))
        run_peer(peer.start_run("sent", 10**6, False))
        store.create(card, "sent", rework_max_rounds=10**6)
        senders = [
            lambda event, seq: store.send(
                "sent", event, by="loop", key=f"k{seq}", expected_seq=seq
            ),
            lambda event, seq: run_peer(peer.send_event(event, seq)),
        ]
        send_times: list[list[float]] = [[], []]
        for send in senders:
            send("assign", 0)
        for seq, event in zip(range(1, ROUNDS * SEND_STEPS + 1), cycle(LAP), strict=False):
            for side in (seq % 2, 1 - seq % 2):
                start = time.perf_counter()
                assert senders[side](event, seq).seq == seq + 1
                send_times[side].append(time.perf_counter() - start)

        execute = dict.fromkeys(card.EFFECTS, lambda effect: None)
        loop = Loop(store, decide=decide, may_send=["assign", *LAP], execute=execute)
        server_thread = threading.Thread(target=loop.serve)
        server_thread.start()

        def drive_run(run_id: str) -> Any:
            store.create(card, run_id, rework_max_rounds=LOOP_STEPS // 3)
            while (state := store.load(run_id)).status != "blocked":
                time.sleep(0.25)
            return state

        loop_times: list[list[float]] = [[], []]
        for index in range(ROUNDS):
            drive_run(run_id := f"driven-{index}")
            records = store.history(run_id)
            loop_times[0].append((records[-1].at - records[0].at) / (len(records) - 1))
            start = time.perf_counter()
            state = run_peer(peer.start_run(run_id, LOOP_STEPS // 3, True))
            loop_times[1].append((time.perf_counter() - start) / state.seq)
        loop.stop()
        server_thread.join()
        run_peer(peer.worker.shutdown())

    print("| step | statebound | hand-written | ratio |\n|---|--:|--:|--:|")
    ratios = []
    for name, times in [("`send`", send_times), ("`decide` under `serve`", loop_times)]:
        ours, theirs = map(statistics.median, times)
        ratios.append(ours / theirs)
        print(f"| {name} | {ours * 1000:.1f} ms | {theirs * 1000:.1f} ms | {ratios[-1]:.2f} |")
    return max(ratios) > MAX_RATIO


if __name__ == "__main__":
    sys.exit(main())
