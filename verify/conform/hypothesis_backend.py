"""A Hypothesis backend whose choices depend only on a seed.

The default backend also draws the constants that it finds by parsing every imported local module.
That takes a second, and makes a seed give different runs in different programs.
"""

from contextvars import ContextVar
from random import Random
from typing import Any, NoReturn

from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider

BACKEND_NAME = "statebound"
current_random = ContextVar[Random]("current_random")


class _SeededProvider(PrimitiveProvider):
    def draw_boolean(self, p: float = 0.5) -> bool:
        return current_random.get().random() < p

    def draw_integer(
        self, min_value: int | None = None, max_value: int | None = None, **hints: Any
    ) -> int:
        rng = current_random.get()
        if min_value is not None and max_value is not None:
            return rng.randint(min_value, max_value)
        magnitude = rng.getrandbits(rng.choice((4, 8, 8, 16, 16, 32, 64, 128)))
        if min_value is not None:
            return min_value + magnitude
        return rng.choice((magnitude, -magnitude)) if max_value is None else max_value - magnitude

    def _reject_draw(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("the strategies of a random walk may draw only bools and ints")

    draw_float = draw_string = draw_bytes = _reject_draw


AVAILABLE_PROVIDERS[BACKEND_NAME] = _SeededProvider
