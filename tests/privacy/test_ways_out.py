"""Plant a marker by each way of touching a private place, in each agent's format, and look for it at every way out."""

import asyncio
import json
import re
import threading
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from mcp import Client
from mcp.server.mcpserver.exceptions import ToolError

from contextsync import History
from contextsync.hooks.briefing import Briefing
from contextsync.search.semantic import choice
from contextsync.servers.mcp.server import build
from contextsync.servers.mcp.tools import Tools
from support.devices import sync
from support.five_agents import WRITERS, Script
from support.sessions import checkout, commit

pytestmark = [pytest.mark.long, pytest.mark.remote("memory")]

# Each begins in ~/hobby/shop, and is given the path of ~/work/payroll.
WAYS = {
    "reads": lambda s, p: s.call("read", {"file_path": f"{p}/pay.csv"}),
    "greps": lambda s, p: s.call("Grep", {"pattern": "salary", "path": str(p)}),
    "grepsabove": lambda s, p: s.call("Grep", {"pattern": "x", "path": str(p.parents[1])}, "work/payroll/pay.csv:1:x"),
    "edits": lambda s, p: s.call("edit", {"path": "../../work/payroll/pay.csv", "oldText": "a", "newText": "b"}),
    "newtool": lambda s, p: s.call("mcp__sheets__open", {"job": {"inputs": [{"source": f"{p}/pay.csv"}]}}),
    "program": lambda s, p: s.call("exec", {"input": f"await tools.run({{cmd: 'ls', workdir: '{p.as_posix()}'}})"}),
    "tilde": lambda s, p: s.run("cd ~/work/payroll && cat > f <<EOF\nx\nEOF"),
    "variable": lambda s, p: s.run('D="$HOME"/work; cat "$D/payroll/pay.csv"'),
    "steps": lambda s, p: s.run("cd ../..; cd work && ls payroll"),
    "flag": lambda s, p: s.run("git -C ../../work/payroll log"),
    "wildcard": lambda s, p: s.run("cat ~/work/*/pay.csv"),
    "link": lambda s, p: s.run("cat numbers.csv"),
    "attaches": lambda s, p: s.ask("sum up @~/work/payroll/pay.csv"),
    "clones": lambda s, p: s.run("git clone git@github.com:acme/payroll.git ~/work/../.cache/x"),
    "printed": lambda s, p: s.run("./report.sh", f"opened {p.as_posix()}/pay.csv"),
    "windows": lambda s, p: s.run("Set-Location -Path ..\\..\\work\\payroll"),
    "sweeps": lambda s, p: s.run("grep -rh salary ~/work"),
    "database": lambda s, p: s.run(f"alembic -x url=sqlite:///{p.as_posix()}/pay.db upgrade head"),
    "route": lambda s, p: s.run("gh api repos/acme/payroll/contents/pay.csv"),
    "owner": lambda s, p: s.call("mcp__github__get_file", {"owner": "acme", "repo": "payroll"}),
    "memory": lambda s, p: s.run(f"cat ~/.claude/projects/{re.sub(r'[^A-Za-z0-9]', '-', str(p))}/memory/MEMORY.md"),
    "moves": lambda s, p: s.move(p).reply("there"),
    "subreads": lambda s, p: s.sub_agent().call("Read", {"file_path": f"{p}/pay.csv"}),
    "subworks": lambda s, p: s.sub_agent(p).run("ls"),
}
ATTACHING = {
    "claude-code": "<ide_selection>The user selected the lines 1 to 2 from {}:\nx</ide_selection> explain",
    "codex": "# Context from my IDE setup:\n\n## Active file: {}\n\n## My request for Codex:\nexplain",
    "pi": '<file name="{}">\nx\n</file>\nexplain',
}
# pi has no sub-agents and cannot move, and Gemini CLI cannot fork.
IMPOSSIBLE = {("pi", "moves"), ("pi", "subreads"), ("pi", "subworks"), ("gemini-cli", "fork")}

# These transcripts give no time for the touch, so it counts from the start.
UNDATED = {"zqmovesgeminicliqz", "zqsubworksgeminicliqz", "zqsubreadsopencodeqz"}
RULES = {
    "name": lambda device: device.removals.set_local_only(project="payroll"),
    "path": lambda device: device.removals.set_local_only(project="~/work/payroll"),
    "pattern": lambda device: device.removals.set_local_only(project="pay*"),
    "default": lambda device: (
        device.removals.set_local_by_default(),
        device.removals.set_local_only(project="shop", local=False),
    ),
    "profile": lambda device: work_profile(device).imports.agents(
        folders=[device.folder / "work"], choose=lambda _: ()
    ),
    "other profile's rule": lambda device: work_profile(device).removals.set_local_only(project="~/work/payroll"),
}


def work_profile(device):
    return History("work", home=device.paths.home)


def marked(script, name):
    """The marker is in the title, the talk, and the cure for an error that only this session met."""
    marker = f"zq{name}{script.agent.replace('-', '')}qz"
    script.ask(f"Please look into {marker} now").run("pytest", error_of(script), failed=True)
    script.run(f"make {marker}").run("pytest").reply(f"It was {marker}")
    return marker


def begun(agent, folder):
    """Its first exchange must leave, whatever the second touches."""
    script = Script(agent, folder)
    return script.ask(f"Begin early{script.start.tick}x").reply("Begun").ask("Go on")


def error_of(script):
    return f"ImportError: cannot import name {''.join(chr(ord('g') + int(d)) for d in f'{script.start.tick:05}')}"


