"""Headless Chromium, as a fixture."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

# Without these, Chromium calls home at every start.
FLAGS = [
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


@pytest.fixture
def page():
    """A page that fails its test on any script error or CSP violation, in it or in a tab beside it."""
    path = shutil.which("chromium") or pytest.skip("there is no chromium on PATH")
    # Playwright holds the thread's event loop while it runs, so it must not outlast the test.
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        context, faults = browser.new_context(viewport={"width": 1400, "height": 1000}), []
        context.add_init_script(_RAISE_VIOLATIONS)
        context.on("weberror", lambda fault: faults.append(fault.error.stack or fault.error.message))
        yield context.new_page()
        browser.close()
    assert not faults, "\n".join(faults)
