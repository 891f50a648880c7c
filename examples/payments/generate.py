"""Two weeks of made-up card payments, with three frauds among them: python generate.py > payments.jsonl"""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

START = datetime(2025, 3, 3, tzinfo=UTC)
DAYS, PAYMENTS, CUSTOMERS = 14, 24_000, 300
BUSY_HOURS = [2, 1, 1, 1, 1, 2, 4, 7, 9, 9, 10, 12, 14, 12, 10, 10, 12, 14, 14, 12, 9, 7, 5, 3]
# Each kind of shop: how often it is visited, its usual bill, and the share paid online.
SHOPS = {
    "groceries": (40, 28, 0.1),
    "restaurant": (25, 22, 0.25),
    "transport": (15, 9, 0.4),
    "fuel": (10, 50, 0.0),
    "clothing": (7, 60, 0.5),
    "electronics": (3, 130, 0.7),
}

Event = dict[str, Any]


@dataclass
class Customer:
    name: str
    card: str
    country: str
    wealth: float


def payment(rng: random.Random, customer: Customer, at: datetime) -> Event:
    (shop,) = rng.choices(list(SHOPS), [visits for visits, _, _ in SHOPS.values()])
    _, bill, online = SHOPS[shop]
    abroad = rng.random() < 0.03
    return {
        "payment_id": f"{rng.getrandbits(64):016x}",
        "at": at.isoformat(timespec="seconds"),
        "customer": customer.name,
        "card": {"number": customer.card, "holder_email": f"{customer.name}@example.com"},
        "amount": round(bill * customer.wealth * rng.lognormvariate(0, 0.5), 2),
        "shop": shop,
        "channel": "online" if rng.random() < online else rng.choice(["tap", "tap", "chip"]),
        "country": rng.choice(["DE", "FR", "NL", "ES", "IT"]) if abroad else customer.country,
        "declines_last_hour": rng.choices([0, 1, 2], [96, 3.5, 0.5])[0],
        "story": "normal",
        "fraud": False,
    }


def frauds(rng: random.Random, customers: list[Customer]) -> Iterator[Event]:
    def planted(story: str, customer: Customer, day: float, **fields: object) -> Event:
        return payment(rng, customer, START + timedelta(day)) | fields | {"story": story, "fraud": True}

    thrifty = min(customers, key=lambda customer: customer.wealth)
    for number, amount in enumerate([1450.0, 2199.0, 1899.99]):
        yield planted("spending spree", thrifty, 6.6 + number / 100, amount=amount, shop="electronics")
    for number in range(12):  # a thief guesses at a stolen number's security code
        fields = {"amount": 1.0, "channel": "online", "declines_last_hour": 6 + 2 * number}
        yield planted("card testing", customers[1], 9.1 + number / 10_000, **fields)
    for number in range(2):
        yield planted("cloned card", customers[2], 12.4 + number / 50, channel="stripe")


def payments(rng: random.Random) -> Iterator[Event]:
    customers = [
        Customer(
            name=f"c{number:04}",
            card=f"tok_{rng.getrandbits(48):012x}",
            country=rng.choices(["DE", "FR", "NL"], [5, 3, 2])[0],
            wealth=rng.lognormvariate(0, 0.5),
        )
        for number in range(CUSTOMERS)
    ]
    for customer in rng.choices(customers, [rng.lognormvariate(0, 0.6) for _ in customers], k=PAYMENTS):
        hours = 24 * rng.randrange(DAYS) + rng.choices(range(24), BUSY_HOURS)[0] + rng.random()
        yield payment(rng, customer, START + timedelta(hours=hours))
    yield from frauds(rng, customers)
    tester = Customer("test-1", "tok_test", "DE", 1)
    for day in range(DAYS):  # the payment team's nightly check, which settings.toml mutes
        yield payment(rng, tester, START + timedelta(day, hours=3)) | {"amount": 9999.0, "story": "muted"}


if __name__ == "__main__":
    for event in sorted(payments(random.Random(0)), key=lambda event: event["at"]):
        print(json.dumps(event))
