"""Records in Confluent's wire format: a zero byte, a schema's id in four more, and then the record."""

import logging
import math
import time
from collections.abc import Iterable, Sequence
from operator import itemgetter
from pathlib import Path

from stream_svdd.features import limits
from stream_svdd_topology.formats.schemas import OutageError, Reader, Schemas, UnusableError

log = logging.getLogger(__name__)

_HEADER = 5
_FETCH_S = 1.0
_FAULT_S = 15.0
_RECHECK_S = 10.0


class Registry:
    """Only ``fetch`` uses the network."""

    def __init__(self, url: str, config: Path | None) -> None:
        self._schemas = Schemas(url, config)
        self._readers: dict[bytes, Reader] = {}
        self._refusals: dict[bytes, str] = {}
        """Both by header."""
        self._failed_s = self._refused_s = -math.inf

    @property
    def fault(self) -> str | None:
        """It lapses, since the records that waited may have gone to another worker."""
        return "Schema Registry does not answer" if time.monotonic() - self._failed_s < _FAULT_S else None

    def lacks(self, values: Iterable[bytes | None]) -> set[bytes]:
        """The headers to ``fetch`` before these values can be opened."""
        if time.monotonic() - self._refused_s > _RECHECK_S:
            self._refusals.clear()  # a schema may have been registered since
        starts = set(map(itemgetter(slice(_HEADER)), filter(None, values)))
        return {start for start in starts if start[0] == 0} - self._readers.keys() - self._refusals.keys()

    def fetch(self, headers: Iterable[bytes]) -> bool:
        """Block for a few seconds at most, and say whether all were settled."""
        started_s = time.monotonic()
        try:
            for header in headers:
                if time.monotonic() - started_s > _FETCH_S:
                    return False
                self._settle(header)
        except OutageError as outage:
            if not self.fault:
                log.warning("waiting for Schema Registry", extra={"reason": str(outage)})
            self._failed_s = time.monotonic()
            return False
        finally:
            self._refused_s = time.monotonic()
        self._failed_s = -math.inf
        return True

    def open(self, values: Sequence[bytes | None]) -> tuple[list[bytes | None], dict[int, str]]:
        """Each value as JSON, and why any could not be read. Those with no header are JSON already."""
        events, rejects, readers = list(values), {}, self._readers
        for position, value in enumerate(values):
            if not value or value[0]:
                continue
            header, events[position] = value[:_HEADER], None
            if header not in readers:
                rejects[position] = self._refusals[header]
            elif len(value) > limits.MAX_BYTES:
                rejects[position] = f"over the limit of {limits.MAX_BYTES} bytes"
            else:
                try:
                    events[position] = readers[header](value)
                except Exception as error:  # the decoders raise whatever bad bytes lead them to
                    # Their messages may quote a private value.
                    rejects[position] = f"does not follow schema {_id(header)}: {type(error).__name__}"
        return events, rejects

    def _settle(self, header: bytes) -> None:
        try:
            if len(header) < _HEADER or _id(header) >= 2**31:
                raise UnusableError("neither JSON nor in Confluent's wire format")
            self._readers[header] = self._schemas.reader(_id(header))
        except UnusableError as error:
            self._refusals[header] = str(error)


def _id(header: bytes) -> int:
    return int.from_bytes(header[1:])
