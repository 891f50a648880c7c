"""Logs go to standard error: JSON lines for a collector, or plain lines on a terminal."""

import logging
import sys

import structlog


def configure(level: str = "info", *, structured: bool = False) -> None:
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer(default=str)
    if not structured or sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), repr_native_str=True, pad_level=False
        )
    formatter = structlog.stdlib.ProcessorFormatter(
        foreign_pre_chain=[
            structlog.stdlib.add_log_level,
            structlog.stdlib.ExtraAdder(),
            structlog.processors.format_exc_info,
            *([structlog.processors.TimeStamper(fmt="iso")] if structured else []),
        ],
        processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer],
    )
    handler = logging.StreamHandler(_Stderr())
    handler.setFormatter(formatter)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("stream_svdd", "stream_svdd_topology"):
        logging.getLogger(package).setLevel(level.upper())


class _Stderr:
    """Looks the stream up at each write, since a progress bar replaces it while it shows."""

    def write(self, text: str) -> int:
        return sys.stderr.write(text)
