"""The library's interface, and each of its traps."""

import copy
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

import pytest
import transitions
from support.corpus import ROOT
from support.small_specs import make_machine
from support.target_specs import ADDITIONS, SHIPPED
from transitions import MachineError

from statebound.codegen import GenerateError, generate
from statebound.language import load
from statebound.verify.conform.python_adapters import import_files

GENERATED = ROOT / "generated"
card = import_files(GENERATED / "card.py", GENERATED / "card_transitions.py")
agent = import_files(GENERATED / "agent_loop.py", GENERATED / "agent_loop_transitions.py")


class Model:
    pass


def attach_model(module=card, cls=Model, params=(), **options):
    model = cls()
    return model, module.Machine(model, lifecycle=module.core.new("r", **dict(params)), **options)


def test_the_checked_in_files_are_current():
    files = generate(map(load, SHIPPED), ["transitions"])
    assert files == {name: (GENERATED / name).read_text("utf-8") for name in files}


def test_it_is_a_machine_of_the_library_and_can_be_its_own_model():
    machine = card.Machine()
    assert isinstance(machine, transitions.Machine)
    assert "claim" in machine.get_triggers("todo")
    assert [t.dest for t in machine.get_transitions("claim")] == ["in_progress"]
    assert machine.assign() and machine.dispatch("claim") and machine.is_in_progress()


def test_callbacks_run_in_the_librarys_order_and_see_where_a_stop_rule_ends():
    seen = []

    def make_recorder(name):
        return lambda data: seen.append((name, data.model.state))

    class Noting:
        def on_enter_blocked(self, data):
            make_recorder("enter")(data)

    hooks = ("prepare_event", "before_state_change", "after_state_change", "finalize_event")
    options = {name: make_recorder(name) for name in hooks}
    task, machine = attach_model(card, Noting, {"rework_max_rounds": 1}, send_event=True, **options)
    machine.before_reject(make_recorder("before")), machine.after_reject(make_recorder("after"))
    machine.on_exit_in_review(make_recorder("exit")), machine.on_enter_todo(make_recorder("never"))
    machine.on_final = make_recorder("final")
    task.assign(), task.claim(), task.submit(), seen.clear()
    assert task.reject() is True
    leaving = ("prepare_event", "before_state_change", "before", "exit")
    arrived = ("enter", "after", "after_state_change", "finalize_event")
    assert seen == [*((n, "in_review") for n in leaving), *((n, "blocked") for n in arrived)]
    task.cancel()
    assert ("final", "cancelled") in seen


def test_models_of_several_classes_share_a_machine():
    class Told:
        def on_enter_cancelled(self):
            self.told = True

    models = [Told(), Model()]
    assert card.Machine(models).dispatch("cancel")
    assert [hasattr(model, "told") for model in models] == [True, False]
    assert models[0].lifecycle.run_id != models[1].lifecycle.run_id


def test_an_added_condition_narrows_a_trigger():
    task, machine = attach_model()
    machine.get_transitions("assign")[0].conditions.append(transitions.core.Condition("ready"))
    task.ready = False
    assert (task.may_assign(), task.assign(), task.lifecycle.seq) == (False, False, 0)
    task.ready = True
    assert task.may_assign() and task.assign()


def test_a_denied_request_is_no_success():
    called = []
    run, machine = attach_model(agent, params={"max_tokens": 10})
    machine.after_think(lambda **args: called.append(args))
    assert run.may_think() and not run.may_think(tokens=11, cost=0)
    assert run.think(tokens=6, cost=0) is True
    assert (run.think(tokens=6, cost=0), run.refusal.code) == (False, "busy")
    assert (run.think(tokens=11, cost=0), run.refusal) == (False, None)
    assert run.lifecycle.tokens.exhausted
    assert called == [{"tokens": 6, "cost": 0}]


def test_a_wrong_call_raises():
    run, machine = attach_model(agent)
    with pytest.raises(TypeError, match="by keyword"):
        run.think(1, 1)
    with pytest.raises(agent.core.Refused, match="'token' is not expected"):
        run.think(token=1)
    with pytest.raises(AttributeError):
        run.trigger("nothing")
    with pytest.raises(MachineError) as caught:
        machine.send(run, "cancel", {}, by="loop")
    assert (caught.value.code, run.lifecycle.seq) == ("not_allowed", 0)
    assert machine.send(run, "cancel", by="human") and run.is_cancelled()


@pytest.mark.parametrize(
    "bypass",
    [
        lambda machine: card.Machine(Model(), auto_transitions=True),
        lambda machine: card.Machine(Model(), initial="done"),
        lambda machine: card.Machine(Model(), model_attribute="status"),
        lambda machine: card.GraphMachine(Model(), markup={"states": ["x"]}),
        lambda machine: machine.add_transition("skip", "todo", "done"),
        lambda machine: machine.add_state("other"),
        lambda machine: machine.remove_transition("claim"),
        lambda machine: machine.set_state("done"),
        lambda machine: (setattr(machine.model, "state", "in_review"), machine.model.approve()),
    ],
)
def test_nothing_gets_round_the_spec(bypass):
    task, machine = attach_model()
    with pytest.raises(MachineError):
        bypass(machine)
    assert not hasattr(task, "to_done")
    assert task.lifecycle.status == "todo"


def test_a_terminal_status_is_final():
    task, _ = attach_model()
    task.cancel()
    with pytest.raises(MachineError) as caught:
        task.comment()
    assert caught.value.code == "terminal"
    lenient, _ = attach_model(ignore_invalid_triggers=True)
    assert (lenient.cancel(), lenient.cancel(), lenient.lifecycle.seq) == (True, False, 1)


