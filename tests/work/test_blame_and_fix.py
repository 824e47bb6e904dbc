import json
from datetime import UTC, datetime, timedelta

import pytest

from contextsync import NotFoundError
from support.devices import cli, cli_json, sync
from support.sessions import Session, checkout, commit, git

WRITTEN = "total = round(sum(item.price for item in cart), 2)"
MISSING = "/home/a/shop/tests/test_cart.py:12: in test_total\nModuleNotFoundError: No module named 'decimalx'"


@pytest.mark.parametrize("folder", ["/srv/shop", "C:\\code\\shop"])
def test_blame_finds_code_from_another_machine_after_it_was_reformatted_moved_and_rebased(
    laptop, desktop, tmp_path, folder
):
    session = (
        Session(laptop.folder, "s1", folder).ask("the cart's total is off by a cent").reply("Shall I round?").ask("yes")
    )
    session.edit("src/cart.py", WRITTEN).run(
        "git commit -m x", "[main 1a2b3c4] Round the total of the cart to whole cents"
    )
    Session(laptop.folder, "reader").ask("look").call("Read", {"file_path": "/srv/shop/src/sums.py"}, WRITTEN)
    laptop.imports.agents("claude-code", laptop.folder)
    sync(laptop, desktop)
    code = checkout(tmp_path / "elsewhere")
    rebased = commit(code, "Round the total of the cart to whole cents", {"src/cart.py": WRITTEN})
    by_hand = "discount = lookup_voucher(customer.loyalty_number)"
    commit(
        code,
        "Move",
        {"src/cart.py": "", "src/sums.py": f"total = round(\n  sum(item.price for item in cart),\n  2)\n{by_hand}\n"},
    )

    for target in ("src/sums.py:2", "src/sums.py", rebased, "1a2b3c4"):
        [origin] = desktop.blame(target, folder=code)
        assert (origin.conversation_id, origin.devices) == ("s1", ("laptop",))
        assert origin.request.startswith("the cart's total")
    assert "Not found" in desktop.cli("blame", "src/sums.py:4", cwd=code).stdout
    assert "lines 1 to 4" in desktop.cli("blame", "sums.py:9", cwd=code / "src", expect=2).stderr
    with pytest.raises(NotFoundError):
        desktop.blame("--output=x", folder=code)


def test_fix_finds_the_same_error_and_what_came_before_the_next_success(history, scratch_home):
    solved = (
        Session(scratch_home, "solved").ask("go").fail("pytest -q 2>&1 | tail", MISSING).run("pip install decimalx")
    )
    solved.edit("setup.cfg", "decimalx").run("cd /srv/shop && pytest -q").edit("later.py", "x")
    stuck = (
        Session(scratch_home, "stuck").ask("go").fail("make", "fatal: lock 7f3a9c21 held since 09:12:44 by /tmp/a/b")
    )
    stuck.edit("a.py", "x").call("Bash", {"command": "make"}, "The user doesn't want to proceed", failed=True)
    history.imports.agents()

    pasted = MISSING.replace("/home/a", "C:\\b").replace("12", "40")
    [met] = json.loads(cli("fix", "-", "--json", stdin=pasted).stdout)["results"]
    assert (met["conversation_id"], met["files"], met["resolved"]) == ("solved", ["setup.cfg"], True)
    assert "pip install decimalx" in met["commands"]
    assert "Never resolved" in cli("fix", "fatal: lock 00bd11e5 held since 17:01:02 by /var/c").stdout
    assert cli_json("fix", "ModuleNotFoundError: No module named 'numpy'")["results"] == []
    assert history.search("No module named 'decimalx'").results[0].kind == "error"


def test_in_a_checkout_a_commits_subject_or_hash_finds_the_session_behind_it(history, scratch_home, tmp_path):
    Session(scratch_home, "author").ask("the sum is off by a cent").edit("src/cart.py", WRITTEN)
    Session(scratch_home, "talker").ask("how would one tidy the money handling?")
    history.imports.agents()
    code = checkout(tmp_path / "code")
    name = commit(code, "Tidy money handling", {"src/cart.py": WRITTEN})
    commit(code, "Handling of money, by hand", {"src/vouchers.py": "discount = lookup_voucher(customer.loyalty)"})

    def found(query, **options):
        return [hit.conversation_id for hit in history.search(query, **options).results]

    for query in ("Tidy money handling", '"tidy money  handling."', name[:7], f"{name[:9]} Tidy money handling"):
        assert found(query, folder=code / "src")[0] == "author"
    assert found("Tidy money handling", folder=code) == ["author", "talker"]
    assert f"commit {name[:7]}" in cli("search", "Tidy money handling", cwd=code).stderr
    assert found("Tidy money handling", folder=tmp_path) == found("money handling", folder=code) == ["talker"]
    assert found("Handling of money, by hand", folder=code) == ["talker"]
    assert found("Tidy money handling", folder=code, conversation="talker") == ["talker"]


def test_a_commit_that_only_deletes_is_traced_to_who_removed_the_line(history, scratch_home, tmp_path):
    code = checkout(tmp_path / "code")
    commit(code, "Add", {"src/cart.py": f"{WRITTEN}\nprint(total)\n"})
    for name, age in (("recent", timedelta(minutes=5)), ("earlier", timedelta(hours=3))):
        Session(scratch_home, name, start=datetime.now(UTC) - age).ask("too noisy").edit(
            "src/cart.py", "", "print(total)"
        )
    history.imports.agents()

    [origin] = history.blame(commit(code, "Quieten", {"src/cart.py": f"{WRITTEN}\n"}), folder=code)
    assert (origin.conversation_id, origin.evidence) == ("recent", "removed `print(total)` in src/cart.py")


def test_a_session_that_only_lists_a_commit_comes_after_the_one_that_did_the_work(history, scratch_home):
    Session(scratch_home, "worker").ask("please round refunds to whole cents").edit(
        "refunds.py", "cents = round(refund)"
    )
    Session(scratch_home, "lister").ask("what is new?").reply(
        "a1b2c3d Round refunds to cents\n9f8e7d6 Bump the version"
    )
    history.imports.agents()
    assert history.search("Round refunds to cents").results[0].conversation_id == "worker"
    assert history.search("Bump the version").results[0].conversation_id == "lister"


@pytest.mark.parametrize("date", ["", "-5 +0000", "9223372036854775000 +0000"])
def test_a_commit_with_a_malformed_date_is_still_traced_by_its_lines(history, scratch_home, tmp_path, date):
    Session(scratch_home, "author").ask("the sum is off").edit("cart.py", WRITTEN)
    history.imports.agents()
    code = checkout(tmp_path / "code")
    commit(code, "Draft", {"cart.py": WRITTEN})
    tree, person = git(code, "rev-parse", "HEAD^{tree}"), f"Sample <sample@example.invalid> {date}"
    (tmp_path / "object").write_bytes(f"tree {tree}\nauthor {person}\ncommitter {person}\n\nOdd one out\n".encode())
    git(code, "branch", "odd", git(code, "hash-object", "-w", "-t", "commit", "--literally", tmp_path / "object"))
    assert history.search("Odd one out", folder=code).results[0].conversation_id == "author"
