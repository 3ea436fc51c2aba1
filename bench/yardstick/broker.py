"""A real, single-node Apache Kafka on loopback, from the project's launcher."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

RELEASE = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target")) / "release"


@dataclass(frozen=True)
class Broker:
    address: str
    pid: int


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def broker() -> Iterator[Broker]:
    with subprocess.Popen([RELEASE / "examples" / "broker"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as launcher:
        assert launcher.stdout is not None
        address, pid = launcher.stdout.readline().decode().split()
        yield Broker(address, int(pid))
