#!/usr/bin/env python3
"""Times Millrace alone on what the yardstick leaves out: other shapes of input, standbys, queries, files and idling.

docs/benchmarks.md gives the method.
"""

import argparse
import http.client
import json
import os
import random
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import orjson
from broker import Broker, broker
from nodes import MILLRACE, Fleet, await_that, fleet, stream, to
from workloads import WORKLOADS, Row, order, orders
from yardstick import Figures, cpu_seconds, measure, peak_mib

KEYS = 100_000
QUERY_PAUSE_S = 0.005


def irregular(row: Row) -> bytes:
    """Members in any order, with spaces, nesting and escapes."""
    members = [*row.items(), ("address", {"street": 'Rue de l\'\u00c9glise "7"', "floors": [1, 2.5, None]})]
    random.shuffle(members)
    return json.dumps(dict(members)).encode()


def padded(row: Row) -> bytes:
    return orjson.dumps({"attachment": random.randbytes(5_000).hex(), **row})


def shapes(scale: float) -> Iterator[Figures]:
    enrich, aggregate = (replace(WORKLOADS[job], records=2_000_000) for job in ("enrich", "aggregate"))
    workloads = {
        "enrich": enrich,
        "enrich, irregular JSON": replace(enrich, encode=irregular),
        "enrich, 10 KB records": replace(enrich, encode=padded, records=100_000),
        "aggregate": aggregate,
        "aggregate, one key": replace(aggregate, generate=orders(1)),
        "aggregate, ten times the keys": replace(aggregate, generate=orders(2_000_000)),
        "aggregate, 64 partitions": replace(aggregate, partitions=64),
    }
    return measure(workloads, ["millrace"], scale, 2, "throughput")


