"""Formats a term in the syntax of a spec."""

from ..kernel.transition_system import TransitionSystem
from ..smt.terms import ZERO, Term

_CALLS = {"least": "min", "most": "max", "abs": "abs", "joined": "joined", "digits": "digits"}
_SIGNS = {"div": "//", "mod": "%"}


def format_term(system: TransitionSystem, term: Term) -> str:
    def format_operand(part: Term) -> str:
        text = format_term(system, part)
        return text if part.op in ("var", "const", *_CALLS) else f"({text})"

    def format_factor(part: Term) -> str:
        return format_term(system, part) if part.op == "*" else format_operand(part)

    op, args = term.op, term.args
    atom = args[0] if op == "not" else term
    if atom.op in ("<=", "="):
        form, negated = atom.args[0], op == "not"
        value = str(atom.value)
        if atom.op == "=" and (form in system.enums or form in system.texts):
            name = system.symbols.decode_text(atom.value)
            value = name if form in system.enums else repr(name)
        sign = {"<=": ("<=", ">"), "=": ("==", "!=")}[atom.op][negated]
        return f"{format_term(system, form)} {sign} {value}"
    if op == "most" and ZERO in args:
        [other] = set(args) - {ZERO}
        minimum = system.params[other].min if other in system.params else None
        if minimum is not None and minimum >= 0:
            return format_term(system, other)
    match op:
        case "var":
            return term.key or term[1:]
        case "const":
            return str(term) if term.is_bool else str(term.value)
        case "+":
            parts = [
                (
                    weight,
                    format_factor(arg)
                    if abs(weight) == 1
                    else f"{abs(weight)} * {format_factor(arg)}",
                )
                for arg, weight in zip(args, term.weights, strict=True)
            ]
            parts += [(term.value, str(abs(term.value)))] if term.value else []
            first = max(parts, key=lambda part: part[0] > 0)
            parts.remove(first)
            rest = "".join(f" {'+' if weight > 0 else '-'} {text}" for weight, text in parts)
            return "-" * (first[0] < 0) + first[1] + rest
        case "*":
            return " * ".join(map(format_factor, args))
        case "div" | "mod":
            return f"{format_operand(args[0])} {_SIGNS[op]} {term.value}"
        case "ite":
            condition = format_term(system, args[0])
            return f"{format_operand(args[1])} if {condition} else {format_operand(args[2])}"
        case "not":
            return f"not {format_operand(args[0])}"
        case "and" | "or":
            nested = ("and", "or", "ite")
            return f" {op} ".join(
                format_operand(a) if a.op in nested else format_term(system, a) for a in args
            )
        case "iff":
            return " == ".join(map(format_operand, args))
    return f"{_CALLS[op]}({', '.join(format_term(system, arg) for arg in args)})"
