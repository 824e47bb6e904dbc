"""A log that has grown costs only its new lines, and gives what reading it whole does."""

import pytest

from contextsync.sources import agents
from contextsync.sources.agent import Cursor
from contextsync.sources.model import Tally
from support.chats import append_turns, install_samples, texts
from support.logs import append, assert_same_line_by_line, deepseek_turn
from support.sessions import work

THREAD = "00000000-0000-4000-8000-000000000001"


@pytest.mark.parametrize(
    "provider", ["codex", "pi", "gemini-cli", "copilot", "qwen", "factory", "antigravity", "cursor", "grok", "reasonix"]
)
def test_a_sample_read_line_by_line_gives_what_it_does_at_once(scratch_home, provider):
    install_samples(scratch_home)
    next(scratch_home.glob(".gemini/tmp/my-shop/chats/*.json")).unlink()  # With it, the log would be read whole.
    stores = [store for root in agents.agent(provider).roots() for store in agents.agent(provider).stores(root)]
    logs = [store for store in stores if store.suffix == ".jsonl" and store.name != "history.jsonl"]
    assert [key for log in logs for key in assert_same_line_by_line(provider, log)]


def codex_turn(role, text):
    kind = "user_message" if role == "user" else "agent_message"
    return [{"type": "event_msg", "payload": {"type": kind, "message": text}}]


def grok_turn(role, text):
    kind = "user_message_chunk" if role == "user" else "agent_message_chunk"
    updates = ({"sessionUpdate": kind, "content": {"text": chunk}} for chunk in ("\n", text[:3], text[3:]))
    return [{"timestamp": 1.8e9 + n, "params": {"update": update}} for n, update in enumerate(updates)]


LOGS = {
    "accio": (
        ".accio/accounts/a/agents/b/sessions/s.messages.jsonl",
        lambda role, text: [{"role": role, "content": text}],
    ),
    "antigravity": (
        ".gemini/antigravity/brain/s/.system_generated/logs/transcript.jsonl",
        lambda role, text: [{"type": "USER_INPUT" if role == "user" else "PLANNER_RESPONSE", "content": text}],
    ),
    "codex": (f".codex/sessions/2026/03/02/rollout-{THREAD}.jsonl", codex_turn),
    "cursor": (
        ".cursor/projects/p/agent-transcripts/s/s.jsonl",
        lambda role, text: [{"role": role, "message": {"content": text}}],
    ),
    "deepseek": (".dsh/sessions/p/s/session.jsonl", deepseek_turn),
    "goose": (".local/share/goose/sessions/s.jsonl", lambda role, text: [{"role": role, "content": text}]),
    "hermes": (".hermes/sessions/s.jsonl", lambda role, text: [{"role": role, "content": text}]),
    "grok": (".grok/sessions/p/s/updates.jsonl", grok_turn),
    "reasonix": (".reasonix/sessions/s.jsonl", lambda role, text: [{"role": role, "content": text}]),
}


def talk(turn, numbers):
    return [record for n in numbers for record in turn(("user", "assistant")[n % 2], f"turn {n}")]


@pytest.mark.parametrize("provider", LOGS)
def test_one_more_turn_costs_only_a_few_lines(history, scratch_home, decoded, provider):
    name, turn = LOGS[provider]
    append(scratch_home / name, *talk(turn, range(6)))
    assert assert_same_line_by_line(provider, scratch_home / name)
    append(scratch_home / name, *talk(turn, range(6, 200)))
    history.imports.agents(provider)
    decoded.clear()
    append(scratch_home / name, *talk(turn, [200]))

    assert history.imports.refresh().messages == 1
    assert len(decoded) < 20
    [conversation] = history.conversations()
    assert texts(history, conversation.conversation_id) == [f"turn {n}" for n in range(201)]


def test_a_codex_thread_in_several_files_goes_on_in_whichever_grew(history, scratch_home, decoded):
    first, second = (scratch_home / f".codex/sessions/2026/03/0{day}/rollout-{day}-{THREAD}.jsonl" for day in (2, 3))
    meta = {"type": "session_meta", "payload": {"id": THREAD, "cwd": "/srv/shop"}}
    named = {"type": "event_msg", "payload": {"type": "thread_name_updated", "thread_name": "Sums"}}
    append(first, meta, named, *talk(codex_turn, range(100)))
    history.imports.agents()
    append(second, meta, *talk(codex_turn, range(100, 200)))
    history.imports.refresh()
    decoded.clear()
    append(second, *talk(codex_turn, [200]))

    assert history.imports.refresh().messages == 1
    assert len(decoded) < 25
    assert (history.show(THREAD).title, history.show(THREAD).project) == ("Sums", "shop")
    assert texts(history, THREAD) == [f"turn {n}" for n in range(201)]
    append(first, *codex_turn("user", "late"))
    history.imports.refresh()
    assert texts(history, THREAD)[99:102] == ["turn 99", "late", "turn 100"]
    assert history.show(THREAD).total == 202


@pytest.mark.parametrize("change", ["the first grows", "the second loses its start"])
def test_a_forgotten_turn_stays_out_when_a_file_of_its_thread_moves_it(history, scratch_home, change):
    first, second = (scratch_home / f".codex/sessions/2026/03/0{day}/rollout-{day}-{THREAD}.jsonl" for day in (2, 3))
    meta = {"type": "session_meta", "payload": {"id": THREAD, "cwd": "/srv/shop"}}
    append(first, meta, *talk(codex_turn, range(4)))
    append(second, meta, *talk(codex_turn, range(4, 8)))
    history.imports.agents()
    history.removals.forget_message(history.show(THREAD).messages[6].record_id)
    history.imports.refresh()
    if change == "the first grows":
        append(first, *codex_turn("assistant", "late"))
    else:
        second.unlink()
        append(second, meta, *talk(codex_turn, range(6, 8)))
    history.imports.refresh()

    assert [text for text in texts(history, THREAD) if text != "late"] == [f"turn {n}" for n in (0, 1, 2, 3, 4, 5, 7)]
    assert history.stats().messages == len(texts(history, THREAD))


