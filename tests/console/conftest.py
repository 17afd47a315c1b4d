"""One browser and one daemon for these tests, and tabs that report what goes wrong in them."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import needed
from tests.support.daemon import PATIENCE_S, Daemon
from tests.support.postgres import NotInstalled

DESK = Path(__file__).with_name("desk.qi")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
    "--disable-gpu",
]

expect.set_options(timeout=PATIENCE_S * 1000)


# Not for the session: Playwright's event loop runs in this thread, and would bar other tests' own.
@pytest.fixture(scope="module")
def browser():
    with needed():
        if not (chromium := shutil.which("chromium")):
            raise NotInstalled("these tests need Chromium on PATH: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=FLAGS, chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("desk"), DESK) as serving:
        yield serving


@pytest.fixture
def client(daemon):
    with daemon.client() as made:
        yield made


@pytest.fixture(scope="module")
def shared_tab(browser, daemon):
    """A new tab costs a process, and most tests can do with a used one."""
    with browser.new_context() as context, daemon.client() as client:
        tab = context.new_page()
        tab.goto(client.console_link())
        tab.get_by_role("heading", name="Overview").wait_for()
        yield tab


@pytest.fixture
def page(shared_tab, daemon):
    """Signed in, at the overview."""
    with faultless(shared_tab):
        shared_tab.goto(f"{daemon.url}/#/")
        shared_tab.get_by_role("heading", name="Overview").wait_for()
        yield shared_tab


@pytest.fixture
def tab(browser):
    """Not signed in."""
    with browser.new_context() as context, faultless(made := context.new_page()):
        yield made


@contextmanager
def faultless(tab):
    """Fails if a script throws, or the content policy is broken."""
    faults = []
    tab.on("pageerror", lambda error: faults.append(error.stack))
    tab.on("console", lambda said: faults.append(said.text))
    yield
    assert [fault for fault in faults if not fault.startswith("Failed to load resource")] == []
