"""Import what has changed in ChatGPT since the last time. Each chat commits alone, so a stop loses nothing."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial

from contextsync.base import times
from contextsync.base.files import make_private_folder
from contextsync.base.kinds import ASSET
from contextsync.errors import SourceError, UsageError
from contextsync.importing import storing
from contextsync.importing.redacting import redacted
from contextsync.importing.reports import ImportReport
from contextsync.library.changes.writer import writing
from contextsync.library.device import cursors
from contextsync.library.device.cursors import Seen
from contextsync.library.lookup import queries
from contextsync.library.profile import Profile
from contextsync.library.storage import assets, state
from contextsync.library.storage.database import Library, transaction
from contextsync.redaction.fields import redacted_upload
from contextsync.sources.exports.chatgpt import CHATGPT
from contextsync.sources.exports.chatgpt_extras import experience
from contextsync.sources.exports.web import BadConversationError, with_assets
from contextsync.sources.live.client import Client, RateLimitError, RefusedError
from contextsync.sources.live.transport import Direct, Transport, base_url
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import JsonObject, text_of, time_of
from sync_protocol.records import ConversationKey, record_id

NAME = "chatgpt-live"
RISK = (
    "This reads your conversations through ChatGPT's private interface, which can change or stop without notice. "
    "OpenAI's terms restrict automated extraction, so it may put your account at risk. The export has no such risk."
)

_MOST_REFUSALS_IN_A_ROW = 5
_MOST_ASSET_BYTES = 32 << 20


def run(profile: Profile, *, accept_risk: bool, transport: str | None, limit: int, sign_in: bool) -> ImportReport:
    settings = profile.settings().chatgpt_live
    with profile.library() as db:
        before = state.read(db)
        if not (before.live_accepted or accept_risk):
            raise UsageError(f"{RISK} To go ahead, pass --accept-risk.")
        if before.live_not_before > times.now():
            raise RateLimitError((before.live_not_before - times.now()) / 1000)
        _note(db, live_accepted=True, live_is_complete=False)
        base = base_url()
        with _transport(profile, transport or settings.transport, base, sign_in=sign_in) as opened:
            reading = _LiveImport(db, profile, Client(opened, base, settings.pause, settings.timeout))
            try:
                is_complete = reading.fetch_changed(limit, stops_early=before.live_is_complete)
            except SourceError as error:
                if isinstance(error, RateLimitError):
                    _note(db, live_not_before=times.now() + round(error.seconds * 1000))
                kept = reading.report.added + reading.report.updated
                raise SourceError(f"{error}{f' The {kept} chats read so far are kept.' if kept else ''}") from None
        _note(db, live_is_complete=is_complete)
    return reading.report


def _transport(profile: Profile, name: str, base: str, *, sign_in: bool) -> AbstractContextManager[Transport]:
    settings = profile.settings().chatgpt_live
    if name == "direct":
        return nullcontext(Direct(base, settings.timeout))
    if name != "browser":
        raise UsageError(f"{name!r} is not a transport. Choose browser or direct.")
    from contextsync.sources.live.browser import open_browser

    folder = profile.paths.folder / "browser"
    make_private_folder(folder)
    return open_browser(base, folder, settings.browser, settings.timeout, sign_in=sign_in)


@dataclass
class _LiveImport:
    db: Library
    profile: Profile
    client: Client
    report: ImportReport = field(default_factory=ImportReport)

    def fetch_changed(self, limit: int, *, stops_early: bool) -> bool:
        """Tell whether nothing was left for another run."""
        refusals = in_a_row = 0
        for count, item in enumerate(self._changed(stops_early=stops_early)):
            if count == limit:
                self.report.warnings.append(f"Stopped after {limit} chats. Run it again for more, or use the export.")
                return False
            try:
                self._store(item, self.client.conversation(text_of(item["id"])))
                in_a_row = 0
            except RefusedError:
                # A 404 does not prove that a chat was deleted, so nothing is ever removed.
                refusals, in_a_row = refusals + 1, in_a_row + 1
                if in_a_row == _MOST_REFUSALS_IN_A_ROW:
                    raise
                self.report.skipped += 1
                self.report.skipped_reasons["chat that ChatGPT would not serve"] += 1
        return not refusals

    def _changed(self, *, stops_early: bool) -> Iterator[JsonObject]:
        seen = cursors.stamps(self.db, NAME)
        for archived in (False, True):
            for page in self.client.pages(archived=archived):
                changed = [item for item in page if not self._is_current(item, seen)]
                self.report.unchanged += len(page) - len(changed)
                yield from changed
                if stops_early and not changed:
                    break

    def _is_current(self, item: JsonObject, seen: dict[str, Seen]) -> bool:
        digest, updated = _digest(item), time_of(item.get("update_time"))
        if updated is None or digest in seen:
            return updated is not None and seen[digest].stamp == str(updated)
        # An export, or another device, may have brought it already.
        held = queries.describe(self.db, queries.conversations_named(self.db, digest)).values()
        return any(found.updated and times.to_milliseconds(found.updated) >= updated for found in held)

    def _store(self, item: JsonObject, detail: JsonObject) -> None:
        tally, redactor = Tally(), self.profile.redactor()
        work = {"conversation_origin": "tpp"} if experience(item) == "work" else {}
        try:
            conversation = CHATGPT.parse({**item, **detail, **work}, tally)
        except BadConversationError as error:
            raise RefusedError(f"ChatGPT sent a {error}. Its format may have changed.") from None
        tally.empty += conversation is None
        if conversation:
            safe = redacted(conversation, redactor, tally)
            with writing(self.db) as writer:
                storing.store(writer, safe, self.report)
            for owner, asset_id, data in self._new_assets(conversation, tally):
                with transaction(self.db):
                    assets.save(self.db, owner, asset_id, redacted_upload(data, redactor))
        storing.add_tally(self.report, tally)
        seen = Seen(str(time_of(item.get("update_time"))), None)
        with transaction(self.db):
            cursors.save(self.db, _digest(item), NAME, seen, b"", [_digest(item)])

    def _new_assets(self, conversation: Conversation, tally: Tally) -> Iterator[tuple[str, str, bytes]]:
        limit = min(self.profile.settings().assets.max_mib << 20, _MOST_ASSET_BYTES)
        names = {detail: name for message in conversation.messages for detail, name in message.details.items()}
        listed = with_assets(
            conversation, lambda file: partial(self.client.file, conversation.key.id, file, names[ASSET + file])
        )
        if limit:
            for asset in listed.assets:
                owner = record_id(conversation.key.digest(), asset.message)
                if assets.size(self.db, owner, asset.id) is None and queries.find_record(self.db, owner):
                    if (data := asset.read(limit)) is None:
                        tally.skipped["file too large or unreadable"] += 1
                    else:
                        yield owner, asset.id, data


def _digest(item: JsonObject) -> str:
    return ConversationKey(CHATGPT.name, text_of(item["id"])).digest()


def _note(db: Library, **columns: int) -> None:
    with transaction(db):
        state.update(db, **columns)
