"""Addresses, fit to be shown."""

import re
from pathlib import PurePath

_CREDENTIALS = re.compile(r"(https?://)[^/\s]*@|(://[^/\s:@]*):[^/\s]*@", re.IGNORECASE)


def without_credentials(text: str) -> str:
    """Drop the credentials from any URL in a text. Over HTTP, even the user name may be a token."""
    return _CREDENTIALS.sub(lambda match: match[1] or f"{match[2]}@", text)


def sqlite_uri(path: PurePath) -> str:
    """SQLite takes no host in a URI, so a share such as \\\\wsl.localhost goes into the path."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)