def test_a_prompt_list_gives_only_the_sessions_without_a_transcript(history, scratch_home):
    def prompt(session, number):
        return {"sessionId": session, "display": f"say {number}", "timestamp": 1.8e12 + number, "project": "/srv/shop"}

    prompts = scratch_home / ".claude" / "history.jsonl"
    append_turns(scratch_home, "live", "say 0")
    unread = append_turns(scratch_home, "unread")
    append(prompts, prompt("gone", 1), prompt("unread", 2), *(prompt("live", n) for n in range(100)))
    history.imports.agents("claude-code")
    append(prompts, prompt("live", 100))
    assert history.imports.refresh().messages == 0
    assert texts(history, "live") == ["say 0"]

    append(prompts, prompt("gone", 101))
    history.imports.refresh()
    assert texts(history, "gone") == ["say 1", "say 101"]
    unread.unlink()
    append(prompts, prompt("live", 102))
    history.imports.refresh()
    assert texts(history, "unread") == ["say 2"]


def test_deepseek_replies_that_share_a_step_stay_apart(history, scratch_home):
    log = scratch_home / LOGS["deepseek"][0]
    for record in talk(lambda role, text: deepseek_turn(role, text, step=1), range(8)):
        append(log, record)
        history.imports.agents()
    assert texts(history, "s") == [f"turn {n}" for n in range(8)]


def test_a_forgotten_deepseek_reply_stays_out_when_it_is_completed_after_another_request(history, scratch_home):
    log = scratch_home / LOGS["deepseek"][0]
    chunk, completion = deepseek_turn("assistant", "turn 3")
    append(log, *talk(deepseek_turn, range(3)), chunk, *talk(deepseek_turn, [4]))
    history.imports.agents()
    history.removals.forget_message(history.show("s").messages[3].record_id)
    history.imports.refresh()
    append(log, completion)
    history.imports.refresh()
    assert texts(history, "s") == ["turn 0", "turn 1", "turn 2", "turn 4"]


@pytest.mark.parametrize("start", [b"\n", b"\xef\xbb\xbf\r\n", b'{"role": "us\n'])
def test_a_log_whose_first_line_is_no_record_goes_on(history, scratch_home, start):
    name, turn = LOGS["hermes"]
    append(log := scratch_home / name, *talk(turn, range(3)))
    log.write_bytes(start + log.read_bytes())
    history.imports.agents()
    append(log, *talk(turn, [3]))
    history.imports.refresh()
    assert texts(history, "s") == [f"turn {n}" for n in range(4)]


def read_on(provider, log, cursor):
    return [turn.text for piece in agents.agent(provider).read(log, cursor, Tally()) for turn in piece.messages]


def test_aider_gives_only_the_launches_that_changed(scratch_home):
    def launch(number, second):
        return f"# aider chat started at 2026-08-01 09:40:0{second}\n\n#### café {number}  \n\nanswer {number}\n\n"

    log, cursor = scratch_home / ".aider.chat.history.md", Cursor()
    log.write_text(launch(1, 0) + launch(2, 0) + launch(3, 1), encoding="utf-8-sig")
    assert assert_same_line_by_line("aider", log)
    read_on("aider", log, cursor)
    log.write_bytes(log.read_bytes() + b"#### more  \n")
    assert read_on("aider", log, cursor) == ["café 3", "answer 3", "more"]
    log.write_text(launch(4, 2) + launch(5, 3) * 4, encoding="utf-16-le")
    assert read_on("aider", log, cursor)[0] == "café 4"


@pytest.mark.parametrize(
    "text",
    [
        "one\ntwo\none\ntwo\none\n",
        "#1785574800\none\n#1785574800\ntwo\nthree\n#1785574801\nfour\n",
        ": 1785574800:0;one\n: 1785574809:0;two\n: 1785574800:0;slow\n: 1785574809:0;three\n: 1785574809:0;four\n",
    ],
)
def test_shell_history_read_line_by_line_gives_what_it_does_at_once(scratch_home, text):
    (log := scratch_home / ".bash_history").write_text(text, encoding="utf-8")
    assert assert_same_line_by_line("shell", log)


def test_shell_history_gives_only_new_commands_even_when_trimmed_and_repeated(scratch_home):
    log, cursor = scratch_home / ".bash_history", Cursor()
    log.write_bytes(b"cd\nls\nedit\nmake\ntest\n")
    read_on("shell", log, cursor)
    log.write_bytes(b"edit\nmake\ntest\npush\n")
    assert read_on("shell", log, cursor) == ["push"]
    log.write_bytes(log.read_bytes() + b"make\ntest\npush\n")
    assert read_on("shell", log, cursor) == ["make", "test", "push"]


def test_a_command_that_fails_after_later_replies_keeps_its_error(history, scratch_home):
    def item(**payload):
        return {"type": "response_item", "payload": {"call_id": "slow", **payload}}

    log = scratch_home / LOGS["codex"][0]
    append(log, *talk(codex_turn, [0, 1]), item(type="function_call", name="shell", arguments='{"command": "make"}'))
    append(log, *talk(codex_turn, [3, 5]))
    history.imports.agents()
    append(log, item(type="function_call_output", output="Exit code: 2\nOutput:\nno rule for target"))
    history.imports.refresh()
    assert work(history, THREAD) == [("command", "make"), ("error", "no rule for target")]
