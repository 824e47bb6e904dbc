"""A secret that a conversation has shown once is hidden wherever it is said again."""

import pytest

from support.chats import stored_bytes, texts
from support.devices import cli_json, sync
from support.five_agents import Script
from support.sessions import Session, work

pytestmark = pytest.mark.remote("memory")
SECRET = "Mango" + "Tree41x"


def assert_hidden(*devices):
    assert SECRET[1:].lower().encode() not in b"".join(map(stored_bytes, devices)).lower()


@pytest.mark.parametrize("is_imported_between", [False, True])
@pytest.mark.parametrize(
    "showing",
    [
        lambda session: session.ask(f"use DB_PASSWORD={SECRET} there"),
        lambda session: session.run("cat .env", f"REGION=us-east-1\nCOLOUR={SECRET}"),
        lambda session: session.call("Read", {"file_path": "/srv/shop/.env"}, f"     1\tCOLOUR={SECRET}"),
        lambda session: session.edit(".env", f"COLOUR={SECRET}"),
        lambda session: session.run("printenv", f"COLOUR={SECRET}", isSidechain=True),
    ],
    ids=["typed", "printed", "read", "written", "by a sub-agent"],
)
def test_in_earlier_and_later_turns_titles_and_reports(laptop, desktop, showing, is_imported_between):
    def import_between():
        if is_imported_between:
            laptop.imports.agents("claude-code", laptop.folder)
            sync(laptop, desktop)

    session = Session(laptop.folder, "s1").ask(f"is it {SECRET}?").reply("Perhaps.")
    import_between()
    showing(session).reply("Seen.").ask("go on").reply("Going.")
    import_between()
    session.call("Task", {"prompt": "look"}, f"The colour is '{SECRET}'.").fail(f"login {SECRET}", f"bad:{SECRET}")
    session.reply(f"So it was {SECRET}, in us-east-1.").row(type="ai-title", aiTitle=f"Log in with {SECRET}")
    laptop.imports.agents("claude-code", laptop.folder)
    sync(laptop, desktop)

    assert_hidden(laptop, desktop)
    assert texts(desktop, "s1")[-1] == "So it was [REDACTED:repeated], in us-east-1."
    assert desktop.show("s1").title == "Log in with [REDACTED:repeated]"


@pytest.mark.parametrize(
    "showing",
    [
        lambda script: script.run(f"echo 'COLOUR={SECRET}' >> .env"),
        lambda script: script.run(f"cat > .env <<E\nCOLOUR={SECRET}\nE"),
        lambda script: script.run("grep -r COLOUR .", f"./.env:2:COLOUR={SECRET}"),
        lambda script: script.call("Read", {"file_path": "mailer.py"}, f"  1\timport os\n  2\tpassword = '{SECRET}'"),
        lambda script: script.call(
            "Edit", {"file_path": "a.py", "old_string": f'PASSWORD = "{SECRET}"', "new_string": ""}
        ),
        lambda script: script.ask("<bash-input>cat .env</bash-input>").ask(
            f"<bash-stdout>COLOUR={SECRET}</bash-stdout>"
        ),
    ],
    ids=["appended", "in a here-document", "found", "in a file", "removed", "run by the person"],
)
def test_though_the_text_that_showed_it_is_not_kept(history, scratch_home, showing):
    script = showing(Script("claude-code", "/srv/shop").ask("go")).reply(f"Log in with {SECRET.lower()}")
    script.write(scratch_home)
    history.imports.agents()
    assert texts(history, script.id) == ["go", "Log in with [REDACTED:repeated]"]


def test_in_a_file_that_the_person_attached(history, scratch_home):
    attached = {"type": "file", "filename": "/srv/shop/.env", "content": {"file": {"content": "COLOUR=Xk9{p2Lq!z"}}}
    Session(scratch_home, "s1").ask("see @.env").row(type="attachment", attachment=attached).reply("It is Xk9{p2Lq!z")
    Script("pi", "/srv/shop").ask(f'<file name="/srv/shop/.env">\nCOLOUR={SECRET}\n</file>').write(scratch_home)
    history.imports.agents()
    assert texts(history, "s1")[1] == "It is [REDACTED:repeated]"
    assert_hidden(history)


def test_ordinary_settings_stay_readable(history, scratch_home):
    words = ["notifications", "elasticsearch", "text-embedding-3-small", "en_US.UTF-8", "claude-sonnet-4-20250514"]
    settings = "".join(f"SETTING_{number}={word}\n" for number, word in enumerate(words))
    settings += "GHOST_DB_USER=ghostblog\nGHOST_DB_PASSWORD=ghostblog\nMAIL_PASSWORD=sunflower"
    said = " ".join([*words, "ghostblog", "sunflowers"])
    Session(scratch_home, "s1").ask("go").run("cat .env", settings).reply(f"{said} sunflower")
    history.imports.agents()
    assert texts(history, "s1")[1] == f"{said} [REDACTED:repeated]"


