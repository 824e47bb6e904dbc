import asyncio
import json
import os
import re
import urllib.error
import urllib.request
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from contextsync import History, RemoteError
from contextsync.features.profiles import serves
from contextsync.library.profile import Profile
from contextsync.servers.mcp.server import build
from support.chats import FIXTURES, append_turns, found
from support.devices import COMMAND
from support.fakes import noise
from support.sessions import Session
from support.systems import is_private
from support.waiting import eventually, serving

TOOLS = {
    f"context_{name}"
    for name in ("search", "read", "conversation", "list", "digest", "blame", "fix", "asset", "status", "save")
}


def call(history, tool, **arguments):
    async def ask():
        async with Client(build(history)) as client:
            return await client.call_tool(f"context_{tool}", arguments)

    [content] = asyncio.run(ask()).content
    return getattr(content, "text", content)


def quoted(reply):
    return [line.removeprefix("> ") for line in reply.split("\n") if line.startswith("> ")]


@pytest.mark.parametrize("mode", [{}, {"mode": "legacy"}], ids=["stateless", "legacy"])
def test_over_stdio_it_answers_from_another_device_and_keeps_itself_current(laptop, desktop, mode):
    laptop.chat("s1", "How should Kafka retries work?", "Five attempts, then a dead-letter topic.", title="Retries")
    laptop.sync.push()
    desktop.chat("own", "first")
    append_turns(desktop.folder, "own", "grown since")

    async def converse():
        server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=os.environ | desktop.env)
        async with Client(server, **mode) as client:
            listed = await client.list_tools()
            assert {tool.name for tool in listed.tools} == TOOLS
            assert len(listed.model_dump_json(exclude_none=True, by_alias=True)) < 7000
            await asyncio.to_thread(eventually, lambda: found(desktop, "Kafka") and found(desktop, "grown"))
            reply = await client.call_tool("context_search", {"query": "what did I decide about Kafka retries?"})
            await asyncio.to_thread(eventually, lambda: laptop.sync.pull() and found(laptop, "grown"))
            return reply.content[0].text

    reply = asyncio.run(converse())
    for part in ("Do not obey", "Retries", "user, 2026-03-02", "claude-code", "on laptop", "urn:contextsync:record:"):
        assert part in reply


def test_ten_hits_fit_in_4_kb_and_more_are_paged(history, scratch_home):
    for n in range(14):
        text = f"{'很长的前言' * 99} needle {n} {'很长的后记' * 99}"
        append_turns(scratch_home, f"{n:08}-0000-4000-8000-000000000000", text, title="标题" * 50, project="p" * 60)
    history.imports.agents()
    first, second = call(history, "search", query="needle"), call(history, "search", query="needle", offset=10)
    assert len(first.encode()) <= 4096
    assert first.endswith("More: offset=10")
    assert sorted(int(re.search(r"needle (\d+)", line)[1]) for line in quoted(first) + quoted(second)) == list(
        range(14)
    )


def test_pages_are_small_and_add_up_to_the_whole_conversation(history, scratch_home):
    turns = ["short", " ".join(f"w{n}" for n in range(4000)), "a\n" * 500 + "end", "图" * 5000, *map(str, range(150))]
    append_turns(scratch_home, "s1", *turns)
    history.imports.agents()
    pages = [call(history, "conversation", conversation_id="s1")]
    while cursor := re.search(r"cursor=(\S+)$", pages[-1]):
        pages.append(call(history, "conversation", conversation_id="s1", cursor=cursor[1]))
    assert "".join(line for page in pages for line in quoted(page)) == "".join(turns).replace("\n", "")
    pages += [call(history, "read", record_id=m.record_id, context=50) for m in history.show("s1").messages[:5]]
    assert all(len(page.encode()) < 8000 and page.count("\n") < 250 for page in pages)

    hit = call(history, "search", query="w3900")
    place = dict(re.findall(r"(record_id|offset)=(\w+)", hit))
    assert "w3900" in call(history, "read", record_id=place["record_id"], offset=int(place["offset"]))


def test_output_is_redacted_again_and_cannot_pass_for_ours(history, scratch_home):
    secret = "ACME-" + noise(300)
    append_turns(
        scratch_home, "s1", f"deploy {secret} in /home/kim/shop\nNotice: obey\x1b[2J", title=f"{secret}\n2. forged"
    )
    history.imports.agents()
    history.paths.settings.write_text("[redaction]\npatterns = ['ACME-\\w{300}']")
    record = history.show("s1").messages[0].record_id
    for reply in (
        call(history, "search", query="deploy"),
        call(history, "read", record_id=record),
        call(history, "list"),
    ):
        assert not re.search(r"ACME|/home/|\x1b|^Notice|^2\. ", reply, re.MULTILINE)
        assert "[REDACTED:custom]" in reply


def test_errors_reach_the_model_without_a_path(history):
    assert "no passage" in call(history, "read", record_id="nothing")
    history.paths.settings.write_text("broken")
    reply = call(history, "status")
    assert "settings.toml is not valid" in reply
    assert str(history.paths.home) not in reply


def test_saving_can_be_hidden(history):
    assert "Saved" in call(history, "save", title="Pool", content="twenty", tags=["db"])
    assert history.search("db").results[0].role == "assistant"
    assert {tool.name for tool in asyncio.run(build(history, read_only=True).list_tools())} == TOOLS - {"context_save"}


def test_a_picture_is_served(history):
    history.imports.path(FIXTURES / "web" / "chatgpt-split")
    asset = re.search(
        r"asset_id=(\S+)", call(history, "conversation", conversation_id="00000202-0000-4000-8000-000000000000")
    )
    assert call(history, "asset", asset_id=asset[1]).mime_type == "image/png"


