"""Claude Code, which appends each session to `~/.claude/projects/<slug>/<session>.jsonl`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from contextsync.base.text import storable
from contextsync.sources import prompt_lists
from contextsync.sources.agent import Cursor
from contextsync.sources.agents.claude_code.records import DECODER, Record
from contextsync.sources.agents.claude_code.state import State, pack, unpack
from contextsync.sources.agents.claude_code.transcript import Reading
from contextsync.sources.jsonl import JsonLines, open_lines
from contextsync.sources.located import LocatedAgent
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.places import Home
from contextsync.sources.values import JsonObject, dig
from sync_protocol.records import ConversationKey


class ClaudeCode(LocatedAgent):
    name = "claude-code"
    product = "Claude Code"
    patterns = ("projects/*/*.jsonl", prompt_lists.NAME)
    previews_cheaply = True

    def places(self, home: Home) -> list[Path]:
        chosen = home.variable("CLAUDE_CONFIG_DIR")
        return [chosen] if chosen else [home.path / ".claude", home.config / "claude"]

    def resembles(self, record: JsonObject) -> bool:
        is_own_message = record.get("type") in ("user", "assistant") and dig(record, "message", "content") is not None
        return "leafUuid" in record or (is_own_message and not record.keys().isdisjoint({"uuid", "sessionId"}))

    def is_store(self, path: Path) -> bool:
        return not path.name.startswith("agent-") and path.parent.name != "subagents"

    def working_folders(self, store: Path) -> list[str]:
        if store.name == prompt_lists.NAME:
            return super().working_folders(store)
        with open_lines(store, DECODER) as lines:
            for _, _, record in lines.records():
                if folder := record.label("cwd"):
                    return [folder]
        return super().working_folders(store)

    def resume_command(self, conversation_id: str) -> list[str]:
        return ["claude", "--resume", conversation_id]

    def read(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        """Yield the whole header, with the messages that are new or changed since the cursor."""
        if store.name == prompt_lists.NAME:
            sessions = {path.stem for path in store.parent.glob(self.patterns[0])}
            yield from prompt_lists.read_prompts(self.name, store, sessions, cursor, tally)
            return
        with open_lines(store, DECODER) as lines:
            reading = _resume(lines, cursor.state)
            reading.read_on()
        tally.skipped.update(lines.skipped + reading.skipped)
        if not reading.state.turns:
            tally.empty += 1
            # Without a turn nothing is stored, so read from the start next time, to keep any activity.
            cursor.state = b""
            return
        cursor.state = pack(reading.state)
        key = ConversationKey(self.name, storable(store.stem))
        yield Conversation(key, reading.header(), tuple(reading.messages.values()), reading.folder)


def _resume(lines: JsonLines[Record], packed: bytes) -> Reading:
    state = unpack(packed)
    if state and lines.continues(state.bookmark):
        with suppress(LookupError):
            return Reading(lines, state)
    return Reading(lines, State())
