"""A role's place in its consumer group, on Apache Kafka."""

import asyncio
import uuid
from contextlib import ExitStack

import pytest

from stream_svdd_topology.settings import Settings
from stream_svdd_topology.worker import feed
from tests.e2e.harness import wait_until


@pytest.fixture
def new_feed(kafka, site):
    site.create()
    group = uuid.uuid4().hex

    def make(*properties):
        settings = Settings(brokers=kafka.brokers, kafka=properties)
        made = feed.Feed(settings, group, site.input, {}, on_revoke=lambda *_: None)
        stack.callback(lambda: asyncio.run(made.close()))
        return made

    with ExitStack() as stack:
        yield make


def poll(*feeds):
    return [message for each in feeds for message in asyncio.run(each.poll(10))]


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_member_with_no_partition_is_ready(new_feed, monkeypatch, protocol):
    monkeypatch.setattr(feed, "_JOIN_S", 0)
    feeds = [new_feed(f"group.protocol={protocol}") for _ in range(2)]
    wait_until(lambda: not poll(*feeds) and not any(each.fault for each in feeds), timeout_s=30)


def test_a_join_that_gets_no_answer_is_reported_and_tried_anew(new_feed, site, monkeypatch):
    blocker = new_feed()
    wait_until(lambda: poll(blocker) or blocker.assigned)
    # Its group now waits for this one, which is no longer polled, to let go of the partition.
    blocker.consumer.unsubscribe()
    monkeypatch.setattr(feed, "_JOIN_S", 0.5)
    monkeypatch.setattr(feed, "_REJOIN_S", 2)
    waiting = new_feed()
    first = waiting.consumer
    wait_until(lambda: poll(waiting) or waiting.consumer is not first, timeout_s=30)
    assert "waiting to join" in waiting.fault

    monkeypatch.setattr(feed, "_REJOIN_S", 40)
    site.send([b"1"])
    poll(blocker)
    (message,) = wait_until(lambda: poll(waiting))
    assert (message.value(), waiting.fault) == (b"1", None)
