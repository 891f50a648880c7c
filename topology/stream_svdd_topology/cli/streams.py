"""``worker``, ``console``, ``demo``, ``send`` and ``alerts``."""

import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

import click

from stream_svdd_topology import logs
from stream_svdd_topology.cli.options import FILE, settings
from stream_svdd_topology.display import show
from stream_svdd_topology.settings import Settings, duration


@click.command()
@settings("kafka", "worker", "model", "rate", "loop", "fields")
def worker(chosen: Settings) -> None:
    """Score a topic of JSON events, emit alerts, and keep retraining."""
    from stream_svdd_topology.worker import app

    logs.configure(chosen.log_level, structured=True)
    app.run(chosen)


@click.command()
@settings("kafka", "console")
def console(chosen: Settings) -> None:
    """Show the whole fleet in a browser, live."""
    from stream_svdd_topology.console import server

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), server.serving(chosen) as url:
        click.echo(f"The console is at {url}")
        threading.Event().wait()


@click.command(short_help="Run a worker and the console on real data, with no Kafka.")
@click.option(
    "--events",
    type=click.IntRange(3000),
    help="Send this many at full speed, and end.  [default: a steady flow, until Ctrl-C]",
)
@settings("model", "rate")
def demo(chosen: Settings, events: int | None) -> None:
    """Run the real worker on an embedded broker, fed NASA's Shuttle data, with the console."""
    from stream_svdd_topology import demo

    show(demo.run(chosen, events))


@click.command()
@click.argument("data", type=FILE)
@click.option("--key", metavar="FIELD", help="The field to key each record by.  [default: --entity]")
@click.option("--rate", type=click.FloatRange(0, min_open=True), help="Events a second.  [default: no limit]")
@settings("kafka", "fields")
def send(chosen: Settings, data: Path, key: str | None, rate: float | None) -> None:
    """Produce a file's rows to the input topic, as JSON."""
    from stream_svdd_topology import sending

    show({"sent": sending.send_file(chosen, data, key, rate), "topic": chosen.input})


@click.command(short_help="Follow the alerts, one JSON object a line.")
@click.option("--new", is_flag=True, help="Leave out the alerts that are already there.")
@click.option("--limit", type=click.IntRange(1), help="End after this many alerts.")
@click.option("--idle", type=duration, help="End after this long without one, such as 5s.")
@click.option("--incidents", is_flag=True, help="Follow the incidents topic instead.")
@settings("kafka")
def alerts(chosen: Settings, new: bool, limit: int | None, idle: float | None, incidents: bool) -> None:
    """Follow the alerts, one JSON object a line, without recent repeats."""
    from stream_svdd_topology import following
    from stream_svdd_topology.broker.topics import Topics

    topic = Topics.of(chosen).incidents if incidents else chosen.output
    left = limit or sys.maxsize
    for lines in following.follow(chosen, topic, from_start=not new, idle_s=idle):
        click.echo("\n".join(lines[:left]))
        if (left := left - len(lines)) <= 0:
            break


COMMANDS = (worker, console, demo, send, alerts)
