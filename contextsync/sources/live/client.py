"""The three endpoints: the list, a conversation, and a file."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import quote

from contextsync.errors import SourceError
from contextsync.sources.json_files import parse_json
from contextsync.sources.live.responses import (
    CHALLENGED,
    USE_THE_EXPORT,
    is_challenge,
    is_expected_type,
    is_safe_download,
)
from contextsync.sources.live.transport import NoAnswerError, Reply, Transport, plain_get
from contextsync.sources.values import JsonObject, first_text, objects_in, text_of

PAGE_SIZE = 28
_MAX_JSON_BYTES = 64 << 20
_TRIES_WHEN_LIMITED = 3
_UNSTATED_WAIT_SECONDS = 30
_LONGEST_WAIT_SECONDS = 600


class RefusedError(SourceError):
    """One request failed, and others may not."""


class RateLimitError(SourceError):
    def __init__(self, seconds: float) -> None:
        super().__init__(
            f"ChatGPT is limiting requests. Run the command again in {max(round(seconds / 60), 1)} minutes or more. "
            f"For a first full load, use the export instead. {USE_THE_EXPORT}"
        )
        self.seconds = seconds


@dataclass
class Client:
    transport: Transport
    base: str
    pause: float
    timeout: float

    def pages(self, *, archived: bool) -> Iterator[list[JsonObject]]:
        """Newest first. A chat that is updated meanwhile shifts the pages, so one can be listed twice."""
        offset = 0
        seen: set[str] = set()
        while True:
            query = f"offset={offset}&limit={PAGE_SIZE}&order=updated&is_archived={str(archived).lower()}"
            reply = self._json(f"/backend-api/conversations?{query}", needs="items")
            items = objects_in(reply["items"])
            fresh = {name: item for item in items if (name := text_of(item.get("id"))) and name not in seen}
            seen.update(fresh)
            yield list(fresh.values())
            total, start = reply.get("total"), reply.get("offset")
            listed = (start if isinstance(start, int) else offset) + len(items)
            if not fresh or not (listed < total if isinstance(total, int) else len(items) >= PAGE_SIZE):
                return
            offset += PAGE_SIZE

    def conversation(self, conversation_id: str) -> JsonObject:
        path = f"/backend-api/conversation/{quote(conversation_id, safe='')}"
        return {**self._json(path, needs="mapping", tries=2), "conversation_id": conversation_id}

    def file(self, conversation_id: str, file_id: str, name: str, limit: int) -> bytes | None:
        """Return nothing for a file that is gone, too large, of the wrong type or at an unsafe address."""
        query = f"conversation_id={quote(conversation_id, safe='')}&inline=false"
        with suppress(RefusedError, NoAnswerError):
            about = self._json(f"/backend-api/files/download/{quote(file_id, safe='')}?{query}")
            url, size = text_of(about.get("download_url")), about.get("file_size_bytes")
            if about.get("status") == "error" or not is_safe_download(url, self.base):
                return None
            if isinstance(size, int) and size > limit:
                return None
            if url.startswith(f"{self.base}/"):
                reply = self._get(url.removeprefix(self.base), limit)
            else:
                reply = plain_get(url, {}, limit, self.timeout)
            declared = first_text(about, "mime_type", "content_type")
            return reply.body if reply.status == 200 and is_expected_type(reply, declared, name) else None
        return None

    def _json(self, path: str, *, needs: str = "", tries: int = 1) -> JsonObject:
        try:
            reply = self._get(path, _MAX_JSON_BYTES)
        except NoAnswerError as error:
            if error.timed_out and tries > 1:
                return self._json(path, needs=needs, tries=tries - 1)
            cause = "did not answer in time" if error.timed_out else "cannot be reached"
            raise SourceError(f"ChatGPT {cause}. Check your connection, and run the command again.") from None
        if reply.status in (401, 403):
            raise SourceError(f"Your ChatGPT sign-in has expired. {self.transport.renewal}")
        if not 200 <= reply.status < 300 or reply.body is None:
            cause = f"status {reply.status}" if reply.body is not None else "over 64 MiB"
            raise RefusedError(f"ChatGPT answered with {cause}. Run the command again later.")
        document = parse_json(reply.body)
        if not isinstance(document, dict):
            raise SourceError(f"ChatGPT answered with a web page, such as its sign-in. {self.transport.renewal}")
        if needs and document.get(needs) is None:
            raise SourceError(f"ChatGPT's format has changed: a reply lacks `{needs}`. {USE_THE_EXPORT}")
        return document

    def _get(self, path: str, limit: int) -> Reply:
        attempt = 0
        while True:
            time.sleep(self.pause)
            reply = self.transport.get(path, limit)
            if is_challenge(reply):
                raise SourceError(CHALLENGED)
            if reply.status != 429:
                return reply
            wait = _stated_wait(reply.headers.get("retry-after", ""))
            wait = _UNSTATED_WAIT_SECONDS * 2**attempt if wait is None else wait
            attempt += 1
            if attempt == _TRIES_WHEN_LIMITED or wait > _LONGEST_WAIT_SECONDS:
                raise RateLimitError(wait)
            time.sleep(wait)


def _stated_wait(header: str) -> float | None:
    if header.isdecimal():
        return int(header[:9])
    with suppress(ValueError, TypeError):
        return max((parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds(), 0)
    return None
