#!/usr/bin/env python3
"""Times a fleet of real nodes on a real broker: fail-over, a rolling restart, many topologies, and scaling out.

docs/cluster.md gives the method.
"""

import argparse
import json
import random
import threading
import time
from collections.abc import Callable

from broker import Broker, broker
from confluent_kafka import Consumer, TopicPartition
from nodes import Fleet, await_that, fleet, stream, to
from workloads import order
from yardstick import Figures, cpu_seconds, peak_mib

PARTITIONS = 6
PROBE_INTERVAL_S = 0.01


def is_settled(fleet: Fleet) -> bool:
    """Every node has its share, and tasks and standbys are nearly caught up."""
    status = fleet.nodes[0].call("/topologies/job/status") or {"state": None, "tasks": []}
    owners = [task["worker_id"] for task in status["tasks"]]
    lags = [copy["lag"] for task in status["tasks"] for copy in (task, *task["standbys"])]
    is_even = all(owners.count(node.address) == PARTITIONS // len(fleet.nodes) for node in fleet.nodes)
    return status["state"] == "RUNNING" and is_even and all(lag is not None and lag < 500 for lag in lags)


class Probe(threading.Thread):
    """Sends a record to each partition every 10 ms, and notes the longest silence in any partition of the output."""

    def __init__(self, fleet: Fleet, source: str, sink: str) -> None:
        super().__init__(daemon=True)
        self.source, self.longest, self.is_over = source, 0.0, False
        # Batches grow while the broker is busy, where requests would pile up.
        self.producer = fleet.producer(**{"linger.ms": 1, "max.in.flight": PARTITIONS})
        self.consumer = Consumer({**fleet.client, "group.id": "probe", "fetch.wait.max.ms": 20})
        self.consumer.assign([TopicPartition(sink, partition) for partition in range(PARTITIONS)])
        self.heard: dict[int | None, float] = {}
        self.start()
        await_that(lambda: len(self.heard) == PARTITIONS)

    def run(self) -> None:
        while not self.is_over:
            for _ in range(PARTITIONS * 4):
                self.producer.produce(self.source, b"{}", f"probe-{random.randrange(1000)}".encode())
            self.producer.poll(0)
            time.sleep(PROBE_INTERVAL_S)
            for partition in {
                message.partition() for message in self.consumer.consume(10_000, 0) if not message.error()
            }:
                now = time.monotonic()
                self.longest = max(self.longest, now - self.heard.get(partition, now))
                self.heard[partition] = now

    def longest_pause_during(self, action: Callable[[], object]) -> float:
        self.longest = 0.0
        action()
        ended = time.monotonic()
        await_that(lambda: min(self.heard.values()) > ended + 0.5)
        return round(self.longest, 2)


def availability(kafka: Broker, keys: int) -> Figures:
    with fleet(kafka) as three:
        source, sink = three.topics(["in", "out"], PARTITIONS)
        producer = three.producer()
        for key in range(keys):
            producer.produce(source, b"{}", f"key-{key:020}".encode())
            if key % 50_000 == 0:
                producer.flush()
        producer.flush()
        three.grow(3)
        three.deploy("job", stream(source), {"op": "count"}, to(sink))
        await_that(lambda: is_settled(three))
        probe = Probe(three, source, sink)

        def kill(is_leader: bool) -> float:
            leader = three.nodes[0].request("/cluster")["leader"]
            victim = next(node for node in three.nodes if (node.address == leader) == is_leader)
            pause = probe.longest_pause_during(victim.process.kill)
            victim.process.wait()
            victim.start()
            await_that(lambda: is_settled(three))
            return pause

        def restart_each() -> None:
            for node in three.nodes:
                node.process.terminate()
                node.process.wait()
                node.start()
                await_that(lambda: is_settled(three))

        figures = {
            "keys": keys,
            "killed_follower_pause_s": kill(is_leader=False),
            "killed_leader_pause_s": kill(is_leader=True),
            "rolling_restart_pause_s": probe.longest_pause_during(restart_each),
        }
        probe.is_over = True
        probe.join()
        return figures


def many_topologies(kafka: Broker, count: int) -> Figures:
    with fleet(kafka) as one:
        sink, *sources = one.topics(["out", *(f"in{index}" for index in range(count))], 1)
        one.grow(1)
        node, producer, began = one.nodes[0], one.producer(), time.monotonic()
        for index, source in enumerate(sources):
            one.deploy(f"job{index}", stream(source), {"op": "count"}, to(sink))
        for source in sources:
            for key in range(100):
                producer.produce(source, b"{}", str(key).encode())
        producer.flush()
        await_that(lambda: all(node.call(f"/topologies/job{index}/stores/n1/99") for index in range(count)), 1)
        deployed = time.monotonic() - began
        time.sleep(3)
        before = cpu_seconds(node.process.pid)
        time.sleep(20)
        return {
            "topologies": count,
            "deploy_all_s": round(deployed, 1),
            "peak_mib": peak_mib(node.process.pid),
            "idle_percent_of_a_core": round((cpu_seconds(node.process.pid) - before) / 20 * 100, 1),
        }


def scaling(kafka: Broker, workers: int, records: int) -> Figures:
    with fleet(kafka) as some:
        source, sink = some.topics(["in", "out"], PARTITIONS)
        some.grow(workers, "--threads", "1")
        adder = "#aggValue + value.get('quantity') * value.get('priceEur')"
        some.deploy("job", stream(source), {"op": "aggregate", "initializer": "0.0", "adder": adder}, to(sink))
        await_that(lambda: is_settled(some))
        # The backlog appears all at once, when its transaction commits.
        held = {"transactional.id": some.name, "transaction.timeout.ms": 900_000, "batch.size": 131_072}
        producer, rng = some.producer(**held), random.Random(1)
        rows = [order(rng, index, rng.randrange(100_000)) for index in range(100_000)]
        encoded = [(json.dumps(row).encode(), row["customerId"].encode()) for row in rows]
        producer.init_transactions()
        producer.begin_transaction()
        for _ in range(records // len(encoded)):
            for value, key in encoded:
                producer.produce(source, value, key)
            producer.flush()
        pids = [kafka.pid, *(node.process.pid for node in some.nodes)]
        before, began = [cpu_seconds(pid) for pid in pids], time.monotonic()
        producer.commit_transaction()
        await_that(
            lambda: (
                some.nodes[0].request("/topologies/job/metrics")["nodes"].get("n1", {}).get("records_in") == records
            ),
            0.05,
        )
        took = time.monotonic() - began
        broker_cores, *worker_cores = ((cpu_seconds(pid) - was) / took for pid, was in zip(pids, before))
        return {
            "workers": workers,
            "per_s": round(records / took),
            "worker_cores": round(sum(worker_cores), 2),
            "broker_cores": round(broker_cores, 2),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["availability", "topologies", "scaling"])
    parser.add_argument("--keys", type=int, default=1_000_000, help="in the store, for availability")
    parser.add_argument("--topologies", type=int, default=500)
    parser.add_argument("--records", type=int, default=4_000_000, help="in steps of 100,000, for scaling")
    args = parser.parse_args()
    with broker() as kafka:
        if args.benchmark == "availability":
            print(json.dumps(availability(kafka, args.keys)))
        elif args.benchmark == "topologies":
            print(json.dumps(many_topologies(kafka, args.topologies)))
        else:
            scaling(kafka, 1, args.records // 400_000 * 100_000)  # warms the broker's JVM
            for workers in (1, 2):
                print(json.dumps(scaling(kafka, workers, args.records)), flush=True)


if __name__ == "__main__":
    main()
