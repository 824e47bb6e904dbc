"""What people type outside their ordinary turns."""

import json

import pytest

from contextsync.plugin import Chat, Tally
from support.chats import START, append_turns, texts
from support.sessions import Session

TYPED = "leave the footer alone"
ENQUEUE, REMOVE, DEQUEUE, POP = (
    {"type": "queue-operation", "operation": name} for name in ("enqueue", "remove", "dequeue", "popAll")
)
ENQUEUE |= {"content": TYPED}
ATTACHED = {
    "type": "attachment",
    "uuid": "a",
    "attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": TYPED},
}
ROW = {"type": "user", "uuid": "u", "message": {"content": TYPED}}


@pytest.mark.parametrize("reads_each_row", [False, True])
@pytest.mark.parametrize(
    ("rows", "times"),
    [
        ([ENQUEUE, REMOVE], 1),
        ([ENQUEUE, REMOVE | {"content": TYPED}], 1),
        ([ENQUEUE, REMOVE, ATTACHED], 1),
        ([ENQUEUE, ATTACHED, REMOVE], 1),
        ([ENQUEUE, DEQUEUE, ROW], 1),
        ([ENQUEUE, POP], 0),
        ([ENQUEUE | {"content": "<agent-notification>done</agent-notification>"}, REMOVE], 0),
    ],
)
def test_what_was_typed_while_the_agent_worked_is_one_turn(history, scratch_home, rows, times, reads_each_row):
    session = Session(scratch_home, "s1").ask("start").reply("working")
    for row in rows:
        session.row(**row)
        if reads_each_row:
            history.imports.agents("claude-code")
    session.reply("done")
    history.imports.agents("claude-code")
    assert texts(history, "s1") == ["start", "working", *[TYPED] * times, "done"]


def test_reasons_and_answers_are_turns_but_output_that_quotes_one_is_not(history, scratch_home):
    refusal = "The user doesn't want to proceed. To tell you how to proceed, the user said:\nuse the staging bucket"
    session = Session(scratch_home, "s1").ask("start").call("Bash", {"command": "deploy"}, refusal, failed=True)
    session.call("AskUserQuestion", {}, toolUseResult={"answers": {"Which store?": "Postgres"}}).fail(
        "cat log", refusal
    )
    session.row(type="api-request-blob", message={"role": "user", "content": "start"})
    assert history.imports.agents("claude-code").skipped == 0
    assert texts(history, "s1") == ["start", "use the staging bucket", "> Which store?\n\nPostgres"]


@pytest.mark.parametrize(
    ("tool", "output", "typed"),
    [
        ("exit_plan_mode", "Plan rejected. User feedback: smaller steps", "smaller steps"),
        ("bash", "The user rejected permission to use this specific tool call with the following feedback: no", "no"),
        ("ask_user", '{"answers": {"0": "Postgres"}}', "> Which store?\n\nPostgres"),
        ("request_user_input", '{"answers": {"db": {"answers": ["Postgres"]}}}', "> Which store?\n\nPostgres"),
        ("ask_user", "User responded: Postgres", "> Which store?\n\nPostgres"),
    ],
)
def test_other_agents_results_hold_typed_text_too_and_later_keys_do_not_move(tool, output, typed):
    chat = Chat("any", "c")
    chat.say("user", "start")
    chat.act({"questions": [{"id": "db", "question": "Which store?"}]}, tool=tool, call="1")
    chat.outcome("1", output)
    chat.say("assistant", "done")
    [conversation] = chat.finish(Tally())
    assert [(m.key, m.text) for m in conversation.messages if m.text] == [
        ("#0@0", "start"),
        ("typed:1", typed),
        ("#1@0", "done"),
    ]


@pytest.mark.parametrize("cut", [12, 30, 47, 60])
def test_a_cut_record_does_not_cost_the_one_after_it(history, scratch_home, cut):
    path = append_turns(scratch_home, "s1", "before")
    path.write_text(
        path.read_text() + json.dumps({"type": "user", "message": {"role": "user", "content": "x" * 50}})[:cut]
    )
    append_turns(scratch_home, "s1", "after")
    assert (history.imports.agents("claude-code").skipped, texts(history, "s1")) == (1, ["before", "after"])


def test_the_preview_dates_a_project_by_its_last_turn(history, scratch_home):
    append_turns(scratch_home, "s1", "hello")
    offered = []
    history.imports.agents("claude-code", choose=lambda projects: offered.extend(projects) or [])
    assert [project.last_active for project in offered] == [START]


def test_a_queued_text_is_one_turn_when_an_import_falls_before_its_own_row(history, scratch_home):
    session = Session(scratch_home, "s1").ask("go").reply("going")
    session.row(type="queue-operation", operation="enqueue", content="wait").row(
        type="queue-operation", operation="remove"
    )
    history.imports.agents()
    session.ask("wait").reply("waiting").ask("wait")
    history.imports.agents()
    assert texts(history, "s1") == ["go", "going", "wait", "waiting", "wait"]
