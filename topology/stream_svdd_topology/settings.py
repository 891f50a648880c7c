"""Every setting, declared once. Each is a flag, a ``STREAM_SVDD_*`` variable and a key of the config file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import click

from stream_svdd.errors import UserError

T = TypeVar("T")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def duration(text: object) -> float:
    """
    >>> duration("5m"), duration("0s"), duration(90)
    (300.0, 0.0, 90.0)
    """
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d)?", str(text).strip())
    if not match:
        raise click.BadParameter(f"{text!r} is not a duration such as 30s, 5m or 2h")
    return float(match[1]) * _SECONDS[match[2] or "s"]


def address(text: str) -> str:
    host, _, port = text.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise click.BadParameter(f"{text!r} is not HOST:PORT")
    return text


def topic(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", text):
        raise click.BadParameter(f"{text!r} cannot name a topic: use letters, digits, '.', '_' and '-'")
    return text


def registry_url(text: str) -> str:
    if "@" in text:  # the URL is logged
        raise click.BadParameter("put credentials in the --schema-registry-config file, and not in the URL")
    if not all(re.fullmatch(r"https?://\S+", url) for url in text.split(",")):
        raise click.BadParameter("expected a URL that starts with http:// or https://")
    return text


def key_path(text: str) -> str:
    if not all(re.fullmatch(r'[^"\\\x00-\x1f]+', key) for key in text.split(".")):
        raise click.BadParameter(f"{text!r} is not a path such as data or payload.after")
    return text


def assignment(text: str) -> str:
    if "=" not in text:
        raise click.BadParameter("expected KEY=VALUE")  # the text itself may be a secret
    return text


def _setting(default: T, group: str, help: str, short: str | None = None, **option: Any) -> T:
    """``group`` decides which commands take the setting, and ``option`` goes to ``click.Option``."""
    return field(
        default=default, metadata={"group": group, "short": short, "option": {"help": help, **option}}
    )


@dataclass(frozen=True, kw_only=True)
class Settings:
    brokers: str = _setting("localhost:9092", "kafka", "Kafka's bootstrap servers.", metavar="HOST:PORT")
    kafka: tuple[str, ...] = _setting(
        (), "kafka", "A librdkafka property.", "-X", type=assignment, metavar="KEY=VALUE"
    )
    kafka_file: tuple[str, ...] = _setting(
        (), "kafka", "A librdkafka property whose value is in a file.", type=assignment, metavar="KEY=PATH"
    )
    name: str = _setting(
        "stream-svdd", "kafka", "The consumer group, and the prefix of our own topics.", type=topic
    )
    input: str = _setting("events", "kafka", "The topic of events.", type=topic)
    output: str = _setting("outliers", "kafka", "The topic of alerts.", type=topic)

    role: str = _setting(
        "all", "worker", "What this process does.", type=click.Choice(["all", "scorer", "trainer"])
    )
    http: str = _setting(
        "127.0.0.1:6066", "worker", "Where /healthz, /readyz and /metrics are served.", type=address
    )
    exactly_once: bool = _setting(False, "worker", "Write alerts and offsets in Kafka transactions.")
    private: tuple[str, ...] = _setting(
        (), "fields", "A field to keep out of every model, alert, sample and reject.", metavar="FIELD"
    )
    schema_registry: str | None = _setting(
        None, "worker", "Where to find Avro, Protobuf and JSON schemas.", type=registry_url, metavar="URL"
    )
    schema_registry_config: Path | None = _setting(
        None,
        "worker",
        "A file of PROPERTY=VALUE lines for the registry's client, such as its credentials.",
        type=click.Path(path_type=Path),
    )
    payload: str | None = _setting(
        None, "worker", "The path to the event inside an envelope.", type=key_path, metavar="PATH"
    )
    log_level: str = _setting(
        "info", "worker", "The least level logged.", type=click.Choice(["debug", "info", "warning"])
    )

    console_http: str = _setting(
        "127.0.0.1:6067",
        "console",
        "Where it is served. Beyond loopback it needs a token.",
        "--http",
        type=address,
    )
    console_token: str | None = _setting(
        None, "console", "What a visitor has to give; at least 16 characters.", "--token", metavar="SECRET"
    )
    console_token_file: str | None = _setting(
        None, "console", "A file that holds the token.", "--token-file", metavar="PATH"
    )

    model: str = _setting(
        "elt",
        "model",
        "The kind of model to train; helt is for `train --spark`.",
        type=click.Choice(["lt", "elt", "flow", "helt"]),
    )
    spark: str | None = _setting(
        None, "spark", "For --model helt: local[*], spark://HOST:PORT, yarn or k8s://URL.", metavar="URL"
    )
    seed: int = _setting(
        0, "model", "The same seed and file give the same verdicts.", type=click.IntRange(0, 2**31)
    )
    false_alarm_rate: float | None = _setting(
        None,
        "rate",
        "The share of normal events that may alert.  [default: 0.001, or a given model's own]",
        type=click.FloatRange(1e-9, 0.25),
    )

    model_file: Path | None = _setting(
        None,
        "loop",
        "A trained model to start from.",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
    )
    warmup: int = _setting(2000, "loop", "Events before the first model.")
    retrain_events: int = _setting(5000, "loop", "New events between fits.", type=click.IntRange(1))
    retrain_interval: float = _setting(
        300.0, "loop", "Time between fits: seconds, or such as 90s or 5m.", type=duration
    )
    hold_events: int = _setting(
        5000, "loop", "Events that a change must last to become the new normal.", type=click.IntRange(1)
    )
    retrain: bool = _setting(True, "loop", "Whether to fit again once there is a model.")

    ignore: tuple[str, ...] = _setting((), "fields", "A field to leave out of the model.", metavar="FIELD")
    label: str | None = _setting(
        None, "fields", "The field that marks true outliers; only used to evaluate.", metavar="FIELD"
    )
    entity: str | None = _setting(
        None, "fields", "The field that says whose event it is, or @key.", metavar="FIELD"
    )
    entity_memory: int = _setting(
        1024, "fields", "The MiB that entities may take; the least used make room.", type=click.IntRange(1)
    )
    time: str | None = _setting(None, "fields", "The field with the event's time.", metavar="FIELD")

    rules: Mapping[str, Any] = field(default_factory=dict, metadata={"group": "file only"})
    """The config file's ``[rules]`` table."""

    def __post_init__(self) -> None:
        if self.input == self.output:
            raise UserError(f"--input and --output are both {self.input!r}: alerts would be scored as events")
        for flag, name in (("--entity", self.entity), ("--time", self.time)):
            if name and any(re.match(rf"{re.escape(hidden)}($|[.\[])", name) for hidden in self.private):
                raise UserError(f"{name!r} cannot be both {flag} and --private, since every alert states it")
