"""Arguments that are computed from the state, for cycles that need a new value each iteration."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice

from ...language import expr as ex
from ...language.trace import Send
from ..kernel.invariants import InductiveInvariant
from ..kernel.transition_system import WAIT, Edge
from ..smt import terms as t
from ..smt.terms import Term
from .acceleration import MacroTransition
from .paths import PathReplayer, PathStep

_MAX_TERMS = 4  # for one argument
_MAX_PATHS = 12
_MAX_LATER_INPUTS = 3
_READABLE_KINDS = ("param", "field", "used", "held", "open", "len")


class ArgumentGuesser:
    def __init__(self, replayer: PathReplayer) -> None:
        self.replayer, machine = replayer, replayer.machine
        params = (ex.Var("param", name, decl.type) for name, decl in machine.spec.params.items())
        self._variables = {
            var.key: var
            for var in (*params, *machine.initial_values)
            if var.kind in _READABLE_KINDS and var.type == ex.INT
        }

    def guess_terms(
        self, invariant: InductiveInvariant, first: Edge, edges: Sequence[Edge]
    ) -> dict[Term, list[Term]]:
        """For each int argument of `first`, the values at which a guard of it or of the `edges`
        after it just holds."""
        args = [v for v, d in first.transition.args.items() if v != WAIT and d.type == ex.INT]
        results: dict[Term, dict[Term, None]] = {arg: {} for arg in args}
        paths = [MacroTransition.from_edge(first)] if args else []
        for path in paths:
            premises = [*invariant.select_premises(first.source, path.guard), path.guard]
            # An argument may have to exceed another one, which is itself computed.
            later = [v for v in path.inputs if v not in paths[0].inputs and not v.is_bool]
            computed = {
                v: term
                for v in later[:_MAX_LATER_INPUTS]
                for term in islice(self._generate_terms(invariant, premises, path.guard, v), 1)
            }
            for arg, terms in results.items():
                others = {v: next(iter(x)) for v, x in results.items() if x and v != arg}
                guard = t.substitute(path.guard, computed | others)
                new_terms = self._generate_terms(invariant, premises, guard, arg, terms)
                terms |= dict.fromkeys(islice(new_terms, _MAX_TERMS - len(terms)))
            for edge in edges:
                if edge.source == path.target and len(paths) < _MAX_PATHS and len(path.edges) < 8:
                    paths.append(path.compose_with(MacroTransition.from_edge(edge)))
        return {arg: list(terms) for arg, terms in results.items()}

    def _generate_terms(
        self,
        invariant: InductiveInvariant,
        premises: Sequence[Term],
        guard: Term,
        arg: Term,
        known: Container[Term] = (),
    ) -> Iterator[Term]:
        """The values of `arg` near a boundary of `guard` that `premises` allow, except `known`."""
        for term in dict.fromkeys(self._solve_comparisons(guard, arg)):
            if term not in known and not invariant.solver.is_unsat(*premises, t.eq(arg, term)):
                yield term

    def _solve_comparisons(self, guard: Term, arg: Term) -> Iterator[Term]:
        state = self.replayer.system.state_variables
        for atom in sorted(t.walk_subterms(guard), key=lambda part: len(part.vars - state)):
            weights = t.split_linear(atom.args[0])[0] if atom.op in ("<=", "=") else {}
            if weight := weights.pop(arg, 0):
                known = {x: w for x, w in weights.items() if self._convert_term(x) is not None}
                rest = t.sub(t.num(atom.value), t.make_linear_sum(known))
                boundary = t.div(rest if weight > 0 else t.sub(t.ZERO, rest), abs(weight))
                yield from (t.add(boundary, t.num(n)) for n in (0, 1, -1) if known)

    def _convert_term(self, term: Term) -> ex.Expr | None:
        """`term` in the spec's syntax, if it is arithmetic on variables that a spec can name."""
        operands = [x for x in map(self._convert_term, term.args) if x is not None]
        constant = ex.Const(term.value, ex.INT)
        if term.is_bool or len(operands) < len(term.args):
            return None
        match term.op:
            case "var":
                return self._variables.get(term.key)
            case "const":
                return constant
            case "div" | "mod":
                return ex.Op("//" if term.op == "div" else "%", (*operands, constant), ex.INT)
            case "*" | "abs" | "least" | "most":
                name = {"least": "min", "most": "max"}.get(term.op, term.op)
                return ex.Op(name, tuple(operands), ex.INT)
            case "+":
                parts = [
                    (w, x if abs(w) == 1 else ex.Op("*", (ex.Const(abs(w), ex.INT), x), ex.INT))
                    for w, x in zip(term.weights, operands, strict=True)
                ]
                parts += [(term.value, ex.Const(abs(term.value), ex.INT))] if term.value else []
                (sign, head), *tail = sorted(parts, key=lambda part: part[0] < 0)
                return reduce(
                    lambda x, part: ex.Op("+" if part[0] > 0 else "-", (x, part[1]), ex.INT),
                    tail,
                    head if sign > 0 else ex.Op("neg", (head,), ex.INT),
                )
        return None

    def build_send(self, step: PathStep, terms: Mapping[Term, Term]) -> Send:
        """The call of `step`, in which `terms` replace the values of some arguments."""
        [send] = self.replayer.convert_to_steps([step])
        assert isinstance(send, Send)
        decls = step.edge.transition.args
        computed = {decls[arg].name: self._convert_term(term) for arg, term in terms.items()}
        return replace(send, args=send.args | computed)
