"""Read one ChatGPT conversation: a tree of nodes, of which the user saw one branch."""

from collections.abc import Iterator
from urllib.parse import quote

from contextsync.sources.exports.chatgpt_extras import IMAGE_PART, cited, files_of, labels
from contextsync.sources.exports.chatgpt_markup import without_markers, without_writing_fences
from contextsync.sources.exports.json_stream import decode
from contextsync.sources.exports.web import (
    BadConversationError,
    Turn,
    WebProvider,
    assemble,
    branch_to,
    labelled,
    newest_leaf,
    paragraphs,
    source_list,
)
from contextsync.sources.model import MALFORMED_MESSAGE, Conversation, Tally, unknown
from contextsync.sources.values import JsonObject, dig, list_of, objects_in, text_of, time_of
from sync_protocol.records import ConversationKey, Header

GUESSED_BRANCH = "ChatGPT did not record which branch was on screen, so the newest was taken"

_SPEAKERS = {"user", "assistant"}
_MACHINERY = {"system", "developer", "tool"}
_HIDING_FLAGS = ("is_visually_hidden_from_conversation", "is_user_system_message")
_CANVAS_WRITERS = {"canmore.create_textdoc", "canmore.update_textdoc"}
_SPOKEN_CONTENT = {"text", "multimodal_text"}
_IGNORED_CONTENT = {
    "citable_code_output",
    "code",
    "computer_output",
    "execution_output",
    "model_editable_context",
    "reasoning_recap",
    "sonic_webpage",
    "system_error",
    "tether_browsing_code",
    "tether_browsing_display",
    "tether_quote",
    "thoughts",
    "user_editable_context",
}
_MEDIA_PARTS = {IMAGE_PART, "audio_asset_pointer", "real_time_user_audio_video_asset_pointer"}


def parse_conversation(raw: JsonObject, tally: Tally) -> Conversation | None:
    nodes = raw.get("mapping")
    if nodes is None or nodes == {}:
        return None
    if not isinstance(nodes, dict):
        raise BadConversationError("malformed conversation")
    conversation_id = text_of(raw.get("conversation_id")) or text_of(raw.get("id"))
    if not conversation_id:
        raise BadConversationError("conversation without an id")

    branch = {key: nodes[key] for key in _visible_branch(nodes, raw.get("current_node"), tally)}
    header = Header(
        title=without_markers(text_of(raw.get("title"))),
        model=_latest_model(branch) or text_of(raw.get("default_model_slug")),
        url=f"https://chatgpt.com/c/{quote(conversation_id, safe='')}",
        created_at=time_of(raw.get("create_time")),
        updated_at=time_of(raw.get("update_time")),
        details=labels(raw, [dig(node, "message") for node in branch.values()]),
    )
    return assemble(ConversationKey(CHATGPT.name, conversation_id), header, _turns(branch, tally))


CHATGPT = WebProvider("chatgpt", "ChatGPT", ("mapping",), parse_conversation)


def _visible_branch(nodes: JsonObject, current: object, tally: Tally) -> list[str]:
    # Slim exports have no `children`; where they exist, they bridge a node that has lost its `parent`.
    adopters = {text_of(child): key for key, node in nodes.items() for child in list_of(dig(node, "children"))}
    parents = {key: text_of(dig(node, "parent")) or adopters.get(key, "") for key, node in nodes.items()}
    if not isinstance(current, str) or current not in nodes:
        current = newest_leaf(parents, lambda key: time_of(dig(nodes[key], "message", "create_time")))
        tally.warnings.append(GUESSED_BRANCH)
    return branch_to(current, parents)


def _latest_model(branch: JsonObject) -> str:
    models = (text_of(dig(branch[key], "message", "metadata", "model_slug")) for key in reversed(list(branch)))
    return next(filter(None, models), "")


