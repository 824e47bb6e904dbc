"""What `blame` may call an answer, and the story of several commits."""

from datetime import UTC, datetime, timedelta

import pytest

from contextsync import NotFoundError
from support.devices import cli
from support.sessions import Session, checkout, commit, git

TOTAL = "total = round(sum(item.price for item in cart), 2)"
VOUCHER = "discount = lookup_voucher(customer.loyalty_number)"
BY_HAND = "shipping = tariff_for(parcel.weight, destination)"


def just_now(home, name, minutes=5):
    return Session(home, name, start=datetime.now(UTC) - timedelta(minutes=minutes))


@pytest.fixture
def code(tmp_path):
    commit(folder := checkout(tmp_path / "code"), "Begin", {"README.md": "A shop\n"})
    return folder


def test_changing_the_file_just_before_is_only_possible_and_never_the_answer(history, scratch_home, code):
    just_now(scratch_home, "nearby").ask("round the total").edit("cart.py", TOTAL)
    history.imports.agents()
    name = commit(code, "Ship", {"cart.py": f"{BY_HAND}\n"})

    for target in ("cart.py:1", name):
        story = history.story(target, folder=code)
        assert (story.results, [found.conversation_id for found in story.possible]) == ([], ["nearby"])
    shown = cli("blame", "cart.py:1", cwd=code).stdout
    assert shown.index("Not found") < shown.index("Possible, but") < shown.index("round the total")


def test_neither_a_common_line_in_another_file_nor_an_older_commits_subject_is_evidence(history, scratch_home, code):
    common = 't.Fatalf("failed to add README: %v", err)'
    commit(code, "Test one", {"one_test.go": f"{common}\n"})
    just_now(scratch_home, "other file").ask("test one").edit("one_test.go", common)
    just_now(scratch_home, "namesake", 3000).ask("lint").run("git commit -m x", "[main 1a2b3c4] Fix the linter's notes")
    history.imports.agents()

    assert history.blame(commit(code, "Fix the linter's notes", {"two_test.go": f"{common}\n"}), folder=code) == []


def test_a_merge_or_a_range_tells_each_sessions_part_and_what_none_accounts_for(history, scratch_home, code):
    first = just_now(scratch_home, "first", 20).ask("the cart's total is off by a cent").reply("Round it?")
    first.ask("yes").edit("cart.py", TOTAL)
    just_now(scratch_home, "second").ask("loyal customers should get their vouchers").edit("vouchers.py", VOUCHER)
    history.imports.agents()
    base = git(code, "branch", "--show-current").strip()
    git(code, "switch", "-c", "topic")
    commit(code, "Round", {"cart.py": f"{TOTAL}\n"})
    commit(code, "Vouchers", {"vouchers.py": f"{VOUCHER}\n"})
    by_hand = commit(code, "Ship", {"ship.py": f"{BY_HAND}\n"})
    git(code, "switch", base)
    git(code, "merge", "--no-ff", "-m", "Merge topic", "topic")

    for target in ("HEAD", "HEAD^..topic"):
        story = history.story(target, folder=code)
        assert [(found.conversation_id, found.files) for found in story.results] == [
            ("first", ("cart.py",)),
            ("second", ("vouchers.py",)),
        ]
        assert story.results[0].request.startswith("the cart's total")
        assert story.unexplained == [f"{by_hand[:7]} Ship"]
    assert "No session accounts for" in cli("blame", "HEAD", cwd=code).stdout
    assert "neither a file nor a commit" in cli("blame", "nowhere..HEAD", cwd=code, expect=1).stderr


def test_a_range_of_lines_names_only_their_authors(history, scratch_home, code):
    for name, line in (("first", TOTAL), ("second", VOUCHER), ("third", BY_HAND)):
        just_now(scratch_home, name).ask(f"write the {name} line").edit("cart.py", line)
    history.imports.agents()
    commit(code, "All", {"cart.py": f"{TOTAL}\n{VOUCHER}\n{BY_HAND}\n"})

    assert {found.conversation_id for found in history.blame("cart.py:1-2", folder=code)} == {"first", "second"}


