"""Sessions and memory files beside a private folder."""

from datetime import UTC, datetime, timedelta

from support.devices import sync
from support.sessions import Session, checkout


def exchanged(*devices):
    for device in devices:
        if any(device.folder.glob(".claude/projects/*/*.jsonl")):
            device.imports.agents("claude-code", device.folder, all_future=True)
    sync(*devices)
    return devices[-1].everything()


def begun(laptop, work, name="s1", **options):
    return Session(laptop.folder, name, work / "shop", **options).ask("one").reply("two")


def clone_on(device, name="wages"):
    return Session(device.folder, f"{device.name}-{name}", checkout(device.folder / name, "acme/payroll"))


def memory_of(laptop, work, text=None):
    slug = "".join(c if c.isalnum() else "-" for c in str(work / "shop"))
    file = laptop.folder / ".claude/projects" / slug / "memory/notes.md"
    if text:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return file


def remembered(laptop, desktop):
    laptop.imports.refresh()
    sync(laptop, desktop)
    return [desktop.show(found.key).messages[0].text for found in desktop.conversations(provider="memory")]


def in_a_turn(laptop, name, folder, command):
    """Return a session whose turn began a few seconds ago, and is still running."""
    return Session(laptop.folder, name, folder, start=datetime.now(UTC) - timedelta(seconds=4)).ask("go").run(command)
