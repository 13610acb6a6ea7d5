"""`bounded_depth`: the chains of descendants of one spec, as a transition system.

A location is a spec, the state is the params of a run, and an edge starts a child. The parent's
other variables are free in the guard, within its invariant. Every chain is therefore a path, and a
ranking function shows that none is infinite.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ...language import expr as ex
from ...language import interpreter, replay
from ...language.core import NO_ACTION, Machine
from ...language.interpreter import Step
from ...language.model import Decl
from ...language.trace import Steps, Trace
from ..smt import terms as t
from ..smt.solver import Solver
from ..smt.terms import Term
from .certificate import build_certificate
from .children import list_spawns, translate_spawn_arguments
from .evidence import EvidenceChecker
from .invariants import InductiveInvariant, Ranking
from .results import Chain, ChainRun, Check
from .symbolic_replay import SymbolicReplay
from .transition_system import START, Edge, EventTransition, TransitionSystem
from .translation import SymbolTable, is_encodable
from .write_once import WriteOnce

DEPTH_ID = "bounded_depth"


class Link(NamedTuple):
    """The steps of one run in a chain. The last one emits the effect that starts the next run."""

    steps: Steps
    effect_index: int  # among the effects of that step


class Recurrence(NamedTuple):
    """Why a cycle of runs repeats although the params change. Terms read the cycle's first run."""

    states: Term  # a closed recurrent set
    # By link within the cycle, step and name. Any other argument keeps its value.
    arguments: Mapping[tuple[int, int, str], Term] = frozendict()


def make_param_variables(machine: Machine) -> dict[str, Term]:
    """The state variable for each int, bool and enumeration param. Specs share them by name."""
    decls = (decl for decl in machine.spec.params.values() if is_encodable(decl.type))
    return {decl.name: t.var(decl.name, decl.type.kind == "bool", decl.name) for decl in decls}


def make_chain_edge(source: str, target: str, guard: Term, updates: Mapping[Term, Term]) -> Edge:
    changed = frozendict({variable: x for variable, x in updates.items() if x != variable})
    is_start = source == START
    transition = EventTransition(source, guard, NO_ACTION, target, changed, frozendict(), is_start)
    return Edge(transition, source, target, None, None, guard, changed, not is_start)


