"""Fixtures to import. A test that takes `location` or `store` runs on SQLite and PostgreSQL."""

import time
import uuid

import psycopg
import pytest

from statebound.runtime import Store
from support.postgres import build_url
from support.runtime import agent_loop, card


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    return create_location(request, request.param, tmp_path)


def create_location(request, host, tmp_path):
    if host == "temporal":
        return request.getfixturevalue("temporal_server").create_namespace()
    if host == "sqlite":
        return str(tmp_path / "runs.db")
    url, schema = build_url(request.getfixturevalue("postgres_server")), f"test_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE SCHEMA {schema}")
    return f"{url}&options=-csearch_path%3D{schema}"


class Clock:
    """The wall clock plus `ahead` seconds."""

    ahead = 0

    def __call__(self):
        return time.time() + self.ahead


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def open_store(location, clock):
    stores = []

    def create_store(*machines):
        stores.append(Store(location, machines or [card, agent_loop], clock=clock))
        return stores[-1]

    yield create_store
    for store in stores:
        store.close()


@pytest.fixture
def store(open_store):
    return open_store()
