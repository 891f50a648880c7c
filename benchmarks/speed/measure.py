"""What is measured of a running contender. The worker and its peers all go through these functions."""

import itertools
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benchmarks.processes import peak_bytes
from benchmarks.speed.rig import PARTITIONS, Contender, Progress

PATIENCE_S = 120
READ_EVERY_S = 0.25
SETTLE_S = 0.5
LONGEST_S = 60
LATENCY_RATE = 20_000
LATENCY_SETTLE_S = 3
TICK_S = 0.005


def throughput(contender: Contender, available: int, least: Progress) -> Progress:
    """Time a span that starts once events flow, and has at least the seconds, events and swaps of ``least``.

    The span ends early if the topic's ``available`` events are about to run out, or after ``LONGEST_S``.
    """
    deadline = time.monotonic() + PATIENCE_S
    while not contender.progress().events:
        _check(deadline, contender)
        time.sleep(READ_EVERY_S)
    time.sleep(SETTLE_S)
    first = last = contender.progress()
    while not (last - first).covers(least) and (last - first).seconds < LONGEST_S:
        time.sleep(READ_EVERY_S)
        reading = contender.progress()
        if reading.events >= available:  # this reading includes idle time
            break
        last = reading
    if last.events == first.events:
        raise SystemExit(f"{available:,} events are too few to time, or {contender.log.stem} has stalled.")
    return last - first


def latency(
    contender: Contender, brokers: str, topic: str, values: Sequence[bytes], least: Progress
) -> tuple[np.ndarray, Progress]:
    """Send ``LATENCY_RATE`` events a second, and return each alert's delay in milliseconds, with the span.

    An event's key is the time at which it was sent, and its alert comes back under the same key. Record
    timestamps run 200 times as fast as the clock, so that the worker's default cadence brings swaps.
    """
    producer = Producer({"bootstrap.servers": brokers, "linger.ms": 1, "socket.nagle.disable": True})
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "unused", "enable.auto.commit": False})
    consumer.assign([TopicPartition(contender.output, p, OFFSET_BEGINNING) for p in range(PARTITIONS)])
    events = enumerate(itertools.cycle(values))
    day_ago_ms = int((time.time() - 86_400) * 1000)
    received: list[tuple[float, float]] = []  # when sent, and the delay
    due = time.monotonic()

    def receive(until: float) -> None:
        while alert := consumer.poll(max(0, until - time.monotonic())):
            sent = float(alert.key() or "nan")
            received.append((sent, time.monotonic() - sent))

    def exchange(seconds: float) -> None:
        nonlocal due
        for _ in range(round(seconds / TICK_S)):
            # The time at which the events were due, so a stall of the sender cannot hide a delay.
            key = repr(due).encode()
            for number, value in itertools.islice(events, round(LATENCY_RATE * TICK_S)):
                producer.produce(topic, value, key, number % PARTITIONS, timestamp=day_ago_ms + 10 * number)
            producer.poll(0)
            due += TICK_S
            receive(due)

    deadline = time.monotonic() + PATIENCE_S
    while not received:
        _check(deadline, contender)
        exchange(1)
    exchange(LATENCY_SETTLE_S)  # the backlog from before the first model drains
    first = last = contender.progress()
    while not (last - first).covers(least) and (last - first).seconds < LONGEST_S:
        due = time.monotonic()  # reading the counters paused the sender
        exchange(least.seconds)
        last = contender.progress()
    exchange(1)
    # Wait for every alert: leaving out the stragglers would flatter the tail.
    sent_events, _ = next(events)
    deadline = time.monotonic() + PATIENCE_S
    while (total := contender.progress()).events < sent_events or len(received) < total.alerts:
        _check(deadline, contender)
        receive(time.monotonic() + READ_EVERY_S)
    producer.flush()
    consumer.close()
    delays = [1000 * delay for sent, delay in received if first.seconds <= sent < last.seconds]
    return np.array(delays), last - first


def memory(contender: Contender) -> tuple[float, bool]:
    """The process's peak resident size in MB, and whether any of torch is mapped into it. Linux only."""
    pid = contender.process.pid
    return peak_bytes(pid) / 1e6, "/torch/" in Path(f"/proc/{pid}/maps").read_text()


def _check(deadline: float, contender: Contender) -> None:
    contender.progress()
    if time.monotonic() > deadline:
        raise SystemExit(f"{contender.log.stem} is not working. Its log ends:\n{contender.log_tail()}")
