"""How many faults injected in the generated modules `statebound test` catches.

With no arguments it takes a seeded sample of the mutants of each shipped spec. `--all` takes every
one, `--match` those whose name matches, and paths name other specs. It exits 1 if a survivor is not
explained in equivalent_mutants.yaml, or if it catches under 95% of all.
"""

import argparse
import ast
import copy
import random
import re
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from types import CodeType, ModuleType

import yaml

from statebound.codegen import generate
from statebound.language import load
from statebound.verify.conform import Suite
from statebound.verify.conform.python_adapters import PythonAdapter

BENCHMARK_DIRECTORY = Path(__file__).parent
SAMPLE_SIZE = 80
TIMEOUT_SECONDS = 20  # of CPU time; a mutant that loops for ever counts as caught
KINDS = ("comparison", "constant", "dropped assignment", "swapped stop rules")
OPPOSITES = [(ast.Eq, ast.NotEq), (ast.In, ast.NotIn), (ast.Is, ast.IsNot)]
OPPOSITES += [(ast.Lt, ast.GtE), (ast.Gt, ast.LtE)]
OFF_BY_ONE = [(ast.Lt, ast.LtE), (ast.Gt, ast.GtE)]


@dataclass
class Mutant:
    kind: str
    statement_index: int  # of the module's statement that is replaced
    statement: ast.stmt
    name: str  # `owner: before -> after`


def generate_mutations(node: ast.AST, parent: ast.AST, owner: str) -> Iterator[tuple[str, ast.AST]]:
    if isinstance(node, ast.Compare):
        for index, op in enumerate(node.ops):
            for pair in (*OFF_BY_ONE, *OPPOSITES):
                if type(op) in pair:
                    ops = [*node.ops[:index], pair[type(op) is pair[0]](), *node.ops[index + 1 :]]
                    yield "comparison", ast.Compare(node.left, ops, node.comparators)
    elif isinstance(node, ast.Attribute) and node.attr == "_has_pending_stop":
        yield "comparison", ast.Constant(False)
    elif isinstance(node, ast.Constant) and isinstance(node.value, int):
        changed = not node.value if isinstance(node.value, bool) else node.value + 1
        yield "constant", ast.Constant(changed)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        # Texts that are stored or tested, and refusal codes. Not docs, messages or types.
        refuses = isinstance(parent, ast.Call) and ast.unparse(parent.func) == "Refused"
        is_code = refuses and node is parent.args[0]
        if is_code or isinstance(parent, ast.Assign | ast.Compare | ast.keyword):
            yield "constant", ast.Constant(node.value + "x")
    elif not isinstance(parent, ast.Module | ast.ClassDef) and (
        isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call))
    ):
        yield "dropped assignment", ast.Pass()
    if owner == "_apply_stop_rules" and isinstance(node, ast.FunctionDef | ast.If):
        rules = [index for index, part in enumerate(node.body) if isinstance(part, ast.If)]
        for first, second in pairwise(rules):
            swapped = copy.copy(node)
            swapped.body = body = list(node.body)
            body[first], body[second] = body[second], body[first]
            yield "swapped stop rules", swapped


def replace_node(node: ast.AST, old: ast.AST, new: ast.AST) -> ast.AST:
    return copy.deepcopy(node, {id(old): new})


def describe_mutation(node: ast.AST, new: ast.AST, parent: ast.AST) -> str:
    if isinstance(node, ast.FunctionDef | ast.If):
        moved = [a for a, b in zip(node.body, new.body, strict=True) if a is not b]
        return " <-> ".join(ast.unparse(rule.test)[:70] for rule in moved)
    context = f" in {ast.unparse(parent)[:70]}" if isinstance(node, ast.Constant) else ""
    if isinstance(new, ast.Pass) and isinstance(parent, ast.If):
        context = f" if {ast.unparse(parent.test)[:70]}"
    return f"{ast.unparse(node)[:90]} -> {ast.unparse(new)[:90]}{context}".split("\n")[0]


def find_mutation_sites(
    tree: ast.Module,
) -> Iterator[tuple[str, int, ast.AST, ast.AST, ast.AST, str]]:
    for statement_index, statement in enumerate(tree.body):
        owner = getattr(statement, "name", None) or re.split(r"\W", ast.unparse(statement))[0]
        pairs = [(c, p) for p in ast.walk(statement) for c in ast.iter_child_nodes(p)]
        for node, parent in [(statement, tree), *pairs]:
            for kind, new in generate_mutations(node, parent, owner):
                yield kind, statement_index, node, new, parent, owner


