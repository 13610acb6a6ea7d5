"""The cost of one event: the generated card beside the same card written for `transitions`."""

import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

from transitions import Machine

sys.path.insert(0, str(Path(__file__).parents[1] / "generated"))
import card

TARGET = 15
CYCLE_COUNT = 1_000
ROUNDS = 40
NO_CAP = 10**9
ACTIVE = ["todo", "in_progress", "in_review"]
# Each cycle ends where it began. The second also takes the two kinds of failure that are retried.
REWORK = ["claim", "submit", "reject"]
RETRIES = ["admission_failed", "claim", "comment", "submit", "review_failed", "reject"]


class PeerCard:
    """The card as a team on `transitions` would write it: guards, counters and stop rules."""

    def __init__(self) -> None:
        self.rework_max_rounds = NO_CAP
        self.delivery_round = self.loop_hold_round = self.review_retry = self.route_misses = 0
        self.admission_failures = self.dispatch_failures = self.recoveries = 0
        self.owned, self.fault = True, "none"
        machine = Machine(
            self,
            states=list(card.STATUSES),
            initial="todo",
            auto_transitions=False,
            after_state_change="stop_rules",
        )
        add = machine.add_transition
        add("admission_failed", "todo", None, conditions="owned", before="on_admission_failed")
        add("claim", "todo", "in_progress", conditions="owned", before="on_claim")
        add("comment", [*ACTIVE, "awaiting", "blocked"], None)
        add("submit", "in_progress", "in_review", before="on_submit")
        add("review_failed", "in_review", None, before="on_review_failed")
        add("reject", "in_review", "todo", before="on_reject")
        add("hold", ACTIVE, "blocked")

    def on_admission_failed(self) -> None:
        self.admission_failures += 1

    def on_claim(self) -> None:
        self.admission_failures = 0

    def on_submit(self) -> None:
        self.dispatch_failures = self.recoveries = self.review_retry = 0

    def on_review_failed(self) -> None:
        self.review_retry += 1

    def on_reject(self) -> None:
        self.delivery_round += 1

    def stop_rules(self) -> None:
        if self.state in ACTIVE and (
            self.delivery_round - self.loop_hold_round >= self.rework_max_rounds
            or self.review_retry >= 3
            or self.route_misses >= 3
            or self.admission_failures >= 5
            or self.dispatch_failures >= 3
            or self.fault != "none"
        ):
            self.hold()


def make_generated_workload(cycle: list[str]) -> Callable[[], None]:
    events = [getattr(card, name) for name in cycle] * CYCLE_COUNT
    start = card.assign(card.new("card-1", rework_max_rounds=NO_CAP))

    def run_workload() -> None:
        state = start
        for event in events:
            state = event(state)
        assert (state.status, state.delivery_round) == ("todo", CYCLE_COUNT)

    return run_workload


def make_peer_workload(cycle: list[str]) -> Callable[[], None]:
    peer = PeerCard()
    events = [getattr(peer, name) for name in cycle] * CYCLE_COUNT

    def run_workload() -> None:
        peer.delivery_round = 0
        for event in events:
            event()
        assert (peer.state, peer.delivery_round) == ("todo", CYCLE_COUNT)

    return run_workload


def make_minimal_peer_workload(cycle: list[str]) -> Callable[[], None]:
    """The same statuses and moves with one guard, and no counters or stop rules."""
    peer = SimpleNamespace(owned=True)
    rows = [["claim", "todo", "in_progress", "owned"], ["submit", "in_progress", "in_review"]]
    rows.append(["reject", "in_review", "todo"])
    Machine(peer, states=ACTIVE, transitions=rows, initial="todo", auto_transitions=False)
    events = [getattr(peer, name) for name in cycle] * CYCLE_COUNT

    def run_workload() -> None:
        for event in events:
            event()
        assert peer.state == "todo"

    return run_workload


def main() -> None:
    print("| cycle | peer | generated | `transitions` | ratio | target | met |")
    print("|---|---|---|---|---|---|---|")
    for cycle, label, make_workload in (
        (REWORK, "same card", make_peer_workload),
        (RETRIES, "same card", make_peer_workload),
        (REWORK, "one guard", make_minimal_peer_workload),
    ):
        runs = [make_generated_workload(cycle), make_workload(cycle)]
        # The two take turns, so that a busy machine slows both.
        rounds = [
            [
                timeit.timeit(run_workload, timer=time.process_time, number=1)
                for run_workload in runs
            ]
            for _ in range(ROUNDS)
        ]
        generated, peer = (
            min(times) / CYCLE_COUNT / len(cycle) * 1e9 for times in zip(*rounds, strict=True)
        )
        met = "yes" if peer / generated >= TARGET else "NO"
        figures = f"{generated:,.0f} ns | {peer:,.0f} ns | {peer / generated:.1f}x"
        print(f"| {', '.join(cycle)} | {label} | {figures} | {TARGET}x | {met} |")


if __name__ == "__main__":
    main()
