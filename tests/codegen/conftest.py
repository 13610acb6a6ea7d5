import importlib.util
import sys
from collections.abc import Callable, Iterator
from itertools import count
from types import ModuleType

import pytest

from statebound.codegen import generate
from statebound.language import Machine

_serial = count()


@pytest.fixture(scope="session")
def build_module(tmp_path_factory) -> Iterator[Callable[[Machine], ModuleType]]:
    """Generate a machine's module and import it, under a name of its own."""
    directory, names = tmp_path_factory.mktemp("generated"), []

    def import_module(machine: Machine) -> ModuleType:
        text = generate([machine])[f"{machine.spec.name}.py"]
        names.append(f"generated_{next(_serial)}")
        path = directory / f"{names[-1]}.py"
        path.write_text(text, encoding="utf-8")
        spec = importlib.util.spec_from_file_location(names[-1], path)
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    yield import_module
    for name in names:
        del sys.modules[name]
