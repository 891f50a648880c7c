"""``backtest``: a file through the live learning loop."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from stream_svdd.detector import Scored
from stream_svdd.features.table import Table
from stream_svdd.learning.local import LocalLoop
from stream_svdd_topology import wiring
from stream_svdd_topology.offline.inputs import read, refuse_overwrite
from stream_svdd_topology.offline.verdicts import recording
from stream_svdd_topology.settings import Settings

_PIECES = 200


def backtest_file(settings: Settings, data: Path, target: Path | None) -> dict[str, object]:
    start = wiring.starting_model(settings)
    loop = LocalLoop(wiring.policy(settings), wiring.training(settings), wiring.rules(settings), start)
    refuse_overwrite("-o", target, data, settings.model_file)
    with recording(loop.pipeline, target) as record:
        for pieces in _replay(loop, read(data, settings, loop.pipeline.roles)):
            record.add(pieces)
    return record.facts() | {
        "models": loop.published,
        "models_refused": loop.learner.memory.refusals,
        "incidents": sum(incident.state == "open" for incident in loop.incidents),
        "accepted_as_normal": sum(incident.state == "accepted" for incident in loop.incidents),
        "holding": loop.learner.memory.holding,
    }


def _replay(loop: LocalLoop, tables: Iterable[Table]) -> Iterator[list[Scored]]:
    """Each table's verdicts are handed on before the next is read, since a pipe may keep it waiting."""
    for verdicts in chain(map(loop.feed, tables), [loop.finish()]):
        while pieces := list(islice(verdicts, _PIECES)):
            yield pieces