def test_fix_shows_the_change_that_cured_the_error(history, scratch_home):
    error = "NameError: name 'MAX_DELAY' is not defined"
    session = Session(scratch_home, "solved").ask("go").fail("pytest", error)
    session.edit("settings.py", "MAX_DELAY = 60", "MAXDELAY = 60").run("pytest").edit("later.py", "unrelated = 1")
    history.imports.agents()

    shown = cli("fix", error).stdout
    assert shown.index("- MAXDELAY = 60") < shown.index("+ MAX_DELAY = 60")
    assert "unrelated" not in shown


def test_a_namesake_in_another_project_or_folder_is_not_the_answer(history, scratch_home, tmp_path):
    common = "from pathlib import Path"
    shop, blog = checkout(tmp_path / "shop", "acme/shop"), checkout(tmp_path / "blog", "acme/blog")
    commit(shop, "Library", {"lib/utils.py": f"{common}\n"})
    now = datetime.now(UTC)
    Session(scratch_home, "blog", blog, start=now).ask("readme").edit("README.md", "A blog").edit("utils.py", common)
    Session(scratch_home, "deeper", shop, start=now).ask("library").edit("lib/utils.py", common)
    history.imports.agents()
    commit(shop, "By hand", {"README.md": "A shop that sells things\n", "utils.py": f"{common}\n"})

    assert [history.blame(target, folder=shop) for target in ("README.md", "utils.py", "utils.py:1", "HEAD")] == [
        []
    ] * 4
    assert history.blame("lib/utils.py:1", folder=shop)[0].conversation_id == "deeper"


@pytest.mark.parametrize("target", ["~nobody-at-all/a", "a" * 5000], ids=["unknown user", "overlong"])
def test_an_impossible_path_is_not_found(history, code, target):
    with pytest.raises(NotFoundError):
        history.blame(target, folder=code)


def test_a_line_is_found_however_often_it_was_written_since(history, scratch_home, code):
    just_now(scratch_home, "author").ask("round the total").edit("cart.py", TOTAL)
    commit(code, "Round", {"cart.py": f"{TOTAL}\n"})
    later = just_now(scratch_home, "later", -60).ask("round everything")
    for number in range(210):
        later.edit(f"report_{number}.py", TOTAL)
    history.imports.agents()

    assert [found.conversation_id for found in history.blame("cart.py:1", folder=code)] == ["author"]


def test_a_command_accounts_for_a_line_that_an_older_edit_of_the_file_also_has(history, scratch_home, code):
    just_now(scratch_home, "older", 3000).ask("round the total").edit("cart.py", TOTAL)
    commit(code, "Round", {"cart.py": f"{TOTAL}\n"})
    just_now(scratch_home, "appender", 0).ask("twice").run(f"cat >> cart.py <<EOF\npass\n{TOTAL}\nEOF")
    history.imports.agents()
    commit(code, "Again", {"cart.py": f"{TOTAL}\npass\n{TOTAL}\n"})

    assert [found.conversation_id for found in history.blame("cart.py:3", folder=code)] == ["appender"]


@pytest.mark.parametrize(
    ("files_read", "is_found"),
    [
        (["shop/sums.py", "shop/tax.py"], True),
        (["README.md", "setup.py"], False),
        (["shop/sums.py", "shop/tax.py", "blog/feed.py", "blog/posts.py", "blog/tags.py"], False),
    ],
)
def test_a_session_in_a_folder_of_another_name_belongs_if_its_files_do(
    history, scratch_home, tmp_path, files_read, is_found
):
    shop = checkout(tmp_path / "shop", "acme/shop")
    commit(shop, "Begin", dict.fromkeys(("README.md", "setup.py", "shop/sums.py", "shop/tax.py"), "pass\n"))
    Session(scratch_home, "own", shop).ask("hello")
    worktree = Session(scratch_home, "worktree", "/srv/round-totals", start=datetime.now(UTC)).ask("round the total")
    for file in files_read:
        worktree.call("Read", {"file_path": f"/srv/round-totals/{file}"})
    worktree.edit("shop/cart.py", TOTAL)
    history.imports.agents()
    commit(shop, "Round", {"shop/cart.py": f"{TOTAL}\n"})

    assert bool(history.blame("shop/cart.py:1", folder=shop)) == is_found
