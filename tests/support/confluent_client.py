"""Confluent's own client, as the other party on topics in the registry formats.

Usage: write|read BROKERS REGISTRY LINE..., each line in JSON. `write` takes {"topic", "format", "key", "value",
"header"?}. `read` takes {"topic", "format", "count"}, and prints the records of each. Keys are Avro strings.
"""

import json
import sys
import time
from decimal import Decimal
from typing import Any

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory, text_format

AVRO = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}},
        {"name": "tags", "type": {"type": "array", "items": "string"}},
        {"name": "counts", "type": {"type": "map", "values": "int"}},
        {"name": "note", "type": ["null", "string"], "default": None},
        {"name": "tip", "type": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}]},
    ],
}
JSON_SCHEMA = {"title": "Order", "type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
# The order is neither the first message nor at the top, so that its path counts.
PROTOBUF = """
name: "shop.proto" syntax: "proto3" package: "shop"
enum_type { name: "State" value { name: "NEW" number: 0 } value { name: "PAID" number: 1 } }
message_type { name: "First" }
message_type {
  name: "Outer"
  nested_type {
    name: "Order"
    field { name: "id" number: 1 type: TYPE_SINT64 }
    field { name: "state" number: 2 type: TYPE_ENUM type_name: ".shop.State" }
    field { name: "tags" number: 3 type: TYPE_STRING label: LABEL_REPEATED }
    field { name: "counts" number: 4 type: TYPE_MESSAGE type_name: "CountsEntry" label: LABEL_REPEATED }
    field { name: "note" number: 5 type: TYPE_STRING oneof_index: 0 proto3_optional: true }
    oneof_decl { name: "_note" }
    nested_type {
      name: "CountsEntry" options { map_entry: true }
      field { name: "key" number: 1 type: TYPE_STRING }
      field { name: "value" number: 2 type: TYPE_INT32 }
    }
  }
}
"""


def order_class() -> Any:
    pool: Any = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(text_format.Parse(PROTOBUF, descriptor_pb2.FileDescriptorProto()).SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Outer.Order"))


Order = order_class()


def serialize(registry: Any, line: dict[str, Any], context: SerializationContext) -> Any:
    conf = {"schema.id.serializer": header_schema_id_serializer} if line.get("header") else {}
    value = line["value"]
    if line["format"] == "avro":
        return AvroSerializer(registry, json.dumps(AVRO), conf=conf)(
            value and {**value, "tip": Decimal("1.50")}, context
        )
    if line["format"] == "protobuf":
        return ProtobufSerializer(Order, registry, conf)(value and json_format.ParseDict(value, Order()), context)
    return JSONSerializer(json.dumps(JSON_SCHEMA), registry, conf=conf)(value, context)


def deserialize(registry: Any, format_name: str, data: bytes | None, context: SerializationContext) -> Any:
    if format_name == "avro":
        return AvroDeserializer(registry)(data, context)
    if format_name == "jsonSchema":
        return JSONDeserializer(None, schema_registry_client=registry)(data, context)
    order = ProtobufDeserializer(Order, schema_registry_client=registry)(data, context)
    return order and {
        "id": order.id,
        "state": order.DESCRIPTOR.fields_by_name["state"].enum_type.values_by_number[order.state].name,
        "tags": list(order.tags),
        "counts": dict(order.counts),
        "note": order.note if order.HasField("note") else None,
    }


def write(brokers: str, registry: Any, lines: list[dict[str, Any]]) -> None:
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
    keys = AvroSerializer(registry, '"string"')
    for line in lines:
        headers: Any = []
        value = serialize(registry, line, SerializationContext(line["topic"], MessageField.VALUE, headers))
        key = keys(line["key"], SerializationContext(line["topic"], MessageField.KEY))
        producer.produce(line["topic"], value, key, headers=headers)
    if producer.flush(60):
        sys.exit("the records were not delivered")


def read(brokers: str, registry: Any, lines: list[dict[str, Any]]) -> None:
    settings = {"group.id": "confluent-client", "enable.auto.commit": False, "fetch.wait.max.ms": 10}
    consumer = Consumer({"bootstrap.servers": brokers, **settings})
    consumer.assign([TopicPartition(line["topic"], 0, 0) for line in lines])
    formats = {line["topic"]: line["format"] for line in lines}
    records: dict[str, list[Any]] = {topic: [] for topic in formats}
    deadline = time.monotonic() + 90
    while any(len(records[line["topic"]]) < line["count"] for line in lines) and time.monotonic() < deadline:
        message: Any = consumer.poll(0.1)
        if message is not None and not message.error():
            topic, headers = message.topic(), message.headers()
            key = AvroDeserializer(registry)(message.key(), SerializationContext(topic, MessageField.KEY, headers))
            context = SerializationContext(topic, MessageField.VALUE, headers)
            records[topic].append([key, deserialize(registry, formats[topic], message.value(), context)])
    consumer.close()
    for found in records.values():
        print(json.dumps(found, default=str))


if __name__ == "__main__":
    action, brokers, url, *given = sys.argv[1:]
    {"write": write, "read": read}[action](brokers, SchemaRegistryClient({"url": url}), list(map(json.loads, given)))
