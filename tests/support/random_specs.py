"""Random specs over the whole language, nearly all with few enough states to visit each one."""

import json
import random

from hypothesis import strategies as st

from support.base_specs import SpecGenerator
from support.extended_specs import ExtendedSpecGenerator


def make_spec_strategy():
    """A strategy for specs as plain data. `json.dumps` of one is valid YAML."""
    return st.integers(0, 2**32).map(generate_spec)


def generate_spec(seed):
    generator_class = ExtendedSpecGenerator if seed % 5 else SpecGenerator
    return generator_class(random.Random(seed)).generate_spec()


def generate_spec_text(seed):
    return json.dumps(generate_spec(seed), indent=1)
