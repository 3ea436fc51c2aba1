#!/usr/bin/env python3
"""Watches one node's memory and disk: through hours of windowed jobs, and with far more state than memory.

docs/benchmarks.md gives the method.
"""

import argparse
import base64
import json
import os
import random
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from broker import Broker, broker
from confluent_kafka import Consumer, TopicPartition
from nodes import Fleet, Step, await_that, fleet, stream, to
from workloads import order, total
from yardstick import Figures, cpu_seconds, peak_mib

MIB = 1 << 20
PARTITIONS = 2
COLUMNS = ["minute", "records", "resident MiB", "data MiB", "changelog rows", "changelog MiB", "lag", "CPU %"]


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / MIB


def size_mib(files: Iterable[Path]) -> float:
    size = 0
    for file in files:
        with suppress(FileNotFoundError):  # compacted away meanwhile
            size += file.stat().st_size
    return size / MIB


def lag(one: Fleet) -> int:
    """Of all tasks together. A topology that has failed ends the run."""
    statuses = [entry["status"] for entry in one.nodes[0].request("/topologies?expand=status").values()]
    if failed := [status for status in statuses if status["state"] == "FAILED"]:
        raise RuntimeError(json.dumps(failed))
    return sum(task["lag"] for status in statuses for task in status["tasks"])


def windowed_jobs(orders: str, payments: str) -> dict[str, list[Step]]:
    def window(kind: str, **lengths: str) -> Step:
        return {"window": {"type": kind, "grace": "10s", **lengths}}

    spend = {"op": "aggregate", "fields": {"spent": {"fn": "sum", "of": "value.get('priceEur')"}}}
    by_item = {"op": "groupBy", "key": "value.get('item')"}
    by_order = {"op": "selectKey", "key": "value.get('orderId')"}
    pair = {"op": "join", "type": "left", "from": ["n1", "n2"], "joiner": "{#leftValue.get('item'), #rightValue}"}
    jobs: dict[str, list[Step]] = {
        "tumbling": [by_item, {"op": "count", **window("tumbling", size="30s")}],
        "hopping": [{**spend, "emit": "final", **window("hopping", size="1m", advance="15s")}],
        "sliding": [{"op": "count", **window("sliding", size="10s")}],
        "session": [{"op": "count", **window("session", gap="20s")}, {"op": "suppress", "until": "windowCloses"}],
        "join": [by_order, stream(payments), {**pair, "window": {"before": "0s", "after": "30s", "grace": "10s"}}],
        "deduplicate": [{"op": "deduplicate", "within": "1m"}],
    }
    return {name: [stream(orders), *steps] for name, steps in jobs.items()}


class Changelogs:
    """The rows that the changelogs hold, which is what compaction leaves of them."""

    def __init__(self, one: Fleet) -> None:
        topics = [topic for topic in one.admin.list_topics(timeout=30).topics if topic.endswith("-changelog")]
        self.consumer = Consumer({**one.client, "group.id": "soak", "enable.auto.commit": False})
        self.consumer.assign([TopicPartition(topic, p, 0) for topic in topics for p in range(PARTITIONS)])
        self.rows: set[Any] = set()

    def follow(self) -> None:
        for message in self.consumer.consume(100_000, 0):
            row = message.topic(), message.partition(), message.key()
            (self.rows.discard if message.value() is None else self.rows.add)(row)


