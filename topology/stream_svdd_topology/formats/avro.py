"""Avro records. Each is read with the schema that it was written with."""

from collections.abc import Callable
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer

from stream_svdd_topology.formats.spelling import to_json


def reader(schema: Schema, client: SchemaRegistryClient) -> Callable[[bytes], bytes]:
    # Naming the schema makes it fetch the references now, and not in the middle of a batch.
    deserialise: Any = AvroDeserializer(client, schema)
    return lambda value: to_json(deserialise(value))
