"""Open a data file, tell its format, and stream its rows as tables or as events."""

import io
import re
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import pyarrow as pa

from stream_svdd.errors import UserError
from stream_svdd.features.cells import Cells, plain
from stream_svdd.features.table import Table
from stream_svdd.files import delimited, json_lines, parquet
from stream_svdd.files.columns import too_long

_PARQUET = re.compile(rb"PAR1.*[\x00-\x08\x0e-\x1f]", re.DOTALL)  # a header too may start with PAR1


class Chunk(Protocol):
    """Some consecutive rows of a file; at least one."""

    def table(self, wanted: Collection[str] | None) -> Table: ...

    def events(self) -> list[bytes]: ...


def read_tables(path: Path, wanted: Collection[str] | None = None) -> Iterator[Table]:
    """The rows in order, a bounded number of cells at a time. The path ``-`` is standard input.

    Name the ``wanted`` fields when they are known: that keeps even those that few rows have.
    """
    with _naming(path):
        for chunk in _chunks(path):
            table = chunk.table(wanted)
            yield Table({name: _floats_if_exact(cells) for name, cells in table.columns.items()}, table.rows)


def read_events(path: Path) -> Iterator[list[bytes]]:
    """The same rows as ``read_tables`` gives, each as a JSON object."""
    with _naming(path):
        for chunk in _chunks(path):
            yield chunk.events()


def _floats_if_exact(cells: Cells) -> Cells:
    if cells.dtype != object or (numbers := plain(cells)).dtype == object:
        return cells
    return cells if int in map(type, cells[too_long(numbers)]) else numbers


def _chunks(path: Path) -> Iterator[Chunk]:
    with ExitStack() as stack:
        stream = _open(path, stack)
        start = stream.peek(64)[:64].removeprefix(b"\xef\xbb\xbf").lstrip()
        chunks: Iterator[Chunk]
        if start.startswith(b"{") or {".json", ".jsonl", ".ndjson"} & set(path.suffixes[-2:]):
            chunks = json_lines.chunks(stream)
        else:
            is_parquet = _PARQUET.match(start) or path.suffix == ".parquet"
            # Parquet is read from its end, and the top of a CSV file is read twice.
            if not _is_stored(path) or (is_parquet and not stream.seekable()):
                path = _spool(stream, stack)
            chunks = parquet.chunks(path) if is_parquet else delimited.chunks(path)
        empty = True
        for chunk in chunks:
            empty = False
            yield chunk
        if empty:
            raise UserError("it has no rows")


def _open(path: Path, stack: ExitStack) -> "io.BufferedReader[Any]":
    raw: Any = io.FileIO(sys.stdin.fileno(), closefd=False) if str(path) == "-" else io.FileIO(path)
    stack.enter_context(raw)
    if _is_stored(path):
        raw = pa.input_stream(path)  # decompresses by extension
    return stack.enter_context(io.BufferedReader(raw, json_lines.CHUNK_BYTES))


def _is_stored(path: Path) -> bool:
    """As opposed to a pipe, which can be read only once."""
    return str(path) != "-" and path.is_file()


def _spool(stream: io.BufferedIOBase, stack: ExitStack) -> Path:
    copy = Path(stack.enter_context(TemporaryDirectory())) / "input"
    with copy.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return copy


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Turn whatever is wrong with a file into one line that names it."""
    try:
        yield
    except (UserError, OSError, pa.ArrowException) as error:
        name = "standard input" if str(path) == "-" else path
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise UserError(f"cannot read {name}: {cause}") from error
