"""The contextsync command: parse, call the library, print."""

import io
import logging
import sys

from contextsync import ContextSyncError
from contextsync_cli import output
from contextsync_cli.app import build, with_bare_select

_INTERRUPTED = 130


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.getLogger("contextsync").addHandler(output.WarningHandler())
    arguments = with_bare_select(sys.argv[1:])
    try:
        build(arguments)(arguments, prog_name="contextsync")
    except ContextSyncError as error:
        output.fail(error, as_json="--json" in arguments)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
