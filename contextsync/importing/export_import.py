"""Import an export. It is read to its end before the first change, so a bad file changes nothing."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from contextsync.base import times
from contextsync.base.files import file_errors
from contextsync.base.kinds import SHARED_PAGE, USAGE
from contextsync.errors import SourceError
from contextsync.importing import storing
from contextsync.importing.redacting import Redacted, redacted
from contextsync.importing.reports import ConfirmPrune, ImportReport
from contextsync.importing.spool import spooling
from contextsync.library.changes import removal_records
from contextsync.library.changes.writer import Writer, writing
from contextsync.library.device import applied_patterns
from contextsync.library.lookup import queries
from contextsync.library.lookup.filters import Filters
from contextsync.library.storage import assets, state
from contextsync.library.storage.database import Library, transaction
from contextsync.library.storage.rows import find_conversation
from contextsync.redaction import Redactor, untrusted
from contextsync.redaction.fields import redacted_upload
from contextsync.redaction.repeats import Fingerprint
from contextsync.results import Progress
from contextsync.sources.exports import PRUNABLE, read_export
from contextsync.sources.exports.claude_projects import NOT_A_CHAT
from contextsync.sources.model import Conversation, Tally
from sync_protocol.errors import DamageError
from sync_protocol.records import TURN, Message, record_id


class _Asset(msgspec.Struct, array_like=True, tag=True):
    record_id: str
    id: str
    data: bytes


_SPOOLED: msgspec.msgpack.Decoder[Redacted | _Asset] = msgspec.msgpack.Decoder(Redacted | _Asset)


@dataclass
class ExportImport:
    db: Library
    redactor: Redactor
    max_asset_bytes: int
    report: ImportReport = field(default_factory=ImportReport)
    _tally: Tally = field(default_factory=Tally)
    _present: dict[str, set[str]] = field(default_factory=dict)
    _is_older: bool = False

    def run(self, path: Path, provider: str | None, progress: Progress, *, scratch: Path, switch_account: bool) -> None:
        with spooling(scratch, _SPOOLED) as spool:
            with file_errors(scratch):
                for conversation in read_export(path, provider, self._tally, progress):
                    for item in self._prepared(conversation):
                        spool.add(item)
            self._check_accounts(path, switch_account=switch_account)
            for _ in spool.stored(self.db, partial(self._write, spool.secrets.fingerprints)):
                pass
        storing.add_tally(self.report, self._tally)

    def prune(self, confirm: ConfirmPrune) -> None:
        if obstacle := self._obstacle_to_pruning():
            self.report.warnings.append(f"Nothing was pruned, because {obstacle}.")
            return
        device = state.read(self.db).device
        for provider in self._present.keys() & PRUNABLE:
            kept = self._present[provider] | {key.digest() for key in self._tally.unread}
            copies = removal_records.copies_of(self.db, [device], Filters(provider=provider))
            own = queries.describe(self.db, {copy.conversation for copy in copies})
            gone = {
                row: listed for row, listed in own.items() if listed.key not in kept and NOT_A_CHAT not in listed.labels
            }
            if gone and confirm(list(gone.values()), len(own)):
                with writing(self.db) as writer:
                    for copy in removal_records.copies_of(self.db, [device], Filters(conversations=tuple(gone))):
                        removal_records.drop(writer, copy)
                self.report.pruned += len(gone)

    def _obstacle_to_pruning(self) -> str:
        if self._tally.unidentified:
            return f"{self._tally.unidentified} of the export's entries could not be identified"
        if self._tally.partial:
            return "parts of the export are missing"
        if self._is_older:
            return "a newer export has been imported"
        if not self._present.keys() & PRUNABLE or not self._tally.is_whole_account:
            return "this file is not the export of a whole ChatGPT or claude.ai account"
        return ""

    def _prepared(self, conversation: Conversation) -> Iterator[Redacted | _Asset]:
        if conversation.key.qualifier == SHARED_PAGE:
            conversation = self._as_a_guests(conversation)
        digest = conversation.key.digest()
        self._present.setdefault(conversation.key.provider, set()).add(digest)
        yield redacted(completed(self.db, conversation), self.redactor, self._tally)
        for asset in conversation.assets:
            owner = record_id(digest, asset.message)
            if assets.size(self.db, owner, asset.id) is not None:
                continue
            if (data := asset.read(self.max_asset_bytes)) is None:
                self._tally.skipped["file too large or unreadable"] += 1
            else:
                yield _Asset(owner, asset.id, redacted_upload(data, self.redactor))

    def _as_a_guests(self, page: Conversation) -> Conversation:
        try:
            messages = tuple(untrusted.message_of(message, self.redactor, times.now()) for message in page.messages)
            header = untrusted.header_of(page.header, self.redactor, times.now())
        except DamageError as error:
            raise SourceError(f"The shared page was not imported, since {error}. Ask for the file again.") from error
        # It must not pass for a note, a memory file or one of the person's own web chats.
        key = page.key if untrusted.is_session(page.key) else replace(page.key, provider="page")
        return replace(page, key=key, header=header, messages=tuple(m for m in messages if m.kind != USAGE))

    def _check_accounts(self, path: Path, *, switch_account: bool) -> None:
        """A provider's entry is one hash, or several with spaces between: a team's export has many accounts."""
        known = state.pairs(self.db, "export_accounts")
        in_library = queries.counts_by(self.db, "provider")
        for provider, offered in self._tally.accounts.items():
            if offered.issubset(known.get(provider, "").split()):
                continue
            if provider in known and provider in in_library and not switch_account:
                raise SourceError(
                    f"{path} comes from another {provider} account than the last import, so nothing was changed. "
                    "Keep the accounts apart with --profile NAME, or add it here with --confirm-account-switch."
                )
            known[provider] = " ".join(sorted(offered))
        with transaction(self.db):
            state.set_pairs(self.db, "export_accounts", known)

    def _write(self, searched: Set[Fingerprint], writer: Writer, batch: list[Redacted | _Asset]) -> None:
        applied_patterns.keep_only(self.db, self.redactor.patterns)
        for item in batch:
            if isinstance(item, Redacted):
                self._is_older |= storing.store(writer, item, self.report, searched=searched).is_stale
            else:
                assets.save(self.db, item.record_id, item.id, item.data)


def completed(db: Library, conversation: Conversation) -> Conversation:
    has_gaps = conversation.is_excerpt or conversation.incomplete
    row = find_conversation(db, conversation.key.digest()) if has_gaps else None
    stored = [message for message in queries.everything_shown(db, row)[2] if message.kind == TURN] if row else []
    if not stored:
        return conversation
    if conversation.is_excerpt:
        return _joined(conversation, stored)
    texts = {message.key: message.text for message in stored if message.key in conversation.incomplete}
    messages = (replace(message, text=texts.get(message.key, message.text)) for message in conversation.messages)
    return replace(conversation, messages=tuple(messages))


def _joined(excerpt: Conversation, stored: Sequence[Message]) -> Conversation:
    """Put the turns of both in the order of their times. Where both have a turn, the later state wins."""
    is_older = excerpt.header.revision < max(message.time or 0 for message in stored)
    weakest_first = (*excerpt.messages, *stored) if is_older else (*stored, *excerpt.messages)
    turns = sorted({turn.key: turn for turn in weakest_first}.values(), key=lambda t: (t.time or 0, t.position))
    revision = max(excerpt.header.revision, turns[-1].time or 0)
    parents = [None, *(turn.key for turn in turns)]
    messages = (replace(turn, position=n, parent=parents[n], revision=revision) for n, turn in enumerate(turns))
    header = replace(
        excerpt.header, created_at=turns[0].time, updated_at=turns[-1].time, leaf=turns[-1].key, revision=revision
    )
    return replace(excerpt, header=header, messages=tuple(messages))
