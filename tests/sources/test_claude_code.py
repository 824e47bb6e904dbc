import json
import subprocess
import sys

import pytest

from contextsync import History, SourceError
from contextsync.importing import reader
from support.chats import append_turns, found, install_samples, stored_bytes, texts
from support.fakes import github_token
from support.systems import needs_posix


def test_a_grown_transcript_costs_only_its_new_lines(history, scratch_home, decoded):
    append_turns(scratch_home, "s1", *(f"turn {n}" for n in range(200)))
    history.imports.agents("claude-code")
    decoded.clear()

    assert (history.imports.refresh().unchanged, decoded) == (1, [])
    append_turns(scratch_home, "s1", "one more")
    assert history.imports.refresh().messages == 1
    assert len(decoded) < 5
    assert len(texts(history, "s1")) == 201


def test_a_deleted_or_shortened_transcript_stays_in_the_library(history, scratch_home):
    deleted, shortened = (append_turns(scratch_home, name, "one", "two") for name in ("s1", "s2"))
    history.imports.agents()
    deleted.unlink()
    shortened.write_text(shortened.read_text().splitlines()[0] + "\n")
    history.imports.refresh()
    assert texts(history, "s1") == texts(history, "s2") == ["one", "two"]


def test_a_bad_record_costs_only_itself_and_a_bad_file_is_named(history, scratch_home):
    path = append_turns(scratch_home, "s1", "before")
    path.write_text(path.read_text() + '{"type": "user", broken\n')
    append_turns(scratch_home, "s1", "after \ud83d \0")
    garbage = path.with_name("garbage.jsonl")
    garbage.write_bytes(b"\x89PNG\n\x00\x01\n")

    report = history.imports.agents()
    assert (report.skipped, texts(history, "s1")) == (1, ["before", "after \ufffd \ufffd"])
    assert "garbage.jsonl" in report.unreadable[0]
    with pytest.raises(SourceError, match=r"garbage\.jsonl"):
        history.imports.path(garbage, "claude-code")


def test_approval_covers_a_projects_future_transcripts_and_no_other(history, scratch_home):
    append_turns(scratch_home, "chosen", "a", project="shop")
    append_turns(scratch_home, "declined", "b", project="diary")
    history.imports.agents(choose=lambda offered: [project for project in offered if project.name == "shop"])
    for session, project in (("later", "shop"), ("later-declined", "diary"), ("unseen", "blog")):
        append_turns(scratch_home, session, "c", project=project)

    for _ in range(2):
        assert history.imports.refresh().waiting == ["claude-code: blog"]
    assert {c.conversation_id for c in history.conversations()} == {"chosen", "later"}

    history.imports.agents(all_future=True)
    append_turns(scratch_home, "newest", "d", project="garden")
    assert history.imports.refresh().added == 1
    assert history.stats().conversations == 6


def test_a_withdrawn_provider_stays_out_until_it_is_approved_again(history, scratch_home):
    append_turns(scratch_home, "s1", "a")
    history.imports.agents(all_future=True)
    history.removals.withdraw(provider="claude-code")
    append_turns(scratch_home, "s2", "b", project="blog")
    assert history.imports.refresh().added == 0

    assert history.imports.agents(all_future=True).added == 2
    append_turns(scratch_home, "s3", "c", project="garden")
    assert history.imports.refresh().added == 1


def test_a_loose_folder_of_transcripts_is_recognised(history, tmp_path):
    append_turns(tmp_path, "s1", "a").parent.rename(tmp_path / "copied")
    assert history.imports.path(tmp_path / "copied").added == 1


def test_a_repository_is_one_project_wherever_it_is_checked_out(history, scratch_home, tmp_path):
    for name, url in {"work": "git@github.com:acme/shop.git", "copy": "https://me:pw@github.com/acme/shop"}.items():
        subprocess.run(["git", "init", "-q", tmp_path / name], check=True)
        subprocess.run(["git", "-C", tmp_path / name, "remote", "add", "origin", url], check=True)
    append_turns(scratch_home, "s1", "cart", project=tmp_path / "work" / "src")
    history.imports.agents()
    append_turns(scratch_home, "s2", "cart total", project=tmp_path / "copy")
    history.imports.refresh()
    assert list(history.stats().projects) == ["github.com/acme/shop"]
    assert len(found(history, "cart", project="Shop")) == 2


def test_secrets_are_gone_before_anything_is_stored(history, scratch_home):
    token = github_token()
    command = [{"type": "tool_use", "name": "Bash", "input": {"command": f"gh auth {token}"}}]
    history.paths.home.mkdir()
    history.paths.settings.write_text("[redaction]\npatterns = ['ACME-\\d+']\n")
    append_turns(scratch_home, "s1", f"{token} ACME-4711 in /home/mkowalski/a", command, title=f"Key {token}")
    history.imports.agents()
    history.save(token, token, tags=[token])
    stored = stored_bytes(history).lower()
    for secret in (token[4:], "ACME-4711", "mkowalski", str(scratch_home)):
        assert secret.lower().encode() not in stored
    assert history.show("s1").title == "Key [REDACTED:github]"


@pytest.mark.parametrize("program", [None, pytest.param("false", marks=needs_posix)])
def test_reading_in_a_second_process_gives_the_same_library_even_if_that_dies(
    tmp_path, scratch_home, monkeypatch, program
):
    install_samples(scratch_home)
    plain, fast = History(home=tmp_path / "plain"), History(home=tmp_path / "fast")
    plain.imports.agents()
    monkeypatch.setattr("contextsync.importing.agent_import._WORTH_A_SECOND_PROCESS_BYTES", 0)
    if program:
        monkeypatch.setattr(sys, "executable", program)
    else:
        monkeypatch.setattr(reader._Reader, "read", None)
    fast.imports.agents()
    assert exported(fast) == exported(plain)


def exported(history):
    return [json.loads(line) for line in history.export(history.conversations())]
