"""Why a record was skipped, in the words that every reader uses."""

import re

MALFORMED_MESSAGE = "malformed message"

_TYPE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.]{0,47}")


def unknown(what: str, name: object) -> str:
    """The name is shown only if it looks like an identifier."""
    return f"unknown {what} {name}" if isinstance(name, str) and _TYPE_NAME.fullmatch(name) else f"unknown {what}"
