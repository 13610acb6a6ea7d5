import threading

import pytest
from support.budgets import MockProvider
from support.postgres import postgres_server  # noqa: F401
from support.stores import clock, location  # noqa: F401

from statebound.agents import Governor


@pytest.fixture
def governor(tmp_path, clock):  # noqa: F811
    with Governor(tmp_path / "budgets.db", clock=clock) as governor:
        yield governor


@pytest.fixture
def provider():
    with MockProvider() as provider:
        provider.released = threading.Event()  # scripted handlers block on it
        yield provider
        provider.released.set()
