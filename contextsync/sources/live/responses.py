"""Judge what ChatGPT answered, and where it says a file can be fetched."""

import re
from urllib.parse import urlsplit

from contextsync.sources.live.transport import Reply

USE_THE_EXPORT = "Request an export under Settings > Data controls, and run `contextsync import` on it."
CHALLENGED = f"ChatGPT answered with a challenge, which contextsync does not try to pass. {USE_THE_EXPORT}"

_CHALLENGE_PAGE = re.compile(rb"just a moment|cf-chl|challenge-platform", re.IGNORECASE)
_PUBLIC_NAME = re.compile(r"(?:[a-z0-9-]+\.)+(?!(?:localhost|local|internal)\Z)[a-z][a-z0-9-]+")
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+")
_PICTURE = re.compile(r".*\.(?:png|jpe?g|gif|webp)|image", re.IGNORECASE)
_UNTYPED = "application/octet-stream"


def is_challenge(reply: Reply) -> bool:
    body = reply.body or b""
    is_page = "html" in reply.headers.get("content-type", "") or body.lstrip()[:1] == b"<"
    return reply.headers.get("cf-mitigated") == "challenge" or (is_page and _CHALLENGE_PAGE.search(body) is not None)


def is_safe_download(url: str, base: str) -> bool:
    """Off ChatGPT's own origin, only HTTPS to a public name. What the name resolves to is not checked."""
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname or "", parts.port
    except ValueError:
        return False
    if "@" in parts.netloc or "#" in url or "\\" in url or not (url.isascii() and url.isprintable()):
        return False
    return url.startswith(f"{base}/") or (parts.scheme == "https" and bool(_PUBLIC_NAME.fullmatch(host.rstrip("."))))


def is_expected_type(reply: Reply, declared: str, name: str) -> bool:
    """A sign-in page in place of a file must not be kept as one."""
    sent = reply.headers.get("content-type", _UNTYPED).partition(";")[0].strip().lower()
    kind = (declared.lower() or sent) if sent == _UNTYPED else sent
    if not _MEDIA_TYPE.fullmatch(kind) or kind in ("text/html", "application/xhtml+xml"):
        return False
    return kind.startswith("image/") or not (_PICTURE.fullmatch(name) or declared.startswith("image/"))
