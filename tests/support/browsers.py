import shlex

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
    launcher = folder / "browser"
    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join([program, rules])} "$@"\n')
    launcher.chmod(0o755)
    return launcher
