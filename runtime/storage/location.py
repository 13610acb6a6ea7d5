"""Chooses the database for a store's location. No message quotes it: it may hold a password."""

import os
import re
from collections.abc import Callable

from ..errors import StoreError
from .database import Database, Mode
from .sqlite import SQLite

_POSTGRES_URL = re.compile(r"\s*postgres(ql)?://")
_KEYWORD_STRING = re.compile(r"\s*[a-z_]+\s*=", re.IGNORECASE)
_NOT_A_PATH = re.compile(
    r"""
    ^\s*(:memory:)?\s*$
    | :// | ^\W*(file|sqlite3?|jdbc|postgres[\w+]*):    # a URI of another kind
    | ^[^/]*:[^/]*@ | \?\w+= | \b(password|dbname)\s*=  # a part of a connection string
    | ^\$[{\w][\w}]*$                                   # a variable that was not expanded
    """,
    re.IGNORECASE | re.VERBOSE,
)


def open_database(location: str, mode: Mode, clock: Callable[[], float] | None) -> Database:
    """Open a libpq connection string, as a URL or as `keyword=value` pairs, or else a file."""
    has_directory = os.path.isdir(os.path.dirname(location))
    if _POSTGRES_URL.match(location) or (_KEYWORD_STRING.match(location) and not has_directory):
        if os.path.isfile(location):
            raise StoreError(
                "the location is both a connection string and the name of a file;"
                " put ./ before it to open the file, or move the file to connect to PostgreSQL"
            )
        try:
            from .postgres import Postgres
        except ImportError as error:
            raise StoreError(f"PostgreSQL needs statebound's `postgres` extra: {error}") from None
        return Postgres(location.strip(), mode, clock)
    if _NOT_A_PATH.search(location) and not (has_directory and os.path.isfile(location)):
        raise StoreError(
            "the location must be the path of a SQLite file, a postgresql:// or temporal:// URL or"
            " a libpq connection string; put ./ before the name of an existing file that"
            " resembles a URI"
        )
    return SQLite(location, mode, clock)
