"""``train``, ``score`` and ``backtest``: the commands that need no Kafka."""

from pathlib import Path

import click

from stream_svdd_topology.cli.options import AS_JSON, FILE, settings
from stream_svdd_topology.display import show
from stream_svdd_topology.settings import Settings

_NEW_FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
_VERDICTS = click.option(
    "-o", "verdicts", type=_NEW_FILE, help="A .csv, .tsv, .jsonl or .parquet file for each row's verdict."
)


@click.command(short_help="Fit a model on a file, or on Spark.")
@click.argument("data", type=click.Path(allow_dash=True))  # for Spark it may be a folder or a URL
@click.option("-o", "target", type=_NEW_FILE, required=True, help="The model file to write.")
@click.option("--all-normal", is_flag=True, help="The file holds no outliers, so screen nothing out.")
@AS_JSON
@settings("model", "spark", "rate", "fields")
def train(chosen: Settings, data: str, target: Path, all_normal: bool, as_json: bool) -> None:
    """Fit a model on a file, which may hold outliers; or, on Spark, on a folder of Parquet files."""
    from stream_svdd_topology.offline.training import train_file

    show(train_file(chosen, data, target, all_normal=all_normal), as_json=as_json)


@click.command()
@click.argument("model_path", metavar="MODEL", type=FILE)
@click.argument("data", type=FILE)
@_VERDICTS
@AS_JSON
@settings("rate", "fields")
def score(chosen: Settings, model_path: Path, data: Path, verdicts: Path | None, as_json: bool) -> None:
    """Score a file with a trained model."""
    from stream_svdd_topology.offline.scoring import score_file

    show(score_file(chosen, model_path, data, verdicts), as_json=as_json, err=verdicts == Path("-"))


@click.command()
@click.argument("data", type=FILE)
@_VERDICTS
@click.option("--report", type=_NEW_FILE, help="An HTML file to write the findings to, with charts.")
@AS_JSON
@settings("model", "rate", "loop", "fields")
def backtest(chosen: Settings, data: Path, verdicts: Path | None, report: Path | None, as_json: bool) -> None:
    """Replay a file through the live learning loop, from a cold start."""
    from stream_svdd_topology.offline.backtest import backtest_file

    show(backtest_file(chosen, data, verdicts, report), as_json=as_json, err=verdicts == Path("-"))


COMMANDS = (train, score, backtest)
