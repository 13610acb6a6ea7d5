"""A throwaway PostgreSQL for tests. Import both fixtures into an area's conftest.py."""

import os
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest


def find_program(name: str) -> str:
    """Debian keeps the server's programs off the PATH, in a directory for each version."""
    installed = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    path = shutil.which(name) or max(installed, key=lambda p: float(p.parts[-3]), default=None)
    if path is None:
        raise RuntimeError(f"`{name}` was not found. Install the PostgreSQL server.")
    return str(path)


@contextmanager
def run_server(fsync: bool = False) -> Iterator[str]:
    """The directory of a new server's socket. It listens on no port."""
    user = "postgres" if os.geteuid() == 0 else None  # initdb refuses root
    # Not under pytest's directory: another user cannot enter it, and a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="pg-", dir="/tmp") as directory:

        def run_program(name: str, *args: str) -> None:
            command = [find_program(name), "-D", f"{directory}/data", *args]
            result = subprocess.run(
                command, user=user, cwd=directory, capture_output=True, text=True
            )
            if result.returncode:
                raise RuntimeError(f"{name} failed: {result.stdout}{result.stderr}")

        if user:
            shutil.chown(directory, user)
        run_program(
            "initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"
        )
        settings = f"-c listen_addresses='' -c fsync={fsync} -p 5432 -k {directory}"
        run_program("pg_ctl", "start", "--wait", "-l", f"{directory}/log", "-o", settings)
        try:
            yield directory
        finally:
            run_program("pg_ctl", "stop", "--wait", "-m", "immediate")


@contextmanager
def stop_server(server: str) -> Iterator[None]:
    """Stop the server as a crash does, and start it again after the block."""
    command = [find_program("pg_ctl"), "-D", f"{server}/data", "-l", f"{server}/log", "--wait"]
    user = "postgres" if os.geteuid() == 0 else None
    options = {"user": user, "cwd": server, "check": True, "capture_output": True}
    subprocess.run([*command, "stop", "-m", "immediate"], **options)
    yield
    subprocess.run([*command, "restart"], **options)


@contextmanager
def run_pgbouncer(server: str) -> Iterator[str]:
    """The socket directory of a transaction pooler that has one connection to `server`."""
    user = "postgres" if os.geteuid() == 0 else None  # pgbouncer refuses root
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "These tests need pgbouncer."
    with tempfile.TemporaryDirectory(prefix="pool-", dir="/tmp") as directory:
        if user:
            shutil.chown(directory, user)
        Path(directory, "config").write_text(
            f"[databases]\n* = host={server} port=5432 user=postgres\n[pgbouncer]\nlisten_addr =\n"
            f"listen_port = 5432\nunix_socket_dir = {directory}\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        with subprocess.Popen([program, "-q", "config"], user=user, cwd=directory) as process:
            try:
                while psycopg.pq.PGconn.ping(build_url(directory).encode()):
                    assert process.poll() is None, "pgbouncer has exited"
                    time.sleep(0.01)
                yield directory
            finally:
                process.kill()


def build_url(server: str, database: str = "postgres") -> str:
    return f"postgresql://postgres@/{database}?host={server}&port=5432"


@pytest.fixture(scope="session")
def postgres_server() -> Iterator[str]:
    with run_server() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server: str) -> Iterator[str]:
    """The URL of an empty database."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(build_url(postgres_server), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield build_url(postgres_server, name)
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
