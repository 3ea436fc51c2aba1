#!/usr/bin/env python3
"""Times Millrace on the `enrich` job in JSON, Avro and Protobuf, in and out, and checks what it wrote."""

import argparse
import io
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import fastavro
from broker import RELEASE
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from workloads import WORKLOADS, Row, Workload
from yardstick import measure

ORDER = dict.fromkeys(["orderId", "customerId", "item"], "string") | {"quantity": "int", "priceEur": "double"}
ORDER |= dict.fromkeys(["country", "channel", "note"], "string") | {"placedAt": "long"}
ENRICHED = {"customer": "string", "product": "string", "total": "double"}

# A schema's text, and functions from a row to the bytes after the id and back.
Codec = tuple[str, Callable[[Row], bytes], Callable[[bytes], Any]]


def avro(fields: dict[str, str]) -> Codec:
    schema = {
        "type": "record",
        "name": "Row",
        "fields": [{"name": name, "type": kind} for name, kind in fields.items()],
    }
    parsed = fastavro.parse_schema(schema)

    def write(row: Row) -> bytes:
        fastavro.schemaless_writer(out := io.BytesIO(), parsed, row)
        return out.getvalue()

    return json.dumps(schema), write, lambda data: fastavro.schemaless_reader(io.BytesIO(data), parsed)


def protobuf(fields: dict[str, str]) -> Codec:
    file = descriptor_pb2.FileDescriptorProto(name="row.proto", syntax="proto3")
    message: Any = file.message_type.add(name="Row")
    text = ""
    for number, (name, kind) in enumerate(fields.items(), 1):
        kind = {"int": "int32", "long": "int64"}.get(kind, kind)
        message.field.add(name=name, number=number, type=f"TYPE_{kind.upper()}")
        text += f"{kind} {name} = {number}; "
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    row_class = message_factory.GetMessageClass(pool.FindMessageTypeByName("Row"))
    return (
        f"syntax = 'proto3'; message Row {{ {text}}}",
        lambda row: b"\0" + row_class(**row).SerializeToString(),
        lambda data: {field.name: value for field, value in row_class.FromString(data[1:]).ListFields()},
    )


def enrich_in(codec: Callable[[dict[str, str]], Codec], registry: SchemaRegistryClient, folder: Path) -> Workload:
    name, (order, write, _), (enriched, _, read) = codec.__name__, codec(ORDER), codec(ENRICHED)
    prefix = b"\0" + registry.register_schema(f"{name}-order", Schema(order, name.upper())).to_bytes(4)
    registry.register_schema(f"{name}-enriched", Schema(enriched, name.upper()))
    topology = json.loads(WORKLOADS["enrich"].topology.read_text())
    topology["nodes"][0]["valueFormat"] = name
    topology["nodes"][-1]["valueFormat"] = {"type": name, "subject": f"{name}-enriched"}
    (folder / name).write_text(json.dumps(topology))
    return replace(
        WORKLOADS["enrich"],
        topology=folder / name,
        encode=lambda row: prefix + write(row),
        decode=lambda data: read(data[5:]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of records")
    scale = parser.parse_args().scale
    command = os.environ.get("REGISTRY", RELEASE / "examples" / "registry")
    with subprocess.Popen([command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        url = os.environ["MILLRACE_SCHEMA_REGISTRY"] = server.stdout.readline().strip()
        with tempfile.TemporaryDirectory() as folder:
            registry = SchemaRegistryClient({"url": url})
            workloads = {codec.__name__: enrich_in(codec, registry, Path(folder)) for codec in (avro, protobuf)}
            for figures in measure({"json": WORKLOADS["enrich"], **workloads}, ["millrace"], scale, 1, "throughput"):
                print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
