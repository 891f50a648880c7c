"""Schema Registry's client, and what its answers mean. Its packages are extras, so they are imported late."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import Any

from stream_svdd.errors import UserError
from stream_svdd_topology.secret_files import read_secret

Reader = Callable[[bytes], bytes]
"""From a record, with its header, to JSON."""

_TIMEOUT_S = 3.0  # well within the time that a worker has to stop
_NO_SUBJECT, _NO_VERSION, _NO_SCHEMA = 40401, 40402, 40403


class OutageError(Exception):
    """The registry said nothing about the schema, so its records have to wait."""


class UnusableError(Exception):
    """The schema's records have to be rejected."""


class Schemas:
    def __init__(self, url: str, config: Path | None) -> None:
        with _extra("--schema-registry", "avro', 'protobuf' or 'json-schema"):
            from confluent_kafka.schema_registry import SchemaRegistryClient
        properties = _properties(config) | {"url": url, "timeout": _TIMEOUT_S, "max.retries": 0}
        try:
            # A client keeps one form of each schema, and Protobuf's are needed in a second.
            self._client, self._compiled = SchemaRegistryClient(properties), SchemaRegistryClient(properties)
        except (ValueError, TypeError, OSError) as error:
            raise UserError(f"cannot set up the Schema Registry client: {error}") from None
        self._url = url
        for client in (self._client, self._compiled):
            client.get_version = self._explained(client.get_version)  # type: ignore[method-assign]
            client.get_schema = self._explained(client.get_schema)  # type: ignore[method-assign]

    def reader(self, number: int) -> Reader:
        """This blocks. The reader never does."""
        try:
            return self._reader(number)
        except (OutageError, UnusableError, UserError):
            raise
        except Exception as error:  # each format's parser has errors of its own
            raise UnusableError(f"schema {number} cannot be read: {error!r}"[:500]) from error

    def _reader(self, number: int) -> Reader:
        schema = self._client.get_schema(number)
        if schema.schema_type == "JSON":
            # It is not validated: an event that breaks its schema is one that most needs a score.
            return itemgetter(slice(5, None))
        if schema.schema_type == "PROTOBUF":
            with _extra(f"schema {number} is Protobuf, which", "protobuf"):
                from stream_svdd_topology.formats import protobuf
            return protobuf.reader(self._compiled.get_schema(number, fmt="serialized"), self._compiled)
        with _extra(f"schema {number} is Avro, which", "avro"):
            from stream_svdd_topology.formats import avro
        return avro.reader(schema, self._client)

    def _explained(self, request: Callable[..., Any]) -> Callable[..., Any]:
        """Sort a request's failures at the source, since the formats ask for a schema's references."""
        from confluent_kafka.schema_registry.error import SchemaRegistryError

        def explained(subject: int | str, *arguments: Any, **options: Any) -> Any:
            try:
                return request(subject, *arguments, **options)
            except SchemaRegistryError as error:
                status = error.http_status_code
                if status in (401, 403):
                    raise UserError(
                        f"Schema Registry at {self._url} refuses us (HTTP {status}):"
                        " check the credentials in --schema-registry-config"
                    ) from None
                if error.error_code == _NO_SCHEMA:
                    raise UnusableError(f"unknown schema id {subject}") from None
                if error.error_code in (_NO_SUBJECT, _NO_VERSION):
                    raise UnusableError(
                        f"the registry lacks {subject!r}, which the schema refers to"
                    ) from None
                # That includes a bare 404, which comes from a proxy or a wrong URL.
                raise OutageError(f"{self._url} answers HTTP {status}") from None
            except Exception as error:  # its message may quote a header
                raise OutageError(f"{self._url} cannot be read: {type(error).__name__}") from None

        return explained


@contextmanager
def _extra(need: str, name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise UserError(f"{need} needs more packages: install stream-svdd with its '{name}' extra") from error


def _properties(path: Path | None) -> dict[str, Any]:
    """No message quotes the file, since it holds secrets."""
    lines = read_secret(path, "--schema-registry-config file").splitlines() if path else []
    properties = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if pair := re.fullmatch(r"([a-z]+(?:\.[a-z]+)*) *= *(.+)", line):
            properties[pair[1]] = pair[2]
        elif line and not line.startswith("#"):
            raise UserError(f"line {number} of the --schema-registry-config file is not PROPERTY=VALUE")
    return properties