def generate_mutants(tree: ast.Module, sample: int | None, pattern: str) -> Iterator[Mutant]:
    candidates = list(find_mutation_sites(tree))
    if sample is not None and sample < len(candidates):
        # Swaps are few, so a sample keeps some of them for certain.
        swaps = [site for site in candidates if site[0] == KINDS[3]][:4]
        candidates = swaps + random.Random(0).sample(
            [s for s in candidates if s not in swaps], sample - 4
        )
    for kind, statement_index, node, new, parent, owner in candidates:
        name = f"{owner}: {describe_mutation(node, new, parent)}"
        if re.search(pattern, name):
            statement = replace_node(tree.body[statement_index], node, new)
            yield Mutant(kind, statement_index, statement, name)


def compile_statement(statement: ast.stmt) -> CodeType:
    return compile(ast.fix_missing_locations(ast.Module([statement], [])), "<mutant>", "exec")


def raise_timeout(*args: object) -> None:
    raise TimeoutError


def is_caught(suite: Suite, parts: list[CodeType]) -> bool:
    module = ModuleType("mutant")
    try:
        for part in parts:
            exec(part, vars(module))
    except Exception:
        return True
    signal.signal(signal.SIGVTALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, TIMEOUT_SECONDS, TIMEOUT_SECONDS)
    try:
        return suite.run(PythonAdapter(module), shrink=False).failure is not None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def find_survivors(
    path: Path, sample: int | None, pattern: str, counts: Counter[tuple[str, str]]
) -> Iterator[Mutant]:
    machine = load(path)
    source = generate([machine])[f"{machine.spec.name}.py"]
    tree, suite = ast.parse(source), Suite(machine)
    parts = [compile_statement(statement) for statement in tree.body]
    if is_caught(suite, parts):
        sys.exit(f"{path} does not conform even before it is mutated.")
    for mutant in generate_mutants(tree, sample, pattern):
        counts[mutant.kind, "all"] += 1
        changed = [
            *parts[: mutant.statement_index],
            compile_statement(mutant.statement),
            *parts[mutant.statement_index + 1 :],
        ]
        if is_caught(suite, changed):
            counts[mutant.kind, "caught"] += 1
        else:
            yield mutant


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--all", action="store_true", help="every mutant, not a sample")
    parser.add_argument("--match", default="", metavar="REGEX", help="of `OWNER: BEFORE -> AFTER`")
    options = parser.parse_args()
    sample = None if options.all or options.match else SAMPLE_SIZE
    reasons = yaml.safe_load((BENCHMARK_DIRECTORY / "equivalent_mutants.yaml").read_text("utf-8"))
    counts: Counter[tuple[str, str]] = Counter()
    explained: Counter[str] = Counter()
    unexplained = []
    for path in options.paths or sorted((BENCHMARK_DIRECTORY.parent / "spec").glob("*.yaml")):
        for mutant in find_survivors(path, sample, options.match, counts):
            name = f"{path.stem} {mutant.name}"
            print(f"survives: {name}", file=sys.stderr, flush=True)
            matching = (r for r in reasons if any(re.match(p, name) for p in r["mutants"]))
            if reason := next((r["reason"] for r in matching), None):
                explained[reason] += 1
                counts[mutant.kind, "equivalent"] += 1
            else:
                unexplained.append(name)

    print("| mutation | mutants | caught | equivalent | unexplained | caught, of all |")
    print("|---|---:|---:|---:|---:|---:|")
    for label, kinds in (*((kind, [kind]) for kind in KINDS), ("all", KINDS)):
        total, caught, equivalent = (
            sum(counts[kind, column] for kind in kinds)
            for column in ("all", "caught", "equivalent")
        )
        share = f"{caught / total:.1%}" if total else ""
        print(
            f"| {label} | {total} | {caught} | {equivalent} "
            f"| {total - caught - equivalent} | {share} |"
        )
    print("\n| survivors | why no run can tell them from the original |\n|---:|---|")
    for reason, count in explained.most_common():
        print(f"| {count} | {reason} |")
    for name in unexplained:
        print(f"| 1 | UNEXPLAINED: `{name}` |")
    return int(bool(unexplained) or (options.all and caught < 0.95 * total))


if __name__ == "__main__":
    sys.exit(main())
