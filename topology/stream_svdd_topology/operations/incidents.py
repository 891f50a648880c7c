"""The recent incidents, as they are now."""

from stream_svdd_topology.broker.ledger import Ledger
from stream_svdd_topology.broker.records import Notice


def current(ledger: Ledger) -> dict[str, Notice]:
    """By id, oldest first. An incident's first record has only its start; the trainer knows the rest."""
    notices, saved = dict(ledger.incidents), ledger.checkpoint
    for incident in saved.memory.watch.incidents if saved else ():
        told = notices.get(incident.id)
        if told is None or told.state == "open" or incident.state != "open":
            notices[incident.id] = Notice.of(incident, ledger.topics.input, saved.epoch if saved else 0)
    return notices
