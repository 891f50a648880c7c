"""What one event may hold. The limits are checked on its bytes, before anything is built from them."""

import re
from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import contains, sub

import numpy as np

MAX_BYTES = 4 * 2**20
MAX_NESTING = 200
MAX_VALUES = 50_000

# A value no longer than this is within every limit, or is not JSON and is too short to do harm.
_SHORT = 2 * MAX_NESTING
_SHORT_WITHOUT_LISTS = len('{"":}') * MAX_NESTING
# The closing quote is optional, or a string that never ends would be scanned again from each quote in it.
_STRING = re.compile(rb'"[^"\\]*+(?:\\.?[^"\\]*+)*+"?', re.DOTALL)
_STEPS = bytes(1 if byte in b"[{" else 255 if byte in b"]}" else 0 for byte in range(256))


def broken(values: Sequence[bytes | None]) -> dict[int, str]:
    """The limit that each value is past, by position."""
    if _plainly_within(list(filter(None, values))):
        return {}
    return {position: fault for position, value in enumerate(values) if value and (fault := _fault(value))}


def _plainly_within(values: list[bytes]) -> bool:
    """Whether all are short, or have so few brackets that there is no need to tell them from text."""
    longest = max(map(len, values), default=0)
    if not _SHORT < longest <= MAX_VALUES:
        return longest <= _SHORT
    if longest <= _SHORT_WITHOUT_LISTS and not any(map(contains, values, repeat(ord("[")))):
        return True
    rest: Iterable[bytes] = values
    for bracket in (b"[", b"{"):  # replace() finds a rare byte much faster than count()
        rest = map(bytes.replace, rest, repeat(bracket), repeat(b""), repeat(MAX_NESTING + 1))
    return bool(max(map(sub, map(len, values), map(len, rest))) <= MAX_NESTING)


def _fault(value: bytes) -> str | None:
    if len(value) > MAX_BYTES:
        return f"over the limit of {MAX_BYTES} bytes"
    if len(value) <= _SHORT or _plainly_within([value]):
        return None
    # A value has at most two strings, its name and itself, and follows a comma or an opening bracket.
    bare, strings = _STRING.subn(b"", value, count=2 * MAX_VALUES + 1)
    if strings > 2 * MAX_VALUES or sum(map(bare.count, b",[{")) > MAX_VALUES:
        return f"over the limit of {MAX_VALUES} values"
    if np.frombuffer(bare.translate(_STEPS), np.int8).cumsum(dtype=np.int32).max(initial=0) > MAX_NESTING:
        return f"over the limit of {MAX_NESTING} levels of nesting"
    return None