class ChainChecker(WriteOnce):
    """Checks evidence about the chains that start at a run of `root`, with any params.

    `members` has the proof state of some specs, by path. Any other spec is taken to start each of
    its children with any params, which is enough where there is no recursion.
    """

    def __init__(
        self,
        root: Machine,
        members: Mapping[str, EvidenceChecker],
        solver: Solver,
        symbols: SymbolTable,
    ) -> None:
        self.root, self.solver, self.symbols = root, solver, symbols
        self.machines = frozendict({machine.spec.name: machine for machine in root.list_family()})
        self.members = frozendict(
            {name: members[m.path] for name, m in self.machines.items() if m.path in members}
        )
        zeros, enums = {}, dict[Term, tuple[int, ...]]()
        for name, member in self.members.items():
            machine = self.machines[name]
            assert member.encoding.spec == machine.spec and member.encoding.symbols is symbols
            for param, variable in make_param_variables(machine).items():
                zeros[variable] = t.make_constant(0, variable.is_bool)
                if values := machine.spec.params[param].type.values:
                    enums[variable] = tuple(map(symbols.encode_value, values))
            zeros |= dict.fromkeys(self._list_text_params(machine), t.ZERO)
        self._zeros = frozendict(zeros)
        edges = [make_chain_edge(START, root.spec.name, t.TRUE, self._encode_any_params(root))]
        edges += (
            edge for machine in self.machines.values() for edge in self._encode_spawns(machine)
        )
        locations = (START, *self.machines)
        self.system = TransitionSystem(
            locations, frozendict(), self._zeros, tuple(edges), symbols, frozendict(enums), ()
        )
        self._invariant = InductiveInvariant(self.system, solver)
        self._ranking: Ranking | None = None
        self._chain: Chain | None = None

    @property
    def invariant(self) -> InductiveInvariant:
        return self._invariant

    def encode_params(self, machine: Machine, given: Mapping[str, Term]) -> dict[Term, Term]:
        """The state for a run of `machine`. The variables of other specs' params are 0."""
        state = dict(self._zeros)
        for name, variable in make_param_variables(machine).items():
            if variable in state:
                default = machine.spec.params[name].default
                state[variable] = (
                    given[name] if name in given else self.symbols.encode_term(default)
                )
        return state

    def _list_text_params(self, machine: Machine) -> list[Term]:
        """The variables of the text params that `machine` compares. Only rankings read them."""
        member = self.members.get(machine.spec.name)
        params = member.encoding.params.items() if member else ()
        return [variable for variable, decl in params if decl.type == ex.TEXT]

    def _encode_any_params(self, machine: Machine) -> dict[Term, Term]:
        variables = make_param_variables(machine).items()
        state = self.encode_params(machine, {n: t.add_suffix(v, "!any") for n, v in variables})
        return state | {v: t.add_suffix(v, "!any") for v in self._list_text_params(machine)}

    def _encode_spawns(self, machine: Machine) -> Iterator[Edge]:
        name, variables = machine.spec.name, make_param_variables(machine)
        if (member := self.members.get(name)) is None:
            for child in map(machine.get_child, machine.spec.children):
                yield make_chain_edge(name, child.spec.name, t.TRUE, self._encode_any_params(child))
            return
        own = {*variables.values(), *self._list_text_params(machine)}
        # A run exists only with params in their ranges.
        facts = [
            self.symbols.encode_domain(v, machine.spec.params[n]) for n, v in variables.items()
        ]
        facts += (
            t.eq(variable, zero) for variable, zero in self._zeros.items() if variable not in own
        )

        def rename_locals(term: Term) -> Term:
            return t.substitute(term, {v: t.add_suffix(v, "!parent") for v in term.vars - own})

        for spawn in list_spawns(member.encoding):
            edge, child = spawn.edge, machine.get_child(spawn.effect)
            args = translate_spawn_arguments(member.encoding, spawn)
            lemmas = member.invariant.select_premises(edge.source, edge.condition, *args.values())
            guard = t.and_(rename_locals(t.and_(edge.condition, *lemmas)), *facts)
            updates = self.encode_params(child, {n: rename_locals(x) for n, x in args.items()})
            for variable in self._list_text_params(child):
                text = spawn.args.get(variable.key)
                if text and all(map(member.encoding.usage.is_encoded, ex.collect_variables(text))):
                    term = self.symbols.translate_expression(text, spawn.read_variable)
                    updates[variable] = rename_locals(term)
                else:
                    updates[variable] = t.add_suffix(variable, "!any")
            yield make_chain_edge(name, child.spec.name, guard, updates)

    def submit_lemmas(self, lemmas: Mapping[str, Set[Term]]) -> None:
        """Add `lemmas` about the params of each spec, if they are inductive."""
        self._invariant = self._invariant.try_add_lemmas(lemmas) or self._invariant

    def submit_ranking(self, ranking: Ranking) -> bool:
        """Record `ranking`, if each child has a lower rank than its parent."""
        ranking = frozendict({at: tuple(ranking.get(at, ())) for at in self.system.locations})
        is_valid = self._invariant.check_ranking_function(ranking)
        if is_valid:
            self._ranking = ranking
        return is_valid

    def submit_chain(
        self,
        params: dict[str, Any],
        links: Sequence[Link],
        cycle_start: int,
        recurrence: Recurrence | None = None,
    ) -> bool:
        """Record the chain from a root with `params`, if `links[cycle_start:]` repeat for ever.

        They do if they lead back to the same spec, with the same params or within `recurrence`.
        """
        machine, runs, replays = self.root, [], []
        try:
            for link in links:
                trace = Trace(params, link.steps)
                steps = list(replay.replay_trace(machine, trace))
                effect = steps[-1].state.effects[link.effect_index]
                runs.append(ChainRun(machine.spec.name, trace, effect.name))
                replays.append((machine, steps, link.effect_index))
                machine, params = machine.get_child(effect.name), effect.args
            end = interpreter.create_run(machine, replay.RUN_ID, params).state.values
        except replay.TraceMismatch, interpreter.Refused, OverflowError, LookupError:
            return False
        if not 0 <= cycle_start < len(runs) or runs[cycle_start].machine != machine.spec.name:
            return False
        start = replays[cycle_start][1][0].state.values
        # No condition can read `data`, so it cannot change what a run does.
        read = [name for name, decl in machine.spec.params.items() if decl.type.kind != "data"]
        is_same = all(start[name] == end[name] for name in read)
        repeats = is_same or (
            recurrence is not None and self._check_recurrence(replays[cycle_start:], recurrence)
        )
        if repeats:
            self._chain = Chain(tuple(runs), cycle_start, params, is_same)
        return repeats

    def _check_recurrence(
        self, cycle: Sequence[tuple[Machine, list[Step], int]], recurrence: Recurrence
    ) -> bool:
        def choose_argument(link_index: int, step_index: int, decl: Decl, value: Term) -> Term:
            return recurrence.arguments.get((link_index, step_index, decl.name), value)

        first, first_steps, _ = cycle[0]
        variables = make_param_variables(first)
        params, guards = variables, []
        for index, (machine, steps, effect_index) in enumerate(cycle):
            run = SymbolicReplay(
                machine, self.symbols, params, steps, partial(choose_argument, index)
            )
            if run.compares_text or len(steps) != steps[-1].state.seq + 1:  # or a step is refused
                return False
            child = machine.get_child(steps[-1].state.effects[effect_index].name)
            given, decls = run.emitted_arguments[effect_index], child.spec.params
            params = {
                name: given[name]
                if name in given
                else self.symbols.encode_term(decls[name].default)
                for name in make_param_variables(child)
            }
            guards.append(run.guard)
        states, values = recurrence.states, first_steps[0].state.values
        start = {v: self.symbols.encode_term(values[name]) for name, v in variables.items()}
        after = t.substitute(states, {v: params[name] for name, v in variables.items()})
        return (
            states.vars <= start.keys()
            and t.substitute(states, start) == t.TRUE
            and self.solver.is_unsat(states, t.not_(t.and_(*guards, after)))
        )

    def decide_depth(self, unranked_machines: Sequence[str] = ()) -> Check:
        """Proved by an accepted ranking function, violated by an accepted chain."""
        if self._ranking is not None:
            return Check(DEPTH_ID, "proved")
        effects = self.root.spec.effects
        if chain := self._chain:
            cycle = [run.machine for run in chain.runs[chain.cycle_start :]]
            message = (
                f"{' starts '.join([*cycle, cycle[0]])}, and that can repeat for ever. Pass each"
                " child a param that decreases, and start no child below some value of it"
            )
            first = chain.runs[0]
            line = effects[first.effect].line
            return Check(DEPTH_ID, "violated", message, line, first.trace, chain=chain)
        message = (
            f"no param was found that decreases in the recursion of {', '.join(unranked_machines)},"
            " and no chain of runs that repeats for ever. Raise --effort, or pass each child a"
            " param such as `depth - 1` and start it only when `depth > 0`"
        )
        return Check(
            DEPTH_ID, "unknown", message, effects[next(iter(self.root.spec.children))].line
        )

    def build_certificate(self, title: str) -> str:
        """One script for the ranking function and for the invariants that the guards assume."""
        assert self._ranking is not None
        edges, lemmas = list(self.system.edges), dict(self._invariant.lemmas)
        variables = dict(self.system.initial_values)
        for name, member in self.members.items():
            names = {at: at and f"{name}: {at}" for at in member.system.locations}
            lemmas |= {names[at]: facts for at, facts in member.invariant.lemmas.items()}
            variables |= dict.fromkeys(member.system.variables, t.ZERO)
            edges += (
                replace(edge, source=names[edge.source], target=names[edge.target], is_work=False)
                for edge in member.system.edges
            )
        system = replace(
            self.system,
            locations=tuple(lemmas),
            initial_values=frozendict(variables),
            edges=tuple(edges),
        )
        union = InductiveInvariant(system, self.solver)
        union._lemmas = frozendict(lemmas)  # each part has been checked in its own system
        return build_certificate(title, union, (), {at: self._ranking.get(at, ()) for at in lemmas})