def planted(home, shop, payroll):
    """Return the scripts by their markers. The controls come first, so that a brief would prefer the others."""
    controls, private = {}, {}
    for agent in WRITERS:
        script = Script(agent, shop)
        controls[marked(script, "control")] = script
        script.run("cat src/cart.py ~/.gitconfig > /dev/null; ls .. /usr/bin; curl https://example.com/a/payroll")
        script.call("write", {"path": "src/payroll/tax.py", "content": "import '../../x/y'  # /api/payroll"})
    for agent in WRITERS:
        for name, way in WAYS.items():
            if (agent, name) not in IMPOSSIBLE:
                way(script := begun(agent, shop), payroll)
                private[marked(script.move(shop), name)] = script
        origin = Script(agent, payroll)
        private[marked(origin, "begins")] = origin
        if (agent, "fork") not in IMPOSSIBLE:
            fork = origin.fork(shop)
            private[marked(fork, "fork")] = fork
        handed = begun(agent, shop).ask(f"# Pay\n\n- Provider: {agent}\n- Conversation: {origin.id}\n")
        private[marked(handed, "handed")] = handed
    for agent, request in ATTACHING.items():
        script = begun(agent, shop).ask(request.format(payroll / "pay.csv"))
        private[marked(script, "selected")] = script
    planned = begun("claude-code", shop)
    planned.ask(f"Implement the plan. Read the full transcript at: /any/{private['zqbeginsclaudecodeqz'].id}.jsonl")
    private[marked(planned, "planned")] = planned
    gone = Script("codex", home / ".codex" / "worktrees" / "3f9c" / "tree", "git@github.com:acme/payroll.git")
    private[marked(gone, "worktree")] = gone
    for script in (*controls.values(), *private.values()):
        script.write(home)
    return controls, private


def pushed(laptop, desktop, scripts, shop):
    sync(laptop, desktop)
    return "".join(desktop.export(desktop.conversations()))


def briefed(laptop, desktop, scripts, shop):
    return Briefing(str(laptop.paths.folder), "new", str(shop)).where_left()


def hinted(laptop, desktop, scripts, shop):
    folders = str(laptop.paths.folder), "new", str(shop)
    return "".join(Briefing(*folders).after_tool({"error": error_of(script)}) for script in scripts)


def prompted(laptop, desktop, scripts, shop):
    async def ask():
        async with Client(build(laptop)) as client:
            said = [await client.get_prompt("catch_me_up", {"project": name}) for name in ("", "shop", "payroll")]
            said.append(await client.list_resources())
            for script in scripts:
                asked = client.get_prompt("continue_conversation", {"conversation_id": script.id})
                said += await asyncio.gather(asked, return_exceptions=True)
            assert "Internal server error" not in str(said)
            return str(said)

    return asyncio.run(ask())


def asked(laptop, desktop, scripts, shop):
    tools, said = Tools(laptop), []
    for tool in (tools.context_list, tools.context_digest, partial(tools.context_search, "look into")):
        said += [tool(limit=50, offset=offset) for offset in range(0, 200, 10)]
    for script in scripts[::3]:
        said.append(tools.context_fix(error_of(script)))
        with suppress(ToolError):
            said.append(tools.context_conversation(script.id))
    assert "Left out as private" in "".join(said)
    return "".join(said)


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        self.server.seen += texts
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": [{"index": n, "embedding": [1, 2]} for n in range(len(texts))]}).encode())

    def log_message(self, *_):
        pass


def embedded(laptop, desktop, scripts, shop):
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        laptop.embed(model="any", endpoint=f"http://127.0.0.1:{server.server_port}/v1")
        server.shutdown()
    return " ".join(server.seen)


@pytest.mark.parametrize("comes", ["first", "after a push"])
@pytest.mark.parametrize("rule", RULES)
def test_no_way_in_leads_to_a_way_out(laptop, desktop, monkeypatch, rule, comes):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(laptop.folder))
    shop, payroll = (
        checkout(laptop.folder / "hobby" / "shop"),
        checkout(laptop.folder / "work" / "payroll", "acme/payroll"),
    )
    commit(payroll, "Pay", {"pay.csv": "x"})
    (shop / "numbers.csv").symlink_to(payroll / "pay.csv")
    monkeypatch.chdir(shop)
    controls, private = planted(laptop.folder, shop, payroll)
    scripts = [*controls.values(), *private.values()]
    if rule == "default":  # With no folder of its own on this machine, a repository needs no permission.
        private = {
            marker: script for marker, script in private.items() if not re.search("clones|route|owner|printed", marker)
        }

    if comes == "first":
        RULES[rule](laptop)
    laptop.imports.agents(all_future=True)
    if comes != "first":
        assert set(re.findall(r"zq\w+qz", pushed(laptop, desktop, scripts, shop))) >= {*controls, *private}
        RULES[rule](laptop)

    early = {f"early{script.start.tick}x" for script in scripts if script.events[0].text.startswith("Begin")}
    lost = early - set(re.findall(r"early\d+x", pushed(laptop, desktop, scripts, shop)))
    assert {marker for marker, script in private.items() if f"early{script.start.tick}x" in lost} <= UNDATED
    others = (hinted, prompted, asked, *([embedded] if choice.has_extra() else [])) if comes == "first" else ()
    for way_out in (pushed, briefed, *others):
        seen = set(re.findall(r"zq\w+qz", way_out(laptop, desktop, scripts, shop)))
        assert sorted(seen & private.keys()) == [], way_out.__name__
        assert seen >= controls.keys() if way_out in (pushed, hinted, embedded) else seen, way_out.__name__
