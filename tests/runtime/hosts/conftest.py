"""Each test here that takes `location` or `store` runs on SQLite, PostgreSQL and Temporal."""

import pytest
from support.hosts import PAYMENT
from support.runtime import generate_module
from support.stores import create_location

from statebound.runtime import Store


@pytest.fixture(params=["sqlite", "postgres", "temporal"])
def location(request, tmp_path):
    return create_location(request, request.param, tmp_path)


@pytest.fixture
def open_store(location):
    stores = []

    def create_store(*machines):
        stores.append(Store(location, machines))
        return stores[-1]

    yield create_store
    for store in stores:
        store.close()


@pytest.fixture
def payment():
    return generate_module(PAYMENT % "1h")


@pytest.fixture
def store(open_store, payment):
    store = open_store(payment)
    store.create(payment, "r")
    return store
