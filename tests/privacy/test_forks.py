"""A fork keeps its origin's verdict and its forgets."""

import pytest

from support.chats import stored_bytes, texts
from support.devices import sync
from support.five_agents import Script
from support.sessions import Session, checkout

pytestmark = [pytest.mark.long, pytest.mark.remote("memory")]


@pytest.fixture(params=["claude-code", "codex", "opencode", "pi"])
def origin(request, scratch_home):
    script = Script(request.param, checkout(scratch_home / "payroll")).ask("plan the next quarter")
    return script.reply("Which team?").ask("the qwertzu team").run("make qwertzu").reply("Planned.").write(scratch_home)


@pytest.fixture
def shop(scratch_home):
    return checkout(scratch_home / "shop")


@pytest.mark.parametrize("forked", ["before", "after"])
@pytest.mark.parametrize("forgetting", ["matching", "elsewhere", "conversation"])
def test_what_is_forgotten_is_in_no_fork(laptop, desktop, scratch_home, origin, shop, forked, forgetting):
    fork = origin.fork(shop).ask("go on")
    grandchild = fork.fork(shop).ask("and further")
    for script in (fork, grandchild) if forked == "before" else ():
        script.write(scratch_home)
    laptop.imports.agents(all_future=True)
    sync(laptop, desktop)
    if forgetting == "matching":
        laptop.removals.forget_matching("qwertzu")
    elif forgetting == "elsewhere":
        desktop.removals.forget_message(desktop.show(origin.id).messages[2].record_id)
    else:
        laptop.removals.forget_conversation(origin.id)
    sync(desktop, laptop)
    for script in (fork, grandchild):
        script.reply("More.").write(scratch_home)
    sync(laptop, desktop)

    assert b"wertzu" not in stored_bytes(laptop) + stored_bytes(desktop)
    assert texts(desktop, fork.id)[-2:] == ["go on", "More."]
    assert texts(desktop, grandchild.id)[-2:] == ["and further", "More."]


def test_a_rule_and_its_lifting_pass_to_the_fork_and_not_back(laptop, desktop, scratch_home, origin, shop):
    fork = origin.fork(shop).ask("go on").write(scratch_home)
    laptop.imports.agents(all_future=True)
    for project, arriving in (("payroll", set()), ("shop", {origin.id})):
        laptop.removals.set_local_only(project=project)
        sync(laptop, desktop)
        assert set(desktop.everything()) == arriving
        laptop.removals.set_local_only(project=project, local=False)
    sync(laptop, desktop)
    assert set(desktop.everything()) == {origin.id, fork.id}


def test_an_origin_counts_though_it_was_never_imported(laptop, scratch_home, origin, shop):
    fork = origin.fork(shop).ask("go on").write(scratch_home)
    laptop.removals.set_local_only(project="payroll")
    laptop.imports.agents(choose=lambda offered: [project for project in offered if "shop" in project.name])
    assert set(laptop.everything()) == {fork.id}
    assert "continues a conversation that began in payroll" in laptop.show(fork.id).verdict.reason


@pytest.mark.parametrize("order", [1, -1])
def test_two_forks_of_one_conversation_owe_each_other_nothing(history, scratch_home, origin, shop, order):
    first = origin.fork(checkout(scratch_home / "diary")).ask("go left")
    second = origin.fork(shop).ask("go right")
    for script in (first, second)[::order]:
        script.write(scratch_home)
        history.imports.agents(all_future=True)
    before = texts(history, second.id)
    history.removals.set_local_only(project="diary")
    assert history.show(second.id).verdict.may_leave
    history.removals.forget_conversation(first.id)
    assert texts(history, second.id) == before
    assert len(texts(history, origin.id)) == 4


def test_where_the_copy_cannot_be_told_from_the_original_both_stay_and_neither_is_erased(history, scratch_home, shop):
    one = Script("claude-code", checkout(scratch_home / "payroll")).ask("plan the qwertzu team").reply("Which day?")
    other = one.fork(shop).ask("Monday")
    other.start = one.start
    for script in (one, other):
        script.write(scratch_home)
    history.imports.agents(all_future=True)
    history.removals.set_local_only(project="payroll")
    assert not history.show(other.id).verdict.may_leave
    history.removals.forget_message(history.show(other.id).messages[0].record_id)
    history.removals.forget_conversation(other.id)
    assert texts(history, one.id) == ["Which day?"]


def test_by_default_a_shared_project_may_carry_on_from_another_device(laptop, desktop, scratch_home, shop):
    desktop.chat("elsewhere", "plan the next quarter")
    sync(desktop, laptop)
    script = Script("codex", shop).ask(laptop.handoff("elsewhere")).write(scratch_home)
    laptop.removals.set_local_by_default()
    laptop.removals.set_local_only(project="shop", local=False)
    laptop.imports.agents(all_future=True)
    assert laptop.show(script.id).verdict.may_leave


@pytest.mark.parametrize("kin", ["original", "sibling"])
def test_forgetting_a_fork_erases_nothing_that_was_stored_of_its_kin(history, scratch_home, shop, kin):
    original = Script("claude-code", shop).ask("plan the next quarter").reply("Which team?")
    fork = original.fork(shop).ask("go left")
    other = original if kin == "original" else original.fork(shop)
    fork.start = original.start if kin == "original" else fork.start
    for script in (fork, other):
        script.write(scratch_home)
        history.imports.agents(all_future=True)
    history.removals.forget_conversation(fork.id)
    assert texts(history, other.id) == ["plan the next quarter", "Which team?"]


def test_a_copy_made_after_a_forget_does_not_bring_it_back(history, scratch_home, shop):
    original = Script("claude-code", shop).ask("plan the qwertzu team").reply("Which day?").write(scratch_home)
    history.imports.agents(all_future=True)
    history.removals.forget_conversation(original.id)
    fork = original.fork(shop).ask("Monday")
    fork.start = original.start
    fork.write(scratch_home)
    history.imports.agents()
    assert texts(history, fork.id) == ["Monday"]


def test_a_session_that_only_names_another_keeps_its_title(history, scratch_home):
    named = "00000000-0000-0000-0000-00000000abcd"
    Session(scratch_home, named).ask("the qwertzu team").row(type="ai-title", aiTitle="Plan for qwertzu")
    Session(scratch_home, "s2").ask("count").run(f"wc -l {named}.jsonl").row(type="ai-title", aiTitle="Count lines")
    history.imports.agents()
    history.removals.forget_matching("qwertzu")
    assert history.show("s2").title == "Count lines"
