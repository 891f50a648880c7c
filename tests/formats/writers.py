"""Confluent's own serialisers, as functions from a record to its bytes."""

import json

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, message_factory
from grpc_tools import protoc

PROTO = """syntax = "proto3";
enum Region { eu = 0; us = 1; ap = 2; }
message Event { double latency = 1; int64 bytes = 2; Region region = 3; }
"""


def record(name="Event", **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


AVRO = record(
    latency="double", bytes="long", region={"type": "enum", "name": "R", "symbols": ["eu", "us", "ap"]}
)


def bound(serialiser):
    return lambda event: serialiser(event, SerializationContext("events", "value"))


class Writers:
    def __init__(self, url, folder, **properties):
        self.client, self.folder = SchemaRegistryClient({"url": url, **properties}), folder

    def avro(self, schema=AVRO):
        return bound(AvroSerializer(self.client, json.dumps(schema) if isinstance(schema, dict) else schema))

    def json(self):
        return bound(JSONSerializer('{"title": "Event", "type": "object"}', self.client))

    def protobuf(self, source=PROTO, message="Event", **imported):
        for name, text in {"main": source, **imported}.items():
            (self.folder / f"{name}.proto").write_text(text)
        given, compiled = self.folder / "given.pb", self.folder / "compiled.pb"
        given.write_bytes(
            descriptor_pb2.FileDescriptorSet(file=with_imports(decimal_pb2.DESCRIPTOR)).SerializeToString()
        )
        standard = protoc._get_resource_file_name("grpc_tools", "_proto")
        flags = f"-I{self.folder}", f"-I{standard}", f"--descriptor_set_in={given}", f"-o{compiled}"
        assert protoc.main(["protoc", *flags, "--include_imports", "main.proto"]) == 0
        files = descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes()).file
        outer, *inner = message.split("/")
        kind = message_factory.GetMessages(files)[outer]
        for name in inner:
            kind = message_factory.GetMessageClass(kind.DESCRIPTOR.nested_types_by_name[name])
        write = bound(ProtobufSerializer(kind, self.client))
        return lambda event: write(kind(**event))


def with_imports(file):
    own = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
    return [*(each for imported in file.dependencies for each in with_imports(imported)), own]
