"""A working day of made-up connections, with four attacks among them: python generate.py > flows.jsonl"""

import json
import random
from collections.abc import Iterator
from typing import Any

START_S = 1_740_988_800  # 08:00 UTC on 3 March 2025
HOURS, FLOWS, HOSTS = 8, 24_000, 60
# Each port: its share of connections, its protocol, and the median bytes out, bytes in and seconds.
SERVICES = {
    443: (55, "tcp", 2500, 30_000, 2.0),
    53: (28, "udp", 70, 160, 0.02),
    80: (7, "tcp", 700, 9000, 0.5),
    445: (5, "tcp", 6000, 20_000, 5.0),
    123: (3, "udp", 76, 76, 0.03),
    22: (2, "tcp", 9000, 25_000, 90.0),
}

Event = dict[str, Any]


def flow(rng: random.Random, seconds: float, port: int, host: int) -> Event:
    _, protocol, sent, received, duration = SERVICES[port]
    spread = 0.9 if protocol == "tcp" else 0.2
    size = rng.lognormvariate(0, spread)
    refused = protocol == "tcp" and rng.random() < 0.02
    return {
        "ts": round(START_S + seconds, 3),
        "flow_id": f"{rng.getrandbits(48):012x}",
        "src": {"host": f"ws-{host:02}", "user": f"user{host:02}@example.com"},
        "dst": {"ip": f"203.0.113.{rng.randrange(1, 255)}", "port": port},
        "protocol": protocol,
        "state": "refused" if refused else "closed",
        "bytes_out": 60 if refused else round(sent * size**0.5 * rng.lognormvariate(0, spread / 2)),
        "bytes_in": 40 if refused else round(received * size),
        "duration_s": round((0.02 if refused else duration * size**0.5) * rng.lognormvariate(0, 0.6), 4),
        "peers_last_minute": 1 + round(rng.gammavariate(3, 2)),
        "story": "normal",
        "attack": False,
    }


def attacks(rng: random.Random) -> Iterator[Event]:
    def planted(story: str, hour: float, port: int, host: int, **fields: object) -> Event:
        return flow(rng, 3600 * hour, port, host) | fields | {"story": story, "attack": True}

    for number in range(150):  # one host looks for file shares on all the others
        refused = {"state": "refused", "bytes_out": 60, "bytes_in": 40, "duration_s": 0.02}
        yield planted("scan", 3 + number / 9000, 445, 7, peers_last_minute=40 + number, **refused)
    for number in range(3):
        yield planted("upload", 4.5 + number / 20, 443, 21, bytes_out=rng.randrange(200, 900) * 10**6)
    for number in range(30):  # small for the web, but far too large for a name lookup
        yield planted("dns tunnel", 6 + number / 200, 53, 33, bytes_out=rng.randrange(1200, 4000))
    yield planted("back door", 7.3, 443, 48, dst={"ip": "198.51.100.9", "port": 4444})


def flows(rng: random.Random) -> Iterator[Event]:
    for port in rng.choices(list(SERVICES), [service[0] for service in SERVICES.values()], k=FLOWS):
        yield flow(rng, rng.uniform(0, 3600 * HOURS), port, rng.randrange(HOSTS))
    yield from attacks(rng)


if __name__ == "__main__":
    for event in sorted(flows(random.Random(0)), key=lambda event: event["ts"]):
        print(json.dumps(event))
