"""What the viewer's routes say of sync, privacy and lists."""

import pytest

from contextsync.servers.viewer.api import Api
from support.chats import append_turns
from support.devices import PASSPHRASE, sync
from support.sessions import Session, checkout, commit

LINE = "total = round(sum(item.price for item in cart), 2)"


@pytest.mark.remote("memory")
def test_the_state_of_sync_is_that_of_the_command_line(laptop):
    def standing():
        said = Api(laptop).pulse({})["standing"]
        assert said in laptop.cli("sync", "status").stdout.splitlines()[0]
        return said

    assert standing() == "Never synced"
    sync(laptop)
    assert standing() == "Synced"
    laptop.chat("s1", "hello")
    assert standing() == "1 not pushed"
    sync(laptop)
    append_turns(laptop.folder, "s1", "not yet imported")
    assert standing() == "Behind"


@pytest.mark.remote("memory")
def test_privacy_says_what_the_vault_still_holds_until_it_is_compacted(laptop):
    def warning():
        said = Api(laptop).privacy({})["sharing"].still_in_vault
        assert said in laptop.cli("local-only").stdout
        return said

    laptop.chat("s1", "salaries")
    sync(laptop)
    assert warning() == ""
    laptop.removals.set_local_only(project="shop")
    assert "other devices still have it" in warning()
    sync(laptop)
    assert "keeps the encrypted text" in warning()
    laptop.sync.compact()
    assert warning() == ""


@pytest.mark.remote("memory")
def test_the_device_that_rotated_is_not_told_to_unlock(laptop, desktop):
    sync(laptop, desktop, laptop)
    new = f"{PASSPHRASE} and more"
    laptop.sync.rotate(new)
    desktop.sync.unlock(new)
    remarks = {device["name"]: device["remarks"] for device in Api(desktop).pulse({})["sync"]["devices"]}
    assert "unlock" not in remarks["laptop"]


def test_a_project_is_not_mixed_with_its_namesakes(history, scratch_home, tmp_path):
    append_turns(scratch_home, "plain", "hello", project="api")
    append_turns(scratch_home, "acme", "hello", project=checkout(tmp_path / "api", "acme/api"))
    history.imports.agents()

    assert [chat.conversation_id for chat in Api(history).search({"project": "api"})["conversations"]] == ["plain"]


def test_file_history_answers_from_the_projects_own_checkout(history, scratch_home, tmp_path, monkeypatch):
    shop = checkout(tmp_path / "shop", "acme/shop")
    Session(scratch_home, "author", shop).ask("round the total").edit("cart.py", LINE)
    Session(scratch_home, "other", "/gone/blog").ask("hello")
    history.imports.agents()
    commit(shop, "Round", {"cart.py": LINE})

    monkeypatch.chdir(scratch_home)
    assert Api(history).blame({"file": "cart.py:1"})["story"].results[0].conversation_id == "author"
    monkeypatch.chdir(shop)
    assert Api(history).blame({"file": "cart.py:1", "project": "blog"})["story"] is None


def test_a_list_that_is_cut_short_says_so(history, scratch_home, monkeypatch):
    monkeypatch.setattr("contextsync.servers.viewer.api._PROJECTS_AT_HOME", 2)
    monkeypatch.setattr("contextsync.servers.viewer.api._MOST_USES", 2)
    for name in "abc":
        Session(scratch_home, name, f"/srv/{name}").ask("hello").edit("cart.py", LINE)
    history.imports.agents()

    assert Api(history).overview({})["more_projects"] == 1
    assert Api(history).blame({"file": "cart.py"})["has_more"]
    assert not Api(history).blame({"file": "cart.py", "project": "a"})["has_more"]
