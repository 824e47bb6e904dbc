"""Turn the records of a Claude Code transcript into a chat."""

import re
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from contextsync.base.kinds import PATH, SUCCESS
from contextsync.base.projects import relative_path
from contextsync.redaction.secret_places import is_secret_file
from contextsync.sources import calls, task_list, tool_work
from contextsync.sources.agents.claude_code.lines import (
    SHELL_TOOLS,
    Answers,
    Attachment,
    Block,
    Body,
    CacheWrites,
    Record,
    Speech,
    Usage,
)
from contextsync.sources.agents.claude_code.queue import Queue
from contextsync.sources.agents.claude_code.typed_text import FROM_AN_AGENT, typed_text
from contextsync.sources.branching import Branching
from contextsync.sources.chat import Chat, inside, text_in
from contextsync.sources.model import unknown
from contextsync.sources.outcomes import OWN_FEEDBACK
from contextsync.sources.resuming import Log
from contextsync.sources.tool_work import Call
from contextsync.sources.values import dig, text_of, time_of
from sync_protocol.records import Message

_AGENT_TAG = re.compile(r"</?(?:teammate|agent|cross-session)-message\b[^>]*>")
_AGENT_NAME = re.compile(r"""<[\w-]+-message\b[^>]*?\b(?:teammate_id|from)=["']([^"']+)|<summary>Agent "([^"]+)""")
_EXIT_CODE = re.compile(r"exit code (\d+)\)?$")


