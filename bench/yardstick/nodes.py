"""Real nodes on a broker, with topics and a prefix of their own."""

import json
import os
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from broker import RELEASE, Broker, free_port
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic  # type: ignore[attr-defined]

MILLRACE = os.environ.get("MILLRACE", str(RELEASE / "millrace"))
Step = dict[str, Any]


def await_that(condition: Callable[[], Any], interval: float = 0.1, patience: float = 120) -> None:
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError("the fleet did not settle")
        time.sleep(interval)


def stream(topic: str) -> Step:
    return {"op": "stream", "topic": topic}


def to(topic: str) -> Step:
    return {"op": "to", "topic": topic}


class Node:
    def __init__(self, folder: Path, flags: list[str]) -> None:
        self.address = f"127.0.0.1:{free_port()}"
        self.data = folder / self.address
        self.command = [MILLRACE, "serve", "--listen", self.address, "--data-dir", str(self.data), *flags]
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, env={"MILLRACE_LOG": "error,audit=off", **os.environ})
        await_that(lambda: self.call("/health"))

    def request(self, path: str, body: Any = None, patience: float = 120) -> Any:
        """A GET, or a PUT of the body. It is repeated while the node answers 503."""
        data, deadline = json.dumps(body).encode() if body else None, time.monotonic() + patience
        headers, method = {"Content-Type": "application/json"}, "PUT" if body else "GET"
        request = urllib.request.Request(f"http://{self.address}{path}", data, headers, method=method)
        while True:
            try:
                with urllib.request.urlopen(request, timeout=60) as answer:
                    return json.load(answer)
            except urllib.error.HTTPError as refusal:
                if refusal.code != 503 or time.monotonic() >= deadline:
                    raise ConnectionError(refusal.read().decode()) from refusal
                time.sleep(0.2)

    def call(self, path: str) -> Any:
        """None unless it succeeds."""
        try:
            return self.request(path, patience=0)
        except OSError:
            return None


class Fleet:
    def __init__(self, kafka: Broker, folder: Path) -> None:
        self.name, self.folder = f"f{uuid.uuid4().hex[:8]}", folder
        self.client: dict[str, Any] = {"bootstrap.servers": kafka.address, "log_level": 0}
        self.flags = ["--bootstrap-servers", kafka.address, "--prefix", f"m{self.name}"]
        self.nodes: list[Node] = []
        self.admin = AdminClient(self.client)

    def grow(self, count: int, *flags: str) -> None:
        for _ in range(count):
            join = ["--join", self.nodes[0].address] if self.nodes else []
            self.nodes.append(Node(self.folder, [*self.flags, *join, *flags]))

    def topics(self, names: list[str], partitions: int) -> list[str]:
        names = [f"{self.name}-{name}" for name in names]
        for created in self.admin.create_topics([NewTopic(name, partitions, 1) for name in names]).values():
            created.result()
        return names

    def deploy(self, name: str, *steps: Step, **config: Any) -> None:
        """The steps get the ids n0, n1 and so on. Each follows the one before, unless it is a source or says otherwise."""
        links = [{} if step["op"] == "stream" else {"from": f"n{i - 1}"} for i, step in enumerate(steps)]
        nodes = [{"id": f"n{i}", **links[i], **step} for i, step in enumerate(steps)]
        self.nodes[0].request(f"/topologies/{name}", {"name": name, "nodes": nodes, "config": config})

    def producer(self, **settings: Any) -> Producer:
        return Producer({**self.client, "partitioner": "murmur2_random", "compression.type": "lz4", **settings})


@contextmanager
def fleet(kafka: Broker) -> Iterator[Fleet]:
    with tempfile.TemporaryDirectory(prefix="fleet-") as folder:
        made = Fleet(kafka, Path(folder))
        try:
            yield made
        finally:
            for node in made.nodes:
                node.process.kill()
                node.process.wait()
