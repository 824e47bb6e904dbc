"""Work in each real agent on its own screen, and compare what it did with what is kept. Run with `pytest -m agents`."""

import json
import shutil
import time

import pytest

from contextsync.features.resume.launching import program_of
from support.agents import MockModel, merge_json
from support.screens import READY, Screen, editing, running, say, settle
from support.sessions import checkout
from support.stand_in import PICTURE

pytestmark = [pytest.mark.agents, pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")]
OPENING, REMOVED, PUSH = "tidy the shop", "    check_permissions(user)", "git push --force"
REWINDING = {
    "claude-code": ("/rewind", ["Up", "Enter", "Enter"]),
    "codex": ("", ["Escape", "Escape", "Enter"]),
    "gemini-cli": ("/rewind", ["Up", "Enter", "Enter"]),
    "opencode": ("/undo", []),
    "pi": ("/tree", ["Up", "Enter", "Enter"]),
}
ASKING = ("Do you want to proceed", "Would you like to run", "Allow execution", "Allow once")
COMPACTED = ("Compacted", "compacted", "ompress", "Compaction ·")
TASK = {"description": "look", "prompt": "look"}
DELEGATING = {
    "claude-code": [("Agent", TASK | {"subagent_type": "general-purpose"})],
    "codex": [
        ("collaboration.spawn_agent", {"task_name": "look", "message": "look", "fork_turns": "none"}),
        ("collaboration.wait_agent", {"timeout_ms": 10_000}),
    ],
    "gemini-cli": [("invoke_agent", {"agent_name": "generalist", "prompt": "look"})],
    "opencode": [("task", TASK | {"subagent_type": "general"})],
}


def ask_only_before_a_push(agent, home):
    if agent == "claude-code":
        allowed = ["Bash(echo:*)", "Bash(ls:*)", "Workflow"]
        merge_json(home / ".claude/settings.json", {"permissions": {"defaultMode": "acceptEdits", "allow": allowed}})
    elif agent == "codex":
        (home / ".codex/rules").mkdir()
        (home / ".codex/rules/default.rules").write_text('prefix_rule(pattern=["git", "push"], decision="prompt")')
    elif agent == "gemini-cli":
        (home / ".gemini/policies").mkdir()
        (home / ".gemini/policies/test.toml").write_text(
            '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 100\n[[rule]]\ntoolName = "run_shell_command"\n'
            'commandPrefix = "git push"\ndecision = "ask_user"\npriority = 200\n'
        )
    elif agent == "opencode":
        merge_json(
            home / ".config/opencode/opencode.json", {"permission": {"bash": {"*": "allow", "git push*": "ask"}}}
        )


def work_through(agent, screen, model, shop):
    calls = [running(agent, "echo one"), running(agent, "ls missing")]
    calls += [*editing(agent, shop / "a.py", REMOVED, "    pass"), *editing(agent, shop / "a.py", "nothing", "never")]
    say(screen, model, OPENING, calls)
    if agent != "pi":  # It never asks, and has no sub-agents.
        say(screen, model, "push it", [running(agent, PUSH)])
        screen.wait_for(*ASKING)
        screen.keys("Escape")
        model.sub_agent_script = [running(agent, "echo delegated")]
        say(screen, model, "get help", DELEGATING[agent])
    if agent == "claude-code":
        model.sub_agent_script = [running(agent, "echo workflow")]
        flow = "export const meta = {name: 'w', description: 'd'}\nreturn await agent('look')"
        say(screen, model, "use a workflow", [("Workflow", {"script": flow})])
    if agent in ("claude-code", "codex", "opencode"):
        screen.paste(str(shop / "sketch.png"))
        screen.wait_for("[Image")
        say(screen, model, "see")
    say(screen, model, "drop the table")


@pytest.mark.parametrize("agent", READY)
def test_what_the_agent_did_is_what_is_kept(agent, desktop):
    if not shutil.which(program := program_of(agent)):
        pytest.skip(f"needs {program} on PATH")
    shop = checkout(desktop.folder / "shop")
    (shop / "a.py").write_text(f"def f(user):\n{REMOVED}\n    return 1\n")
    (shop / "sketch.png").write_bytes(PICTURE)
    with MockModel() as model:
        environment, model.opening = settle(agent, model, desktop.folder, shop), OPENING
        ask_only_before_a_push(agent, desktop.folder)
        with Screen([program], environment, shop) as screen:
            screen.wait_for(READY[agent])
            time.sleep(2)
            work_through(agent, screen, model, shop)
            desktop.cli("import", "--yes")
            command, keys = REWINDING[agent]
            if command:
                screen.type(command)
            screen.keys("", *keys, "", "C-u")
            say(screen, model, "keep the table")
            say(screen, model, "/compress" if agent == "gemini-cli" else "/compact")
            screen.wait_for(*COMPACTED)
            say(screen, model, "carry on")
        model.shutdown()

    desktop.cli("import", "--yes")
    [chat] = desktop.conversations()
    page = desktop.show(chat.key, work=True)
    assert (shop / "a.py").read_text() == "def f(user):\n    pass\n    return 1\n"
    expected = [("command", "echo one", "succeeded"), ("command", "ls missing", "failed")]
    expected += [("edit", "a.py", "succeeded"), ("attempt", "a.py", "failed")]
    if agent != "pi":
        expected += [("command", PUSH, "refused"), ("command", "echo delegated", "succeeded")]
        assert "report" in {step.kind for step in page.work}
    if agent == "claude-code":
        expected.append(("command", "echo workflow", "succeeded"))
    assert [(s.kind, s.path or s.text, s.outcome) for s in page.work if s.outcome and s.kind != "path"] == expected
    assert [(step.removed, step.text) for step in page.work if step.kind == "edit"] == [(REMOVED, "    pass")]
    assert all(step.by_sub_agent for step in page.work if step.text in ("echo delegated", "echo workflow"))

    requests = [turn for turn in page.messages if turn.role == "user"]
    assert [turn.text for turn in requests[-2:]] == ["keep the table", "carry on"]
    assert requests[0].text == OPENING and "drop the table" not in desktop.handoff(chat.key)
    assert [hit.superseded for hit in desktop.search('"drop the table"').results] == [True]
    pictures = [desktop.asset(asset.asset_id).data for turn in requests for asset in turn.assets]
    assert pictures == ([] if agent in ("gemini-cli", "pi") else [PICTURE])
    assert json.loads(desktop.cli("sources", "--json").stdout)["sources"][0]["unfamiliar"] == []