def _turns(branch: JsonObject, tally: Tally) -> Iterator[Turn]:
    """A generated picture comes in a tool's message, and is shown with the words that follow it."""
    drawn: Turn | None = None
    for key, node in branch.items():
        message = dig(node, "message")
        if not isinstance(message, dict):
            tally.skipped.update([MALFORMED_MESSAGE] if message is not None or not isinstance(node, dict) else [])
            continue
        role = text_of(dig(message, "author", "role"))
        turn = Turn(text_of(key), role, _visible_text(message, role, tally), time_of(message.get("create_time")))
        if role != "user" and (report := _research_report(message)):
            turn = turn._replace(role="assistant", text=paragraphs([turn.text, report]))
        files = files_of(message)
        if not turn.text:
            if role == "tool" and files and not _is_hidden(message):
                drawn = Turn(
                    turn.key, "assistant", labelled("image", ""), turn.time, {**(drawn.files if drawn else {}), **files}
                )
            continue
        if drawn and turn.role == "user":
            yield drawn
        elif drawn:
            files = {**drawn.files, **files}
        drawn = None
        yield turn._replace(files=files)
    if drawn:
        yield drawn


def _is_hidden(message: JsonObject) -> bool:
    return any(dig(message, "metadata", flag) is True for flag in _HIDING_FLAGS)


def _visible_text(message: JsonObject, role: str, tally: Tally) -> str:
    if role in _MACHINERY or _is_hidden(message):
        return ""
    recipient = text_of(message.get("recipient")) or "all"
    content_type = text_of(dig(message, "content", "content_type"))
    if not role or not content_type:
        tally.skipped[MALFORMED_MESSAGE] += 1
    elif role not in _SPEAKERS:
        tally.skipped[unknown("role", role)] += 1
    elif role == "assistant" and recipient in _CANVAS_WRITERS:
        return _canvas_text(message, tally)
    elif recipient != "all" or content_type in _IGNORED_CONTENT:
        pass
    elif content_type in _SPOKEN_CONTENT:
        words = _words(message, tally)
        words = without_writing_fences(words) if role == "assistant" else words
        return paragraphs([words, source_list(cited(message), words) if words else "", *_files(message)])
    else:
        tally.skipped[unknown("content type", content_type)] += 1
    return ""


def _words(message: JsonObject, tally: Tally) -> str:
    parts = dig(message, "content", "parts")
    if not isinstance(parts, list | None):
        tally.skipped[MALFORMED_MESSAGE] += 1
    words = []
    for part in list_of(parts):
        part_type = text_of(dig(part, "content_type"))
        if isinstance(part, str):
            words.append(text_of(part))
        elif part_type in ("audio_transcription", "text"):
            words.append(text_of(dig(part, "text")))
        elif part is not None and part_type not in _MEDIA_PARTS:
            tally.skipped[unknown("content type", part_type)] += 1
    return without_markers(paragraphs(words), dig(message, "metadata", "content_references"))


def _files(message: JsonObject) -> Iterator[str]:
    """Name each upload once, although a picture is often both an attachment and a part."""
    attachments = objects_in(dig(message, "metadata", "attachments"))
    for attachment in attachments:
        yield labelled("attachment", without_markers(text_of(attachment.get("name"))))
    named = {text_of(attachment.get("id")) for attachment in attachments}
    for part in objects_in(dig(message, "content", "parts")):
        file_id = text_of(part.get("asset_pointer")).rpartition("://")[2]
        if part.get("content_type") == IMAGE_PART and file_id not in named:
            yield labelled("image", "")


def _canvas_text(message: JsonObject, tally: Tally) -> str:
    """Return what a canvas call wrote. Its patterns are never run: a model's regex can run for ever."""
    call = decode(text_of(dig(message, "content", "text")) or _string_parts(message))
    if not isinstance(call, dict):
        tally.skipped["malformed canvas"] += 1
        return ""
    if content := text_of(call.get("content")):
        return without_markers(labelled("canvas", text_of(call.get("name")), content))
    edits = paragraphs(text_of(update.get("replacement")) for update in objects_in(call.get("updates")))
    return without_markers(labelled("canvas edit", "", edits)) if edits else ""


def _research_report(message: JsonObject) -> str:
    """Deep Research delivers its report in the state of a widget, not as a message."""
    state = dig(message, "metadata", "chatgpt_sdk", "widget_state")
    report = dig(decode(state) if isinstance(state, str) else state, "report_message")
    return without_markers(_string_parts(report), dig(report, "metadata", "content_references"))


def _string_parts(message: object) -> str:
    return "".join(map(text_of, list_of(dig(message, "content", "parts"))))
