"""The records that are timed, each with a loop that only decodes them into an array of numbers."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
import orjson
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message_factory import GetMessages

from benchmarks.speed.peers import shuttle

EMBEDDING = 384


@dataclass(frozen=True)
class Case:
    name: str
    values: list[bytes]
    rows: Callable[[list[bytes]], Iterable[Iterable[float]]]
    framed: bool = False
    payload: str | None = None

    def decode_only(self, values: list[bytes]) -> None:
        np.fromiter(chain.from_iterable(self.rows(values)), np.float32)


def cases(url: str) -> Iterator[Case]:
    events: list[Any] = shuttle(20_000)
    names = list(events[0])
    numbers, client = itemgetter(*names), SchemaRegistryClient({"url": url})

    def written(write: Any, records: Iterable[object]) -> list[bytes]:
        return [write(record, SerializationContext("events", MessageField.VALUE)) for record in records]

    schema = {"type": "record", "name": "Event", "fields": [{"name": n, "type": "int"} for n in names]}
    avro: Any = AvroDeserializer(client)
    values = written(AvroSerializer(client, json.dumps(schema)), events)
    yield Case("Avro", values, lambda values: map(numbers, map(avro, values)), framed=True)

    kind: Any = _message(names)
    protobuf: Any = ProtobufDeserializer(kind)
    values = written(ProtobufSerializer(kind, client), (kind(**event) for event in events))
    yield Case("Protobuf", values, lambda values: map(attrgetter(*names), map(protobuf, values)), framed=True)

    text, lax = '{"title": "Event", "type": "object"}', {"validate": False}
    reader: Any = JSONDeserializer(text, conf=lax | {"subject.name.strategy": lambda *_: None})
    values = written(JSONSerializer(text, client, conf=lax), events)
    yield Case("JSON Schema", values, lambda values: map(numbers, map(reader, values)), framed=True)

    yield Case(
        "Debezium",
        [orjson.dumps(_change(number, event)) for number, event in enumerate(events)],
        lambda values: map(numbers, map(itemgetter("after"), _loads(values))),
        payload="after",
    )

    vectors = np.random.default_rng(0).normal(size=(4000, EMBEDDING)) / np.sqrt(EMBEDDING)
    yield Case(
        "Embeddings",
        [orjson.dumps({"id": n, "vector": vector}) for n, vector in enumerate(vectors.round(8).tolist())],
        lambda values: map(itemgetter("vector"), _loads(values)),
    )


def _loads(values: list[bytes]) -> Any:
    """One call for the batch is orjson's quickest, though one bad record would spoil it."""
    return orjson.loads(b"[" + b",".join(values) + b"]")


def _message(names: list[str]) -> Any:
    file = FileDescriptorProto(name="event.proto", syntax="proto3")
    fields = file.message_type.add(name="Event").field
    for number, name in enumerate(names, 1):
        fields.add(name=name, number=number, type=FieldDescriptorProto.TYPE_SINT32)
    return GetMessages([file])["Event"]


def _change(number: int, row: dict[str, int]) -> dict[str, Any]:
    """An update, much as Debezium's PostgreSQL connector writes it when schemas are left out."""
    time_ms = 1_800_000_000_000 + number
    source = {"version": "3.0.0.Final", "connector": "postgresql", "name": "fleet", "ts_ms": time_ms}
    source |= {"snapshot": "false", "db": "fleet", "schema": "public", "table": "readings"}
    source |= {"txId": number, "lsn": 24_000_000 + 128 * number, "xmin": None}
    return {"before": row, "after": row, "source": source, "op": "u", "ts_ms": time_ms, "transaction": None}
