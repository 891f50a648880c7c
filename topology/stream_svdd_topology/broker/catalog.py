"""The models topic: chunks first, a manifest last, and tombstones beyond a kept history."""

import hashlib
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from stream_svdd import model_file, wire
from stream_svdd.detector import Detector
from stream_svdd.errors import ModelFileError

log = logging.getLogger(__name__)

KEPT_MODELS = 10
OWNER = "owner"
Record = tuple[str, bytes | None]


@dataclass(frozen=True, kw_only=True)
class Manifest:
    id: str
    """The start of the model file's SHA-256."""
    version: int
    epoch: int
    kind: str
    chunks: int
    size: int
    published_ms: float
    withdrawn: bool = False
    """It was rolled back, and serves only if pinned."""


class Catalog:
    """The topic's content, built up record by record."""

    def __init__(self) -> None:
        self.epoch = 0
        """The latest trainer's: one more than the offset of its claim, so no two trainers share one."""
        self.owner = ""
        self._manifests: dict[str, Manifest] = {}
        self._chunks: dict[str, bytes] = {}
        self._loaded: dict[str, Detector | None] = {}

    @property
    def history(self) -> list[Manifest]:
        """Newest first. Whatever a replaced trainer writes ranks below its successor's models."""
        return sorted(self._manifests.values(), key=lambda manifest: (manifest.epoch, manifest.version))[::-1]

    @property
    def last_version(self) -> int:
        return max((manifest.version for manifest in self._manifests.values()), default=0)

    def apply(self, key: str, value: bytes | None, offset: int) -> None:
        kind, _, name = key.partition(":")
        if kind == OWNER:
            self.epoch, self.owner = offset + 1, (value or b"").decode(errors="replace")
        elif kind == "chunk" and value is not None:
            self._chunks[name] = value
        elif kind == "chunk":
            self._chunks.pop(name, None)
        elif kind == "model":
            self._loaded.pop(name, None)
            self._manifests.pop(name, None)
            if value is not None:
                self._manifests[name] = wire.unpack(value, Manifest)

    def choose(self, pinned: str | None) -> tuple[Manifest, Detector] | None:
        """The model to serve: the pinned one, else the newest that is in good standing and loads."""
        standing = [manifest for manifest in self.history if not manifest.withdrawn]
        for manifest in [m for m in self.history if m.id == pinned] + standing:
            if manifest.id not in self._loaded:
                try:
                    self._loaded[manifest.id] = self.load(manifest)
                except ModelFileError as error:
                    log.error("refused a published model", extra={"reason": str(error)})
                    self._loaded[manifest.id] = None
            if detector := self._loaded[manifest.id]:
                return manifest, detector
        return None

    def load(self, manifest: Manifest) -> Detector:
        data = b"".join(self._chunks.get(f"{manifest.id}:{index}", b"") for index in range(manifest.chunks))
        return model_file.loads(data, f"published model {manifest.version}")

    def publish(self, detector: Detector, epoch: int, chunk_bytes: int) -> tuple[Manifest, list[Record]]:
        """The records that add a model."""
        data = model_file.dumps(detector)
        chunks = [data[start : start + chunk_bytes] for start in range(0, len(data), chunk_bytes)]
        manifest = Manifest(
            id=hashlib.sha256(data).hexdigest()[:16],
            version=detector.version,
            epoch=epoch,
            kind=detector.model.kind,
            chunks=len(chunks),
            size=len(data),
            published_ms=time.time() * 1000,
        )
        records: list[Record] = [
            (f"chunk:{manifest.id}:{index}", chunk) for index, chunk in enumerate(chunks)
        ]
        return manifest, [*records, (f"model:{manifest.id}", wire.pack(manifest))]

    def withdraw(self, manifest: Manifest) -> Record:
        return f"model:{manifest.id}", wire.pack(replace(manifest, withdrawn=True))

    def prune(self, spared: set[str | None]) -> Iterator[Record]:
        """Tombstones for old models, and for the chunks of one whose writer died half way."""
        old = {manifest.id for manifest in self.history[KEPT_MODELS:]} - spared
        kept = self._manifests.keys() - old
        yield from ((f"model:{name}", None) for name in old)
        owners = [name.partition(":")[0] for name in self._chunks]
        # Chunks after the last whole model may belong to one that is being written now.
        settled = max((index for index, owner in enumerate(owners) if owner in self._manifests), default=-1)
        for name, owner in list(zip(self._chunks, owners, strict=True))[: settled + 1]:
            if owner not in kept:
                yield f"chunk:{name}", None
