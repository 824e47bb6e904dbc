"""Addresses, fit to be shown."""

import re

_CREDENTIALS = re.compile(r"(https?://)[^/\s]*@|(://[^/\s:@]*):[^/\s]*@", re.IGNORECASE)


def without_credentials(text: str) -> str:
    """Drop the credentials from any URL in a text. Over HTTP, even the user name may be a token."""
    return _CREDENTIALS.sub(lambda match: match[1] or f"{match[2]}@", text)
