import sys

from contextsync import History
from support.chats import append_turns
from support.devices import cli, cli_json


def held(profile):
    History(profile).imports.refresh()
    return {chat.conversation_id for chat in History(profile).conversations()}


def test_a_folder_belongs_to_one_profile(scratch_home):
    work, fun = scratch_home / "work", scratch_home / "fun"
    append_turns(scratch_home, "w1", "a", project=work / "api")
    assert "is new" in cli("--profile", "work", "import", "--path", work, "--all-future", "--yes").stderr
    cli("import", "--all-future", "--yes")
    append_turns(scratch_home, "w2", "b", project=work / "web")
    append_turns(scratch_home, "f1", "c", project=fun / "game")
    assert (held("work"), held("default")) == ({"w1", "w2"}, {"f1"})
    assert [(p["name"], p["folders"]) for p in cli_json("profiles")["profiles"]] == [
        ("default", []),
        ("work", ["~/work"]),
    ]

    cli("profiles", "--profile", "work", "--release", work)
    assert "w2" in held("default")


def test_what_two_profiles_would_take_waits_until_it_is_given_to_one(scratch_home):
    for profile in ("a", "b"):
        History(profile).imports.agents(all_future=True)
    append_turns(scratch_home, "s1", "hello")
    report = History("a").imports.refresh()
    assert (report.waiting, held("a"), held("b")) == (["claude-code: shop"], set(), set())
    assert "profile b" in report.warnings[0]
    cli("--profile", "b", "import", "--yes")
    assert held("b") == set()
    cli("--profile", "b", "import", "--select", "shop")
    assert (held("a"), held("b")) == (set(), {"s1"})


def test_a_misspelt_profile_is_not_an_empty_one(history):
    History("work").save("Note", "a")
    assert "default, work" in cli("--profile", "wrok", "search", "a", expect=1).stderr
    assert not History("wrok").paths.folder.exists()


def test_uninstalling_one_profile_spares_the_other_and_counts_what_is_lost(scratch_home):
    for profile in ("default", "work"):
        History(profile).save("Note", "a")
        cli("configure", "claude-code", "--instructions", "--hooks", "--profile", profile)
    assert "1 not pushed" in cli("uninstall", "--purge", "--yes", "--profile", "work").stderr
    assert "context_search" in (scratch_home / ".claude" / "CLAUDE.md").read_text()
    hooks = (scratch_home / ".claude" / "settings.json").read_text()
    assert "default" in hooks and "work" not in hooks.replace(str(scratch_home), "").replace(sys.prefix, "")
