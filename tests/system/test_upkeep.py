"""The daemon, its services, the doctor, and carrying on elsewhere."""

import json
import os
import plistlib
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import pytest

from contextsync import History
from contextsync.install.autostart import service
from support.chats import append_turns, chatgpt_chat, found
from support.devices import cli, cli_json
from support.systems import needs_posix
from support.waiting import eventually


@pytest.fixture
def fake_program(tmp_path, monkeypatch):
    """Put a program on PATH that records its folder and arguments."""
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def install(name):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$PWD $*" >> "{tmp_path}/{name}.log"\n')
        (tmp_path / name).chmod(0o755)
        return (tmp_path / f"{name}.log").read_text

    return install


def test_the_daemon_imports_new_turns_and_the_inbox_and_syncs(laptop, desktop):
    laptop.chat("s1", "first")
    pid = cli_json("daemon", "start", env=laptop.env)["pid"]
    try:
        assert cli_json("daemon", "start", env=laptop.env)["pid"] == pid
        assert "already running" in laptop.cli("daemon", "run", expect=1).stderr
        eventually(lambda: desktop.sync.pull() and found(desktop, "first"))
        append_turns(laptop.folder, "s1", "second")
        append_turns(laptop.folder, "s2", "third")
        (laptop.paths.inbox / "export.json").write_text(json.dumps([chatgpt_chat("c", "dropped")]))
        eventually(lambda: laptop.stats().messages == 4)
        eventually((laptop.paths.inbox / "imported" / "export.json").exists)
    finally:
        laptop.cli("daemon", "stop")
    assert not cli_json("daemon", "status", env=laptop.env)["running"]


def test_each_systems_service_names_this_profile_and_home(tmp_path):
    paths = History("work", home=tmp_path / '100% "odd" & more').paths
    assert '100%% \\"odd\\" & more' in service(paths, "linux").content.decode()
    agent = plistlib.loads(service(paths, "darwin").content)
    assert agent["ProgramArguments"][-4:] == ["daemon", "run", "--profile", "work"]
    assert agent["EnvironmentVariables"]["CONTEXTSYNC_HOME"] == str(paths.home)
    assert "& more" in ElementTree.fromstring(service(paths, "win32").content).findtext(".//{*}Arguments")


@needs_posix
def test_the_service_is_installed_and_removed(history, fake_program):
    calls = [fake_program(name) for name in ("systemctl", "launchctl")]
    cli("daemon", "install")
    assert service(history.paths).path.exists()
    assert [c["name"] for c in cli_json("doctor", expect=1)["checks"] if c["status"] == "fault"] == ["service"]
    cli("daemon", "uninstall")
    assert not service(history.paths).path.exists()
    assert "contextsync" in calls[os.uname().sysname == "Darwin"]()


@needs_posix
def test_the_doctor_names_each_fault_with_a_remedy_and_mends_the_index(history):
    history.save("Pool", "twenty")
    assert cli_json("health")["ok"]
    with closing(sqlite3.connect(history.paths.library, isolation_level=None)) as db:
        db.execute("INSERT INTO turn_index (turn_index) VALUES ('delete-all')")
    history.paths.library.chmod(0o644)
    faults = {
        c["name"]: c["remedy"]
        for c in cli_json("doctor", expect=1, env={"PATH": ""})["checks"]
        if c["status"] == "fault"
    }
    assert faults.keys() == {"git", "index", "permissions"}
    assert all(faults.values())
    assert cli_json("doctor", "--fix")["ok"]
    assert found(history, "twenty")


@needs_posix
def test_resume_reopens_a_local_chat_in_its_folder_or_writes_it_anew(history, scratch_home, tmp_path, fake_program):
    calls = fake_program("claude")
    transcript = append_turns(scratch_home, "s1", "hello", project=tmp_path)
    history.imports.agents()
    cli("resume", "s1")
    assert calls() == f"{tmp_path} --resume s1\n"
    transcript.unlink()
    assert cli_json("resume", "s1", "--folder", tmp_path)["continues"] == "s1"


@needs_posix
def test_start_approves_the_current_project_and_launches_the_agent(
    history, scratch_home, tmp_path, fake_program, monkeypatch
):
    calls = fake_program("claude")
    append_turns(scratch_home, "here", "a", project=tmp_path)
    append_turns(scratch_home, "elsewhere", "b")
    monkeypatch.chdir(tmp_path)
    cli("start", "claude", "--model", "x")
    assert calls() == f"{tmp_path} --model x\n"
    assert [c.conversation_id for c in history.conversations()] == ["here"]


@pytest.mark.parametrize("budget", [200, 1000, 5000])
def test_a_brief_keeps_the_request_and_the_ending_within_its_budget(history, scratch_home, budget):
    append_turns(
        scratch_home,
        "s1",
        "The goal. " + "图" * 900,
        *["filler " * 200] * 60,
        "Long. " * 900 + "The outcome.",
        title="Plan",
    )
    history.imports.agents()
    brief = history.handoff("s1", budget=budget)
    assert len(brief.encode()) <= budget * 3
    assert all(part in brief for part in ("# Plan", "The goal.", "turns left out", "The outcome."))
