"""The ``stream-svdd`` command. Commands import what they need as they run, so that ``--help`` is quick."""

import os
import sys

import click

from stream_svdd.errors import UserError
from stream_svdd_topology.cli import files, operate, streams
from stream_svdd_topology.display import spell


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="stream-svdd")
def root() -> None:
    """Real-time outlier detection for Kafka, with no labels and no tuning."""


for command in (*streams.COMMANDS, *files.COMMANDS, *operate.COMMANDS):
    root.add_command(command)


def main() -> None:
    # The matrices are small, and idle BLAS threads would spin on the cores that Kafka's clients need.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    try:
        root(prog_name="stream-svdd", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except UserError as error:
        _fail(str(error), 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except click.Abort:
        sys.exit(130)


def _fail(message: str, status: int) -> None:
    click.echo(f"error: {spell(' '.join(message.splitlines()))}", err=True)
    sys.exit(status)
