"""claude.ai's projects and memories, each as a conversation. Nothing in an export links a chat to its project."""

import hashlib
import re
from collections.abc import Iterator
from urllib.parse import quote

from contextsync.sources.exports.companions import Companions
from contextsync.sources.exports.web import Turn, assemble, labelled
from contextsync.sources.json_files import parse_json
from contextsync.sources.model import Conversation, Tally
from contextsync.sources.values import JsonObject, dig, objects_in, text_of, time_of
from sync_protocol.records import ConversationKey, Header

NOT_A_CHAT = "holds"
"""The header detail that says "project" or "memory"."""
_FILE = re.compile(r"(?:^|/)(projects|memories)(?:/[^/]+)?\.json$")
_LARGEST_FILE = 1 << 30


def read(companions: Companions, tally: Tally) -> Iterator[Conversation]:
    entries: dict[str, list[JsonObject]] = {"projects": [], "memories": []}
    for kind, file in companions.matching(_FILE):
        document = parse_json(file.contents(_LARGEST_FILE))
        if document is None:
            tally.skipped[f"unreadable file of {kind}"] += 1
        entries[kind] += objects_in(document if isinstance(document, list) else [document])
    projects = {text_of(project.get("uuid")): project for project in entries["projects"]}
    found = [
        _project(name, project) for name, project in projects.items() if name and not project.get("is_starter_project")
    ]
    for memory in entries["memories"]:
        found += _memories(memory, {name: text_of(project.get("name")) for name, project in projects.items()})
    yield from filter(None, found)


def _project(uuid: str, project: JsonObject) -> Conversation | None:
    name, created, updated = text_of(project.get("name")), *map(time_of, map(project.get, ("created_at", "updated_at")))
    own = {"description": project.get("description"), "instructions": project.get("prompt_template")}
    turns = [
        Turn(part, "user", labelled(part, "", text), created) for part in own if (text := text_of(own[part])).strip()
    ]
    turns += [
        Turn(
            text_of(doc.get("uuid")),
            "user",
            labelled("document", text_of(doc.get("filename")), text),
            time_of(doc.get("created_at")),
        )
        for doc in objects_in(project.get("docs"))
        if (text := text_of(doc.get("content"))).strip()
    ]
    url = f"https://claude.ai/project/{quote(uuid, safe='')}"
    header = Header(name, name, url=url, created_at=created, updated_at=updated, details={NOT_A_CHAT: "project"})
    return assemble(ConversationKey("claude", uuid), header, turns)


def _memories(memory: JsonObject, projects: dict[str, str]) -> Iterator[Conversation | None]:
    """A model wrote these about the person, so they are labelled and are never the person's turns."""
    account = hashlib.sha256(text_of(memory.get("account_uuid")).encode()).hexdigest()[:8]
    by_project = dig(memory, "project_memories")
    notes = [("", "memory", text_of(memory.get("conversations_memory")))]
    notes += [
        (text_of(uuid), "memory", text_of(text))
        for uuid, text in (by_project.items() if isinstance(by_project, dict) else ())
    ]
    for file in objects_in(memory.get("memory_files")):
        path = text_of(file.get("path"))
        notes.append((path.split("/")[2] if path.startswith("/projects/") else "", path, text_of(file.get("content"))))
    for uuid in dict.fromkeys(owner for owner, _, _ in notes):
        turns = (
            Turn(
                hashlib.sha256(path.encode()).hexdigest()[:16],
                "assistant",
                labelled("memory", "" if path == "memory" else path, text),
                None,
            )
            for owner, path, text in notes
            if owner == uuid and text.strip()
        )
        name = projects.get(uuid, "")
        header = Header(f"Memory of {name}" if name else "Memory", name, details={NOT_A_CHAT: "memory"})
        yield assemble(ConversationKey("claude", f"memory-{uuid or account}"), header, turns)