@pytest.mark.parametrize("queued", [False, True])
def test_a_trigger_never_claims_a_step_that_was_not_taken(queued):
    class Eager:
        def on_exit_todo(self):
            self.answers = [self.submit(), self.lifecycle.seq]

    task, _ = attach_model(cls=Eager, queued=queued)
    assert task.claim() is False
    assert task.assign() and task.claim()
    assert (task.answers, task.state, task.lifecycle.seq) == ([None, 1], "in_review", 3)


def test_attaching_does_not_reset_a_model():
    task = Model()
    task.lifecycle = card.core.block(card.core.new("r"))
    machine = card.Machine(task)
    machine.add_model(task)
    assert (task.state, machine.models) == ("blocked", [task])
    row = Model()
    row.state = "done"
    with pytest.raises(MachineError, match="has no `lifecycle`"):
        machine.add_model(row)
    with pytest.raises(MachineError, match="another `lifecycle`"):
        machine.add_model(task, lifecycle=card.core.new("s"))


def test_a_name_collision_raises_before_anything_is_bound():
    class Own:
        def approve(self):
            return "own"

    task = Own()
    with pytest.raises(MachineError, match="already has approve"):
        card.Machine(task)
    assert vars(task) == {}
    card.Machine(task, model_override=True)
    with pytest.raises(MachineError, match="approve cannot happen in todo"):
        task.approve()


def test_adding_a_model_compares_it_with_no_other():
    @dataclass
    class Row:
        def __eq__(self, other):
            raise AssertionError("compared")

    rows = [Row() for _ in range(3)]
    machine = card.Machine(rows)
    machine.remove_model(rows[1])
    assert list(map(id, machine.models)) == [id(rows[0]), id(rows[2])]


@pytest.mark.parametrize("hook", ["before_block", "on_enter_blocked", "after_block"])
def test_a_step_rolls_back_when_a_callback_raises(hook):
    task, machine = attach_model()
    before = task.lifecycle
    getattr(machine, hook)(lambda: (task.cancel(), 1 / 0))
    with pytest.raises(ZeroDivisionError):
        task.block()
    assert (task.lifecycle, task.state) == (before, "todo")
    assert task.assign() and task.state == "todo"


def test_a_copy_of_a_model_is_a_run_of_its_own():
    task, _ = attach_model()
    other = copy.deepcopy(task)
    assert other.cancel()
    assert (task.state, other.state) == ("todo", "cancelled")


def test_the_diagram_has_guards_and_stop_rules_and_follows_the_model():
    task = Model()
    card.GraphMachine(task, graph_engine="mermaid", show_conditions=True)
    text = task.get_graph().draw(None)
    assert "todo --> in_progress: claim [owned]" in text
    assert "stop rule route_loop [route_misses >= 3]" in text
    task.block()
    assert "Class blocked s_active" in task.get_graph(show_roi=True).draw(None)
    assert "stateDiagram" in card.GraphMachine(graph_engine="mermaid").get_graph().draw(None)


def test_a_taken_name_gets_an_underscore(tmp_path):
    machine = make_machine("events: {state: {args: {from: int}}, continue: {to: done}}")
    for name, text in generate([machine], ["transitions"]).items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    module = import_files(tmp_path / "m.py", tmp_path / "m_transitions.py")
    model = Model()
    module.Machine(model)
    assert model.state_(from_=1) and model.trigger("state", **{"from": 1})
    assert model.may_continue_() and model.continue_() and model.state == "done"


def test_a_machine_may_not_hide_what_the_library_imports():
    with pytest.raises(GenerateError, match="logging_machine"):
        generate([make_machine("machine: logging")], ["transitions"])


def test_it_imports_outside_a_package_and_passes_a_strict_type_check(tmp_path):
    for command in (
        ["-B", "-c", "import card_transitions as m; assert m.Machine().assign()"],
        ["-m", "mypy", "--strict", f"--cache-dir={tmp_path}", "card_transitions.py"],
    ):
        subprocess.run([sys.executable, *command], cwd=GENERATED, check=True)


def test_a_trigger_from_another_thread_blocks_and_returns_its_own_result():
    task, machine = attach_model()
    entered, release = threading.Event(), threading.Event()
    machine.before_assign(lambda: (entered.set(), release.wait(60)))
    with ThreadPoolExecutor(3) as pool:
        first = pool.submit(task.assign)
        assert entered.wait(60)
        accepted, refused = pool.submit(task.claim), pool.submit(task.approve)
        finished_early = wait([accepted, refused], timeout=0.05).done
        release.set()
    assert (finished_early, first.result(), accepted.result()) == (set(), True, True)
    assert (refused.exception().code, task.lifecycle.seq) == ("wrong_status", 2)


def test_concurrent_triggers_lose_no_step():
    task, _ = attach_model(before_state_change=lambda: threading.Event().wait(0.0001))
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: task.comment(), range(200)))
    assert (results, task.lifecycle.seq) == ([True] * 200, 200)


def test_statuses_in_groups_have_methods_and_insufficient_is_a_failed_condition(tmp_path):
    for name, text in generate([load(ADDITIONS)], ["transitions"]).items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    module = import_files(tmp_path / "additions.py", tmp_path / "additions_transitions.py")

    class Order:
        def on_exit_forward_left_(self):
            self.has_exited = True

    order, _ = attach_model(module, Order)
    assert order.is_forward_left_() and not order.is_forward_left()
    assert not order.consume(amount=99) and order.refusal.code == "insufficient"
    assert order.expire() and order.is_forward_left() and order.has_exited
