"""Searches for an infinite chain of descendants by composing sample runs. The kernel checks it."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...language import replay
from ...language.core import Machine
from ...language.model import Decl
from ...language.trace import Send, Trace, count_steps, unroll_steps
from ..kernel.chains import ChainChecker, Link, Recurrence, make_chain_edge, make_param_variables
from ..kernel.executions import compress_steps
from ..kernel.symbolic_replay import SymbolicReplay
from ..smt import terms as t
from ..smt.terms import Term
from .acceleration import MacroTransition
from .nontermination import guess_recurrence_condition, guess_recurrent_set

_MAX_SAMPLE_STEPS = 3000
_MAX_RUNS = 64
_MAX_TEXT_RUNS = 6


@dataclass(frozen=True)
class RunTemplate:
    """A sample run up to the start of a child, with its params and arguments as variables."""

    trace: Trace
    effect_index: int
    transition: MacroTransition
    arguments: Mapping[Term, tuple[int, Decl]]  # the index of the step, for each input
    sample_values: Mapping[Term, Term]  # of the inputs
    compares_text: bool  # then `transition` is only a guess for other params

    def rename_inputs(self, suffix: str) -> RunTemplate:
        names = {variable: t.add_suffix(variable, suffix) for variable in self.arguments}
        return replace(
            self,
            transition=self.transition.substitute_values(names),
            arguments={names[v]: argument for v, argument in self.arguments.items()},
            sample_values={names[v]: value for v, value in self.sample_values.items()},
        )


def build_templates(checker: ChainChecker, machine: Machine, trace: Trace) -> Iterator[RunTemplate]:
    """A template for each child that the last step of `trace` starts, if it may recurse."""
    if count_steps(trace.steps) > _MAX_SAMPLE_STEPS:
        return
    steps, arguments, sample_values = list(replay.replay_trace(machine, trace)), {}, {}

    def create_input(step_index: int, decl: Decl, value: Term) -> Term:
        variable = t.var(f"input.{step_index}.{decl.name}", value.is_bool)
        arguments[variable], sample_values[variable] = (step_index, decl), value
        return variable

    params = make_param_variables(machine)
    run = SymbolicReplay(machine, checker.symbols, params, steps, create_input)
    for index, effect in enumerate(steps[-1].state.effects):
        child = machine.spec.children.get(effect.name)
        if child and child.machine in checker.members:
            given = run.emitted_arguments[index]
            updates = checker.encode_params(machine.get_child(effect.name), given)
            edge = make_chain_edge(machine.spec.name, child.machine, run.guard, updates)
            transition = replace(MacroTransition.from_edge(edge), inputs=tuple(arguments))
            yield RunTemplate(trace, index, transition, arguments, sample_values, run.compares_text)


class ChainSearch:
    """Breadth-first search over the sequences of templates that some params make feasible."""

    def __init__(self, checker: ChainChecker, templates: Sequence[RunTemplate]) -> None:
        self.checker, self.solver, self.templates = checker, checker.solver, templates
        # The spec and params of each run that a chain reaches and that no template fits.
        self.dead_ends: list[tuple[str, dict[Term, int]]] = []

    def find_chain(self, resource_limit: int) -> bool:
        root = self.checker.root
        state = self.checker.encode_params(root, make_param_variables(root))
        start = MacroTransition.from_edge(make_chain_edge("", root.spec.name, t.TRUE, state))
        queue: deque[tuple[list[RunTemplate], list[MacroTransition]]] = deque([([], [start])])
        while queue and self.solver.budget.is_below(resource_limit):
            runs, prefixes = queue.popleft()
            queue_size, location = len(queue), prefixes[-1].target
            for template in self.templates:
                if template.transition.source != location or len(runs) >= _MAX_RUNS:
                    continue
                template = template.rename_inputs(f"!run{len(runs)}")
                longer = prefixes[-1].compose_with(template.transition, same_inputs=True)
                if self.solver.find_model(longer.guard) is not None:
                    # The guards leave out text, so they would admit chains of any length.
                    if sum(run.compares_text for run in runs) > _MAX_TEXT_RUNS:
                        continue
                    queue.append(([*runs, template], [*prefixes, longer]))
                    if self._close_cycle(*queue[-1], resource_limit):
                        return True
            if runs and len(queue) == queue_size:
                model = self.solver.find_model(prefixes[-1].guard) or {}
                self.dead_ends.append((location, self._evaluate_state(prefixes[-1], model)))
        return False

    def _evaluate_state(self, prefix: MacroTransition, model: t.Valuation) -> dict[Term, int]:
        variables = self.checker.system.variables
        return {v: t.evaluate_term(prefix.updates.get(v, v), model) for v in variables}

    def _close_cycle(
        self, runs: list[RunTemplate], prefixes: list[MacroTransition], resource_limit: int
    ) -> bool:
        """`prefixes[index]` is the composition of the runs before `index`."""
        whole = prefixes[-1]
        for index, stem in enumerate(prefixes[:-1]):
            if stem.target != whole.target or not self.solver.budget.is_below(resource_limit):
                continue
            variables = make_param_variables(self.checker.machines[whole.target]).values()
            same = (t.eq(stem.updates.get(v, v), whole.updates.get(v, v)) for v in variables)
            model = self._find_plain_model(runs, t.and_(whole.guard, *same))
            if model is not None and self._submit_chain(runs, index, model, None):
                return True
            if any(run.compares_text for run in runs[index:]):
                continue
            # Each int argument is constant, or keeps its distance from one of the params.
            has_inputs = any(run.arguments for run in runs[index:])
            shifts = [t.ZERO, *(v for v in variables if has_inputs and not v.is_bool)]
            if any(self._close_drifting_cycle(runs, index, stem, shift) for shift in shifts):
                return True
        return False

    def _close_drifting_cycle(
        self, runs: list[RunTemplate], index: int, stem: MacroTransition, shift: Term
    ) -> bool:
        cycle = runs[index].transition
        for run in runs[index + 1 :]:
            cycle = cycle.compose_with(run.transition, same_inputs=True)
        inputs = {
            variable: t.add(variable, shift) if decl.type.kind == "int" else variable
            for run in runs[index:]
            for variable, (_, decl) in run.arguments.items()
        }
        cycle = cycle.substitute_values(inputs)
        condition = t.substitute(guess_recurrence_condition(cycle), stem.updates)
        if (model := self._find_plain_model(runs, t.and_(stem.guard, condition))) is None:
            return False
        constants = t.to_constants({variable: model.get(variable, 0) for variable in inputs})
        cycle, start = cycle.substitute_values(constants), self._evaluate_state(stem, model)
        edge = make_chain_edge(cycle.source, cycle.target, cycle.guard, cycle.updates)
        end = self._evaluate_state(cycle, start)
        states = guess_recurrent_set(self.checker.system, self.solver, [edge], start, end)
        own = make_param_variables(self.checker.machines[cycle.source]).values()
        states = t.substitute(states, t.to_constants({v: start[v] for v in start if v not in own}))
        terms = {variable: t.substitute(term, constants) for variable, term in inputs.items()}
        arguments = {
            (link_index, step_index, decl.name): terms[variable]
            for link_index, run in enumerate(runs[index:])
            for variable, (step_index, decl) in run.arguments.items()
        }
        model = model | {variable: t.evaluate_term(term, start) for variable, term in terms.items()}
        return self._submit_chain(runs, index, model, Recurrence(states, arguments))

    def _find_plain_model(self, runs: list[RunTemplate], formula: Term) -> dict[Term, int] | None:
        """A model of `formula`, with the small values of the samples if they fit."""
        if (model := self.solver.find_model(formula)) is None:
            return None
        root, encode = self.checker.root, self.checker.symbols.encode_term
        given = {
            variable: encode(runs[0].trace.params.get(name, root.spec.params[name].default))
            for name, variable in make_param_variables(root).items()
        }
        for values in (given, *(run.sample_values for run in runs)):
            pinned = t.and_(formula, *(t.eq(v, value) for v, value in values.items()))
            if (plain := self.solver.find_model(pinned)) is not None:
                formula, model = pinned, plain
        return model

    def _submit_chain(
        self, runs: list[RunTemplate], index: int, model: t.Valuation, recurrence: Recurrence | None
    ) -> bool:
        root, links = self.checker.root, []
        params = dict(runs[0].trace.params)
        for name, variable in make_param_variables(root).items():
            self._decode_into(params, root.spec.params[name], variable, model)
        for run in runs:
            sends: list[Send] = [
                replace(s, args=dict(s.args)) for s in unroll_steps(run.trace.steps)
            ]
            for variable, (step_index, decl) in run.arguments.items():
                self._decode_into(sends[step_index - 1].args, decl, variable, model)
            links.append(Link(compress_steps(tuple(sends)), run.effect_index))
        return self.checker.submit_chain(params, links, index, recurrence)

    def _decode_into(
        self, values: dict[str, Any], decl: Decl, variable: Term, model: t.Valuation
    ) -> None:
        if variable in model:
            value = self.checker.symbols.decode_value(model[variable], decl.type)
            if value != values.get(decl.name, decl.default):
                values[decl.name] = value
