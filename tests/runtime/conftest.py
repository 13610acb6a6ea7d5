from support.postgres import postgres_server, postgres_url  # noqa: F401
from support.stores import clock, location, open_store, store  # noqa: F401
from support.temporal import temporal_server  # noqa: F401
