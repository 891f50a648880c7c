"""``backtest``: a file through the live learning loop."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path

from stream_svdd.detector import Scored
from stream_svdd.errors import UserError
from stream_svdd.features.table import Table
from stream_svdd.local_loop import LocalLoop
from stream_svdd.replacing import replacing
from stream_svdd_topology import wiring
from stream_svdd_topology.offline.inputs import read, refuse_overwrite
from stream_svdd_topology.offline.recording import recording
from stream_svdd_topology.report.gather import Report
from stream_svdd_topology.report.page import render
from stream_svdd_topology.settings import Settings

log = logging.getLogger(__name__)

_PIECES = 200


def backtest_file(
    settings: Settings, data: Path, target: Path | None, page: Path | None = None
) -> dict[str, object]:
    """Write the verdicts to ``target``, and a report to ``page``."""
    start, training = wiring.starting_model(settings), wiring.training(settings)
    loop = LocalLoop(wiring.policy(settings), training, wiring.rules(settings), start)
    refuse_overwrite("-o", target, data, settings.model_file)
    refuse_overwrite("--report", page, data, settings.model_file)
    if page and page.suffix.lower() not in (".html", ".htm"):  # so it cannot be the verdicts' file either
        raise UserError(f"--report {page} must have a name that ends in .html")
    report = Report(settings, loop, (start or training).false_alarm_rate) if page else None
    states: Counter[str] = Counter()
    with replacing(page) if page else nullcontext() as file:
        with recording(loop.pipeline, target) as record:
            for pieces in _replay(loop, read(data, settings, loop.pipeline.roles)):
                verdicts, changes, loop.incidents = record.add(pieces), loop.incidents, []
                states.update(incident.state for incident in changes)
                if report:
                    report.add(verdicts, changes)
        facts = record.facts() | {
            "models": loop.published,
            "models_refused": loop.learner.memory.refusals,
            "incidents": states["open"],
            "accepted_as_normal": states["accepted"],
            "holding": loop.learner.memory.holding,
        }
        if report and file:
            name = "standard input" if data == Path("-") else data.name
            file.write(render(report.finish(name, facts, record.evaluator)))
    if not start and record.rows <= settings.warmup:
        log.warning(
            "the whole file was the warm-up, so the model judged rows that it had learned; "
            "try more rows, or a smaller --warmup",
            extra={"rows": record.rows, "warmup": settings.warmup},
        )
    return facts


def _replay(loop: LocalLoop, tables: Iterable[Table]) -> Iterator[list[Scored]]:
    """Each table's verdicts are handed on before the next is read, since a pipe may keep it waiting."""
    for verdicts in chain(map(loop.feed, tables), [loop.finish()]):
        while pieces := list(islice(verdicts, _PIECES)):
            yield pieces