def through_backlog(some: Fleet, records: int, standbys: int, meanwhile: Callable[[], None] | None = None) -> Figures:
    """Sums orders by customer, from a backlog that appears at once after every key has a row."""
    source, sink = some.topics(["in", "out"], 4)
    adder = "#aggValue + value.get('quantity') * value.get('priceEur')"
    total = {"op": "aggregate", "initializer": "0.0", "adder": adder}
    some.deploy("job", stream(source), total, to(sink), standbys=standbys)
    rng, producer = random.Random(2), some.producer(**{"transactional.id": some.name, "batch.size": 131_072})
    encoded = [(orjson.dumps(order(rng, key, key)), f"c-{key}".encode()) for key in rng.sample(range(KEYS), KEYS)]

    def hold(rounds: int) -> None:
        producer.begin_transaction()
        for _ in range(rounds):
            for value, key in encoded:
                producer.produce(source, value, key)
            producer.flush()

    def standbys_are_level() -> bool:
        tasks = some.nodes[0].request("/topologies/job/status")["tasks"]
        return all([copy["lag"] for copy in task["standbys"]] == [0] * standbys for task in tasks)

    def release(expected: int) -> None:
        """The metrics count what is committed."""
        producer.commit_transaction()
        metrics = "/topologies/job/metrics"
        await_that(lambda: some.nodes[0].call(metrics)["nodes"].get("n1", {}).get("records_in") == expected)
        await_that(standbys_are_level)

    producer.init_transactions()
    hold(1)
    release(KEYS)
    hold(records // KEYS)
    before, began, done = sum(cpu_seconds(node.process.pid) for node in some.nodes), time.monotonic(), threading.Event()

    def repeat() -> None:
        while meanwhile and not done.wait(QUERY_PAUSE_S):
            meanwhile()

    (other := threading.Thread(target=repeat)).start()
    try:
        release(KEYS + records)
    finally:
        done.set()
    took, cpu = time.monotonic() - began, sum(cpu_seconds(node.process.pid) for node in some.nodes) - before
    other.join()
    return {"per_s": round(records / took), "per_cpu_s": round(records / cpu)}


def standbys(kafka: Broker, records: int) -> Iterator[Figures]:
    for count in (0, 1):
        with fleet(kafka) as two:
            two.grow(2, "--threads", "1")
            yield {"standbys": count, **through_backlog(two, records, count)}


class Queries:
    """Looks keys up, and reads a page of 100 at every tenth turn."""

    def __init__(self, address: str) -> None:
        self.connection = http.client.HTTPConnection(address)
        self.delays: dict[str, list[float]] = {"lookup": [], "scan": []}

    def ask(self) -> None:
        kind, key = "scan" if random.random() < 0.1 else "lookup", f"c-{random.randrange(KEYS)}"
        began = time.perf_counter()
        self.connection.request(
            "GET", "/topologies/job/stores/n1" + (f"/{key}" if kind == "lookup" else f"?from={key}")
        )
        answer = self.connection.getresponse()
        body = answer.read()
        self.delays[kind].append((time.perf_counter() - began) * 1000)
        assert answer.status == 200, body

    def take_figures(self) -> Figures:
        taken, self.delays = self.delays, {kind: [] for kind in self.delays}
        ranks = [(kind, sorted(delays), rank) for kind, delays in taken.items() for rank in (50, 99)]
        return {f"{kind}_p{rank}_ms": round(delays[len(delays) * rank // 100], 2) for kind, delays, rank in ranks}


def queries(kafka: Broker, records: int) -> Iterator[Figures]:
    with fleet(kafka) as one:
        one.grow(1, "--threads", "2")
        yield {"queries": "none", **through_backlog(one, records, 0)}
    with fleet(kafka) as one:
        one.grow(1, "--threads", "2")
        client, pid = Queries(one.nodes[0].address), one.nodes[0].process.pid
        yield {"queries": "during a backlog", **through_backlog(one, records, 0, client.ask), **client.take_figures()}
        for _ in range(2_000):
            client.ask()
        yield {"queries": "at rest", **client.take_figures()}
        time.sleep(2)
        before = cpu_seconds(pid)
        time.sleep(10)
        yield {"idle_percent_of_a_core": round((cpu_seconds(pid) - before) * 10, 1)}


def file(size_bytes: int) -> Figures:
    rng = random.Random(2)
    block = b"".join(orjson.dumps(order(rng, index, rng.randrange(KEYS))) + b"\n" for index in range(KEYS))
    with tempfile.TemporaryDirectory() as folder:
        topology, lines = Path(folder) / "job.json", Path(folder) / "orders.jsonl"
        topology.write_text(WORKLOADS["enrich"].topology.read_text().replace("NAME", "job"))
        blocks = -(-size_bytes // len(block))
        with lines.open("wb") as out:
            out.writelines([block] * blocks)
        command = [MILLRACE, "run", str(topology), "--input", f"job-orders={lines}"]
        began, run, peak = time.monotonic(), subprocess.Popen(command, stdout=subprocess.DEVNULL), 0
        # An ended process has no memory to read of, and its own maximum counts this script's from before it started.
        while not os.waitid(os.P_PID, run.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            try:
                peak = peak_mib(run.pid)
            except IndexError:
                break
            time.sleep(0.05)
        assert run.wait() == 0
        took = time.monotonic() - began
        return {"file_mb": blocks * len(block) // 10**6, "per_s": round(blocks * KEYS / took), "peak_mib": peak}


def run_benchmark(name: str, scale: float) -> Iterator[Figures]:
    if name == "shapes":
        yield from shapes(scale)
    elif name == "file":
        yield from (file(int(size * scale)) for size in (10**8, 10**9))
    else:
        records = int(40 * scale) * KEYS
        with broker() as kafka:
            with fleet(kafka) as warm_up:
                warm_up.grow(1)
                through_backlog(warm_up, 10 * KEYS, 0)
            yield from (standbys if name == "standbys" else queries)(kafka, records)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="+", choices=["shapes", "standbys", "queries", "file"])
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of records")
    args = parser.parse_args()
    for name in args.benchmarks:
        for figures in run_benchmark(name, args.scale):
            print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
