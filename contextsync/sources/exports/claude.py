"""Read one claude.ai conversation: a flat list that holds the messages of every branch."""

import re
from collections.abc import Callable, Iterator
from urllib.parse import quote

from msgspec.structs import replace

from contextsync.sources.exports.claude_artifacts import DocumentId, Documents, Version, without_inline_tags
from contextsync.sources.exports.web import (
    BadConversationError,
    Turn,
    WebProvider,
    assemble,
    branch_to,
    key_from_place,
    labelled,
    newest_leaf,
    paragraphs,
    source_list,
)
from contextsync.sources.model import MALFORMED_MESSAGE, Conversation, Tally, unknown
from contextsync.sources.values import JsonObject, dig, list_of, objects_in, text_of, time_of
from sync_protocol.records import ConversationKey, Header

MISSING_ARTIFACT = "An artifact could not be read from a frames ZIP. If the export has one, put it beside the chats"

_ROLES = {"human": "user", "assistant": "assistant"}
_NO_PARENT = "00000000-0000-4000-8000-000000000000"
_SPOKEN_BLOCKS = {"text", "voice_note"}
_IGNORED_BLOCKS = {"flag", "injected_prompt_block", "thinking", "token_budget", "tool_result", "tool_use"}
_NOTICE = (
    r"(?:This block is not supported on your current device yet"
    r"|Viewing artifacts created via the Analysis Tool web feature preview isn[’']t yet supported on mobile)\."
)
_UNSUPPORTED_NOTICE = re.compile(rf"```\n{_NOTICE}\n```\n*|{_NOTICE}")


def parse_conversation(
    raw: JsonObject, tally: Tally, artifact_text: Callable[[str], str] = lambda _: ""
) -> Conversation | None:
    """`artifact_text` fetches, by its id, an artifact that is kept outside the conversation."""
    entries = raw.get("chat_messages")
    if entries is None or entries == []:
        return None
    if not isinstance(entries, list):
        raise BadConversationError("malformed conversation")
    conversation_id = text_of(raw.get("uuid"))
    if not conversation_id:
        raise BadConversationError("conversation without an id")

    messages = _by_key(entries)
    documents = Documents(tally)
    branch = _visible_branch(messages, text_of(raw.get("current_leaf_message_uuid")))
    # Nothing ties a version to a message, so the active one is shown where the artifact was last touched.
    last_touched = {artifact: key for key in branch for artifact in _artifact_ids(messages[key])}
    artifacts = {artifact: artifact_text(artifact) for artifact in last_touched}
    incomplete = frozenset(key for key in branch if not all(map(artifacts.get, _artifact_ids(messages[key]))))
    turns, has_words = [], False
    for key in branch:
        message = messages[key]
        sender = text_of(dig(message, "sender"))
        if sender not in _ROLES:
            tally.skipped[unknown("role", sender) if sender else MALFORMED_MESSAGE] += 1
            continue
        shown = [(last_touched[name] == key and artifacts[name]) or "[artifact]" for name in _artifact_ids(message)]
        words = paragraphs([*_words(message, documents, tally), *shown])
        files = list(_files(message))
        has_words = has_words or bool(words) or any(body.strip() for _, body in files)
        sources = source_list(_cited(message), words)
        text = paragraphs([words, sources, *(labelled("attachment", name, body) for name, body in files)])
        turns.append(Turn(key, _ROLES[sender], text, _time(message)))
    # A blanked chat may keep its file names, and must not replace a stored copy that has its text.
    if not has_words:
        return None

    header = Header(
        title=text_of(raw.get("name")),
        model=text_of(raw.get("model")),
        url=f"https://claude.ai/chat/{quote(conversation_id, safe='')}",
        created_at=time_of(raw.get("created_at")),
        updated_at=time_of(raw.get("updated_at")),
    )
    conversation = assemble(ConversationKey(CLAUDE.name, conversation_id), header, turns)
    if conversation and incomplete:
        tally.warnings.append(MISSING_ARTIFACT)
        return replace(conversation, incomplete=incomplete)
    return conversation


