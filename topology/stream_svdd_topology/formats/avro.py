"""Avro records. Each is read with the schema that it was written with."""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from fastavro import schemaless_reader
from fastavro.repository import AbstractSchemaRepository
from fastavro.schema import fullname, load_schema

from stream_svdd_topology.formats.spelling import to_json

_ROOT = "$root"


def reader(schema: Schema, client: SchemaRegistryClient) -> Callable[[bytes], bytes]:
    """Confluent's deserialiser would look the schema up and expand it again for each record."""
    parsed = load_schema(_ROOT, repo=_Parts(schema, client))
    return lambda value: to_json(schemaless_reader(BytesIO(value[5:]), parsed))


class _Parts(AbstractSchemaRepository):
    """A schema and all that it refers to, by name."""

    def __init__(self, schema: Schema, client: SchemaRegistryClient) -> None:
        self._client, self._empty = client, {"null"}
        self._parts: dict[str, Any] = {}
        self._add(_ROOT, schema)

    def load(self, name: str) -> Any:
        return self._parts[name]

    def _add(self, name: str, schema: Schema) -> None:
        for reference in schema.references or ():
            found = self._client.get_version(reference.subject or "", reference.version or 0, True)
            self._add(reference.name or "", found.schema)
        self._parts[name] = part = json.loads(schema.schema_str or "")
        if isinstance(part, dict) and "name" in part:
            self._parts[fullname(part)] = part
        _is_empty(part, self._empty)


def _is_empty(part: Any, empty: set[str]) -> bool:
    """Refuse an array of items that take no bytes: ten bytes could then ask for all the memory there is.

    ``empty`` gathers the names of such types, without their namespaces.
    """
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
