"""The kept models and the gate's verdicts, as one history."""

from typing import Any

from stream_svdd_topology.broker.records import moment
from stream_svdd_topology.operations.orders import Operator


def history(operator: Operator) -> list[dict[str, Any]]:
    """Newest first. A refused candidate has no version, and only a model that is ``kept`` can serve again."""
    saved, manifests = operator.ledger.checkpoint, operator.ledger.catalog.history
    models: dict[int | None, dict[str, Any]] = {
        manifest.version: model | {"time": moment(manifest.published_ms), "kept": True}
        for manifest, model in zip(manifests, operator.models(), strict=True)
    }
    unserved = []
    for verdict in saved.memory.verdicts if saved else ():
        entry: dict[str, Any] = {"version": verdict.version, "time": moment(verdict.time_ms)}
        if verdict.version is None:
            unserved.append(entry)
        else:
            entry = models.setdefault(verdict.version, entry)
        entry.update(verdict=verdict.outcome, reason=verdict.reason)
    return sorted([*models.values(), *unserved], key=lambda entry: entry["time"], reverse=True)
