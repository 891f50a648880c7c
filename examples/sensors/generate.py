"""A week of made-up readings from six pumps, with three faults: python generate.py > readings.jsonl"""

import json
import math
import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

START = datetime(2025, 3, 3, tzinfo=UTC)
DAYS, EVERY_MINUTES = 7, 2
SIZES = {"pump-1": 0.6, "pump-2": 0.8, "pump-3": 1.0, "pump-4": 1.0, "pump-5": 1.5, "pump-6": 2.2}

Event = dict[str, Any]


def healthy(rng: random.Random, size: float, load: float, hours: float) -> dict[str, float]:
    outdoors = 3 * math.sin(2 * math.pi * (hours - 9) / 24)
    return {
        "flow_m3h": rng.gauss(100 * size * load, size),
        "pressure_bar": rng.gauss(4 + size - 1.5 * load**2, 0.05),
        "current_a": rng.gauss(size * (12 + 20 * load), 0.3 * size),
        "temperature_c": rng.gauss(35 + 12 * size + 10 * load + outdoors, 0.4),
        "vibration_mms": (1 + size * load) * rng.lognormvariate(0, 0.06),
    }


def story(pump: str, hours: float, values: dict[str, float]) -> str:
    """Change the values to suit whatever is happening to this pump, and name it."""
    if pump == "pump-1" and 80 <= hours < 81:
        values["temperature_c"] += 18  # which would be usual for pump-6
        return "failed fan"
    if pump == "pump-4" and 110 <= hours < 113:
        values["vibration_mms"] *= 1.3 + (hours - 110) / 2
        return "worn bearing"
    if pump == "pump-5" and 150 <= hours < 150.5:
        values["pressure_bar"] -= 1.2
        return "leak"
    if pump == "pump-2" and 128 <= hours < 130:  # a planned stop, which settings.toml mutes
        values.update(flow_m3h=0, pressure_bar=0, current_a=0, vibration_mms=0)
        return "muted"
    return "normal"


def readings(rng: random.Random) -> Iterator[Event]:
    wander = dict.fromkeys(SIZES, 0.0)
    for minute in range(0, DAYS * 24 * 60, EVERY_MINUTES):
        hours = minute / 60
        for pump, size in SIZES.items():
            wander[pump] = 0.98 * wander[pump] + rng.gauss(0, 0.008)
            demand = 0.7 + 0.15 * math.sin(2 * math.pi * (hours - 7) / 24)
            values = healthy(rng, size, demand + wander[pump], hours)
            what = story(pump, hours, values)
            yield {
                "at": (START + timedelta(minutes=minute)).isoformat(),
                "pump": pump,
                # Now and then a sensor does not answer.
                **{name: None if rng.random() < 0.002 else round(value, 2) for name, value in values.items()},
                "story": what,
                "fault": what not in ("normal", "muted"),
            }


if __name__ == "__main__":
    for event in readings(random.Random(0)):
        print(json.dumps(event))
