"""Decoded records as JSON."""

import math
import re
from decimal import Decimal
from typing import Any

import msgspec

_encode = msgspec.json.Encoder(decimal_format="number").encode
_PACKED_INFINITY = re.compile(rb"\xcb[\x7f\xff]\xf0\0{6}")  # searching MessagePack is quicker than a walk


def to_json(record: object) -> bytes:
    """Bytes become base64, decimals numbers, times RFC 3339, and NaN null.

    >>> to_json({"raw": b"hi", "loads": [math.nan, -math.inf]})
    b'{"raw":"aGk=","loads":[null,"-Infinity"]}'
    """
    event = _encode(record)
    # An infinity is written as null too, and would then pass as a missing value instead of alerting.
    if event.find(b"null") >= 0 and _PACKED_INFINITY.search(msgspec.msgpack.encode(record)):
        return _encode(_spelled(msgspec.to_builtins(record, builtin_types=[Decimal])))
    return event


def _spelled(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _spelled(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_spelled, value))
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value
