"""A detector with two workers, on a clock of the test's own, and its commands."""

import json
import logging
import os
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from unittest.mock import patch

from stream_svdd_topology.cli import main
from tests.e2e.harness import baseline, wait_until

PARTITIONS = 4


def attempt(site, *arguments):
    """Run a command in this process, which spares its imports. Returns its status, output and errors."""
    with (
        patch.object(sys, "argv", ["stream-svdd", *map(str, arguments)]),
        patch.object(logging.root, "handlers", []),
        patch.dict(os.environ, site.env),
        redirect_stdout(StringIO()) as output,
        redirect_stderr(StringIO()) as errors,
    ):
        try:
            main()
        except SystemExit as exit:
            return exit.code, output.getvalue(), errors.getvalue()
    return 0, output.getvalue(), errors.getvalue()


def command(site, *arguments):
    status, output, errors = attempt(site, *arguments)
    assert status == 0, errors
    return output


def mistake(site, *arguments):
    """Run a command that has to fail, and return its one line."""
    status, _, errors = attempt(site, *arguments)
    assert status != 0
    assert errors.startswith("error: "), errors
    assert errors.count("\n") == 1, errors
    return errors


class Fleet:
    """Records are stamped ten to a second from yesterday on, so the default cadences and holds pass."""

    def __init__(self, site, *flags):
        self.site, self.flags = site, flags
        self.clock_ms = int(time.time() - 86_400) * 1000
        self.sent, self.step_ms = 0, 100
        site.create(partitions=PARTITIONS)
        self.start()

    def start(self):
        self.workers = [self.site.worker(*self.flags) for _ in range(2)]
        for worker in self.workers:
            worker.wait_log("partitions assigned")
        self.wait_status(scorers=2, trainers=2)

    def stop(self):
        standby_first = sorted(self.workers, key=lambda worker: worker.metric("trainer_owner"))
        assert [worker.stop() for worker in standby_first] == [0, 0]

    def restart(self):
        self.stop()
        self.start()

    def run(self, *arguments):
        return command(self.site, *arguments)

    def rows(self, *arguments):
        return [json.loads(line) for line in self.run(*arguments, "--json").splitlines()]

    def status(self):
        return self.rows("status")[0]

    def wait_status(self, condition=lambda status: True, **facts):
        seen = {}

        def reached():
            seen.update(self.status())
            return facts.items() <= seen.items() and condition(seen)

        wait_until(reached, ("a status", facts, "but saw", seen))
        return seen

    def send(self, events):
        """Spread events evenly over the partitions, and return their places."""
        futures = []
        for event in events:
            self.sent, self.clock_ms = self.sent + 1, self.clock_ms + self.step_ms
            futures.append(
                self.site.producer.send(
                    self.site.input,
                    json.dumps(event).encode(),
                    partition=self.sent % PARTITIONS,
                    timestamp_ms=self.clock_ms,
                )
            )
        self.site.producer.flush()
        return [(place.partition, place.offset) for place in (future.get() for future in futures)]

    def send_normal(self, count, **shape):
        return self.send(baseline(count, seed=self.sent, **shape))

    def alerts_on(self, events):
        """Send events, and return the alerts that they raise."""
        places = set(self.send(events))
        self.site.wait_done()
        return [a for a in self.site.alerts() if (a["source"]["partition"], a["source"]["offset"]) in places]

    def wait_serving(self, version):
        for worker in self.workers:
            worker.wait_until(lambda w=worker: w.metric("model_version") == version, f"model {version}")
        # A scorer swaps between batches, so the one that it is waiting for still gets the old model.
        self.send_normal(PARTITIONS)
        self.site.wait_done()

    def settle(self, after=0):
        """Wait until no fit is running, and both workers serve a model later than ``after``."""
        status = self.wait_status(
            lambda s: (s["model_version"] or 0) > after and s["training"] != "fitting", lag=0
        )
        self.wait_serving(status["model_version"])
        return status["model_version"]

    def retrain(self):
        """Send just enough normal traffic for one more model."""
        before = self.status()["model_version"]
        self.send_normal(5200)

        def due():
            self.clock_ms += 300_000
            self.send_normal(5 * PARTITIONS)
            self.site.wait_done()
            return self.status()["model_version"] > before

        wait_until(due, "the next model")
        return self.settle(after=before)
