"""The model file: a safetensors container of arrays, a JSON header and a checksum. See docs/formats.md."""

import hashlib
from dataclasses import asdict
from pathlib import Path

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from stream_svdd.arrays import Arrays
from stream_svdd.calibration import Calibration
from stream_svdd.detector import Detector
from stream_svdd.errors import ModelFileError
from stream_svdd.exemplars import Exemplars
from stream_svdd.features.categories import Category
from stream_svdd.features.encoder import Encoder
from stream_svdd.features.prototypes import Prototypes
from stream_svdd.features.scaling import Scaler
from stream_svdd.features.table import Table
from stream_svdd.models import load_model

FORMAT = 1


class _Header(msgspec.Struct):
    format: int
    kind: str
    version: int
    false_alarm_rate: float
    usual_alert_share: float
    trained_rows: int
    numbers: list[str]
    categories: list[Category]
    left_out: dict[str, str]


class _Format(msgspec.Struct):
    format: int


def dumps(detector: Detector) -> bytes:
    header = _Header(
        FORMAT,
        detector.model.kind,
        detector.version,
        detector.false_alarm_rate,
        detector.usual_alert_share,
        detector.trained_rows,
        detector.encoder.numbers,
        detector.encoder.categories,
        detector.left_out,
    )
    parts = {
        "scaler": detector.encoder.scaler.arrays(),
        "prototypes": asdict(detector.prototypes),
        "model": detector.model.arrays(),
        "calibration": asdict(detector.calibration),
        "exemptions": asdict(detector.exemptions) if detector.exemptions else {},
    }
    arrays = {
        f"{part}.{k}": np.array(v, order="C") for part, named in parts.items() for k, v in named.items()
    }
    arrays["header"] = np.frombuffer(msgspec.json.encode(header), np.uint8)
    arrays["sha256"] = np.frombuffer(_checksum(arrays), np.uint8)
    return safetensors.numpy.save(arrays)


def loads(data: bytes, name: str = "the model") -> Detector:
    """Rebuild a detector, or raise ``ModelFileError`` with ``name`` and the cause."""
    try:
        arrays = safetensors.numpy.load(data)
        header = arrays["header"].tobytes()
        found = msgspec.json.decode(header, type=_Format).format
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError) as error:
        raise ModelFileError(f"{name} is cut off or is not a model file ({error})") from error
    if found > FORMAT:
        raise ModelFileError(f"{name} has format {found}, and this release reads up to {FORMAT}: upgrade it")
    if arrays.pop("sha256", np.empty(0)).tobytes() != _checksum(arrays):
        raise ModelFileError(f"{name} is damaged: its checksum does not match")
    try:
        detector = _assemble(msgspec.json.decode(header, type=_Header), arrays)
        if not np.isfinite(detector.score(Table({}, 1)).scores).all():
            raise ValueError("its scores are not finite")
    except (ValueError, TypeError, LookupError) as error:
        raise ModelFileError(f"{name} is not a usable model: {error}") from error
    return detector


def save(detector: Detector, path: Path) -> None:
    """Replace ``path`` in one step, so that nobody ever reads half a model."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(dumps(detector))
    partial.replace(path)


def load(path: Path) -> Detector:
    return loads(path.read_bytes(), str(path))


def _assemble(header: _Header, arrays: Arrays) -> Detector:
    def part(prefix: str) -> Arrays:
        return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}

    return Detector(
        encoder=Encoder(header.numbers, Scaler(**part("scaler.")), header.categories),
        prototypes=Prototypes(**part("prototypes.")),
        model=load_model(header.kind, part("model.")),
        calibration=Calibration(**part("calibration.")),
        false_alarm_rate=header.false_alarm_rate,
        exemptions=Exemplars(**part("exemptions.")) if part("exemptions.") else None,
        usual_alert_share=header.usual_alert_share,
        version=header.version,
        trained_rows=header.trained_rows,
        left_out=header.left_out,
    )


def _checksum(arrays: Arrays) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}\n".encode())
        digest.update(array.tobytes())
    return digest.digest()
