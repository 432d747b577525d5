import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from review_server import Server

expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def browser():
    """Chromium, or the program in VIDTAG_TEST_BROWSER. firefox-esr 153 needs Playwright 1.58."""
    name = os.environ.get("VIDTAG_TEST_BROWSER", "chromium")
    if not (program := shutil.which(name)):
        pytest.skip(f"{name} is not installed")
    with sync_playwright() as playwright:
        if "firefox" in name:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=program)
        else:
            yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def new_page(browser):
    """Fails the test if a script throws, or if anything is fetched from beyond this machine."""
    problems, contexts = [], []

    def new_page(**options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1280, "height": 900}} | options))
        context, local = contexts[-1], ("file:", "data:", "blob:", "http://127.0.0.1:")
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("request", lambda sent: sent.url.startswith(local) or problems.append(sent.url))
        return context.new_page()

    yield new_page
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def review():
    """Starts `vidtag review` with the given arguments, and stops it after the test."""
    servers = []

    def review(*arguments, **options):
        servers.append(Server(*arguments, **options))
        return servers[-1]

    yield review
    for server in servers:
        server.stop()
