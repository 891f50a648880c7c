import os

import pytest
from hypothesis import settings

from deploy.kafka.local import LocalKafka, missing_tools

settings.register_profile("repeatable", derandomize=True, deadline=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def kafka():
    """Apache Kafka, shared by the whole run: name your own topics, and leave it running."""
    if reason := missing_tools():
        pytest.skip(reason)
    with LocalKafka() as broker:
        yield broker


def pytest_sessionfinish(session):
    if hasattr(session.config, "workerinput"):  # the parent of the parallel runs has all the results
        return
    # A skipped test would let CI pass with the broker untested.
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") == "true" and reporter.stats.get("skipped") and session.exitstatus == 0:
        reporter.write_line("\nCI=true allows no skipped test.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
