"""The quick way from JSON to columns, for events that have just the shape that a model expects.

msgspec decodes an event into nested structs of floats. As MessagePack each float is a tag and eight bytes,
so all such events are equally long and NumPy can read each field at a stride, with no Python object between.
"""

import math
import re
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from operator import attrgetter
from typing import Any, Self, TypeAlias

import msgspec
import numpy as np

from stream_svdd.features.cells import objects
from stream_svdd.features.table import MAX_DEPTH, MAX_FIELDS, Table

NOT_A_STRUCT_KEY = re.compile(r'["\\\x00-\x1f]')
_STEP = re.compile(r"(?:^|\.)([^.\[]+)|\[(0|[1-9][0-9]{0,3})\]")
_MARK = -sys.float_info.max  # its bytes are not UTF-8, so no key holds them
_CELLS_AT_ONCE = 4096  # so that the structs are gone before they leave the cache

_Tree: TypeAlias = dict[str | int, "_Tree | str"]
"""An object by key or a list by index. A leaf is the name of its field."""


class Mould:
    """
    >>> mould = Mould.of(["v[0]", "v[1]", "at.zone"], numbers=["v[0]", "v[1]"])
    >>> table, misfits = mould.cast([b'{"v": [1, 2.5], "at": {"zone": "eu"}}', b'{"v": [1, null]}'])
    >>> {name: cells.tolist() for name, cells in table.columns.items()}, misfits
    ({'v[0]': [1.0], 'v[1]': [2.5], 'at.zone': ['eu']}, [1])
    """

    def __init__(self, tree: _Tree, numbers: Collection[str]) -> None:
        self._numbers: list[str] = []
        self._others: list[tuple[str | None, tuple[str, ...]]] = []
        """Each value that is not a number: its field, if it is wanted, and the attributes that lead to it."""
        probe = self._probe(tree, set(numbers), ())
        self._decode: Callable[[str | bytes], Any] = msgspec.json.Decoder(type(probe)).decode
        packed = msgspec.msgpack.encode(probe)
        marks = re.finditer(re.escape(msgspec.msgpack.encode(_MARK)), packed)
        self._width, self._starts = len(packed), np.array([mark.start() + 1 for mark in marks], np.int64)

    @classmethod
    def of(cls, wanted: Collection[str], numbers: Collection[str]) -> Self | None:
        """``None`` if no one event could hold these fields, or if too few are numbers for any gain."""
        tree: _Tree = {}
        if not all(_plant(tree, name) for name in wanted):
            return None
        count, nested = len(set(numbers) & set(wanted)), any(isinstance(node, dict) for node in tree.values())
        return cls(tree, numbers) if count and (nested or 2 * count > len(tree)) else None

    def cast(self, values: Sequence[bytes | None]) -> tuple[Table, list[int]]:
        """The table of the values that fit, and the positions of the others."""
        numbers = np.empty((len(self._numbers), len(values)))
        others: dict[str, list[Any]] = {name: [] for name, _ in self._others if name}
        misfits: list[int] = []
        rows = 0
        for events in self._pieces(values, misfits):
            for name, (*path, attribute) in self._others:
                parents = list(map(attrgetter(".".join(path)), events)) if path else events
                if name:
                    others[name].extend(map(attrgetter(attribute), parents))
                deque(map(setattr, parents, repeat(attribute), repeat(None)), 0)
            packed, width = msgspec.msgpack.encode(events), self._width
            header = len(packed) - len(events) * width
            at_any_byte = np.ndarray((width - 7, len(events)), ">f8", packed, header, (1, width))
            numbers[:, rows : rows + len(events)] = at_any_byte[self._starts]
            rows += len(events)
        columns = dict(zip(self._numbers, numbers[:, :rows], strict=True))
        return Table(columns | {name: objects(cells) for name, cells in others.items()}, rows), misfits

    def _pieces(self, values: Sequence[bytes | None], misfits: list[int]) -> Iterator[list[Any]]:
        # Each value that is not a number costs a few calls a piece, so many of them need longer pieces.
        step = max(_CELLS_AT_ONCE // len(self._numbers), min(len(self._others), 64), 4)
        for start in range(0, len(values), step):
            pending = map(self._decode, checked_text(values[start : start + step]))
            events: list[Any] = []
            earlier, end = len(misfits), min(start + step, len(values))
            while (position := start + len(events) + len(misfits) - earlier) < end:
                if len(misfits) > 8 + position / 4:  # trying each would cost more than it saves
                    misfits.extend(range(position, end))
                    break
                try:
                    events.extend(pending)
                except (ValueError, TypeError):
                    misfits.append(start + len(events) + len(misfits) - earlier)
            if events:
                yield events

    def _probe(self, tree: _Tree, numbers: set[str], path: tuple[str, ...]) -> Any:
        """Make a struct's type, and an instance of it that has a mark for each number."""
        indexes = [step for step in tree if isinstance(step, int)]
        places = enumerate(range(max(indexes) + 1) if indexes else tree)
        steps = {sys.intern(f"f{n}"): step for n, step in places}
        fields: list[Any] = []
        probes = {}
        for attribute, step in steps.items():
            node = tree.get(step)
            # A nested value that is absent or null might be spelled as one key, "a.b". So it is a misfit.
            if isinstance(node, dict):
                probes[attribute] = self._probe(node, numbers, (*path, attribute))
                fields.append((attribute, type(probes[attribute])))
            elif node in numbers:
                probes[attribute] = _MARK
                self._numbers.append(node)
                fields.append((attribute, float) if path else (attribute, float, math.nan))
            else:
                probes[attribute] = None
                self._others.append((node, (*path, attribute)))
                fields.append((attribute, str | int | float | bool) if path else (attribute, Any, None))
        keys = {attribute: str(step) for attribute, step in steps.items()}
        kind = msgspec.defstruct(
            "Part", fields, rename=keys, array_like=bool(indexes), kw_only=True, gc=False
        )
        return kind(**probes)


def checked_text(values: Sequence[Any]) -> Iterable[str | bytes]:
    """msgspec does not check the UTF-8 of what it skips. A map resumes after a value that raises."""
    with suppress(TypeError):  # a tombstone
        if b"".join(values).isascii():
            return values
    return map(bytes.decode, values)


def _plant(tree: _Tree, name: str) -> bool:
    """Add a field, unless its name is odd or at odds with another's."""
    parts = list(_STEP.finditer(name))
    steps: list[str | int] = [part[1] or int(part[2]) for part in parts]
    if (
        "".join(part[0] for part in parts) != name
        or name[:1] in ".["
        or NOT_A_STRUCT_KEY.search(name)
        or len(steps) > MAX_DEPTH
    ):
        return False
    node: _Tree | str = tree
    for depth, step in enumerate(steps, 1):
        if isinstance(node, str) or type(next(iter(node), step)) is not type(step):
            return False
        if isinstance(step, int) and step >= MAX_FIELDS:
            return False
        node = node.setdefault(step, name if depth == len(steps) else {})
    return node == name
