"""Where touching a place ends and ordinary work begins."""

import pytest

from contextsync.hooks.briefing import Briefing
from support.five_agents import Script
from support.sessions import Session, checkout

pytestmark = pytest.mark.remote("memory")


@pytest.fixture
def shop(scratch_home):
    return checkout(scratch_home / "hobby" / "shop")


def leaving(history, home, shop, commands):
    """Run each command in a session of its own, and return those whose session may leave."""
    scripts = {command: Script("claude-code", shop).ask("go").run(command).write(home) for command in commands}
    history.imports.agents(all_future=True)
    return [command for command, script in scripts.items() if history.show(script.id).verdict.may_leave]


def test_by_default_a_file_outside_the_project_needs_permission_and_a_tool_does_not(history, scratch_home, shop):
    checkout(scratch_home / ".pyenv")
    (scratch_home / "hobby" / "salaries.csv").write_text("x")
    history.removals.set_local_by_default()
    history.removals.set_local_only(project="shop", local=False)
    ordinary = [
        "ls .. ~; source ~/.zshrc; cat ~/.gitconfig",
        "~/.pyenv/shims/python -V; ls ~/miniconda3/envs ~/go/pkg/mod/x /opt/homebrew/bin",
        "cat > src/a.js <<'E'\n/* note */\nimport '../lib/x'\nE",
        "node -e '/* note */ 1'",
        "docker run -w /home/node/app node",
        "grep -rh total .; ls ~/.nuget/packages ~/go/bin",
        "head logs/00000000-0000-0000-0000-00000000abcd.jsonl",
    ]
    private = [
        "echo x >> ~/diary.md",
        "cat ../salaries.csv",
        "ls ~/dataforge/src",
        "echo x > ~/.config/acme/clients.toml",
        "cat ~/Library/CloudStorage/Dropbox/tax.txt",
    ]
    assert leaving(history, scratch_home, shop, [*ordinary, *private]) == ordinary


def test_a_route_or_an_import_is_not_the_project_of_that_name(history, scratch_home, shop):
    checkout(scratch_home / "work" / "api")
    history.removals.set_local_only(project="api")
    ordinary = [
        "grep -n '/api/users' src/app.js",
        "cat > src/a.js <<E\nimport x from '../api/client'\nE",
        "ls ~; grep -rnI total src",
        "cd ~ && grep -h alias .bashrc .zshrc",
    ]
    private = [
        "cat /workspace/api/src/a.py",
        "git grep '<<<<<<< HEAD'\ncd ~ && cat work/api/a.py",
        "cat > a <<'END-NOTE'\nx\nEND-NOTE\ncd ~ && cat work/api/a.py",
        "cat > job <<E\ncd ~ && cat work/api/a.py\nE\n./job",
    ]
    assert leaving(history, scratch_home, shop, [*ordinary, *private]) == ordinary


def test_a_folder_is_known_however_the_shell_quotes_it(history, scratch_home, shop):
    history.removals.set_local_only(project=str(checkout(scratch_home / "Ana's R&D (old)")))
    history.removals.set_local_only(project=str(checkout(scratch_home / "My Docs")))
    private = [
        r"cat ~/Ana\'s\ R\&D\ \(old\)/a.txt",
        '''cat "$HOME/Ana's R&D (old)/a.txt"''',
        'D="$HOME/My Docs"; cat "$D/a.txt"',
        "bash <<E\ncd ~/My\\ Docs\nE",
    ]
    assert leaving(history, scratch_home, shop, [*private, "ls"]) == ["ls"]


def test_many_commands_in_one_call_each_start_from_its_folder(history, scratch_home, shop):
    history.removals.set_local_only(project=str(checkout(scratch_home / "payroll")))
    steps = [f"cd part{number} && make" for number in range(60)]
    script = Script("claude-code", shop).ask("go").call("batch", {"commands": [*steps, "ls ../../payroll"]})
    script.write(scratch_home)
    history.imports.agents(all_future=True)
    assert not history.show(script.id).verdict.may_leave


def test_a_note_belongs_to_its_own_folder_and_not_to_a_namesake(history, scratch_home):
    work, hobby = (checkout(scratch_home / side / "api") for side in ("work", "hobby"))
    history.removals.set_local_only(project=str(work))
    assert [history.save("a", "b", project="api", folder=place).local_only for place in (work, hobby)] == [True, False]


def test_an_agent_whose_sessions_leave_is_not_briefed_from_one_whose_sessions_stay(history, scratch_home, shop):
    Script("codex", shop).ask("plan the qwertzu team").reply("Planned.").write(scratch_home)
    history.imports.agents(all_future=True)
    history.removals.set_local_by_default()
    briefing = Briefing(str(history.paths.folder), "new", str(shop))
    assert "qwertzu" in briefing.where_left()
    history.removals.set_local_only(provider="claude-code", local=False)
    assert "qwertzu" not in briefing.where_left()


def test_a_folder_in_a_deleted_checkout_is_not_the_project_of_that_name(history, scratch_home):
    for name, branch in (("checkout", "main"), ("parent", "")):
        Session(scratch_home, name, f"/srv/{name}", branch).ask("go").edit("docs/a/index.md", "x")
    history.imports.agents()
    history.removals.set_local_only(project="docs")
    assert [history.show(name).verdict.may_leave for name in ("checkout", "parent")] == [True, False]
