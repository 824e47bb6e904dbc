import sqlite3
from contextlib import closing

import pytest

from contextsync import ContextSyncError, History, NotFoundError, UsageError
from contextsync.library.fulltext import index_text
from contextsync.library.storage import schema
from contextsync.redaction import RULES_VERSION
from support.chats import append_turns, found, stored_bytes, texts
from support.systems import is_private


def test_the_library_is_private_and_profiles_are_apart(history):
    history.save("Home", "garden")
    assert is_private(history.paths.library)
    assert History("work").stats().conversations == 0
    with pytest.raises(UsageError):
        History("../elsewhere")


def test_a_search_does_not_wait_for_a_writer(history):
    history.save("Note", "findable")
    with closing(sqlite3.connect(history.paths.library)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        writer.execute("DELETE FROM messages")
        assert len(found(history, "findable")) == 1


def test_migrations_run_in_order_and_a_later_library_is_refused(history, monkeypatch):
    note = history.save("Note", "kept")
    with monkeypatch.context() as later_release:
        later_release.setattr(
            "contextsync.library.storage.database.MIGRATIONS", (*schema.MIGRATIONS, "CREATE TABLE novel (a)")
        )
        assert texts(history, note.conversation_id) == ["kept"]
    with pytest.raises(ContextSyncError, match="Upgrade contextsync"):
        history.stats()


@pytest.fixture
def newer_rules(monkeypatch):
    """Switch to a release whose rules also hide the word xyzzyplugh."""

    def upgrade():
        for module in ("library.profile", "library.upgrades.stored_text", "redaction.fields", "importing.storing"):
            monkeypatch.setattr(f"contextsync.{module}.RULES_VERSION", RULES_VERSION + 1)
        monkeypatch.setattr(
            "contextsync.redaction.Redactor.redact", lambda _, text: text.replace("xyzzyplugh", "[REDACTED:new]")
        )

    return upgrade


def test_newer_rules_redact_stored_and_pulled_text_again(laptop, desktop, newer_rules):
    laptop.chat("s1", "say xyzzyplugh", "fine", title="xyzzyplugh")
    laptop.sync.push()
    newer_rules()
    desktop.sync.pull()
    for device in (laptop, desktop):
        assert (device.show("s1").title, texts(device, "s1")) == ("[REDACTED:new]", ["say [REDACTED:new]", "fine"])
        assert b"yzzyplug" not in stored_bytes(device)
    assert not laptop.sync.push().committed
    laptop.sync.compact()
    desktop.sync.pull()


def test_a_newer_tokeniser_rebuilds_the_index(history, monkeypatch):
    history.save("Note", "plain")
    monkeypatch.setattr("contextsync.library.fulltext.index_text.VERSION", index_text.VERSION + 1)
    monkeypatch.setattr("contextsync.library.fulltext.index_text.indexed_text", lambda text: f"{text} added")
    assert len(found(history, "added")) == 1


def test_read_pages_through_turns_and_notices_a_change(history, scratch_home):
    append_turns(scratch_home, "s1", *(f"turn{n}" for n in range(9)))
    history.imports.agents()
    page = history.read(history.search("turn4").results[0].citation, context=1)
    later = history.read(page.later, context=1, expect=page.version)
    assert [
        m.text for m in (*history.read(page.earlier, context=1).messages, *page.messages, *later.messages)
    ] == texts(history, "s1")
    assert not later.changed

    history.removals.forget_message(later.messages[0].record_id)
    assert history.read(page.later, expect=page.version).changed
    with pytest.raises(NotFoundError):
        history.read(later.messages[0].record_id)


@pytest.mark.parametrize("text", ["[redaction]\npattern = ['typo']", "[sync]\ntimeout = 'soon'", "not toml"])
def test_bad_settings_are_named_and_nothing_is_stored_without_them(history, text):
    history.paths.home.mkdir()
    history.paths.settings.write_text(text)
    with pytest.raises(ContextSyncError, match=r"settings\.toml is not valid"):
        history.save("Note", "text")
    assert history.stats().messages == 0
