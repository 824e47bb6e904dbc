"""Have each real agent ask the MCP server from its own screen. Run with `pytest -m agents`."""

import shutil
import time
from datetime import UTC, datetime

import pytest

from contextsync.features.resume.launching import program_of
from support.agents import MockModel, merge_json
from support.screens import READY, Screen, from_javascript, say, settle
from support.sessions import Session, checkout
from support.waiting import eventually

pytestmark = [pytest.mark.agents, pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")]
PREFIXES = {"gemini-cli": "mcp_contextsync_", "opencode": "contextsync_"}
PROMPTS = {
    "claude-code": "/mcp__contextsync__propose_rules shop",
    "gemini-cli": "/propose_rules shop",
    "opencode": "/contextsync:propose_rules shop",
}


def calling(agent, tool, **arguments):
    name = PREFIXES.get(agent, "mcp__contextsync__") + tool
    return from_javascript(name, arguments) if agent == "codex" else (name, arguments)


def allow_our_tools(agent, home):
    if agent == "claude-code":
        permissions = {"defaultMode": "default", "allow": ["mcp__contextsync"]}
        merge_json(home / ".claude/settings.json", {"permissions": permissions})
    elif agent == "gemini-cli":
        (home / ".gemini/policies").mkdir()
        (home / ".gemini/policies/test.toml").write_text('[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 100')


@pytest.mark.parametrize("agent", READY)
def test_the_model_gets_other_words_the_open_work_and_the_corrections(agent, desktop):
    if not shutil.which(program := program_of(agent)):
        pytest.skip(f"needs {program} on PATH")
    shop = checkout(desktop.folder / "shop")
    earlier = Session(desktop.folder, "s1", shop, start=datetime.now(UTC)).ask("round the total")
    earlier.reply("Banker's rounding it is.").ask("No, don't use floats for money")
    earlier.call("TodoWrite", {"todos": [{"content": "park failed orders", "status": "pending"}]})
    desktop.imports.agents("claude-code", desktop.folder)
    with MockModel() as model:
        environment = settle(agent, model, desktop.folder, shop) | desktop.env
        desktop.cli("configure", agent)
        allow_our_tools(agent, desktop.folder)
        with Screen([program], environment, shop) as screen:
            screen.wait_for(READY[agent])
            time.sleep(2)
            search = calling(agent, "context_search", query="cents vanish", phrasings=["rounding", "half up"])
            # An agent takes a prompt before its servers have connected.
            eventually(lambda: "rounding it is" in say(screen, model, "what did we decide?", [search]), 90)
            digest = calling(agent, "context_digest", focus="open")
            assert "park failed orders" in say(screen, model, "what is unfinished?", [digest])
            if agent in PROMPTS:
                assert "refused or corrected" in say(screen, model, PROMPTS[agent])
        model.shutdown()
