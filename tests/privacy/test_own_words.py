"""What our own commands and the agents' titles would otherwise say again."""

import pytest

from contextsync.redaction.own_commands import runs_contextsync, without_own_arguments
from support.chats import stored_bytes
from support.devices import sync
from support.five_agents import WRITERS, Script
from support.reference import commands
from support.sessions import Session, work

pytestmark = pytest.mark.remote("memory")

COMMANDS = [
    "contextsync list && false",
    "contextsync save --project payroll --content qwertzu",
    "cd /srv && uvx contextsync --profile work remove --matching qwertzu --yes",
    "echo qwertzu | ~/.local/bin/contextsync remove --matching -",
    "python -m contextsync search qwertzu | head",
    "bash -lc 'contextsync show qwertzu'",
]


@pytest.mark.parametrize("agent", WRITERS)
def test_our_commands_leave_neither_arguments_nor_output(history, scratch_home, agent):
    script = Script(agent, "/srv/shop").ask("go")
    for command in COMMANDS:
        script.run(command, "Error: the qwertzu plan", failed=True).run(command, "Error: the qwertzu plan")
    script.call("mcp__contextsync__context_search", {"query": "qwertzu"}, "no qwertzu", failed=True)
    script.run("pytest tests/contextsync", "Error: kept", failed=True).write(scratch_home)
    history.imports.agents()
    assert b"wertzu" not in stored_bytes(history)
    assert work(history, script.id)[-2:] == [("command", "pytest tests/contextsync"), ("error", "Error: kept")]


def test_every_command_is_known_as_ours():
    for name in {name.split()[0] for name, _ in commands()}:
        assert without_own_arguments(f"nice contextsync {name} x") == f"contextsync {name} (not kept)"
    assert not any(map(runs_contextsync, ["cd contextsync", "git log contextsync/sync", "pip install contextsync"]))


def test_forgetting_a_request_takes_the_title_made_from_it(laptop, desktop):
    for name, title in (("s1", "Plan leave for Qwertzu"), ("s2", "Quillrot next steps")):
        Session(laptop.folder, name).ask(f"what now for {name}").reply("ok").row(type="ai-title", aiTitle=title)
    laptop.imports.agents("claude-code", laptop.folder)
    sync(laptop, desktop)
    assert desktop.show("s1").title == "Plan leave for Qwertzu"
    desktop.cli("remove", "--message", desktop.show("s1").messages[0].record_id, "--yes")
    desktop.cli("remove", "--matching", "quillrot", "--yes")
    sync(desktop, laptop, laptop, desktop)
    stored = stored_bytes(laptop) + stored_bytes(desktop)
    assert b"wertzu" not in stored and b"uillrot" not in stored


def test_a_file_or_a_commit_message_that_mentions_us_is_kept(history, scratch_home):
    kept = ["cat >> README.md <<'E'\nRun contextsync sync daily.\nE", "git commit -F - <<E\nUse contextsync search\nE"]
    session = Session(scratch_home, "s1").ask("go")
    for command in (*kept, "bash <<E\ncontextsync search qwertzu\nE"):
        session.run(command)
    history.imports.agents()
    assert [step[-1] for step in work(history, "s1", "command")] == [*kept, "contextsync search (not kept)"]
