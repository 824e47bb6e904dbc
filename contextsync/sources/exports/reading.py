"""Stream the conversations out of a ChatGPT or claude.ai export."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from contextsync.errors import SourceError
from contextsync.sources.exports.chatgpt import CHATGPT
from contextsync.sources.exports.claude import CLAUDE
from contextsync.sources.exports.containers import DOWNLOAD_AGAIN
from contextsync.sources.exports.errors import NotAnExportError
from contextsync.sources.exports.json_stream import UNREADABLE, BrokenJsonError, elements
from contextsync.sources.exports.search import ChatFile, chat_files
from contextsync.sources.exports.web import BadConversationError, WebProvider
from contextsync.sources.model import Conversation, Progress, Tally
from contextsync.sources.values import JsonObject, clean

PROVIDERS: Mapping[str, WebProvider] = {provider.name: provider for provider in (CHATGPT, CLAUDE)}
PRUNABLE = {CHATGPT.name, CLAUDE.name}

_ID_FIELDS = {"id", "conversation_id", "uuid"}
_SHELL_FIELDS = {"title", "name", "create_time", "created_at"}


def read_export(path: Path, provider: str | None, tally: Tally, progress: Progress) -> Iterator[Conversation]:
    """Yield each conversation that has a turn. With no provider, each is recognised by its content.

    SourceError can come after the last conversation, so keep none of them until the iteration has ended.
    """
    reading = _Reading(provider, tally)
    for file in chat_files(path, tally, progress):
        yield from reading.conversations_in(file)
    reading.conclude(clean(str(path)))


@dataclass
class _Reading:
    """Accounts for every entry of one export as read, empty or failed."""

    wanted: str | None
    tally: Tally
    read: int = 0
    recognised: int = 0
    shells: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    notices: Counter[str] = field(default_factory=Counter)
    other_provider: WebProvider | None = None

    def conversations_in(self, file: ChatFile) -> Iterator[Conversation]:
        try:
            for entry in elements(file.chunks, wrapper_key="conversations"):
                if conversation := self._account_for(entry):
                    yield conversation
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
                f"{label} is a {self.other_provider.product} export, not a {PROVIDERS[self.wanted].product} "
                f"one. Import it as '{self.other_provider.name}', or leave the provider out."
            )
        if not self.recognised and (self.shells or self.failures):
            raise NotAnExportError(
                f"{label} holds no recognisable ChatGPT or claude.ai conversation. "
                "Give the downloaded ZIP, its unpacked folder or its conversations.json."
            )
        if self.failures:
            reasons = ", ".join(f"{reason}: {count}" for reason, count in self.failures.most_common())
            raise SourceError(
                f"{label} holds no readable conversation ({reasons}). {DOWNLOAD_AGAIN} "
                "If that does not help, the format may have changed: upgrade contextsync."
            )

    def _account_for(self, entry: object) -> Conversation | None:
        try:
            conversation = self._parse(entry)
        except BadConversationError as error:
            self.failures[str(error)] += 1
            self.tally.skipped[str(error)] += 1
            return None
        if conversation:
            self.read += 1
        else:
            self.tally.empty += 1
        return conversation

    def _parse(self, entry: object) -> Conversation | None:
        if entry is UNREADABLE:
            raise BadConversationError("unreadable JSON")
        if not isinstance(entry, dict):
            raise BadConversationError("not a conversation")
        candidates = [provider for provider in PROVIDERS.values() if provider.messages_field in entry]
        for provider in candidates:
            if self.wanted in (None, provider.name):
                self.recognised += 1
                return self._parse_with(provider, entry)
        if candidates:
            self.other_provider = candidates[0]
            raise BadConversationError(f"{candidates[0].product} conversation")
        # A shell counts as empty, but proves nothing about the file: projects and share links look alike.
        if entry.keys() & _ID_FIELDS and entry.keys() & _SHELL_FIELDS:
            self.shells += 1
            return None
        raise BadConversationError("not a conversation")

    def _parse_with(self, provider: WebProvider, entry: JsonObject) -> Conversation | None:
        own = Tally()
        conversation = provider.parse(entry, own)
        self.tally.skipped.update(own.skipped)
        if conversation:
            self.notices.update(own.warnings)
        elif own.skipped:
            raise BadConversationError("conversation without a readable message")
        return conversation
