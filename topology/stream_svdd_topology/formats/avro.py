"""Avro records. Each is read with the schema that it was written with."""

import json
from collections.abc import Callable
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer

from stream_svdd_topology.formats.spelling import to_json


def reader(schema: Schema, client: SchemaRegistryClient) -> Callable[[bytes], bytes]:
    _check(schema, client, {"null"})
    # Naming the schema makes it fetch the references now, and not in the middle of a batch.
    deserialise: Any = AvroDeserializer(client, schema)
    return lambda value: to_json(deserialise(value))


def _check(schema: Schema, client: SchemaRegistryClient, empty: set[str]) -> None:
    """Refuse an array of items that take no bytes: ten bytes could then ask for all the memory there is."""
    for reference in schema.references or ():
        _check(
            client.get_version(reference.subject or "", reference.version or 0, True).schema, client, empty
        )
    _is_empty(json.loads(schema.schema_str or ""), empty)


def _is_empty(part: Any, empty: set[str]) -> bool:
    """``empty`` gathers the names of such types, without their namespaces."""
    if isinstance(part, str):
        return part.rpartition(".")[2] in empty
    if isinstance(part, list):
        for branch in part:
            _is_empty(branch, empty)
        return False
    if part["type"] in ("array", "map"):
        if _is_empty(part["items" if part["type"] == "array" else "values"], empty) and "items" in part:
            raise ValueError("it has an array whose items take no bytes")
        return False
    if part["type"] not in ("record", "error", "fixed"):
        return _is_empty(part["type"], empty)
    fields = [_is_empty(field["type"], empty) for field in part.get("fields", ())]
    if is_empty := all(fields) and not part.get("size"):
        empty.add(part["name"].rpartition(".")[2])
    return is_empty
