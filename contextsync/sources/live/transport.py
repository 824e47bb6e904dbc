"""How requests reach ChatGPT. No error from here may hold a token or an address."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

import httpx2

from contextsync.base.http import client_for
from contextsync.errors import SourceError, UsageError

TOKEN_VARIABLE = "CONTEXTSYNC_CHATGPT_TOKEN"
_KEYCHAIN_ENTRY = ("contextsync", "chatgpt-token")


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    """With names in lower case."""
    body: bytes | None
    """Nothing if it was over the limit."""


class NoAnswerError(Exception):
    def __init__(self, *, timed_out: bool) -> None:
        self.timed_out = timed_out


class Transport(Protocol):
    renewal: str
    """What to do when the sign-in has expired."""

    def get(self, path: str, limit: int) -> Reply:
        """Ask ChatGPT's own origin, signed in. Redirects are never followed."""


class Direct:
    """Plain HTTP with a token that the user copied. ChatGPT may well challenge it."""

    renewal = f"Copy a new token from your browser into {TOKEN_VARIABLE}, or store it with --sign-in."

    def __init__(self, base: str, timeout: float) -> None:
        self._base, self._timeout = base, timeout
        self._token = stored_token()
        if not self._token:
            raise SourceError(f"The direct transport needs your ChatGPT access token. {self.renewal}")

    def get(self, path: str, limit: int) -> Reply:
        headers = {"Authorization": f"Bearer {self._token}", "Accept": "application/json"}
        return plain_get(self._base + path, headers, limit, self._timeout)


def base_url() -> str:
    """The token must go nowhere else, so the only other choice is a stand-in on this machine."""
    base = os.environ.get("CONTEXTSYNC_CHATGPT_URL", "").rstrip("/")
    parts = urlsplit(base)
    if base and (parts.scheme, parts.hostname, parts.path, parts.username) != ("http", "127.0.0.1", "", None):
        raise UsageError("CONTEXTSYNC_CHATGPT_URL may only be http://127.0.0.1:PORT. Unset it.")
    return base or "https://chatgpt.com"


def stored_token() -> str:
    token = os.environ.get(TOKEN_VARIABLE)
    if not token:
        import keyring

        with suppress(Exception):  # Each backend fails in its own way.
            token = keyring.get_password(*_KEYCHAIN_ENTRY)
    token = (token or "").strip().removeprefix("Bearer ")
    if not (token.isascii() and token.isprintable()):
        raise SourceError("The ChatGPT token holds characters that no token has. Copy it again, on one line.")
    return token


def store_token(token: str) -> None:
    import keyring

    try:
        keyring.set_password(*_KEYCHAIN_ENTRY, token)
    except Exception:  # noqa: BLE001 - each backend fails in its own way.
        raise SourceError(f"This machine has no usable keychain. Set {TOKEN_VARIABLE} instead.") from None


def plain_get(url: str, headers: dict[str, str], limit: int, timeout: float) -> Reply:
    try:
        with client_for(url, timeout) as client, client.stream("GET", url, headers=headers) as response:
            body = bytearray()
            for piece in response.iter_bytes():
                body += piece
                if len(body) > limit:
                    return Reply(response.status_code, response.headers, None)
            return Reply(response.status_code, response.headers, bytes(body))
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise NoAnswerError(timed_out=isinstance(error, httpx2.TimeoutException)) from None
