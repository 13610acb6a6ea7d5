"""Helpers for tests of diagrams and of the report in a browser."""

import json
import random

from support.cli import ROOT

# Uses every key that diagrams and reports describe.
ORDER_SPEC = ROOT / "tests/cli/render/specs/order.yaml"


def get_texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def get_diagram_texts(page, selector):
    return page.locator(f"#canvas {selector}").all_text_contents()


def get_highlights(page):
    """Return the highlighted status, events and stop rules, and the changed values."""
    return (
        get_diagram_texts(page, ".box.current .title"),
        get_diagram_texts(page, "text.current"),
        get_texts(page, ".changed"),
    )


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def make_grouped_spec(seed):
    """Return the text of a random spec with nested groups."""
    rng, names = random.Random(seed), []

    def make_statuses(prefix, depth):
        statuses = {}
        for index in range(rng.randint(1 if depth else 3, 3)):
            name = f"n{index}" + "x" * rng.choice([0, 0, 20])
            names.append(prefix + name)
            if depth < 2 and rng.random() < 0.4:
                members = make_statuses(f"{prefix}{name}.", depth + 1)
                statuses[name] = {"initial": next(iter(members)), "statuses": members}
            else:
                statuses[name] = {"kind": rng.choice(["active", "active", "parked"])}
            statuses[name] |= rng.choice([{}, {}, {"entry": {"set": {"count": 0}}}])
        return statuses

    statuses = make_statuses("", 0) | {"done": "terminal"}
    events = {
        f"e{index}" + "_long" * rng.randint(0, 4): {
            "by": rng.choice(["loop", "world", "human"]),
            "from": rng.choice(names),
            "to": rng.choice([*names, "done"]),
        }
        for index in range(14)
    }
    parts = {"fields": {"count": "int"}, "statuses": statuses, "events": events}
    return json.dumps({"format": 1, "machine": "m", "initial": names[0]} | parts)
