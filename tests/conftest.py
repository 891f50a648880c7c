import os
import shutil
from contextlib import ExitStack, closing

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from deploy.kafka.local import LocalKafka, missing_tools
from tests.e2e.harness import Site

settings.register_profile("repeatable", derandomize=True, deadline=None)
settings.load_profile("repeatable")


# Without these, Chromium calls home at every start.
_CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_RAISE_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) => {
    throw new Error(`CSP violation: ${event.violatedDirective} refused ${event.blockedURI}`);
})"""


@pytest.fixture(scope="session")
def kafka():
    """Apache Kafka, shared by the whole run: name your own topics, and leave it running."""
    if reason := missing_tools():
        pytest.skip(reason)
    with LocalKafka() as broker:
        yield broker


@pytest.fixture
def new_site(tmp_path):
    """Makes detectors on any broker, and ends their workers after the test."""
    with ExitStack() as stack:
        yield lambda brokers, **client: stack.enter_context(closing(Site(brokers, tmp_path, **client)))


@pytest.fixture
def site(kafka, new_site):
    return new_site(kafka.brokers)


@pytest.fixture
def page():
    """A page that fails its test on any script error or CSP violation, in it or in a tab beside it."""
    path = shutil.which("chromium") or pytest.skip("there is no chromium on PATH")
    # Playwright holds the thread's event loop while it runs, so it must not outlast the test.
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_CHROMIUM_FLAGS)
        context, faults = browser.new_context(viewport={"width": 1400, "height": 1000}), []
        context.add_init_script(_RAISE_VIOLATIONS)
        context.on("weberror", lambda fault: faults.append(fault.error.stack or fault.error.message))
        yield context.new_page()
        browser.close()
    assert not faults, "\n".join(faults)


def pytest_sessionfinish(session):
    if hasattr(session.config, "workerinput"):  # the parent of the parallel runs has all the results
        return
    # A skipped test would let CI pass with the broker untested.
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") == "true" and reporter.stats.get("skipped") and session.exitstatus == 0:
        reporter.write_line("\nCI=true allows no skipped test.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
