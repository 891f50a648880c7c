"""What one event may hold. The limits are checked on its bytes, before anything is built from them."""

import re
from collections.abc import Sequence

import numpy as np

MAX_BYTES = 4 * 2**20
MAX_NESTING = 200
MAX_VALUES = 50_000

# The closing quote is optional, or a string that never ends would be scanned again from each quote in it.
_STRING = re.compile(rb'"[^"\\]*+(?:\\.?[^"\\]*+)*+"?', re.DOTALL)
_STEP = np.zeros(256, np.int8)
_STEP[list(b"[{")], _STEP[list(b"]}")] = 1, -1


def broken(values: Sequence[bytes | None]) -> dict[int, str]:
    """The limit that each value is past, by position."""
    if max(map(len, filter(None, values)), default=0) <= MAX_NESTING:
        return {}
    faults = ((position, _fault(value)) for position, value in enumerate(values) if value)
    return {position: fault for position, fault in faults if fault}


def _fault(value: bytes) -> str | None:
    if len(value) > MAX_BYTES:
        return f"over the limit of {MAX_BYTES} bytes"
    if len(value) <= MAX_VALUES and value.count(b"[") + value.count(b"{") <= MAX_NESTING:
        return None
    bare = _STRING.sub(b"", value)
    if bare.count(b",") >= MAX_VALUES:
        return f"over the limit of {MAX_VALUES} values"
    if _STEP[np.frombuffer(bare, np.uint8)].cumsum(dtype=np.int32).max(initial=0) > MAX_NESTING:
        return f"over the limit of {MAX_NESTING} levels of nesting"
    return None