def test_what_only_stands_near_a_secret_stays_readable(history, scratch_home):
    commit, said = "3f9c2ab7" * 5, "Something uses DATABASE_URL in us-east-1 at "
    session = (
        Session(scratch_home, "s1").ask("go").run("printenv REGION", "us-east-1").edit(".env", "", old="DATABASE_URL")
    )
    session.run(f"echo DEBUG=1 >> .env && make REV={commit}").run("cat a.js", 'login(user, password="something")')
    session.reply(said + commit)
    history.imports.agents()
    assert texts(history, "s1")[1] == said + commit


def test_in_a_fork_that_was_stored_before_its_origin_showed_it(history, scratch_home):
    origin = Script("claude-code", "/srv/shop").ask(f"is it {SECRET}?").reply("Perhaps").write(scratch_home)
    origin.fork("/srv/shop").ask("go on").write(scratch_home)
    history.imports.agents()
    origin.run("cat .env", f"COLOUR={SECRET}").write(scratch_home)
    history.imports.agents()
    assert_hidden(history)


def test_in_a_fork_that_lacks_the_turn_that_showed_it(history, scratch_home):
    origin = Script("codex", "/srv/shop").ask(f"use DB_PASSWORD={SECRET}").reply("ok").write(scratch_home)
    history.imports.agents()
    origin.fork("/srv/shop").ask("which was it?").reply(f"It was {SECRET}").write(scratch_home)
    history.imports.refresh()
    assert len(history.conversations()) == 2
    assert_hidden(history)


def test_a_stock_password_does_not_take_a_common_word_along(history, scratch_home):
    Session(scratch_home, "s1").ask("POSTGRES_PASSWORD=postgres").reply("Start postgres first.")
    history.imports.agents()
    assert texts(history, "s1")[1] == "Start postgres first."


def test_output_that_codex_collects_later_is_withheld(history, scratch_home):
    script = Script("codex", "/srv/shop").ask("go")
    script.call("exec", {"input": "await tools.exec_command({cmd: 'sleep 2; cat .env'})"}, "Script running")
    script.call("wait", {"cell_id": "1"}, f"Script completed\nCOLOUR=teal\nOTHER={SECRET}").reply(f"It is {SECRET}")
    script.write(scratch_home)
    history.imports.agents()
    assert b"teal" not in stored_bytes(history)
    assert_hidden(history)


def test_a_write_in_a_cursor_text_transcript_is_not_talk(history, scratch_home):
    path = scratch_home / ".cursor" / "projects" / "srv-shop" / "agent-transcripts" / "s1.txt"
    path.parent.mkdir(parents=True)
    call = f"[Tool call] Write\n  path: /srv/shop/.env\n  contents: A=1\nCOLOUR={SECRET}\n\n[Tool result] Write\n"
    path.write_text(f"user:\nset it up\n\nassistant:\n{call}\nassistant:\nIt is {SECRET}.\n")
    history.imports.agents()
    assert texts(history, "s1") == ["set it up", "It is [REDACTED:repeated]."]


def test_code_that_only_looks_like_a_place_for_secrets_is_kept(history, scratch_home):
    command = "cat > keys.js <<E\nconst keys = rows.map(r => r.key)\nE"
    session = Session(scratch_home, "s1").ask("go").run(command).edit(".docker/Dockerfile", "FROM python")
    session.fail("source .env && pytest", "AssertionError: total")
    history.imports.agents()
    assert [step[-1] for step in work(history, "s1", "command", "edit", "error")] == [
        command,
        "FROM python",
        "source .env && pytest",
        "AssertionError: total",
    ]


def test_secrets_says_where_an_agent_read_them_and_on_which_device(laptop, desktop):
    session = Session(laptop.folder, "s1").ask("go").run("cat config/.env").run("make").run("gh auth token")
    session.call("Read", {"file_path": "/srv/shop/tls/server.key"}).run("go run -exec 'env A=1' .")
    laptop.imports.agents("claude-code", laptop.folder)
    sync(laptop, desktop)
    listed = cli_json("secrets", env=desktop.env)["secrets"]
    assert {(found["kind"], found["place"], *found["devices"]) for found in listed} == {
        ("read", place, "laptop") for place in (".env", "gh auth token", "tls/server.key")
    }


@pytest.mark.parametrize(
    ("value", "is_hidden"),
    [
        (SECRET, True),
        ("k3x9q7m2" + "-p4w8z1t6", True),
        ("hide_cookie2", False),
        ("indent+3", False),
        ("0xffffffff", False),
        ("2025-03-04-second-release-test", False),
    ],
)
def test_in_other_conversations_unless_it_reads_as_code(history, scratch_home, value, is_hidden):
    Session(scratch_home, "earlier").ask(f"what is {value} for")
    history.imports.agents("claude-code", scratch_home)
    Session(scratch_home, "showing").ask("look").run("cat .env", f"DB_PASSWORD={value}")
    Session(scratch_home, "later").ask(f"try {value} again")
    history.imports.agents("claude-code", scratch_home)
    assert [value not in texts(history, name)[0] for name in ("earlier", "later")] == [is_hidden] * 2
