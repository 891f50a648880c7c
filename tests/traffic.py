"""Made-up events, and the learning loop run over them."""

import json

import numpy as np

from stream_svdd.features.decoding import JsonDecoder
from stream_svdd.features.table import Table
from stream_svdd.learning.policy import Policy
from stream_svdd.local_loop import LocalLoop
from stream_svdd.models.elt import ELTRecipe
from stream_svdd.reasons import explain
from stream_svdd.training import Training

QUICK = ELTRecipe(clusters=64, steps=10)
"""For tests of the loop, which fit hundreds of models."""


def baseline(count=5000, seed=0, **changes):
    """A change is a value, or a function of the event's number."""
    rng = np.random.default_rng(seed)
    events = []
    for number in range(count):
        event = {
            "latency": rng.normal(100, 5),
            "bytes": rng.normal(2000, 100),
            "region": ["eu", "us", "ap"][rng.integers(3)],
        }
        events.append(event | {k: v(number) if callable(v) else v for k, v in changes.items()})
    return events


def shifted(events, **amounts):
    return [event | {name: event[name] + amount for name, amount in amounts.items()} for event in events]


def table(events, wanted=None) -> Table:
    """By way of JSON as Python writes it, which is how events reach the worker."""
    decoded = JsonDecoder(wanted).decode([json.dumps(event).encode() for event in events])
    assert not decoded.rejects
    return decoded.table


def score(detector, events):
    return detector.score(table(events, detector.encoder.columns_of))


def reasons(detector, event):
    return explain(score(detector, [event]), np.array([0]))[0]


def loop(rate=0.001, roles=None, rules=None, recipe=QUICK, start=None, **policy):
    training = Training(recipe=recipe, false_alarm_rate=rate, **({"roles": roles} if roles else {}))
    return LocalLoop(Policy(**{"retrain_events": 2000} | policy), training, rules, start)


def feed(local, events):
    """The scores that these events bring out, which include those of the warm-up when it ends."""
    rows = events if isinstance(events, Table) else table(events)
    return np.concatenate([np.empty(0), *(scored.scores for scored in local.feed(rows))])
