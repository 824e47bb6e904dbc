"""What an agent's hook runs. The agent waits for it, so it loads little, writes nothing to the library and never fails.

It reads the event as JSON, and may print some context to add. Slow work goes to a process of its own.
"""

from __future__ import annotations

import json
import os
import sys

_ENDS = ("Stop", "SessionEnd", "AfterAgent")
_PROMPTS = ("UserPromptSubmit", "BeforeAgent")
_AFTER_TOOLS = ("PostToolUseFailure", "PostToolUse", "AfterTool")


def main(profile_folder: str) -> None:
    try:
        event = json.loads(sys.stdin.buffer.read())
        if os.path.isfile(os.path.join(profile_folder, "library.db")) and (text := _answer(event, profile_folder)):
            print(
                json.dumps(
                    {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], "additionalContext": text}}
                ),
                flush=True,
            )
    except Exception:  # noqa: BLE001 - whatever is wrong, `contextsync doctor` will say it, and the agent goes on.
        return


def _answer(event: dict[str, object], profile_folder: str) -> str:
    name = event["hook_event_name"]
    if name in _ENDS:
        _start_worker(profile_folder)
        return ""
    from contextsync.hooks.briefing import Briefing

    briefing = Briefing(profile_folder, str(event.get("session_id")), str(event.get("cwd") or os.getcwd()))
    if name in _AFTER_TOOLS:
        return briefing.after_tool(event)
    if name in _PROMPTS:
        # Brief again at the first prompt, since the session's initial pull may have brought newer history.
        return briefing.where_left() if briefing.is_first("prompt") else ""
    if name != "SessionStart":
        return ""
    try:
        if event.get("source") in ("resume", "compact"):
            briefing.is_first("prompt")
            return ""
        # Our plug-ins fetch the brief at the first prompt instead.
        return "" if event.get("source") == "silent" else briefing.where_left()
    finally:
        _start_worker(profile_folder)


def _start_worker(profile_folder: str) -> None:
    command = [sys.executable, "-P", "-m", "contextsync.hooks.background", profile_folder]
    if sys.platform == "win32":
        import subprocess

        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, creationflags=flags
        )
    elif os.fork() == 0:  # Importing subprocess would take longer than all the rest.
        try:
            os.setsid()
            for stream in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), stream)
            os.closerange(3, 256)
            os.execv(command[0], command)
        finally:
            os._exit(0)
