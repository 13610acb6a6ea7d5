"""Random mutations of specs, for a loader that must give a machine or a `SpecError`."""

import copy
import random
import re

import yaml

from statebound.language import SpecError, loads
from statebound.language.digest import compute_digest
from statebound.language.interpreter import Refused, apply_event, create_run
from statebound.language.keys import SHAPES
from statebound.language.replay import resolve_arguments
from statebound.language.trace import Send
from support.corpus import CORPUS

SEEDS = {
    path: yaml.safe_load(path.read_bytes())
    for path in CORPUS
    if path.parent.name in ("language", "children")
}
KEYS = sorted({key for shape in SHAPES.values() for key in shape})
SCALARS = [None, True, -1, 0, 1.5, "", "any", "timer", "child", "refuse", "a.b.c", "5m", "text"]
FORMS = ["{}", "ticket.{}", "args.{}", "sum({}.{})", "{} == '{}'", "{} if {} else {}", "{}.{}"]


def list_slots(node):
    keys = range(len(node)) if isinstance(node, list) else node if isinstance(node, dict) else ()
    for key in keys:
        yield node, key
        yield from list_slots(node[key])


def mutate_spec(rng, spec):
    spec, words = copy.deepcopy(spec), re.findall(r"[a-z_]+", str(spec))
    for _ in range(rng.randint(1, 3)):
        slots = list(list_slots(spec))
        container, key = rng.choice(slots)
        donor, donor_key = rng.choice(
            rng.choice([slots, list(list_slots(rng.choice([*SEEDS.values()])))])
        )
        expression = rng.choice(FORMS).format(*rng.choices(words, k=3))
        value = rng.choice([rng.choice(SCALARS), expression, copy.deepcopy(donor[donor_key])])
        operation = rng.random()
        if operation < 0.15:
            del container[key]
        elif operation < 0.5 and isinstance(container, dict):
            container[rng.choice([donor_key, rng.choice(KEYS)])] = value
        else:
            container[key] = value
    return spec


def fuzz_loader(seed, count):
    """Load `count` mutated specs, and step those that load. Returns how many did."""
    rng, loaded_count = random.Random(seed), 0
    for _ in range(count):
        path = rng.choice(list(SEEDS))
        text = yaml.dump(mutate_spec(rng, SEEDS[path]), Dumper=yaml.CSafeDumper, sort_keys=False)
        try:
            machine = loads(text, path)
            compute_digest(machine.spec)
            loaded_count += 1
            _walk_randomly(rng, machine)
        except SpecError, Refused:
            pass
        except Exception as error:
            error.add_note(text)
            raise
    return loaded_count


def _walk_randomly(rng, machine):
    def choose_values(decls):
        return {n: d.min or d.default for n, d in decls.items() if d.required and n != "ticket"}

    state = create_run(machine, "run", choose_values(machine.spec.params)).state
    for event in rng.choices(list(machine.spec.events.values()), k=12) if machine.branches else ():
        args = resolve_arguments(machine, state, Send(event.name, choose_values(event.args)))
        try:
            state = apply_event(machine, state, event.name, args).state
        except Refused:
            continue
