"""The detectors of docs/python.md, in CPU time. The peers are given the numbers alone."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from river import anomaly, preprocessing
from sklearn.ensemble import IsolationForest

from benchmarks.stopwatch import inputs
from benchmarks.stopwatch.inputs import USUAL, WIDE, Event
from benchmarks.stopwatch.timing import Row, cpu_s
from stream_svdd import ELTSVDD, LTSVDD, FlowSVDD, OnlineSVDD, RecordDetector

_FOREST, _TREES = "IsolationForest", "HalfSpaceTrees"
_FIT_ROWS = 5000
_ONE_BY_ONE = 500
_STREAMS = {USUAL: 12_000, WIDE: 2000}


def rows() -> Iterator[Row]:
    kinds = [(ELTSVDD, USUAL), (ELTSVDD, WIDE), (LTSVDD, USUAL), (FlowSVDD, USUAL)]
    for kind, shape in kinds:
        columns, name = shape.partition(",")[0], kind.__name__
        yield _beside_forest(f"{name}.fit, {_FIT_ROWS:,} rows; {columns}", "s", _fit, kind, shape)
        for frame in (False, True) if kind is ELTSVDD else (False,):
            what = f"{name}.score_samples, {'data frame' if frame else 'array'}"
            yield _beside_forest(f"{what} of one row; {columns}", "µs", _score, kind, shape, frame, 1)
            yield _beside_forest(f"{what} of many; {columns}", "/s", _score, kind, shape, frame, None)
    for shape in inputs.SHAPES:
        one, many = partial(_score_one, _trees, shape), partial(_forest_on_records, shape)
        yield Row(f"RecordDetector.verdict; {shape}", "µs", partial(_verdict, shape), _TREES, one)
        yield Row(f"RecordDetector.verdicts; {shape}", "/s", partial(_verdicts, shape), _FOREST, many)
    for shape in _STREAMS:
        for method, measure in (("score_one", _score_one), ("learn_one, with its fits", _learn_one)):
            ours, theirs = partial(measure, OnlineSVDD, shape), partial(measure, _trees, shape)
            yield Row(f"OnlineSVDD.{method}; {shape}", "µs", ours, _TREES, theirs)


def _beside_forest(name: str, unit: str, measure: Callable[..., float], kind: type, *given: object) -> Row:
    return Row(name, unit, partial(measure, kind, *given), _FOREST, partial(measure, IsolationForest, *given))


@cache
def _numbers(shape: str) -> list[Event]:
    return [{k: v for k, v in event.items() if isinstance(v, float)} for event in inputs.events(shape)]


@cache
def _data(shape: str, frame: bool) -> Any:
    return pd.DataFrame(_numbers(shape)) if frame else np.ascontiguousarray(_data(shape, True))


@cache
def _fitted(kind: type, shape: str, frame: bool) -> Any:
    return kind(random_state=0).fit(_data(shape, frame)[:_FIT_ROWS])


def _fit(kind: type, shape: str) -> float:
    _fitted(kind, shape, False)  # the first fit imports what it needs
    return cpu_s(lambda: kind(random_state=0).fit(_data(shape, False)[:_FIT_ROWS]))


def _score(kind: type, shape: str, frame: bool, count: int | None) -> float:
    data = _data(shape, frame)[:count]
    return cpu_s(partial(_fitted(kind, shape, frame).score_samples, data), len(data))


def _verdict(shape: str) -> float:
    verdict, events = RecordDetector(inputs.detector(shape)).verdict, inputs.events(shape)[:_ONE_BY_ONE]
    return cpu_s(lambda: list(map(verdict, events)), len(events))


def _verdicts(shape: str) -> float:
    events = inputs.events(shape)
    return cpu_s(partial(RecordDetector(inputs.detector(shape)).verdicts, events), len(events))


def _forest_on_records(shape: str) -> float:
    forest, names, events = _fitted(IsolationForest, shape, False), list(_data(shape, True)), _numbers(shape)

    def work() -> None:
        cells = (event.get(name, np.nan) for event in events for name in names)
        forest.score_samples(np.fromiter(cells, np.float32).reshape(len(events), -1))

    return cpu_s(work, len(events))


def _trees() -> Any:
    return preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)


def _stream(make: Callable[[], Any], shape: str, count: int) -> list[Event]:
    return (inputs.events(shape) if make is OnlineSVDD else _numbers(shape))[:count]


def _taught(make: Callable[[], Any], events: list[Event]) -> Any:
    model = make()
    for event in events:
        model.learn_one(event)
    return model


def _score_one(make: Callable[[], Any], shape: str) -> float:
    events = _stream(make, shape, 2000)
    score_one = _taught(make, events).score_one
    return cpu_s(lambda: list(map(score_one, events[:_ONE_BY_ONE])), _ONE_BY_ONE)


def _learn_one(make: Callable[[], Any], shape: str) -> float:
    events = _stream(make, shape, _STREAMS[shape])
    return cpu_s(partial(_taught, make, events), len(events))
