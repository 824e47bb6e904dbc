"""Antigravity. Where a conversation has no transcript, only the agent's own reports are readable."""

from collections.abc import Iterator
from pathlib import Path

from contextsync.sources import resuming
from contextsync.sources.agent import Cursor
from contextsync.sources.chat import Chat, inside, without
from contextsync.sources.json_files import modified, read_text
from contextsync.sources.located import LocatedAgent, ancestor
from contextsync.sources.locations import Home
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import JsonObject, objects_in, text_of

_TRANSCRIPTS = (".system_generated/logs/transcript_full.jsonl", ".system_generated/logs/transcript.jsonl")
_REPORTS = ("task.md", "implementation_plan.md", "walkthrough.md")


class Antigravity(LocatedAgent):
    name = "antigravity"
    product = "Antigravity"
    patterns = tuple(f"brain/*/{file}" for file in (*_TRANSCRIPTS, *_REPORTS))

    def places(self, home: Home) -> list[Path]:
        return sorted(home.path.glob(".gemini/antigravity*"))

    def resembles(self, record: JsonObject) -> bool:
        return "step_index" in record

    def choose(self, found: list[Path]) -> list[Path]:
        order = [Path(file).name for file in (*_TRANSCRIPTS, *_REPORTS)]
        worst_first = sorted(found, key=lambda path: order.index(path.name), reverse=True)
        return sorted({_folder(path): path for path in worst_first}.values())

    def files(self, store: Path) -> list[Path]:
        return [store.with_name(report) for report in _REPORTS] if store.name in _REPORTS else [store]

    def notices(self) -> list[str]:
        sealed = {
            file.stem for root in self.roots() for file in root.glob("conversations/*") if file.suffix in (".pb", ".db")
        }
        count = len(sealed - {_folder(store).name for root in self.roots() for store in self.stores(root)})
        return [f"Antigravity has {count} conversations that are encrypted or in a closed format."] if count else []

    def conversations(self, store: Path, cursor: Cursor, tally: Tally) -> Iterator[Conversation]:
        chat = Chat(self.name, _folder(store).name)
        if store.name in _REPORTS:
            for report in filter(Path.exists, self.files(store)):
                chat.say("assistant", read_text(report), key=report.name, time=modified(report))
            return chat.finish(tally)
        for step in resuming.records(store, chat, cursor, tally):
            text, time = text_of(step.get("content")), step.get("created_at")
            if step.get("type") == "USER_INPUT":
                text = without(text, "ADDITIONAL_METADATA", "USER_SETTINGS_CHANGE")
                request = inside(text, "USER_REQUEST")
                chat.say("user", text if request is None else request, time=time)
            elif step.get("type") == "PLANNER_RESPONSE":
                chat.say("assistant", text, time=time)
                for call in objects_in(step.get("tool_calls")):
                    chat.act(call.get("args"), time=time)
        return chat.finish(tally)


def _folder(store: Path) -> Path:
    return ancestor(store, 3) if store.parent.name == "logs" else store.parent
