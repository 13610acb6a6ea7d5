"""A worker holds a run's lease for as long as it has a call running for that run."""

import os
from base64 import urlsafe_b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path
from secrets import token_urlsafe


def create_worker_id() -> str:
    return f"{_get_host_id()}/{os.getpid()}/{token_urlsafe(6)}"


def is_held(worker_id: str | None, lease_until: float, now: float) -> bool:
    return worker_id is not None and lease_until > now and not has_died(worker_id)


@cache
def _get_host_id() -> str:
    """Identify this process id namespace. Empty where that is not possible."""
    try:
        boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        # Clones of one virtual machine differ only in the node name.
        host = f"{os.uname().nodename}-{boot_id}-{Path('/proc/self/ns/pid').stat().st_ino}"
        return urlsafe_b64encode(sha256(os.fsencode(host)).digest()[:9]).decode()
    except OSError:
        return ""


def has_died(worker_id: str) -> bool:
    """Lets a worker that restarts on the same host skip the wait for its old leases."""
    host_id, pid, _ = worker_id.rsplit("/", 2)
    if not host_id or host_id != _get_host_id():
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
