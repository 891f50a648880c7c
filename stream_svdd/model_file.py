"""The model file: a safetensors container of arrays, a JSON header and a checksum. See docs/formats.md."""

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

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
from stream_svdd.reasons import explain
from stream_svdd.replacing import replacing

FORMAT = 2
FIRST_FORMAT = 1
"""Still written for a model with no part by entity, so that older scorers can read it."""
_PLAIN = (
    "version",
    "false_alarm_rate",
    "usual_alert_share",
    "trained_rows",
    "left_out",
    "time",
    "entity",
    "floors",
)


class _Header(msgspec.Struct):
    format: int
    kind: str
    version: Annotated[int, msgspec.Meta(ge=0, le=2**53)]
    false_alarm_rate: Annotated[float, msgspec.Meta(gt=0, lt=1)]
    usual_alert_share: Annotated[float, msgspec.Meta(ge=0, le=1)]
    trained_rows: int
    numbers: list[str]
    categories: list[Category]
    left_out: dict[str, str]
    time: str | None
    entity: str | None
    by_entity: "_Header | None"
    floors: dict[str, Annotated[float, msgspec.Meta(ge=0)]] | None = None


class _Format(msgspec.Struct):
    format: int


def dumps(detector: Detector) -> bytes:
    header, arrays = _take_apart(detector)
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
        return _assemble(msgspec.json.decode(header, type=_Header), arrays)
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise ModelFileError(f"{name} is not a usable model: {error}") from error


def save(detector: Detector, path: Path) -> None:
    with replacing(path) as file:
        file.write(dumps(detector))


def load(path: Path) -> Detector:
    return loads(path.read_bytes(), str(path))


def _take_apart(detector: Detector) -> tuple[_Header, Arrays]:
    encoder = detector.encoder
    own_header, own_arrays = _take_apart(detector.by_entity) if detector.by_entity else (None, {})
    header = _Header(
        format=FORMAT if own_header and detector.floors is not None else FIRST_FORMAT,
        kind=detector.model.kind,
        numbers=encoder.numbers,
        categories=encoder.categories,
        by_entity=own_header,
        **{name: getattr(detector, name) for name in _PLAIN},
    )
    parts = {
        "scaler": encoder.scaler.arrays(),
        "encoder": {"weights": encoder.weights},
        "prototypes": asdict(detector.prototypes),
        "model": detector.model.arrays(),
        "calibration": asdict(detector.calibration),
        "exemptions": asdict(detector.exemptions) if detector.exemptions else {},
        "by_entity": own_arrays,
    }
    return header, {
        f"{part}.{k}": np.array(v, order="C") for part, named in parts.items() for k, v in named.items()
    }


def _assemble(header: _Header, arrays: Arrays) -> Detector:
    def part(prefix: str) -> Arrays:
        return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}

    detector = Detector(
        encoder=Encoder(
            header.numbers, Scaler(**part("scaler.")), arrays["encoder.weights"], header.categories
        ),
        prototypes=Prototypes(**part("prototypes.")),
        model=load_model(header.kind, part("model.")),
        calibration=Calibration(**part("calibration.")),
        exemptions=Exemplars(**part("exemptions.")) if part("exemptions.") else None,
        by_entity=_assemble(header.by_entity, part("by_entity.")) if header.by_entity else None,
        **{name: getattr(header, name) for name in _PLAIN},
    )
    _try_out(detector)
    return detector


def _try_out(detector: Detector) -> None:
    """Do all that a scorer will, so that a model that cannot serve is refused instead of stopping it."""
    cells = np.array([np.nan, 0, 1, -1e300, 1e300])
    with np.errstate(all="ignore"):
        scored = detector.score(Table(dict.fromkeys(detector.encoder.names, cells), len(cells)))
        explain(scored, np.arange(len(cells)))
        exempt = (
            detector.distance_to(detector.exemptions, scored.points) if detector.exemptions else scored.scores
        )
        for values in (scored.scores, scored.p_values(), exempt):
            if values.shape != cells.shape or not np.isfinite(values).all():
                raise ValueError("its scores are not finite")


def _checksum(arrays: Arrays) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}\n".encode())
        digest.update(array.tobytes())
    return digest.digest()