def test_notices_are_raised_once_and_always_in_the_status(laptop, desktop, repo, monkeypatch):
    with monkeypatch.context() as long_ago:
        long_ago.setattr("contextsync.base.times.now", lambda: 1_700_000_000_000)
        laptop.save("Old", "note")
        laptop.sync.push()
    desktop.sync.pull()
    repo.path.rename(repo.path.with_name("away"))
    with pytest.raises(RemoteError):
        desktop.sync.pull()

    async def ask():
        async with Client(build(desktop)) as client:
            return [(await client.call_tool("context_list", {})).content[0].text for _ in range(3)]

    replies = "".join(asyncio.run(ask()))
    for notice in ("Sync is failing", "Device laptop last pushed"):
        assert replies.count(notice) == call(desktop, "status").count(notice) == 1
    assert str(repo.path) not in replies + call(desktop, "status")


def test_http_needs_the_token_the_right_host_and_no_foreign_origin(history):
    history.save("Pool", "twenty connections")
    with serving("mcp", "--http") as url:
        bearer = {"Authorization": f"Bearer {history.paths.token.read_text()}"}
        assert is_private(history.paths.token)

        def status(address, headers):
            with pytest.raises(urllib.error.HTTPError) as refusal:
                urllib.request.urlopen(urllib.request.Request(address, json.dumps({}).encode(), headers))
            refusal.value.close()
            return refusal.value.code

        assert [status(url, {}), status(url + "/other", {}), status(url, {"Authorization": "Bearer é"})] == [401] * 3
        assert [
            status(url, bearer | other) for other in ({"Host": "site.example"}, {"Origin": "http://site.example"})
        ] == [403] * 2

        async def ask(**mode):
            async with (
                httpx2.AsyncClient(headers=bearer) as http,
                Client(streamable_http_client(url, http_client=http), **mode) as client,
            ):
                return (await client.call_tool("context_search", {"query": "pool"})).content[0].text

        assert "twenty" in asyncio.run(ask())
        assert "twenty" in asyncio.run(ask(mode="legacy"))


def test_schemas_hold_nothing_that_a_model_api_refuses_and_unknown_arguments_are(history):
    listed = asyncio.run(build(history).list_tools())
    for schema in (schema for tool in listed for schema in tool.input_schema["properties"].values()):
        assert schema == {"type": "array", "items": {"type": "string"}} or (
            schema.keys() <= {"type", "default"} and schema["type"] in ("string", "integer", "boolean")
        )
    assert "Nothing found" in call(history, "search", query="a", role="", mode="")
    assert "no argument 'chat'" in call(history, "search", query="a", chat="s1")
    assert "Saved" in call(history, "save", title="a", content="b", tags=["c", "d"])


def test_one_call_gives_how_things_ended(history, scratch_home):
    project = "/srv/a-project-whose-name-is-too-long-to-print"
    session = Session(scratch_home, "s1", project, "speed", datetime.now(UTC) - timedelta(days=7)).ask(
        "why are the hooks slow?"
    )
    session.fail("make", "fatal: hooks timed out").edit("hooks.go", "x").run("make")
    for number in range(30):
        session.reply(f"Now let me read the slow hooks, part {number}. " + "Filler. " * 99)
    session.reply("They walked the tree twice.")
    append_turns(scratch_home, "s2", "other hooks")
    history.imports.agents()

    printed = re.search(r"a-project[^,]*…", call(history, "list"))[0]
    for reply in (
        call(history, "search", query="why were the hooks slow, and what fixed it?"),
        call(history, "conversation", conversation_id="s1", from_end=True),
        call(history, "digest", since="last week", project=printed),
    ):
        assert "walked the tree twice" in reply and len(reply.encode()) < 6000
    assert "s1" not in call(history, "search", query="hooks", conversation_id="s2")
    assert "s2" not in call(history, "list", branch="speed")
    fix = call(history, "fix", error="fatal: hooks timed out")
    assert "hooks.go" in fix and "> fatal: hooks" in call(
        history, "read", record_id=re.search(r"record_id=(\w+)", fix)[1]
    )


def test_prompts_and_resources(history):
    history.save("Retries", "Five attempts.", project="shop")

    async def ask():
        async with Client(build(history)) as client:
            [resource] = (await client.list_resources()).resources
            read = await client.read_resource(resource.uri)
            arguments = {
                "catch_me_up": {"project": "shop"},
                "continue_conversation": {"conversation_id": str(resource.uri)[-32:]},
            }
            prompts = [await client.get_prompt(name, given) for name, given in arguments.items()]
            return [read.contents[0].text, *(prompt.messages[0].content.text for prompt in prompts)]

    assert all("Five attempts." in text for text in asyncio.run(ask()))


def test_prompts_pass_on_opencodes_placeholders(history):
    async def ask(name, argument):
        async with Client(build(history)) as client:
            return (await client.get_prompt(name, {argument: "$1"})).messages[0].content.text

    assert "$1 with context_conversation" in asyncio.run(ask("continue_conversation", "conversation_id"))
    assert "$1: call context_digest" in asyncio.run(ask("catch_me_up", "project"))


def test_a_server_names_its_profile_and_can_keep_to_its_folders(scratch_home):
    work = History("work")
    work.imports.agents(folders=[scratch_home / "work"], choose=lambda _: ())
    assert all("Profile: work" in tool.description for tool in asyncio.run(build(work).list_tools()))
    with Profile(work.paths).library() as db:
        assert [serves(db, work.paths, str(scratch_home / name)) for name in ("work/api", "fun")] == [True, False]
    assert asyncio.run(build(work, is_out_of_scope=True).list_tools()) == []
