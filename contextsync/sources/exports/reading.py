"""Stream the conversations out of an export, and account for every entry."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

from contextsync.errors import SourceError
from contextsync.sources.exports import gemini
from contextsync.sources.exports.chatgpt import CHATGPT
from contextsync.sources.exports.claude import CLAUDE
from contextsync.sources.exports.containers import DOWNLOAD_AGAIN, File
from contextsync.sources.exports.errors import NotAnExportError
from contextsync.sources.exports.json_lines import JSON_LINES
from contextsync.sources.exports.json_stream import UNREADABLE, BrokenJsonError, LoneObject, elements
from contextsync.sources.exports.search import ChatFile, chat_files
from contextsync.sources.exports.web import BadConversationError, WebProvider, with_assets
from contextsync.sources.files import parse_json
from contextsync.sources.model import Conversation, Progress, Tally
from contextsync.sources.values import JsonObject, clean, dig, first_text, text_of
from sync_protocol.records import ConversationKey

_PARSERS = (CHATGPT, CLAUDE, JSON_LINES)
PROVIDERS = {parser.name: parser.product for parser in _PARSERS} | {gemini.NAME: gemini.PRODUCT}
PRUNABLE = {CHATGPT.name, CLAUDE.name}

_ID_FIELDS = ("conversation_id", "uuid", "id")
_SHELL_FIELDS = {"title", "name", "create_time", "created_at"}
_ACCOUNT_FILE_BYTES = 1 << 20


def read_export(path: Path, provider: str | None, tally: Tally, progress: Progress) -> Iterator[Conversation]:
    """Yield each conversation that has a turn. With no provider, each is recognised by its content.

    SourceError can come after the last conversation, so keep none of them until the iteration has ended.
    """
    reading = _Reading(provider, tally, gemini.Activity(tally))
    for file in chat_files(path, tally, progress):
        yield from reading.conversations_in(file)
    for conversation in reading.activity.conversations():
        reading.read += 1
        yield conversation
    reading.conclude(clean(str(path)))


@dataclass
class _Reading:
    wanted: str | None
    tally: Tally
    activity: gemini.Activity
    read: int = 0
    recognised: int = 0
    shells: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    notices: Counter[str] = field(default_factory=Counter)
    other_provider: str | None = None

    def conversations_in(self, file: ChatFile) -> Iterator[Conversation]:
        first = next(file.chunks, b"")
        chunks = chain([first], file.chunks)
        if b"outer-cell" in first.replace(b"\0", b"") and first.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \r\n").startswith(b"<"):
            self._read_page(chunks)
            return
        files = _by_file_id(file.neighbours)
        try:
            for entry in elements(chunks, "conversations", is_lines=file.name.endswith((".jsonl", ".ndjson"))):
                if conversation := self._account_for(entry):
                    self._note_account(conversation.key.provider, entry, file.neighbours)
                    yield with_assets(
                        conversation, lambda name: partial(_contents, files[name]) if name in files else None
                    )
        except BrokenJsonError as error:
            raise SourceError(
                f"{file.label} {error}. {DOWNLOAD_AGAIN} Then import the ZIP or its unpacked folder."
            ) from error

    def conclude(self, label: str) -> None:
        for notice, count in self.notices.items():
            self.tally.warnings.append(f"{notice} ({count} conversation{'s' if count > 1 else ''}).")
        if self.read:
            return
        if self.wanted and self.other_provider:
            raise SourceError(
                f"{label} is a {PROVIDERS[self.other_provider]} export, not a {PROVIDERS[self.wanted]} "
                f"one. Import it as '{self.other_provider}', or leave the provider out."
            )
        if self.tally.skipped[gemini.UNREADABLE_TIME]:
            raise SourceError(f"{label} has times that cannot be read. Export it again from Takeout, as JSON.")
        if not self.recognised and (self.shells or self.failures):
            raise NotAnExportError(
                f"{label} holds no recognisable conversation of {', '.join(PROVIDERS.values())}. "
                "Give the downloaded ZIP, its unpacked folder or its conversations.json."
            )
        if self.failures:
            reasons = ", ".join(f"{reason}: {count}" for reason, count in self.failures.most_common())
            raise SourceError(
                f"{label} holds no readable conversation ({reasons}). {DOWNLOAD_AGAIN} "
                "If that does not help, the format may have changed: upgrade contextsync."
            )

    def _read_page(self, chunks: Iterator[bytes]) -> None:
        if self.wanted not in (None, gemini.NAME):
            self.other_provider = gemini.NAME
        elif count := self.activity.add_page(chunks):
            self.recognised += count
        else:
            self.failures["another product's activity"] += 1

    def _account_for(self, entry: object) -> Conversation | None:
        self.tally.is_whole_account &= not isinstance(entry, LoneObject)
        if isinstance(entry, dict) and self.wanted in (None, gemini.NAME) and gemini.is_record(entry):
            self.recognised += 1
            self.activity.add_record(entry)
            return None
        try:
            if conversation := self._parse(entry):
                self.read += 1
                return conversation
            self.tally.empty += 1
        except BadConversationError as error:
            self.failures[str(error)] += 1
            self.tally.skipped[str(error)] += 1
        if name := first_text(entry, *_ID_FIELDS):
            self.tally.unread.update(ConversationKey(provider, name) for provider in PRUNABLE)
        else:
            self.tally.unidentified += 1
        return None

    def _parse(self, entry: object) -> Conversation | None:
        if entry is UNREADABLE:
            raise BadConversationError("unreadable JSON")
        if not isinstance(entry, dict):
            raise BadConversationError("not a conversation")
        candidates = [parser for parser in _PARSERS if all(name in entry for name in parser.fields)]
        for parser in candidates:
            if self.wanted in (None, parser.name):
                self.recognised += 1
                return self._parse_with(parser, entry)
        if candidates or gemini.is_record(entry):
            self.other_provider = candidates[0].name if candidates else gemini.NAME
            raise BadConversationError(f"{PROVIDERS[self.other_provider]} conversation")
        # A shell counts as empty, but proves nothing about the file: projects and share links look alike.
        if entry.keys() & _ID_FIELDS and entry.keys() & _SHELL_FIELDS:
            self.shells += 1
            return None
        raise BadConversationError("not a conversation")

    def _parse_with(self, parser: WebProvider, entry: JsonObject) -> Conversation | None:
        self.tally.is_whole_account &= parser.name in PRUNABLE
        own = Tally()
        conversation = parser.parse(entry, own)
        self.tally.skipped.update(own.skipped)
        if conversation:
            self.notices.update(own.warnings)
        elif own.skipped:
            raise BadConversationError("conversation without a readable message")
        return conversation

    def _note_account(self, provider: str, entry: object, neighbours: Sequence[File]) -> None:
        """These files also hold a mail address and a phone number, of which nothing is kept."""
        if provider in PRUNABLE and provider not in self.tally.accounts:
            account = text_of(dig(entry, "account", "uuid"))
            for file in neighbours:
                if not account and file.place.name == ("user.json" if provider == CHATGPT.name else "users.json"):
                    user = parse_json(_contents(file, _ACCOUNT_FILE_BYTES))
                    account = first_text(user[0] if user and isinstance(user, list) else user, "id", "uuid")
            self.tally.accounts[provider] = account and hashlib.sha256(f"{provider}\0{account}".encode()).hexdigest()


def _by_file_id(files: Sequence[File]) -> dict[str, File]:
    """A file's name is its id, followed by "-" or "." and anything."""
    found: dict[str, File] = {}
    for file in files:
        name = file.place.name
        if name.startswith(("file-", "file_")):
            found.setdefault(name[:5] + name[5:].replace(".", "-").partition("-")[0], file)
    return found


def _contents(file: File, limit: int) -> bytes | None:
    with suppress(SourceError):
        return file.head(limit) if file.size() <= limit else None
    return None
