"""Maps spec names to identifiers that do not collide with a target's reserved names."""

from collections.abc import Collection, Iterable


def assign_identifiers(names: Iterable[str], *reserved: Collection[str]) -> dict[str, str]:
    """A free name keeps its spelling, so beside `count_`, `count` becomes `count__`."""
    names = list(names)
    taken = set(names)
    return {
        name: reserve_identifier(name, taken) if any(name in words for words in reserved) else name
        for name in names
    }


def assign_sum_identifiers(sums: Iterable[tuple[str, str]], taken: set[str]) -> dict[str, str]:
    """The state's attribute for each `sum(EFFECT.ARG)`, by `EFFECT.ARG`."""
    return {
        f"{effect}.{argument}": reserve_identifier(f"sum_{effect}_{argument}", taken)
        for effect, argument in sums
    }


def reserve_identifier(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name
