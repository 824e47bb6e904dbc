import os
import shlex
import shutil
from contextlib import contextmanager
from importlib.metadata import version

import pytest

from contextsync import SourceError
from contextsync.sources.live.browser import find_browser


def loopback_chromium(folder):
    """Return a launcher for the machine's browser in which no name resolves, or skip."""
    pytest.importorskip("playwright", reason="needs the extra contextsync[live]")
    try:
        program = find_browser()
    except SourceError:
        pytest.skip("needs Chromium or Chrome")
    if os.name != "posix":
        pytest.skip("needs a shell script to keep the browser off the network")
    launcher = folder / "browser"
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join([program, rules])} "$@"\n')
    launcher.chmod(0o755)
    return launcher


@contextmanager
def open_page(name, folder):
    """Firefox is the machine's own, driven over WebDriver BiDi, with DNS off."""
    sync_playwright = pytest.importorskip(
        "playwright.sync_api", reason="needs the extra contextsync[live]"
    ).sync_playwright
    if name == "chromium":
        options = {"executable_path": loopback_chromium(folder)}
    elif tuple(map(int, version("playwright").split(".")[:2])) >= (1, 65):
        pytest.skip("needs the Playwright of the extra contextsync[dev]")
    elif program := shutil.which("firefox") or shutil.which("firefox-esr"):
        offline = {"network.dns.disabled": True, "network.captive-portal-service.enabled": False}
        options = {"executable_path": program, "channel": "moz-firefox", "firefox_user_prefs": offline}
    else:
        pytest.skip("needs Firefox")
    with sync_playwright() as playwright, getattr(playwright, name).launch(**options) as browser:
        yield browser.new_page(color_scheme="null", reduced_motion="null", forced_colors="null", contrast="null")


def expect(subject):
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect(subject)
