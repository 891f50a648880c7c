"""Logs go to standard error: JSON lines for a collector, or plain lines on a terminal."""

import logging
import sys
from functools import cached_property


def configure(level: str = "info", *, structured: bool = False) -> None:
    handler = logging.StreamHandler(_Stderr())
    handler.setFormatter(_Formatter(structured))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("stream_svdd", "stream_svdd_topology"):
        logging.getLogger(package).setLevel(level.upper())


class _Formatter(logging.Formatter):
    """Loads structlog with the first record, since that takes longer than most commands do."""

    def __init__(self, structured: bool) -> None:
        super().__init__()
        self._structured, self._terminal = structured, sys.stderr.isatty()

    def format(self, record: logging.LogRecord) -> str:
        return self._inner.format(record)

    @cached_property
    def _inner(self) -> logging.Formatter:
        import structlog

        renderer: structlog.typing.Processor = structlog.processors.JSONRenderer(default=str)
        if not self._structured or self._terminal:
            renderer = structlog.dev.ConsoleRenderer(
                colors=self._terminal, repr_native_str=True, pad_level=False
            )
        return structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.stdlib.add_log_level,
                structlog.stdlib.ExtraAdder(),
                structlog.processors.format_exc_info,
                *([structlog.processors.TimeStamper(fmt="iso")] if self._structured else []),
            ],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer],
        )


class _Stderr:
    """Looks the stream up at each write, since a progress bar replaces it while it shows."""

    def write(self, text: str) -> int:
        return sys.stderr.write(text)
