"""The library's objects, as the settings describe them."""

from collections.abc import Iterable
from dataclasses import fields
from importlib.util import find_spec
from typing import Any

import msgspec

from stream_svdd import model_file
from stream_svdd.detector import Detector
from stream_svdd.errors import UserError, no_such
from stream_svdd.features.roles import Roles
from stream_svdd.learning.policy import Policy
from stream_svdd.models import RECIPES
from stream_svdd.rules import FieldRule, Mute, Rules
from stream_svdd.training import Training
from stream_svdd_topology.settings import Settings


def policy(settings: Settings) -> Policy:
    return Policy(
        warmup=settings.warmup,
        retrain_events=settings.retrain_events,
        retrain_interval_s=settings.retrain_interval,
        hold_events=settings.hold_events,
        retrain=settings.retrain,
    )


def training(settings: Settings) -> Training:
    if settings.model == "helt":
        raise UserError(
            "--model helt trains on Spark, with `train --spark URL`; serve that with --model-file"
        )
    if settings.model == "flow" and find_spec("torch") is None:
        raise UserError("training --model flow needs torch: install stream-svdd with its 'flow' extra")
    rate = settings.false_alarm_rate or Training.false_alarm_rate
    return Training(
        recipe=RECIPES[settings.model], false_alarm_rate=rate, seed=settings.seed, roles=roles(settings)
    )


def roles(settings: Settings) -> Roles:
    given = rules(settings)
    return Roles(
        ignore=(*settings.ignore, *settings.private),
        label=settings.label,
        entity=settings.entity,
        time=settings.time,
        use=given.use,
        types={name: rule.type for name, rule in given.fields.items() if rule.type},
        entity_bytes=settings.entity_memory * 2**20,
    )


def rules(settings: Settings) -> Rules:
    try:
        given = msgspec.convert(settings.rules, dict[str, Any])
        _check_keys(given, Rules)
        for rule in msgspec.convert(given.get("fields", {}), dict[str, dict[str, Any]]).values():
            _check_keys(rule, FieldRule)
        for mute in msgspec.convert(given.get("mute", []), list[dict[str, Any]]):
            _check_keys(mute, Mute)
        return msgspec.convert(given, Rules)
    except msgspec.ValidationError as error:
        raise UserError(f"in the config file's [rules]: {error}") from error


def at_set_rate(detector: Detector, settings: Settings) -> Detector:
    """A model keeps the false-alarm rate that it was trained for, unless one is set."""
    return detector.at_rate(settings.false_alarm_rate or detector.false_alarm_rate)


def starting_model(settings: Settings) -> Detector | None:
    return at_set_rate(model_file.load(settings.model_file), settings) if settings.model_file else None


def _check_keys(keys: Iterable[str], kind: type[Rules | FieldRule | Mute]) -> None:
    known = [field.name for field in fields(kind)]
    for key in keys:
        if key not in known:
            raise UserError(f"in the config file's [rules]: {no_such('key', key, known)}")
