"""JSON Lines, read by the worker's own decoder so that a file and a topic cannot disagree."""

import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

from stream_svdd.errors import UserError
from stream_svdd.features.decoding import Decoded, JsonDecoder
from stream_svdd.features.table import Table

CHUNK_BYTES = 1 << 20
_decoder = lru_cache(1)(JsonDecoder)


@dataclass(frozen=True)
class Lines:
    values: list[bytes]
    numbers: list[int]
    """The line that each value stands on."""

    def table(self, wanted: Collection[str] | None) -> Table:
        return self._decode(wanted).table

    def events(self) -> list[bytes]:
        repaired = self._decode(wanted=()).repaired
        return [repaired.get(position, value) for position, value in enumerate(self.values)]

    def _decode(self, wanted: Collection[str] | None) -> Decoded:
        decoded = _decoder(None if wanted is None else tuple(wanted)).decode(self.values)
        for position, reason in decoded.rejects.items():
            raise UserError(
                f"line {self.numbers[position]} is {reason}; JSON Lines has one object on each line"
            )
        return decoded


def chunks(stream: io.BufferedIOBase) -> Iterator[Lines]:
    """Hand on lines as they arrive, so that a pipe that stays open is followed."""
    seen = 0
    while block := stream.read1(CHUNK_BYTES):
        lines = (block if block.endswith(b"\n") else block + stream.readline()).splitlines()
        if values := list(filter(bytes.strip, lines)):
            numbers = range(seen + 1, seen + len(lines) + 1)
            yield Lines(values, list(compress(numbers, map(bytes.strip, lines))))
        seen += len(lines)