class Transcript:
    def __init__(self, chat: Chat, log: Log[Record]) -> None:
        self._chat, self._log = chat, log
        self._queue, self._branching, self._tasks = Queue(chat), Branching(chat), task_list.TaskList(chat)
        self._labels: object = None
        """Those of the last record, which the next nearly always repeats."""
        self._typed_command = ""
        """The last that the person ran with `!`. Its output is in the next record."""
        self._titles: dict[object, str] = {}
        """By the type of the record that gave it."""
        self._summaries: list[tuple[str, str]] = []
        """The uuid of the last record that each one covers, and its text."""
        self._replies: dict[str, list[str]] = defaultdict(list)
        """The keys of the turns that belong to each API response."""

    def read(self, sub_agent_files: list[Path]) -> None:
        chat = self._chat
        for record in self._log:
            self._take(record)
            if self._log.is_replaying:  # A checkpoint is only made while the queue is empty.
                self._queue, self._tasks = Queue(chat), task_list.TaskList(chat)
        if self._queue.add_taken():
            # The transcript may yet repeat that text under another key. Only a whole reading can match the two.
            self._log.drop_checkpoint()
        for _, records in self._log.sub_agent_logs(sub_agent_files):
            for record in records:
                self._take_delegated(record)
        # A summary often describes another session. It is this one's only if its last record is here.
        summary = next((text for leaf, text in reversed(self._summaries) if chat.has_seen(leaf)), "")
        chat.title = self._titles.get("custom-title") or self._titles.get("ai-title") or summary

    def _take(self, record: Record) -> None:
        chat, uuid = self._chat, text_of(record.uuid)
        if uuid and not chat.is_new(uuid):
            return
        chat.now = record.timestamp or chat.now
        labels = record.cwd, record.git_branch, record.version, record.entrypoint
        if labels != self._labels:
            self._labels = labels
            self._take_labels(record)
        chat.lineage.begun = chat.lineage.begun or time_of(record.timestamp)
        request = record.request()
        if request or record.attachment:
            self._take_evidence(record, uuid, request)
        if uuid and record.is_sidechain is not True:
            self._follow(record, uuid, request)
        if delegated := record.delegated():
            self._labels = None  # The sub-agent may stand elsewhere.
            for typed in self._take_delegated(delegated):
                key = f"typed:{uuid or self._log.line_number}"
                chat.add_turn(key, "user", typed, time_of(record.timestamp), is_numbered=False)
        elif speech := record.speech():
            self._take_speech(speech, record, uuid)
        else:
            self._take_bookkeeping(record)

    def _follow(self, record: Record, uuid: str, request: str) -> None:
        """After a rewind the person may also go on with a slash command, or compact."""
        if record.logical_parent_uuid and (parent := record.compacted_at()):
            self._branching.follow(uuid, parent, is_request=True)
        else:
            is_own = request and not (record.is_meta or record.is_compact_summary)
            is_request = bool(is_own and (typed_text(request) or request.startswith("<command-")))
            self._branching.follow(uuid, record.parent_uuid, is_request=is_request)

    def _take_labels(self, record: Record) -> None:
        chat = self._chat
        chat.folder = chat.folder or text_of(record.cwd)
        if record.entrypoint and chat.is_headless is not False:  # A person may take over what a program began.
            chat.is_headless = text_of(record.entrypoint).startswith("sdk-")
        if record.is_sidechain is not True:
            chat.note_branch(record.git_branch, record.cwd)
        chat.coverage.version = text_of(record.version) or chat.coverage.version
        chat.stand_in(record.cwd)

    def _take_bookkeeping(self, record: Record) -> None:
        if record.type == "queue-operation":
            self._queue.take(record)
        elif record.type in ("custom-title", "ai-title"):
            if title := text_of(record.custom_title if record.type == "custom-title" else record.ai_title).strip():
                self._titles[record.type] = title
                self._log.keep(str(record.type))
        elif record.type == "summary":
            if summary := text_of(record.summary).strip():
                self._summaries.append((text_of(record.leaf_uuid), summary))
                self._log.keep(f"summary {len(self._summaries)}")
        elif not record.is_familiar():
            self._chat.coverage.note("record", record.type, self._log.whole_record)
        if record.has_unknown_speaker():
            self._chat.skipped[unknown("role", record.type)] += 1

    def _take_evidence(self, record: Record, uuid: str, request: str) -> None:
        chat = self._chat
        if isinstance(attached := record.attachment, Attachment):
            content = text_of(dig(attached.content, "file", "content"))
            chat.watch_file(text_of(attached.filename or attached.path), content)
        # A fork names no origin, and rewrites every folder. Its copies keep their ids and times.
        if request and uuid and not record.is_sidechain:
            chat.lineage.turns.add((uuid, time_of(record.timestamp) or 0))
        if "<ide_selection>" in request:
            chat.see_request(request)
        if "<bash-" in request:
            self._typed_command = inside(request, "bash-input") or self._typed_command
            chat.watch_shell(self._typed_command, inside(request, "bash-stdout") or "")

    def _take_speech(self, speech: Speech, record: Record, uuid: str) -> None:
        chat = self._chat
        if not speech.is_readable():
            chat.skip("message without content")
            return
        has_results = speech.role == "user" and not isinstance(speech.content, str)
        answered = self._take_results(record) if has_results else ()
        if has_results and speech.is_one_result() and not answered:  # A third of all lines.
            return
        time = time_of(record.timestamp)
        key, text = uuid or f"line-{self._log.line_number}-{time or 0}", speech.text(chat.skipped)
        if speech.role == "user":
            for place, typed in enumerate(answered):
                if typed.startswith(OWN_FEEDBACK):
                    chat.keep([tool_work.void(f"typed:{key}:{place}")])
                else:
                    chat.add_turn(f"typed:{key}:{place}", "user", typed, time, is_numbered=False)
            if not text and isinstance(speech.content, str):
                self._take_notification(key, time, text_of(speech.content))
            elif "-message" in text and FROM_AN_AGENT.match(text):
                report = tool_work.report(chat.origin(key, time), _AGENT_TAG.sub("", text).strip(), _sender_of(text))
                chat.keep([tool_work.void(key), report])
            elif not (text and self._queue.repeats(text, is_attachment=record.type == "attachment")):
                pictures = speech.pictures()
                if text or pictures:
                    chat.add_turn(key, "user", text, time, pictures=pictures)
            return
        self._queue.end_exchange()
        chat.model = speech.model or chat.model
        if text:
            self._take_reply(key, speech.reply_id, text, time)
        self._take_usage(record)
        for index, block in record.blocks("tool_use"):
            if block.name in ("Task", "Agent", "Workflow"):
                chat.delegate(time)
            self._begin_call(block, chat.origin(f"{key}#{index}", time))

    def _take_reply(self, key: str, reply_id: str, text: str, time: int | None) -> None:
        """A text that extends an earlier one of the same response is a streaming update to that turn."""
        chat = self._chat
        if reply_id and not chat.is_new(reply_id):
            chat.depend_on(reply_id)
            for turn in map(chat.messages.get, reversed(self._replies[reply_id])):
                if turn and text.startswith(turn.text):
                    if text != turn.text:
                        chat.keep([replace(turn, text=text, revision=max(turn.revision + 1, time or 0))])
                    return
        self._replies[reply_id].append(key)
        chat.add_turn(key, "assistant", text, time)

    def _take_notification(self, key: str, time: int | None, text: str) -> None:
        """A background sub-agent's report arrives as a user message, as does the end of a background command."""
        if not text.startswith("<task-notification>"):
            return
        if result := inside(text, "result"):
            self._chat.keep([tool_work.report(self._chat.origin(key, time), result, _sender_of(text))])
        elif code := _EXIT_CODE.search(inside(text, "summary") or ""):
            self._chat.outcome(inside(text, "tool-use-id"), f"Exit code {code[1]}")

    def _take_delegated(self, record: Record) -> list[str]:
        """A sub-agent's line may be both in the transcript and in its own log, so the key is the call's id."""
        chat = self._chat
        chat.now = record.timestamp or chat.now
        chat.stand_in(record.cwd)
        self._take_usage(record, delegated=True)
        for _, block in record.blocks("tool_use"):
            name, (_, subject) = text_of(block.id), block.activity() or ("", "")
            changes = calls.changes(text_of(block.name), block.input)
            if name and (block.name in SHELL_TOOLS or changes or is_secret_file(subject)):
                self._begin_call(block, chat.delegated_origin(f"agent:{name}", time_of(record.timestamp)))
            else:
                chat.watch_call(name, text_of(block.name), block.input)
        return self._take_results(record)

    def _take_usage(self, record: Record, *, delegated: bool = False) -> None:
        if isinstance(body := record.message, Body) and isinstance(usage := body.usage, Usage):
            writes = usage.cache_creation
            self._chat.use(
                body.id or record.uuid,
                body.model,
                usage.input_tokens,
                usage.output_tokens,
                usage.cache_read_input_tokens,
                usage.cache_creation_input_tokens,
                writes.ephemeral_1h_input_tokens if isinstance(writes, CacheWrites) else None,
                time=record.timestamp,
                delegated=delegated,
            )

    def _begin_call(self, block: Block, origin: Message) -> None:
        steps = []
        if activity := block.activity():
            kind, text = activity
            text = relative_path(text, text_of(self._chat.folder)) if kind == PATH else text
            steps.append(replace(origin, kind=kind, text=text))
        self._chat.begin_call(text_of(block.id), Call(origin, text_of(block.name), block.input, steps))

    def _take_results(self, record: Record) -> list[str]:
        """Return what the person typed into them."""
        answers = record.tool_use_result.answers if isinstance(record.tool_use_result, Answers) else None
        typed = []
        for _, block in record.blocks("tool_result"):
            name, failed = text_of(block.tool_use_id), block.is_error is True
            call = self._chat.open_call(name)
            if call and call.tool == "Read" and not (failed or call.has_secret_file):
                self._chat.drop_call(name)  # A quarter of all lines, and nothing more to keep.
                self._chat.keep([tool_work.with_outcome(step, SUCCESS) for step in call.activity])
                self._chat.sightings.add_text(text_of(block.content))
                continue
            output = text_of(block.content) or text_in(block.content)
            if text := self._chat.end_call(name, output, failed=failed, answers=answers):
                typed.append(text)
            elif call and call.tool in task_list.TOOLS:
                self._tasks.take(call, output, failed=failed)
        return typed


def _sender_of(text: str) -> str:
    return found[1] or found[2] if (found := _AGENT_NAME.search(text)) else ""
