"""Texts as ints. Each string has one code, so two texts are equal exactly if their codes are.

A text with one int hole usually has a code that is linear in that int. Any other is built from
the uninterpreted functions `joined` and `digits`. Real
concatenation is one of their interpretations, so whatever is `unsat` is impossible for strings.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal

from ...language import expr as ex
from ..smt import terms as t
from ..smt.terms import Term

_INTEGER = "0|-?[1-9][0-9]*"
_MAX_MATCHED_LENGTH = 200
_NO_LITERAL = t.num(-1)

CODE_STRIDE = 2**24
_FIRST_RESIDUE = CODE_STRIDE // 2


class NumberedTexts:
    """Codes for the strings of templates such as `job-{n}`: `CODE_STRIDE * n + residue`.

    Each template has its own residue, and no string belongs to two templates.
    """

    def __init__(self) -> None:
        self._templates: list[tuple[str, str]] = []  # the prefix and suffix of each
        # For each template, by number, the codes that its strings had before it was added.
        self._exceptions: list[dict[int, int]] = []

    def encode_template(
        self, text: ex.Text, holes: Sequence[Term], codes: Mapping[str, int]
    ) -> Term | None:
        """The code of `text`, or None if it is no such template. `codes` are those in use."""
        if len(holes) != 1 or (hole := ex.get_children(text)[0]).type != ex.INT:
            return None
        index = text.parts.index(hole)
        prefix, suffix = (
            "".join(map(str, x)) for x in (text.parts[:index], text.parts[index + 1 :])
        )
        if (prefix, suffix) not in self._templates and not self._add_template(
            prefix, suffix, codes
        ):
            return None
        index = self._templates.index((prefix, suffix))
        code = t.add(t.mul(t.num(CODE_STRIDE), holes[0]), t.num(_FIRST_RESIDUE + index))
        for number, exception in self._exceptions[index].items():
            code = t.ite(t.eq(holes[0], t.num(number)), t.num(exception), code)
        return code

    def _add_template(self, prefix: str, suffix: str, codes: Mapping[str, int]) -> bool:
        # The number must be a string's last run of digits. Then only its sign is ambiguous.
        overlapping = {(prefix + "-", suffix), (prefix.removesuffix("-"), suffix)}
        residue = _FIRST_RESIDUE + len(self._templates)
        if (
            re.search("[0-9]", prefix[-1:] + suffix)
            or not overlapping.isdisjoint(self._templates)
            or any(code % CODE_STRIDE == residue for code in codes.values())
        ):
            return False
        numbers = ((_parse_number(string, prefix, suffix), code) for string, code in codes.items())
        self._exceptions.append({number: code for number, code in numbers if number is not None})
        self._templates.append((prefix, suffix))
        return True

    def encode_string(self, string: str) -> int | None:
        for index, template in enumerate(self._templates):
            if (number := _parse_number(string, *template)) is not None:
                return CODE_STRIDE * number + _FIRST_RESIDUE + index
        return None

    def decode_code(self, code: int) -> str | None:
        number, residue = divmod(code, CODE_STRIDE)
        if not 0 <= residue - _FIRST_RESIDUE < len(self._templates):
            return None
        prefix, suffix = self._templates[residue - _FIRST_RESIDUE]
        return f"{prefix}{number}{suffix}"


def _parse_number(string: str, prefix: str, suffix: str) -> int | None:
    match = re.fullmatch(f"{re.escape(prefix)}({_INTEGER}){re.escape(suffix)}", string)
    return int(Decimal(match[1])) if match else None  # `int` alone limits the number of digits


def encode_text(
    text: ex.Text, holes: Sequence[Term], literals: Iterable[str], encode: Callable[[str], Term]
) -> Term:
    """The code of `text`, given the terms of its holes. It decides equality with `literals`.

    Each case of the result has the value of the plain concatenation on real strings, whatever
    `literals` holds. The cases only tell the solver what it cannot know about `joined`.
    """
    if not holes:
        return encode("".join(part for part in text.parts if isinstance(part, str)))
    remaining, pieces, patterns, operands = iter(holes), [], [], []
    for part in text.parts:
        if isinstance(part, str):
            pieces.append(encode(part))
            patterns.append(re.escape(part))
            continue
        hole, is_int = next(remaining), part.type == ex.INT
        hole = t.ite(hole, encode("true"), encode("false")) if hole.is_bool else hole
        operands.append((hole, is_int))
        pieces.append(t.apply_function("digits", hole) if is_int else hole)
        patterns.append(f"({_INTEGER if is_int else '.*'})")
    result = pieces[0]
    for piece in pieces[1:]:
        result = t.apply_function("joined", result, piece)
    if len(pieces) == 1 and not operands[0][1]:
        return result
    excluded, cases = [], []
    for literal in literals:
        if len(holes) > 3 or len(literal) > _MAX_MATCHED_LENGTH:
            # Matching takes `len(literal) ** len(holes)` steps.
            if not all(part in literal for part in text.parts if isinstance(part, str)):
                excluded.append(t.eq(result, encode(literal)))
            continue
        match = re.fullmatch("".join(patterns), literal, re.DOTALL)
        if match is None or len(holes) == 1:
            excluded.append(t.eq(result, encode(literal)))
        if match and len(holes) == 1:
            hole, is_int = operands[0]
            cases.append(
                (t.eq(hole, t.num(int(match[1])) if is_int else encode(match[1])), literal)
            )
    result = t.ite(t.or_(*excluded), _NO_LITERAL, result)
    for condition, literal in cases:
        result = t.ite(condition, encode(literal), result)
    return result


def find_compared_texts(
    expressions: Iterable[ex.Expr], flows: Sequence[tuple[ex.Var, ex.Expr]]
) -> tuple[frozenset[ex.Var], tuple[str, ...]]:
    """The text variables and the literals whose values can reach a comparison.

    Each of `flows` is a text variable and a value that is written to it.
    """
    pending: list[ex.Expr] = [
        node
        for expression in expressions
        for node in ex.walk_expression(expression)
        if isinstance(node, ex.Op) and node.type == ex.BOOL and node.args[0].type == ex.TEXT
    ]
    variables: set[ex.Var] = set()
    literals = dict.fromkeys([""] if pending else [])
    while pending:
        for node in ex.walk_expression(pending.pop()):
            if isinstance(node, ex.Var) and node.type == ex.TEXT and node not in variables:
                variables.add(node)
                pending += [value for target, value in flows if target == node]
            elif isinstance(node, ex.Text) and not ex.get_children(node):
                literals["".join(map(str, node.parts))] = None
    return frozenset(variables), tuple(literals)
