"""Steady traffic with planted outliers and planted episodes. Each event's key says which it is."""

import itertools
import json
import random
import threading
import time

from kafka import KafkaProducer

TOPIC = "events"
RATE = 500
PLANTED_SHARE = 0.01
EPISODE_S = 3
EPISODE_EVERY_S = 60
_FIRST_EPISODE_S = 20
_TICK_S = 0.1


class Load(threading.Thread):
    """Keys are ``normal:N``, ``planted:N`` and ``episode-K:N``. Through an outage, events queue up here."""

    def __init__(self, brokers: str, seed: int) -> None:
        super().__init__(daemon=True)
        self._random, self._serials = random.Random(seed), itertools.count()
        self._stopping, self._episodes = threading.Event(), 0
        self._producer = KafkaProducer(
            bootstrap_servers=brokers.split(","),
            linger_ms=50,
            delivery_timeout_ms=600_000,
            max_block_ms=600_000,
            metadata_max_age_ms=2000,  # so that a new partition gets events before the workers know of it
            reconnect_backoff_max_ms=1000,
        )

    def run(self) -> None:
        started_s = time.time()
        for tick in itertools.count():
            elapsed_s = tick * _TICK_S
            number, into_s = divmod(elapsed_s + EPISODE_EVERY_S - _FIRST_EPISODE_S, EPISODE_EVERY_S)
            self._episodes = int(number)
            episode = f"episode-{self._episodes}" if into_s < EPISODE_S else None
            if self._stopping.is_set() and self._episodes and not episode:
                break
            time.sleep(max(started_s + elapsed_s - time.time(), 0))
            for _ in range(round(RATE * _TICK_S)):
                self._send(episode, round(1000 * (started_s + elapsed_s)))
        self._producer.close()

    def finish(self) -> int:
        """Return the number of episodes. There is at least one, and none is left half sent."""
        self._stopping.set()
        self.join()
        return self._episodes

    def _send(self, episode: str | None, time_ms: int) -> None:
        draw = self._random
        kind = episode or ("planted" if draw.random() < PLANTED_SHARE else "normal")
        event = {
            "latency": round(draw.gauss(100, 5) if kind == "normal" else draw.uniform(300, 3000), 2),
            "bytes": round(draw.gauss(2000, 100)),
            "region": draw.choice(["eu", "us", "ap"]),
        }
        key = f"{kind}:{next(self._serials)}"
        self._producer.send(TOPIC, json.dumps(event).encode(), key.encode(), timestamp_ms=time_ms)
