"""Aggregates of a quantity, such as a hold or an argument, over the open tickets of one effect.

Any number of tickets can be open, so a proof cannot name them. It sees their count and these
aggregates. Settling removes any ticket that is consistent with them. That covers every real run,
and some that are not real, which is why each trace is replayed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ..smt import terms as t
from ..smt.terms import Term


@dataclass(frozen=True)
class BoundedAggregate:
    """The sum of an int quantity, and a lower and an upper bound on each ticket's value."""

    name: str
    count: Term
    value: Term  # of the ticket being settled: a term over its inputs and the params
    is_uniform: bool  # whether `value` reads only params
    sizes: tuple[int, ...] = ()  # likely bounds on every value; no proof assumes that they are
    # Whether to track that no two values are equal, so that settling an extreme moves its bound.
    tracks_distinctness: bool = False

    def _make_variable(self, part: str) -> Term:
        return t.var(f"{self.name}.{part}")

    @property
    def sum(self) -> Term:
        return self._make_variable("sum") if self.value.vars else t.mul(self.count, self.value)

    @property
    def bounds(self) -> tuple[Term, Term]:
        if self.is_uniform:
            return self.value, self.value
        return self._make_variable("low"), self._make_variable("high")

    @property
    def are_distinct(self) -> Term:
        """If this is true, no two open tickets have the same value."""
        return t.var(f"{self.name}.distinct", True) if self.tracks_distinctness else t.FALSE

    def encode_values(self, values: Sequence[int]) -> dict[Term, int]:
        """The aggregate's own variables, when the open tickets have these values."""
        if not self.is_uniform:
            low, high = self.bounds
            flags = dict.fromkeys(self.are_distinct.vars, int(len(set(values)) == len(values)))
            return flags | {
                self.sum: sum(values),
                low: min(values, default=1),
                high: max(values, default=0),
            }
        return {self.sum: sum(values)} if self.value.vars else {}

    def _constrain_sum(self, count: Term, total: Term) -> Term:
        """Linear consequences of `count * low <= total <= count * high`."""
        low, high = self.bounds
        none, one = t.le(count, t.ZERO), t.eq(count, t.ONE)
        return t.and_(
            t.or_(t.not_(none), t.eq(total, t.ZERO)),
            t.or_(t.not_(one), t.and_(t.le(low, total), t.le(total, high))),
            t.or_(none, t.lt(low, t.ZERO), t.le(low, total)),
            t.or_(none, t.lt(low, t.ONE), t.le(t.add(low, count), t.add(total, t.ONE))),
            t.or_(none, t.lt(t.ZERO, high), t.le(total, t.ZERO)),
            *(t.or_(t.lt(n, high), t.le(total, t.mul(n, count))) for n in map(t.num, self.sizes)),
            *(t.or_(t.lt(low, n), t.le(t.mul(n, count), total)) for n in map(t.num, self.sizes)),
        )

    def constrain_value(self) -> Term:
        """What is true of `value` for any open ticket."""
        if not self.value.vars:
            return t.TRUE
        low, high = self.bounds
        rest = self._constrain_sum(t.sub(self.count, t.ONE), t.sub(self.sum, self.value))
        within = t.and_(t.le(low, self.value), t.le(self.value, high), rest)
        return t.or_(t.le(self.count, t.ZERO), within)

    def suggest_lemmas(self) -> list[Term]:
        low, high = self.bounds
        empty = t.le(self.count, t.ZERO)
        return [
            *t.list_conjuncts(self._constrain_sum(self.count, self.sum)),
            *(t.or_(empty, t.le(t.num(n), low)) for n in self.sizes),
            *(t.le(high, t.num(n)) for n in self.sizes),
            *(t.le(t.num(n), low) for n in (0, 1)),
            t.le(self.count, self.sum),
            t.or_(empty, t.le(low, high)),
        ]

    def close_ticket(self, updates: dict[Term, Term]) -> None:
        """Call this before any ticket is opened in the same step."""
        if self.value.vars:
            updates[self.sum] = t.sub(updates.get(self.sum, self.sum), self.value)
        if self.tracks_distinctness:
            for bound, step in zip(self.bounds, (1, -1), strict=True):
                is_extreme = t.and_(self.are_distinct, t.eq(self.value, bound))
                updates[bound] = t.ite(is_extreme, t.add(bound, t.num(step)), bound)

    def open_ticket(self, updates: dict[Term, Term], value: Term) -> None:
        """Call this before the count is incremented."""
        if self.value.vars:
            updates[self.sum] = t.add(updates.get(self.sum, self.sum), value)
        if not self.is_uniform:
            empty = t.le(updates.get(self.count, self.count), t.ZERO)
            if self.tracks_distinctness:
                low, high, are_distinct = (
                    updates.get(x, x) for x in (*self.bounds, self.are_distinct)
                )
                is_outside = t.or_(t.lt(value, low), t.lt(high, value))
                updates[self.are_distinct] = t.or_(empty, t.and_(are_distinct, is_outside))
            for op, bound in zip(("least", "most"), self.bounds, strict=True):
                updates[bound] = t.ite(
                    empty, value, t.make_extremum(op, updates.get(bound, bound), value)
                )


@dataclass(frozen=True)
class NonNegativeAggregate:
    """The sum of a quantity that is never negative, whatever the ticket's inputs are."""

    sum: Term
    count: Term
    value: Term
    is_indicator: bool  # whether `value` is always 0 or 1

    def encode_values(self, values: Sequence[int]) -> dict[Term, int]:
        return {self.sum: sum(values)}

    def _constrain_sum(self, count: Term, total: Term) -> Term:
        if self.is_indicator:
            return t.and_(t.le(t.ZERO, total), t.le(total, count))
        return t.and_(t.le(t.ZERO, total), t.or_(t.lt(t.ZERO, count), t.le(total, t.ZERO)))

    def constrain_value(self) -> Term:
        rest = self._constrain_sum(t.sub(self.count, t.ONE), t.sub(self.sum, self.value))
        return t.or_(t.le(self.count, t.ZERO), rest)

    def suggest_lemmas(self) -> list[Term]:
        return list(t.list_conjuncts(self._constrain_sum(self.count, self.sum)))

    def close_ticket(self, updates: dict[Term, Term]) -> None:
        updates[self.sum] = t.sub(updates.get(self.sum, self.sum), self.value)

    def open_ticket(self, updates: dict[Term, Term], value: Term) -> None:
        updates[self.sum] = t.add(updates.get(self.sum, self.sum), value)


Aggregate = BoundedAggregate | NonNegativeAggregate
