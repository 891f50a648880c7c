"""The stacks that the worker is compared with. Each runs as its own process, until it is terminated.

Imports are local to each peer, because Quix Streams lives in an environment of its own.
"""

import argparse
import gc
import itertools
from collections.abc import AsyncIterable, Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, cast

import numpy as np
import orjson
from confluent_kafka import Consumer, Message, Producer
from prometheus_client import CollectorRegistry, Gauge, start_http_server
from river import datasets

Event = dict[Hashable, Any]

CONSUMER = {"auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 10}
PRODUCER = {"enable.idempotence": True, "linger.ms": 50}


@dataclass
class Job:
    brokers: str
    name: str
    input: str
    output: str
    alert_share: float
    events: int = 0
    alerts: int = 0


def shuttle(count: int | None = None) -> list[Event]:
    return [features for features, _ in itertools.islice(datasets.Shuttle(), count)]


def half_space_trees(job: Job) -> Callable[[Event], Event | None]:
    """River's detector at its default size, as a function from an event to its alert, if any.

    It is told each field's range and its threshold, which spares it a scaler and a running quantile.
    """
    from river import anomaly

    events = shuttle(10_000)
    limits = {name: (min(e[name] for e in events), max(e[name] for e in events)) for name in events[0]}
    trees = anomaly.HalfSpaceTrees(limits=limits, seed=0)

    def score_and_learn(event: Event) -> float:
        score = trees.score_one(event)
        trees.learn_one(event)
        return score

    scores = [score_and_learn(event) for event in events]
    threshold = np.quantile(scores, 1 - job.alert_share) if job.alert_share < 1 else -np.inf

    def judge(event: Event) -> Event | None:
        job.events += 1
        if (score := score_and_learn(event)) <= threshold:
            return None
        job.alerts += 1
        return {"score": score, "event": event}

    return judge


def quix(job: Job) -> None:
    from quixstreams import Application

    app = Application(
        job.brokers,
        consumer_group=job.name,
        auto_offset_reset="earliest",
        consumer_extra_config=CONSUMER,
        producer_extra_config=PRODUCER,
        broker_availability_timeout=0,
        loglevel="WARNING",
    )
    frame = app.dataframe(app.topic(job.input))
    frame.apply(half_space_trees(job)).filter(bool).to_topic(app.topic(job.output))
    app.run()


def stock_faust(job: Job) -> None:
    import faust

    app = faust.App(job.name, broker=f"kafka://{job.brokers}", web_enabled=False, topic_disable_leader=True)
    output = app.topic(job.output, value_serializer="raw")
    judge = half_space_trees(job)

    @app.agent(app.topic(job.input, value_serializer="raw"))
    async def detect(stream: AsyncIterable[bytes]) -> None:
        async for value in stream:
            if alert := judge(orjson.loads(value)):
                output.send_soon(value=orjson.dumps(alert))

    faust.Worker(app, loglevel="warning", redirect_stdouts=False).execute_from_commandline()


def decoded_batches(job: Job, size: int) -> Iterator[tuple[list[Event], np.ndarray]]:
    gc.disable()  # batches make no cycles, and looking for them costs a quarter of the time or more
    consumer = Consumer({**CONSUMER, "bootstrap.servers": job.brokers, "group.id": job.name})
    consumer.subscribe([job.input])
    fields = list(shuttle(1)[0])
    values = itemgetter(*fields)
    while True:
        if messages := consumer.consume(size, 0.1):
            payloads = cast(Iterator[bytes], map(Message.value, messages))
            events = orjson.loads(b"[" + b",".join(payloads) + b"]")
            flat = np.fromiter(itertools.chain.from_iterable(map(values, events)), np.float32)
            yield events, flat.reshape(-1, len(fields))
            job.events += len(events)


def isolation_forest(job: Job, threads: int) -> None:
    """scikit-learn's forest at its default size, fitted before the clock starts and never again."""
    from joblib import parallel_config  # type: ignore[import-untyped]
    from sklearn.ensemble import IsolationForest

    forest = IsolationForest(contamination=job.alert_share, random_state=0)
    forest.fit(np.array([list(event.values()) for event in shuttle()], np.float32))
    producer = Producer({**PRODUCER, "bootstrap.servers": job.brokers})
    for events, points in decoded_batches(job, 25_000 * threads):
        with parallel_config("threading", n_jobs=threads):
            scores = -forest.decision_function(points)
        for row in np.flatnonzero(scores > 0).tolist():
            producer.produce(job.output, orjson.dumps({"score": float(scores[row]), "event": events[row]}))
            job.alerts += 1
        producer.poll(0)


def ceiling(job: Job) -> None:
    for _ in decoded_batches(job, 5_000):
        pass


def bare(job: Job) -> None:
    """Consume and forward an even share of the events unread, with the worker's librdkafka settings."""
    from stream_svdd_topology.broker import clients
    from stream_svdd_topology.settings import Settings
    from stream_svdd_topology.worker.feed import WAIT_S
    from stream_svdd_topology.worker.judge import BATCH_EVENTS

    settings = Settings(brokers=job.brokers)
    consumer, producer = clients.consumer(settings, job.name, {}), clients.producer(settings, {})
    consumer.subscribe([job.input])
    every = round(1 / job.alert_share)
    while True:
        if (first := consumer.poll(WAIT_S)) is not None:
            messages = [first, *consumer.consume(BATCH_EVENTS, 0)]
            for message in messages[-job.events % every :: every]:
                producer.produce(job.output, message.value(), message.key())
                job.alerts += 1
            job.events += len(messages)
            producer.poll(0)


PEERS: dict[str, Callable[[Job], None]] = {
    "quix": quix,
    "forest": partial(isolation_forest, threads=2),
    "forest1": partial(isolation_forest, threads=1),
    "faust": stock_faust,
    "ceiling": ceiling,
    "bare": bare,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    for flag in ("--brokers", "--name", "--input", "--output", "--http"):
        parser.add_argument(flag, required=True)
    parser.add_argument("--alert-share", type=float, required=True)
    args = parser.parse_args()
    job = Job(args.brokers, args.name, args.input, args.output, args.alert_share)

    # The worker's names, so that one piece of code times every contender.
    registry = CollectorRegistry()
    Gauge("stream_svdd_events_scored_total", "Events", registry=registry).set_function(lambda: job.events)
    Gauge("stream_svdd_alerts_total", "Alerts", registry=registry).set_function(lambda: job.alerts)
    host, port = args.http.split(":")
    start_http_server(int(port), host, registry)
    PEERS[args.peer](job)


if __name__ == "__main__":
    main()
