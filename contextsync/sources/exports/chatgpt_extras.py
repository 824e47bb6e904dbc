"""What a ChatGPT conversation holds beside its words: sources, files, and its kind and state."""

import re
from collections.abc import Iterator, Sequence

from contextsync.sources.exports.chatgpt_markup import without_markers
from contextsync.sources.values import JsonObject, dig, first_text, list_of, objects_in, text_of

IMAGE_PART = "image_asset_pointer"

_FILE_ID = re.compile(r"[A-Za-z0-9._-]{1,512}")
_WORK_MODEL = re.compile(r"(?:.*[-_.])?wm")
_WORK_METADATA = {"codex_collab_agent_tool_call", "codex_sub_agent_activity", "working_turn_id", "writing_blocks"}
_STATUS_WORDS = {
    "failed": ("failed", "error", "cancelled", "canceled"),
    "completed": ("complete", "finished", "succeeded", "success"),
    "in_progress": ("running", "in_progress", "pending", "queued", "started", "streaming"),
}


def cited(message: JsonObject) -> Iterator[tuple[str, str]]:
    """Yield the address and title of each source."""
    metadata = message.get("metadata")
    entries = [*objects_in(dig(metadata, "citations")), *objects_in(dig(metadata, "_cite_metadata", "metadata_list"))]
    for reference in objects_in(dig(metadata, "content_references")):
        listed = [item for field in ("items", "sources", "fallback_items") for item in objects_in(reference.get(field))]
        listed += [site for item in listed for site in objects_in(item.get("supporting_websites"))]
        entries += listed or [reference, *({"url": url} for url in list_of(reference.get("safe_urls")))]
    for entry in entries:
        source = entry["metadata"] if isinstance(entry.get("metadata"), dict) else entry
        yield text_of(dig(source, "url")), without_markers(text_of(dig(source, "title")))


def files_of(message: JsonObject) -> dict[str, str]:
    """Map each file's id to its name. A picture is often both an attachment and a part, and a part has no name."""
    parts = (part for part in objects_in(dig(message, "content", "parts")) if part.get("content_type") == IMAGE_PART)
    files = {
        first_text(file, "id", "file_id", "asset_pointer").rpartition("://")[2]: _plain_name(text_of(file.get("name")))
        for file in (*parts, *objects_in(dig(message, "metadata", "attachments")))
    }
    return {file_id: name for file_id, name in files.items() if _FILE_ID.fullmatch(file_id)}


def labels(raw: JsonObject, messages: Sequence[object]) -> dict[str, str]:
    gizmos = (text_of(raw.get(field)) for field in ("gizmo_id", "conversation_template_id"))
    found = {
        "project_id": next((gizmo for gizmo in gizmos if gizmo.startswith("g-p-")), ""),  # Others are custom GPTs.
        "experience": experience(raw, messages),
        "completion_status": _completion(raw, messages[-1] if messages else None),
    }
    return {name: label for name, label in found.items() if label}


def experience(raw: JsonObject, messages: Sequence[object] = ()) -> str:
    """Work is ChatGPT's mode for long tasks. The signs of it are only hints."""
    metadata = objects_in([dig(message, "metadata") for message in messages])
    if (
        raw.get("conversation_origin") == "tpp"
        or raw.get("is_automation_conversation") is True
        or _WORK_MODEL.fullmatch(text_of(raw.get("default_model_slug")))
        or any(not _WORK_METADATA.isdisjoint(fields) for fields in metadata)
    ):
        return "work"
    return "chat" if "conversation_origin" in raw else ""


def _completion(raw: JsonObject, current: object) -> str:
    is_complete = dig(current, "metadata", "is_complete")
    flagged = ("completed" if is_complete else "in_progress") if isinstance(is_complete, bool) else ""
    ended = "completed" if dig(current, "end_turn") is True else ""
    return _status(raw.get("async_status")) or flagged or _status(dig(current, "status")) or ended


def _status(value: object) -> str:
    text = text_of(value).lower()
    return next((status for status, words in _STATUS_WORDS.items() if any(word in text for word in words)), "")


def _plain_name(name: str) -> str:
    return "".join(filter(str.isprintable, re.split(r"[/\\]", without_markers(name))[-1]))[:300]
