"""What grows with time and not with the workload: devices, pushes, and one very long conversation.

python -m bench.growth [--pushes 10000] [--workload FOLDER]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from bench.measuring import (
    CONTEXTSYNC,
    PASSPHRASE,
    ask_over_mcp,
    environment,
    milliseconds,
    object_sizes,
    size_of,
    timed,
)
from support.chats import append_turns
from support.devices import Device, Repository


def show(step, device, *arguments):
    run = timed([*CONTEXTSYNC, *arguments], environment(device.folder))
    print(f"{step:52} {run.seconds:7.2f} s {run.peak_mb:5.0f} MB", flush=True)


def show_small_sync(step, device, repo):
    before = object_sizes(repo.path)
    append_turns(device.folder, "growing", "One more message.")
    show(step, device, "sync")
    print(
        f"  {sum(size for name, size in object_sizes(repo.path).items() if name not in before):,} bytes of new objects"
    )


def twenty_devices(folder):
    repo = Repository(folder / "vault.git")
    devices = [Device(folder / f"device{number}").join(repo, PASSPHRASE) for number in range(20)]
    for device in devices:
        device.chat("growing" if device is devices[0] else device.name, *(f"Turn {n}." for n in range(100)))
        device.sync.push()
    show("20 devices: pull 19 logs", devices[0], "sync", "pull")
    show_small_sync("20 devices: sync one message", devices[0], repo)


def many_pushes(folder, count):
    repo = Repository(folder / "vault.git")
    writer, joiner = Device(folder / "writer").join(repo, PASSPHRASE), Device(folder / "joiner")
    writer.chat("growing", "The first message.")
    for number in range(count):
        writer.save(f"Note {number}", f"A small decision, number {number}.")
        writer.sync.push()
    show_small_sync(f"After {count:,} pushes: sync one message", writer, repo)
    show(f"After {count:,} pushes: join", joiner, "sync", "init", "--repo", repo)
    show(f"After {count:,} pushes: first pull", joiner, "sync", "pull")
    assert joiner.stats().messages == count + 2
    repo.git("gc", "--quiet")
    print(f"  remote {size_of(repo.path) / 1e6:.1f} MB once packed, mirror {size_of(writer.paths.mirror) / 1e6:.1f} MB")
    show(f"After {count:,} pushes: compact", writer, "sync", "compact", "--yes")
    print(f"  mirror {size_of(writer.paths.mirror) / 1e6:.1f} MB")


def long_conversation(folder):
    repo = Repository(folder / "vault.git")
    writer, reader = (Device(folder / name).join(repo, PASSPHRASE) for name in ("writer", "reader"))
    writer.chat("growing", *(f"Turn {number} of a very long conversation. " * 12 for number in range(50_000)))
    writer.sync.push()
    reader.sync.pull()
    show_small_sync("50,000 messages: sync one more", writer, repo)
    show("50,000 messages: pull it", reader, "sync", "pull")
    show("50,000 messages: read around it", reader, "read", reader.search("one more").results[0].record_id)


def searches_during_an_import(folder, workload):
    env = environment(workload, folder)
    questions = json.loads((workload / "queries.json").read_text())["questions"]
    with subprocess.Popen(
        [*CONTEXTSYNC, "import", "--yes"], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as importing:
        time.sleep(1)
        # With an empty home folder, so that the server's own refresh does not join in.
        replies = ask_over_mcp(environment(folder, folder), questions[:10], keep_going=lambda: importing.poll() is None)
    print(f"MCP questions during the first import: {milliseconds([seconds for seconds, _ in replies])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pushes", type=int, default=10_000)
    parser.add_argument("--workload", type=Path, help="a folder that bench.workload has written")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        own = environment(Path(scratch, "home"))
        os.environ.clear()
        os.environ.update(own)
        twenty_devices(Path(scratch, "devices"))
        long_conversation(Path(scratch, "long"))
        if options.workload:
            searches_during_an_import(Path(scratch, "import"), options.workload.absolute())
        many_pushes(Path(scratch, "pushes"), options.pushes)