def soak(kafka: Broker, minutes: int, rate: int, memory_mib: int) -> None:
    """No key lasts for more than two minutes, so whatever is kept of a key for good shows as growth."""
    with fleet(kafka) as one:
        orders, payments, sink = one.topics(["orders", "payments", "out"], PARTITIONS)
        one.grow(1, "--memory", f"{memory_mib}MiB", "--threads", "2")
        node, producer, rng = one.nodes[0], one.producer(), random.Random(1)
        jobs = windowed_jobs(orders, payments)
        for name, steps in jobs.items():
            one.deploy(name, *steps, to(sink), commitInterval="1s")
        await_that(lambda: all(node.request(f"/topologies/{name}/status")["state"] == "RUNNING" for name in jobs))
        changelogs, broker_data = Changelogs(one), Path(f"/proc/{kafka.pid}/cwd/data")

        print("| " + " | ".join(COLUMNS) + " |\n" + "| --- " * len(COLUMNS) + "|")
        began, sent, cpu_before = time.monotonic(), 0, cpu_seconds(node.process.pid)
        report_every = max(minutes // 12, 1) * 60
        for second in range(1, minutes * 60 + 1):
            for index in range(second * rate // 2, (second + 1) * rate // 2):
                row = order(rng, index, second * 10 + rng.randrange(1200))
                producer.produce(orders, json.dumps(row).encode(), row["customerId"].encode())
                sent += 1
                if rng.random() < 0.9:
                    producer.produce(payments, str(total(row)).encode(), row["orderId"].encode())
                    sent += 1
            producer.flush()
            changelogs.follow()
            time.sleep(max(began + second - time.monotonic(), 0))
            if second % report_every == 0:
                cpu = cpu_seconds(node.process.pid)
                figures = [
                    second // 60,
                    sent,
                    resident_mib(node.process.pid),
                    size_mib(node.data.rglob("*")),
                    len(changelogs.rows),
                    size_mib(broker_data.glob("*-changelog-*/*.log")),
                    lag(one),
                    (cpu - cpu_before) / report_every * 100,
                ]
                print("| " + " | ".join(f"{round(figure, 1):,}" for figure in figures) + " |", flush=True)
                cpu_before = cpu


def budget(kafka: Broker, memory_mib: int, topologies: int, value_bytes: int, batch_bytes: int) -> Figures:
    """Each topology keeps the last value of every key. The values are random, so they take their size on disk too."""
    keys = 10 * memory_mib * MIB // topologies // value_bytes + 1
    with fleet(kafka) as one:
        (source,) = one.topics(["in"], PARTITIONS)
        producer, rng = one.producer(**{"batch.size": batch_bytes}), random.Random(1)
        # In no order, and a tenth of them twice, so that state is read as well as written.
        written = rng.sample(range(keys), keys) + rng.sample(range(keys), keys // 10)
        for index, key in enumerate(written):
            value = {"index": index, "text": base64.b64encode(rng.randbytes(value_bytes * 3 // 4)).decode()}
            producer.produce(source, json.dumps(value).encode(), f"key-{key}".encode())
            if index % 50_000 == 0:
                producer.flush()
        producer.flush()
        one.grow(1, "--memory", f"{memory_mib}MiB", "--threads", "2")
        node, began = one.nodes[0], time.monotonic()
        for index in range(topologies):
            one.deploy(f"job{index}", stream(source), {"op": "reduce", "adder": "value"})

        def has_read_all(index: int) -> bool:
            counts = node.request(f"/topologies/job{index}/metrics")["nodes"].get("n1", {})
            return bool(counts.get("records_in") == len(written))

        await_that(lambda: lag(one) == 0 and all(map(has_read_all, range(topologies))), 2, patience=3600)
        took = time.monotonic() - began
        last_write = {key: index for index, key in enumerate(written)}
        right = all(
            node.request(f"/topologies/job{index}/stores/n1/key-{key}")["value"]["index"] == last_write[key]
            for index in range(topologies)
            for key in rng.sample(range(keys), 50)
        )
        return {
            "right": right,
            "budget_mib": memory_mib,
            "keys": keys * topologies,
            "data_mib": round(size_mib(node.data.rglob("*"))),
            "peak_mib": peak_mib(node.process.pid),
            "took_s": round(took),
            "cpu_s": round(cpu_seconds(node.process.pid)),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    modes = parser.add_subparsers(dest="mode", required=True)
    windows = modes.add_parser("windows", help="six windowed jobs at a steady rate")
    windows.add_argument("--minutes", type=int, default=60)
    windows.add_argument("--rate", type=int, default=300, help="records a second")
    windows.add_argument("--memory", type=int, default=64, help="MiB; little, so that the caches fill early")
    state = modes.add_parser("budget", help="ten times --memory in state")
    state.add_argument("--memory", type=int, default=256, help="MiB")
    state.add_argument("--topologies", type=int, default=20)
    state.add_argument("--value-bytes", type=int, default=500)
    state.add_argument("--batch-bytes", type=int, default=1_000_000, help="of the input's producer")
    args = parser.parse_args()
    with broker() as kafka:
        if args.mode == "windows":
            soak(kafka, args.minutes, args.rate, args.memory)
        else:
            print(json.dumps(budget(kafka, args.memory, args.topologies, args.value_bytes, args.batch_bytes)))


if __name__ == "__main__":
    main()
