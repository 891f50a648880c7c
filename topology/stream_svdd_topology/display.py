"""Results for standard output, and progress for standard error."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import click

_LOG_EVERY_S = 5.0


def show(facts: Mapping[str, object], *, as_json: bool = False, err: bool = False) -> None:
    if as_json:
        click.echo(json.dumps(facts, default=str), err=err)
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        click.echo(f"{name.replace('_', ' '):<{width}}  {spell(value)}", err=err)


def spell(value: object) -> str:
    """
    >>> [spell(value) for value in (12345, 0.91234, None, ["a", "b"], {"id": "a counter"}, "\\x1b[2J")]
    ['12,345', '0.9123', '-', 'a, b', 'id: a counter', '\\\\x1b[2J']
    """
    if value is None or value in ([], {}):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if abs(value) >= 1000 or value == int(value) else f"{value:.4g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{spell(key)}: {spell(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(spell, value[:30])) + (f" and {len(value) - 30} more" if len(value) > 30 else "")
    # Field names and reasons come from users' data, which must not steer the terminal.
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


@contextmanager
def progress(first: str) -> Iterator[Callable[[str], None]]:
    """A spinner with a line of text on a terminal; elsewhere a plain line every few seconds."""
    if sys.stderr.isatty():
        from rich.console import Console

        with Console(stderr=True, markup=False, highlight=False).status(first) as status:
            yield status.update
        return
    shown_s = time.monotonic()

    def update(text: str) -> None:
        nonlocal shown_s
        if time.monotonic() - shown_s > _LOG_EVERY_S:
            shown_s = time.monotonic()
            click.echo(text, err=True)

    yield update
