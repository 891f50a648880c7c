"""Our own records as MessagePack, arrays included."""

from typing import Any, TypeVar

import msgspec
import numpy as np

from stream_svdd.errors import UserError
from stream_svdd.features.cells import objects

SCHEMA = 1
T = TypeVar("T")


def pack(record: object) -> bytes:
    return msgspec.msgpack.encode([SCHEMA, record], enc_hook=_from_array)


def unpack(data: bytes, kind: type[T]) -> T:
    """Raise ``UserError`` on bytes that are not a ``kind`` in a format that this release reads."""
    try:
        schema, body = msgspec.msgpack.decode(data, type=tuple[int, msgspec.Raw])
        if schema > SCHEMA:
            raise ValueError(f"it has format {schema}, and this release reads up to {SCHEMA}")
        return msgspec.msgpack.decode(body, type=kind, dec_hook=_to_array)
    except ValueError as error:
        raise UserError(f"unreadable {kind.__name__} record: {error}") from error


def _from_array(array: Any) -> tuple[str, Any]:
    if array.dtype == object:
        return "cells", array.tolist()
    code = "<f8" if array.dtype.kind == "f" else "<i8"
    return code, array.astype(code).tobytes()


def _to_array(_: type, stored: Any) -> Any:
    code, content = stored
    if code not in ("cells", "<f8", "<i8"):
        raise ValueError(f"unknown array type {code!r}")
    return objects(content) if code == "cells" else np.frombuffer(content, code)
