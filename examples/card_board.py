"""A board whose supervisor parks every cycle. Usage: python examples/card_board.py [STORE]

The supervisor runs as a child process, so that it can be killed at the worst points.
"""

import os
import signal
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import Any

from statebound.runtime import Delay, Loop, Store, idempotent

sys.path.insert(0, str(Path(__file__).parents[1] / "generated"))
import card

REJECTED, UNADMITTED = "card-1", "card-2"
SPEEDUP = 600  # so that a minute of back-off takes a tenth of a second


def decide(state: card.State, refusal: card.Refused | None) -> tuple[str, dict[str, Any]]:
    """A team that would go round for ever, but for the spec."""
    if not state.owned:
        return "assign", {}
    if state.status == "todo":
        return "admission_failed" if state.run_id == UNADMITTED else "claim", {}
    if state.status == "in_progress":
        return "submit", {}
    return "approve" if state.loop_hold_round else "reject", {}  # once a person has ruled


def run_supervisor(location: str, board_directory: Path, run_id: str, crash_point: str) -> None:
    def crash_at(point: str) -> None:
        if crash_point == point:
            os.kill(os.getpid(), signal.SIGKILL)

    @idempotent
    def hold_card(effect: card.HoldCard, replay: bool) -> None:
        """The board keeps one comment for each effect id, so this is safe to repeat."""
        print(f"{run_id}: hold_card {effect.id}, held: {str(replay).lower()}", flush=True)
        crash_at("before the post")
        comment = board_directory / effect.id
        if not comment.exists():
            draft = board_directory.parent / "draft"
            draft.write_text(effect.question)
            draft.rename(comment)
            print(f"{run_id}: posted {effect.question!r}", flush=True)
        crash_at("after the post")

    @idempotent
    def retry_admission(effect: card.RetryAdmission, replay: bool) -> Delay:
        print(f"{run_id}: backing off for {effect.after_seconds} s", flush=True)
        return Delay(effect.after_seconds / SPEEDUP)

    with Store(location, [card]) as store:
        Loop(
            store,
            decide=decide,
            may_send=["assign", "admission_failed", "claim", "submit", "reject", "approve"],
            execute={"hold_card": hold_card, "retry_admission": retry_admission},
        ).run(run_id)


def main(location: str, board_directory: Path) -> None:
    def spawn_supervisor(run_id: str, crash_point: str = "") -> None:
        child = subprocess.run(
            [sys.executable, __file__, location, board_directory, run_id, crash_point]
        )
        if child.returncode != (-signal.SIGKILL if crash_point else 0):
            raise RuntimeError(f"the supervisor exited with {child.returncode}")
        state = store.load(run_id)
        killed = f"killed {crash_point}; " if crash_point else ""
        print(f"{run_id}: {killed}{state.status} at step {state.seq}", flush=True)

    board_directory.mkdir()
    with Store(location, [card]) as store:
        store.create(card, REJECTED)
        spawn_supervisor(REJECTED, crash_point="before the post")
        spawn_supervisor(REJECTED, crash_point="after the post")
        spawn_supervisor(REJECTED)
        print(f"questions on the board: {len([*board_directory.iterdir()])}\n", flush=True)

        store.create(card, UNADMITTED)
        spawn_supervisor(UNADMITTED)
        times = [r.at for r in store.history(UNADMITTED) if r.event == "admission_failed"]
        waits = [round((later - earlier) * SPEEDUP) for earlier, later in pairwise(times)]
        print(f"{UNADMITTED}: waited {waits[2]} s and {waits[3]} s\n")

        for finding in store.doctor():
            if finding.kind == "parked":
                print(f"doctor: {finding.run_id} asks {finding.question!r}", flush=True)
        spawn_supervisor(REJECTED)  # it changes nothing: only a person can resume a card
        seq = store.load(REJECTED).seq  # the answer is for this question, not for a later one
        store.send(REJECTED, "resume", by="human", actor="operator", expected_seq=seq)
        print(f"{REJECTED}: resumed by the operator", flush=True)
        spawn_supervisor(REJECTED)


if __name__ == "__main__":
    if len(sys.argv) == 5:
        run_supervisor(sys.argv[1], Path(sys.argv[2]), sys.argv[3], sys.argv[4])
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(sys.argv[1] if sys.argv[1:] else f"{temporary}/runs.db", Path(temporary, "board"))