CLAUDE = WebProvider("claude", "claude.ai", ("chat_messages",), parse_conversation)


def _time(message: object) -> int | None:
    return time_of(dig(message, "created_at"))


def _by_key(entries: list[object]) -> dict[str, object]:
    messages: dict[str, object] = {}
    for place, entry in enumerate(entries):
        key = text_of(dig(entry, "uuid"))
        if not key or key in messages:
            key = key_from_place(place, _time(entry))
        messages[key] = entry
    return messages


def _visible_branch(messages: JsonObject, current: str) -> list[str]:
    named = {key: text_of(dig(message, "parent_message_uuid")) for key, message in messages.items()}
    if not any(parent in messages for parent in named.values()):
        return list(messages)  # Older exports have no links.

    parents, previous = {}, ""
    for key, message in messages.items():
        parent = named[key]
        # Fall back on list order across a damaged message, or everything before it would be lost.
        lost_own_link = not isinstance(message, dict) or "parent_message_uuid" not in message
        parent_lost_id = parent and parent not in messages and not dig(messages.get(previous), "uuid")
        parents[key] = previous if lost_own_link or (parent_lost_id and parent != _NO_PARENT) else parent
        previous = key
    leaf = current if current in messages else newest_leaf(parents, lambda key: _time(messages[key]))
    return branch_to(leaf, parents)


def _words(message: object, documents: Documents, tally: Tally) -> Iterator[str]:
    """Yield a message's prose, and each document that it changed as it left it."""
    is_assistant = dig(message, "sender") == "assistant"
    # The flat `text` can have thinking run into the answer, so it only stands in for missing blocks.
    blocks = list_of(dig(message, "content")) or [{"type": "text", "text": dig(message, "text")}]
    pieces: dict[int | DocumentId, str | Version] = {}
    for place, block in enumerate(blocks):
        block_type = text_of(dig(block, "type"))
        if block_type in _SPOKEN_BLOCKS:
            text = dig(block, "text")
            if not isinstance(text, str | None):
                tally.skipped[MALFORMED_MESSAGE] += 1
            prose = _UNSUPPORTED_NOTICE.sub("", text_of(text))
            pieces[place] = without_inline_tags(prose) if is_assistant else prose
        elif block_type == "tool_use" and is_assistant and isinstance(block, dict):
            written = documents.apply(block)
            pieces[written.document if isinstance(written, Version) else place] = written
        elif block_type not in _IGNORED_BLOCKS:
            tally.skipped[unknown("content type", block_type)] += 1
    for piece in pieces.values():
        yield piece.text() if isinstance(piece, Version) else piece


def _artifact_ids(message: object) -> list[str]:
    results = (block for block in objects_in(dig(message, "content")) if block.get("type") == "tool_result")
    ids = (text_of(dig(block, "structured_content", "artifact_id")) for block in results if _is_artifact_tool(block))
    return list(dict.fromkeys(filter(None, ids)))


def _is_artifact_tool(result: JsonObject) -> bool:
    """A connector's result may have a field of the same name."""
    return result.get("name") in ("Artifact", "", None)


def _cited(message: object) -> Iterator[tuple[str, str]]:
    for block in objects_in(dig(message, "content")):
        for citation in objects_in(block.get("citations")):
            yield text_of(dig(citation, "details", "url") or citation.get("url")), text_of(citation.get("title"))


def _files(message: object) -> Iterator[tuple[str, str]]:
    """Yield the name and the extracted text of each upload. Binary ones have only a name."""
    named = set()
    for attachment in objects_in(dig(message, "attachments")):
        name = text_of(attachment.get("file_name"))
        named.add(name)
        yield name, text_of(attachment.get("extracted_content"))
    for file in objects_in(dig(message, "files")):
        if (name := text_of(file.get("file_name"))) not in named:
            yield name, ""
