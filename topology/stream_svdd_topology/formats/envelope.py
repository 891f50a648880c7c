"""The payload of a Debezium or CloudEvents envelope."""

from collections.abc import Sequence
from typing import Any

import msgspec

from stream_svdd.features.decoding import parse

_ABSENT = msgspec.Raw()


class Envelope:
    """
    >>> records = [b'{"value": {"after": {"n": 1}}}', b'{"value": {"after": null}}', b'{"value": {}}']
    >>> Envelope("value.after").open(records)
    ([b'{"n": 1}', None, None], {2: "there is no payload at 'value.after'"})
    """

    def __init__(self, path: str) -> None:
        self._path, (*outer, last) = path, path.split(".")
        self._depth = len(outer) + 1
        shape: Any = _holding(last, msgspec.Raw)
        for key in reversed(outer):
            shape = _holding(key, shape | None)
        self._decode = msgspec.json.Decoder(shape).decode

    def open(self, values: Sequence[bytes | None]) -> tuple[list[bytes | None], dict[int, str]]:
        """Each value's payload, or ``None`` for a null one, and why any could not be found."""
        parsed = parse(self._decode, values)
        parts = parsed.events
        for _ in range(self._depth):
            parts = [part if part is None or part is _ABSENT else part.inner for part in parts]
        payloads: list[bytes | None] = [None] * len(values)
        for position, part in zip(parsed.positions.tolist(), parts, strict=True):
            if part is _ABSENT:
                parsed.rejects[position] = f"there is no payload at {self._path!r}"
            elif part is not None and (payload := bytes(part)) != b"null":
                payloads[position] = payload
        return payloads, parsed.rejects


def _holding(key: str, inner: Any) -> type:
    return msgspec.defstruct("Envelope", [("inner", inner, _ABSENT)], rename={"inner": key}, gc=False)
