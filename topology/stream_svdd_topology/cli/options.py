"""Turns the declared settings into a command's flags, variables and config keys."""

import functools
import tomllib
from collections.abc import Callable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import click

from stream_svdd.errors import UserError, no_such
from stream_svdd_topology import logs
from stream_svdd_topology.settings import Settings

Command = Callable[..., None]
FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
AS_JSON = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
_FIELDS = {field.name: field for field in fields(Settings)}


def settings(*groups: str) -> Callable[[Command], Command]:
    """Give a command the settings of these groups, gathered into its first argument."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathered(**values: Any) -> None:
            logs.configure()
            rules = click.get_current_context().meta.get("rules", {})
            chosen = Settings(
                rules=rules, **{name: value for name, value in values.items() if name in _FIELDS}
            )
            command(chosen, **{name: value for name, value in values.items() if name not in _FIELDS})

        decorated: Command = gathered
        for field in reversed(_FIELDS.values()):
            if field.metadata["group"] in groups:
                decorated = _option(field)(decorated)
        return click.option(
            "--config",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            envvar="STREAM_SVDD_CONFIG",
            is_eager=True,
            expose_value=False,
            callback=_read_config,
            help="A TOML file of settings. Flags come first, then STREAM_SVDD_* variables, then this.",
        )(decorated)

    return decorate


def _option(field: Field[Any]) -> Callable[[Command], Command]:
    flag = field.name.replace("_", "-")
    names = [
        f"--{flag}/--no-{flag}" if isinstance(field.default, bool) else f"--{flag}",
        field.metadata["short"],
    ]
    return click.option(
        *filter(None, names),
        default=field.default,
        show_default=True,
        multiple=isinstance(field.default, tuple),
        envvar=f"STREAM_SVDD_{field.name.upper()}",
        **field.metadata["option"],
    )


def _read_config(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    try:
        given = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise UserError(f"{path} is not valid TOML in UTF-8: {error}") from error
    context.default_map, context.meta["rules"] = {}, given.pop("rules", {})
    for key, value in given.items():
        name = key.replace("-", "_")
        if name not in _FIELDS:
            raise UserError(f"{path}: {no_such('setting', key, _FIELDS)}")
        repeats = isinstance(_FIELDS[name].default, tuple)
        if isinstance(value, dict | list) and not repeats:
            raise UserError(f"{path}: {key!r} takes one value")
        context.default_map[name] = _texts(value) if repeats else _texts(value)[0]


def _texts(value: Any, prefix: str = "") -> list[str]:
    """Spell a value as flags would. TOML reads a dotted property name as nested tables.

    >>> _texts({"security": {"protocol": "SSL"}, "enable.idempotence": True})
    ['security.protocol=SSL', 'enable.idempotence=true']
    """
    if isinstance(value, dict):
        return [
            text for key, item in value.items() for text in _texts(item, f"{prefix}.{key}" if prefix else key)
        ]
    if isinstance(value, list):
        return [text for item in value for text in _texts(item, prefix)]
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return [f"{prefix}={text}" if prefix else text]
