"""Send made-up request metrics with three faults among them, and print the alerts that come back.

Start `make kafka` and `stream-svdd worker` first, then: python examples/send_and_watch.py [BROKERS]
"""

import random
import sys
from typing import Any

from stream_svdd_topology.client import AlertReader, EventSender

EVENTS = 20_000
FAULTS: dict[int, dict[str, Any]] = {
    15_000: {"latency_ms": 900.0},
    17_000: {"bytes": 3},
    19_000: {"latency_ms": 400.0, "region": "moon"},
}


def request(rng: random.Random) -> dict[str, Any]:
    size = round(rng.gauss(2000, 200))
    latency_ms = round(rng.gauss(size / 20, 5), 1)
    return {"latency_ms": latency_ms, "bytes": size, "region": rng.choice(["eu", "us", "asia"])}


def main(brokers: str = "localhost:9092") -> None:
    rng = random.Random(0)
    # The reader comes first: it sees the alerts that are written after it was made.
    with AlertReader(brokers, idle_timeout_s=15) as alerts:
        with EventSender(brokers) as sender:
            for number in range(EVENTS):
                sender.send(request(rng) | FAULTS.get(number, {}))
        print(
            f"Sent {EVENTS:,} events. A score of 1 is the alert threshold, and the faults are far above it."
        )
        for alert in alerts:
            reasons = "; ".join(f"{r.field} is {r.value}, expected {r.expected}" for r in alert.reasons)
            print(f"score {alert.score:7.2f}  model v{alert.model.version}  {reasons}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
