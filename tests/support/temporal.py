"""A throwaway Temporal server on loopback. Import the fixtures into an area's conftest.py."""

import asyncio
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from google.protobuf.duration_pb2 import Duration
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

from statebound.runtime import Store, StoreError
from support.runtime import ROOT, TIMEOUT_SECONDS

_SETTINGS = (
    "frontend.enableServerVersionCheck=false",
    # By default a timer takes at least a second, and a new namespace ten.
    'history.timerProcessorMaxTimeShift="10ms"',
    'system.namespaceCacheRefreshInterval="100ms"',
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
)


class TemporalServer:
    def __init__(self, directory):
        path = f"{ROOT / '.temporal/bin'}{os.pathsep}{os.environ['PATH']}"
        self.program = shutil.which("temporal", path=path)
        assert self.program, "These tests need `temporal`, which scripts/test installs."
        self.directory = Path(directory)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    def start_process(self):
        command = [self.program, "server", "start-dev", "--headless", "--log-level", "error"]
        command += ["--ip", "127.0.0.1", "--port", str(self.port)]
        command += ["--db-filename", str(self.directory / "temporal.db")]
        command += ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=OFF"]
        command += [word for each in _SETTINGS for word in ("--dynamic-config-value", each)]
        environment = {"HOME": str(self.directory), "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        with (self.directory / "log").open("a") as log:
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        self._wait_for_namespace("default")

    def kill_process(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def stop_server(self):
        """Kill the server, and start it again after the block."""
        self.kill_process()
        yield
        self.start_process()

    def create_namespace(self):
        """Return the location of an empty store."""
        name = f"test-{uuid.uuid4().hex}"
        request = RegisterNamespaceRequest(
            namespace=name, workflow_execution_retention_period=Duration(seconds=86_400)
        )

        async def register_namespace():
            client = await Client.connect(self.address)
            await client.workflow_service.register_namespace(request, retry=True)

        asyncio.run(register_namespace())
        self._wait_for_namespace(name)
        return f"temporal://{self.address}/{name}"

    def _wait_for_namespace(self, name):
        deadline = time.monotonic() + 2 * TIMEOUT_SECONDS
        while True:
            try:
                with Store(f"temporal://{self.address}/{name}", [], mode="read") as store:
                    return store.runs()
            except StoreError, RPCError:
                is_running = self.process.poll() is None and time.monotonic() < deadline
                assert is_running, (self.directory / "log").read_text()
                time.sleep(0.05)


@contextmanager
def run_server():
    with (
        tempfile.TemporaryDirectory(prefix="temporal-") as directory,
        pytest.MonkeyPatch.context() as patch,
    ):
        # The developer's own profile must not send its API key to this server.
        for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
            patch.delenv(name)
        Path(directory, "client.toml").touch()
        patch.setenv("TEMPORAL_CONFIG_FILE", f"{directory}/client.toml")
        server = TemporalServer(directory)
        try:
            server.start_process()
            yield server
        finally:
            server.kill_process()


def list_executions(location, run_id):
    """The history of each execution of the run's workflow, oldest first."""
    address, namespace = location.removeprefix("temporal://").split("/")

    async def fetch_histories():
        client, histories, execution_id = (
            await Client.connect(address, namespace=namespace),
            [],
            None,
        )
        while execution_id != "":
            handle = client.get_workflow_handle(f"statebound/run/{run_id}", run_id=execution_id)
            histories.insert(0, await handle.fetch_history())
            started = histories[0].events[0].workflow_execution_started_event_attributes
            execution_id = started.continued_execution_run_id
        return histories

    return asyncio.run(fetch_histories())


@pytest.fixture(scope="session")
def temporal_server():
    with run_server() as server:
        yield server
