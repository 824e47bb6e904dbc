import json
import random

import pytest

from support.chats import append_turns, stored_bytes, texts
from support.devices import Device, cli_json, sync
from support.fakes import github_token
from support.sessions import Session, work

pytestmark = pytest.mark.remote("memory")


def rewrite(device, name, said, project="shop"):
    """Continue rewrites a session whole, and gives its turns no ids."""
    path = device.folder / ".continue" / "sessions" / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    history = [{"message": {"role": "user", "content": text}} for text in said]
    path.write_text(json.dumps({"sessionId": name, "workspaceDirectory": f"/srv/{project}", "history": history}))
    device.imports.agents("continue", device.folder)


def forget(device, name, text):
    device.removals.forget_message(next(m.record_id for m in device.show(name).messages if m.text == text))


def test_a_forgotten_turn_stays_out_when_its_place_changes_and_can_be_said_again(laptop, desktop):
    rewrite(laptop, "c", ["one", "two", "qwertzu", "four"])
    sync(laptop, desktop)
    forget(desktop, "c", "qwertzu")
    sync(desktop, laptop)
    rewrite(laptop, "c", ["qwertzu", "four", "five"])
    sync(laptop, desktop)
    assert texts(laptop, "c") == texts(desktop, "c") == ["one", "two", "four", "five"]
    assert b"wertzu" not in stored_bytes(laptop) + stored_bytes(desktop)
    rewrite(laptop, "c", ["qwertzu", "four", "five", "qwertzu"])
    assert texts(laptop, "c").count("qwertzu") == 1


def test_a_transcript_completes_its_prompt_list(history, scratch_home):
    (scratch_home / ".claude").mkdir()
    prompts = [
        {"sessionId": "s1", "display": text, "project": "/srv/shop", "timestamp": 1772441000000 + n}
        for n, text in enumerate(["only listed", "qwertzu", "in both"])
    ]
    (scratch_home / ".claude" / "history.jsonl").write_text("".join(json.dumps(prompt) + "\n" for prompt in prompts))
    history.imports.agents()
    forget(history, "s1", "qwertzu")
    before = {message.record_id for message in history.show("s1").messages}
    for turns in (["qwertzu", "a reply", "in both"], ["another"]):
        append_turns(scratch_home, "s1", *turns)
        history.imports.refresh()
    assert texts(history, "s1") == ["only listed", "a reply", "in both", "another"]
    assert before < {message.record_id for message in history.show("s1").messages}


def test_a_branch_and_a_project_can_be_forgotten(laptop, desktop):
    session = Session(laptop.folder, "s1", "/srv/qwertzu-app", branch="fix/qwertzu").ask("hello")
    laptop.imports.agents("claude-code", laptop.folder)
    sync(laptop, desktop)
    assert desktop.removals.forget_matching("qwertzu").labels == 2
    session.reply("more")
    sync(desktop, laptop, desktop)
    for device in (laptop, desktop):
        assert (device.show("s1").branch, device.show("s1").project, texts(device, "s1")) == ("", "", ["hello", "more"])
    assert b"wertzu" not in stored_bytes(desktop)


def test_a_forgotten_turn_takes_its_work_along(laptop, desktop):
    Session(laptop.folder, "s1").ask("go").reply("first").fail("make qwertzu", "qwertzu broke").reply("second").run(
        "ls"
    )
    laptop.imports.agents("claude-code", laptop.folder)
    forget(laptop, "s1", "first")
    sync(laptop, desktop)
    assert work(laptop, "s1") == work(desktop, "s1") == [("command", "ls")]
    assert b"wertzu" not in stored_bytes(laptop)


def test_a_new_pattern_cleans_what_is_stored_on_every_device(laptop, desktop):
    laptop.chat("s1", f"ticket ACME-4711 and {github_token()}", title="ACME-4711")
    sync(laptop, desktop)
    desktop.paths.settings.write_text("[redaction]\npatterns = ['ACME-\\d+']\n")
    assert texts(desktop, "s1") == ["ticket [REDACTED:custom] and [REDACTED:github]"]
    laptop.chat("s2", "ACME-4712")
    sync(laptop, desktop, laptop)
    laptop.sync.compact()
    sync(desktop)
    assert b"ACME-47" not in stored_bytes(laptop) + stored_bytes(desktop)
    listed = cli_json("secrets", env=laptop.env)["secrets"]
    assert {(s["conversation_id"], s["kind"]) for s in listed} == {("s1", "github"), ("s1", "custom"), ("s2", "custom")}


def test_a_pattern_that_would_change_much_of_the_library_waits(laptop):
    laptop.chat("s1", *(f"turn {n}" for n in range(250)))
    laptop.paths.settings.write_text("[redaction]\npatterns = ['turn']\n")
    assert "secrets --apply" in laptop.cli("list").stderr
    assert texts(laptop, "s1")[0] == "turn 0"
    laptop.cli("secrets", "--apply")
    assert texts(laptop, "s1")[0] == "[REDACTED:custom] 0"


@pytest.mark.parametrize("seed", range(4))
def test_whatever_happens_nothing_said_is_lost_and_nothing_private_arrives(laptop, desktop, repo, tmp_path, seed):
    chance, sources, said, private = (
        random.Random(seed),
        {"shop": [], "payroll": []},
        {"shop": [], "payroll": []},
        set(),
    )
    for step in range(40):
        name, action = chance.choice(list(sources)), chance.choice("say say say trim forget hide sync".split())  # noqa: SIM905
        if action == "say":
            for turns in (sources[name], said[name]):
                turns.append(f"words {step}.")
        elif action == "trim" and sources[name]:
            del sources[name][chance.randrange(len(sources[name]))]
        elif action == "forget" and said[name]:
            text = said[name].pop(chance.randrange(len(said[name])))
            forget(desktop if text in desktop.everything().get(name, ()) else laptop, name, text)
        elif action == "hide" and name == "payroll":
            private ^= {name}
            laptop.removals.set_local_only(project=name, local=name in private)
        elif action == "sync":
            sync(desktop, laptop, desktop)
            assert private.isdisjoint(desktop.everything())
        rewrite(laptop, name, sources[name], name)
    sync(desktop, laptop, desktop)
    expected = {name: turns for name, turns in said.items() if turns}
    assert laptop.everything() == expected
    assert desktop.everything() == {name: turns for name, turns in expected.items() if name not in private}
    newcomer = Device(tmp_path / "new").join(repo)
    newcomer.sync.pull()
    assert newcomer.everything() == desktop.everything()


def test_a_pattern_that_is_restored_applies_to_what_was_imported_without_it(laptop, desktop):
    with_pattern = "[redaction]\npatterns = ['ACME-\\d+']\n"
    laptop.paths.settings.write_text(with_pattern)
    laptop.chat("before", "ticket ACME-1")
    laptop.paths.settings.write_text("")
    laptop.chat("between", "ticket ACME-471190835526")
    assert b"ACME-471190835526" in stored_bytes(laptop)
    laptop.paths.settings.write_text(with_pattern)
    sync(laptop, desktop)

    assert desktop.everything().keys() == {"before", "between"}
    assert b"471190835526" not in stored_bytes(laptop) + stored_bytes(desktop)
