"""Protobuf records. Their classes are made from the registry's schemas, so a user compiles nothing."""

import base64
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from io import BytesIO
from operator import attrgetter, methodcaller
from typing import Any

import confluent_kafka.schema_registry.protobuf  # noqa: F401 (it registers the standard .proto files)
import msgspec
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pool, json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor, FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass

from stream_svdd_topology.formats.spelling import to_json

Convert = Callable[[Any], Any]

_WRAPPED = ("Bool", "Bytes", "Double", "Float", "Int32", "Int64", "String", "UInt32", "UInt64")
_WELL_KNOWN: dict[str, Convert] = {
    **{f"google.protobuf.{kind}Value": attrgetter("value") for kind in _WRAPPED},
    **{f"google.protobuf.{kind}": json_format.MessageToDict for kind in ("Struct", "Value", "ListValue")},
    "google.protobuf.Timestamp": methodcaller("ToJsonString"),
    "google.protobuf.Duration": lambda span: span.seconds + span.nanos / 1e9,
    "confluent.type.Decimal": lambda d: Decimal(f"{int.from_bytes(d.value, signed=True)}E{-d.scale}"),
}


def reader(schema: Schema, client: SchemaRegistryClient) -> Callable[[bytes], bytes]:
    """``schema`` is in the registry's "serialized" format."""
    file = _load(descriptor_pool.DescriptorPool(), _parse("schema.proto", schema), schema, client)
    converters = _Converters()

    @lru_cache(256)
    def at(*indexes: int) -> tuple[Any, Convert]:
        kind: Any = file
        for index in indexes:
            kind = list(kind.message_types_by_name.values() if kind is file else kind.nested_types)[index]
        return GetMessageClass(kind).FromString, converters[kind]

    def indexed(value: bytes) -> tuple[tuple[Any, Convert], bytes]:
        header = SchemaId("PROTOBUF")
        body = header.from_bytes(BytesIO(value)).read()
        if min(indexes := header.message_indexes or [0]) < 0:
            raise IndexError("a message's index is negative")
        return at(*indexes), body

    def read(value: bytes) -> bytes:
        # The first message of a file has a single zero in place of its indexes.
        (parse, convert), body = (at(0), value[6:]) if value[5] == 0 else indexed(value)
        return to_json(convert(parse(body)))

    return read


def _parse(name: str, schema: Schema) -> FileDescriptorProto:
    file = FileDescriptorProto.FromString(base64.b64decode(schema.schema_str or ""))
    file.name = name
    return file


def _load(
    pool: descriptor_pool.DescriptorPool,
    file: FileDescriptorProto,
    schema: Schema,
    client: SchemaRegistryClient,
) -> FileDescriptor:
    """Add a file to the pool, after those that it imports. The registry does not hold the standard ones."""
    references = {reference.name: reference for reference in schema.references or ()}
    for name in file.dependency:
        if name.startswith(("google/protobuf/", "google/type/", "confluent/")):
            standard = descriptor_pool.Default().FindFileByName(name).serialized_pb
            _load(pool, FileDescriptorProto.FromString(standard), schema, client)
        else:
            subject, version = references[name].subject or "", references[name].version or 0
            imported = client.get_version(subject, version, deleted=True, fmt="serialized").schema
            _load(pool, _parse(name, imported), imported, client)
    return pool.AddSerializedFile(file.SerializeToString())


class _Converters(dict[Descriptor, Convert]):
    """From a message to plain values, made on first use since a message may hold its own kind.

    Protobuf's own JSON mapping is much slower, and spells long integers as text.
    """

    def __missing__(self, kind: Descriptor) -> Convert:
        self[kind] = _WELL_KNOWN.get(kind.full_name) or self._message(kind)
        return self[kind]

    def _message(self, kind: Descriptor) -> Convert:
        names = [field.name for field in kind.fields]
        values: Convert = attrgetter(*names) if len(names) > 1 else lambda m: [getattr(m, n) for n in names]
        keys = {f"f{place}": name for place, name in enumerate(names)}
        record = msgspec.defstruct("Record", list(keys), rename=keys, gc=False)  # quicker to make than a dict
        fields = list(enumerate(kind.fields))
        converted = [(place, change) for place, field in fields if (change := self._field(field))]
        # A field without presence is never unset: its zero is a value.
        optional = [place for place, field in fields if field.has_presence and not field.has_default_value]

        def convert(message: Any) -> object:
            cells = list(values(message))
            for place in optional:
                if not message.HasField(names[place]):
                    cells[place] = None
            for place, change in converted:
                if cells[place] is not None:
                    cells[place] = change(cells[place])
            return record(*cells)

        return convert if optional or converted else lambda message: record(*values(message))

    def _field(self, field: FieldDescriptor) -> Convert | None:
        if field.message_type and field.message_type.GetOptions().map_entry:
            item = self._item(field.message_type.fields_by_name["value"]) or (lambda value: value)
            return lambda entries: {_key(key): item(entries[key]) for key in entries}
        convert = self._item(field)
        if field.is_repeated:
            return (lambda items: list(map(convert, items))) if convert else list
        return convert

    def _item(self, field: FieldDescriptor) -> Convert | None:
        if kind := field.message_type:
            return lambda message: self[kind](message)
        if field.enum_type:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number) or str(number)
        return None


def _key(key: object) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)
