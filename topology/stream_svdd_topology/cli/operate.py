"""``status``, ``models`` and ``feedback``: operate a running detector, through Kafka."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream_svdd_topology.cli.options import AS_JSON, FILE, settings
from stream_svdd_topology.display import show, spell
from stream_svdd_topology.settings import Settings

if TYPE_CHECKING:
    from stream_svdd_topology.operations.orders import Operator


def _operator(chosen: Settings, *, create: bool = False) -> "Operator":
    from stream_svdd_topology.operations.orders import Operator

    return click.get_current_context().with_resource(Operator(chosen, create=create))


def _table(rows: list[dict[str, object]], as_json: bool) -> None:
    if as_json:
        for row in rows:
            show(row, as_json=True)
    elif rows:
        lines = [list(rows[0]), *([spell(value) for value in row.values()] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            click.echo("  ".join(map(str.ljust, line, widths)).rstrip())
    else:
        click.echo("There are none.", err=True)


@click.command(short_help="Show the lag, the model, the rates and the trainer.")
@AS_JSON
@settings("kafka")
def status(chosen: Settings, as_json: bool) -> None:
    """Show the lag, the serving model, the rates, and what the trainer is doing."""
    from stream_svdd_topology.operations.status import report

    show(report(_operator(chosen)), as_json=as_json)


@click.group()
def models() -> None:
    """List, publish, pin and roll back models."""


@models.command("list")
@AS_JSON
@settings("kafka")
def list_models(chosen: Settings, as_json: bool) -> None:
    """List the kept models, newest first."""
    _table(_operator(chosen).models(), as_json)


@models.command("show")
@click.argument("version", type=int, required=False)
@click.option(
    "-o", "target", type=click.Path(dir_okay=False, path_type=Path), help="Save it as a model file."
)
@AS_JSON
@settings("kafka")
def show_model(chosen: Settings, version: int | None, target: Path | None, as_json: bool) -> None:
    """Describe a model; by default the one that is serving."""
    from stream_svdd import model_file

    detector = _operator(chosen).model(version)
    if target:
        model_file.save(detector, target)
    show(detector.summary(), as_json=as_json)


@models.command()
@click.argument("path", metavar="MODEL", type=FILE)
@click.option("--pin/--no-pin", default=True, show_default=True, help="Keep it serving until `models unpin`.")
@settings("kafka")
def publish(chosen: Settings, path: Path, pin: bool) -> None:
    """Send a model file to every scorer."""
    from stream_svdd import model_file

    detector = model_file.load(path)
    click.echo(_operator(chosen, create=True).publish(detector, pin=pin))


@models.command("pin")
@click.argument("version", type=int, required=False)
@settings("kafka")
def pin_model(chosen: Settings, version: int | None) -> None:
    """Serve one model, and stop retraining, until `models unpin`."""
    click.echo(_operator(chosen).pin(version))


@models.command()
@settings("kafka")
def unpin(chosen: Settings) -> None:
    """Serve the latest model, and retrain again."""
    click.echo(_operator(chosen).unpin())


@models.command()
@settings("kafka")
def rollback(chosen: Settings) -> None:
    """Withdraw the serving model, and pin the one before it.

    Retraining then waits for `models unpin`.
    """
    click.echo(_operator(chosen).roll_back())


@models.command()
@click.argument("state", type=click.Choice(["on", "off"]))
@settings("kafka")
def retraining(chosen: Settings, state: str) -> None:
    """Turn retraining on or off for the whole fleet."""
    click.echo(_operator(chosen).set_retraining(state == "on"))


@click.group()
def feedback() -> None:
    """Tell the detector what is normal."""


@feedback.command()
@click.argument("subject", metavar="ID")
@settings("kafka")
def normal(chosen: Settings, subject: str) -> None:
    """Stop alerting on events like this alert's, or this incident's.

    ID is the whole "id" of a line from `alerts` or `alerts --incidents`.
    """
    click.echo(_operator(chosen).mark("normal", subject))


@feedback.command()
@click.argument("subject", metavar="ID")
@settings("kafka")
def outlier(chosen: Settings, subject: str) -> None:
    """Never learn events like this alert's, or this incident's.

    ID is the whole "id" of a line from `alerts` or `alerts --incidents`.
    """
    click.echo(_operator(chosen).mark("outlier", subject))


@feedback.command()
@click.argument("start")
@click.argument("end")
@settings("kafka")
def drop(chosen: Settings, start: str, end: str) -> None:
    """Take a period out of training, and retrain. Times are ISO 8601, in UTC unless they say otherwise."""
    click.echo(_operator(chosen).drop(start, end))


@feedback.command()
@click.argument("subject", metavar="ID")
@settings("kafka")
def undo(chosen: Settings, subject: str) -> None:
    """Take a mark back. `feedback list` shows their ids."""
    click.echo(_operator(chosen).undo(subject))


@feedback.command("list")
@AS_JSON
@settings("kafka")
def list_marks(chosen: Settings, as_json: bool) -> None:
    """List the marks that are in force."""
    _table(_operator(chosen).marks(), as_json)


COMMANDS = (status, models, feedback)
