"""Hand-written implementations."""

from functools import cache
from types import SimpleNamespace

import pytest

from statebound.language import loads
from statebound.verify.conform import CannotTest, Refused, Suite, assert_conforms
from statebound.verify.conform.adapter import TooLarge

SPEC = """
format: 1
machine: job
fields:
  attempts: {type: int, min: 0}
initial: queued
statuses: {queued: active, running: active, failed: terminal}
events:
  start: {from: queued, to: running, set: {attempts: attempts + 1}}
  fail:
    from: running
    cases:
      - {when: attempts < LIMIT, to: queued}
      - {to: failed}
"""


@cache
def get_suite(limit=3):
    return Suite(loads(SPEC.replace("LIMIT", str(limit))), effort=0.3)


class JobAdapter:
    unchecked = ("unknown_event", "not_allowed", "bad_argument")

    def __init__(self, limit=3):
        self.limit = limit

    def create(self, run_id, params):
        return SimpleNamespace(status="queued", attempts=0)

    def send(self, job, event, args, by):
        if (event, job.status) == ("start", "queued"):
            job.status, job.attempts = "running", job.attempts + 1
        elif (event, job.status) == ("fail", "running"):
            job.status = "queued" if job.attempts < self.limit else "failed"
        else:
            self.refuse_event(job)
        return job

    def refuse_event(self, job):
        raise Refused

    def read(self, job):
        return {"status": job.status}


def override_members(**members):
    return type("Changed", (JobAdapter,), members)()


def test_a_correct_implementation_conforms_and_only_compared_codes_are_reported():
    result = get_suite().run(JobAdapter(), runs=5)
    assert (result.failure, result.missed) == (None, [])
    assert result.refusals == ("terminal", "wrong_status")


@pytest.mark.parametrize("limit", [499, 501])
def test_an_off_by_one_a_thousand_steps_in_shows_in_the_status_alone(limit):
    failure = get_suite(500).run(JobAdapter(limit), runs=0).failure
    assert failure.scenario == f"steps:\n  - {{repeat: {min(limit, 500)}, steps: [start, fail]}}"


def test_a_target_beyond_the_step_limit_is_a_warning_and_the_adapter_is_closed(tmp_path):
    path, adapter, closed = tmp_path / "job.yaml", JobAdapter(10**6), []
    adapter.close = lambda: closed.append(True)
    path.write_text(SPEC.replace("LIMIT", "1000000"))
    with pytest.warns(UserWarning, match="line 7: the status failed occurs"):
        result = assert_conforms(path, adapter, effort=0.3, runs=2)
    assert "case 2 of fail is applied" in [text for _, text in result.missed]
    assert closed == [True]


def refuse_and_move(self, job):
    job.status = "queued"
    raise Refused


def make_raising_method(error):
    def raise_error(self, *args):
        raise error

    return raise_error


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ({"unchecked": ()}, "but it was accepted"),
        ({"refuse_event": refuse_and_move}, "was refused, but now status is"),
        ({"refuse_event": make_raising_method(Refused("guard"))}, "the code was guard"),
        ({"refuse_event": make_raising_method(KeyError("x"))}, "raised KeyError"),
        ({"refuse_event": make_raising_method(TooLarge("x"))}, "every value is within 2**53 - 1"),
        ({"observe": lambda self, job: {"enabled": ["start"]}}, "enabled"),
        ({"restore": lambda self, stored: SimpleNamespace(attempts=0, **stored)}, "status is"),
        ({"read": lambda self, job: {"status": job.status, "fields": {"attempts": 0}}}, "attempts"),
    ],
)
def test_each_kind_of_difference_is_found(members, expected):
    assert expected in get_suite().run(override_members(**members)).failure.message


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ({"read": None}, "needs a method `read`"),
        ({"read": lambda self, job: {}}, "that has `status`"),
        ({"read": lambda self, job: {"status": job.status, "fields": {"tries": 0}}}, "'tries'"),
        ({"create": lambda self, run_id, params: None}, "must return the run"),
        ({"unchecked": ["bad_arguments"]}, "'bad_arguments' in `unchecked`"),
    ],
)
def test_a_faulty_adapter_cannot_pass(members, expected):
    with pytest.raises(CannotTest, match=expected):
        get_suite().run(override_members(**members))
