"""Time a snapshot after one edit, beside `git status`, and weigh what it sends.

python -m bench.snapshots [--files 50000]
python -m bench.snapshots --replay REPOSITORY   # How often is a file of a real commit held back?
"""

import argparse
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from bench.measuring import environment, object_sizes
from support import code
from support.devices import Device, Repository


def seconds_of(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def main(folder, count):
    dice, vault = random.Random(0), Repository(folder / "vault.git")
    desk = code.Desk(Device(folder / "laptop").join(vault), code.origin(folder))
    for number in range(count):
        desk.write(f"src/{number // 100}/{number}.py", f"value = {number}\n" * 20)
    desk.commit("A large project")
    desk.git("push", "--quiet")
    for number in range(30):
        desk.write(f"data/{number}.bin", dice.randbytes(100_000))
    time.sleep(2)  # Git reads again every file that is as new as its index.
    desk.git("status")
    print(f"{count:,} files, and 3 MB of new ones. The first snapshot, with its push: {seconds_of(desk.sync):.2f} s")

    rounds = []
    for number in range(15):
        idle, before = seconds_of(desk.sync), object_sizes(vault)
        desk.write(f"src/{number}/{number * 100}.py", dice.randbytes(20_000))
        status = seconds_of(lambda: subprocess.run(["git", "status"], cwd=desk.root, check=True, capture_output=True))
        taking = seconds_of(desk.device.snapshots.unsent)
        sending = seconds_of(desk.sync) - idle
        sent = sum(size for name, size in object_sizes(vault).items() if name not in before)
        rounds.append((status, taking, sending, sent))
    status, taking, sending, sent = map(statistics.median, zip(*rounds, strict=True))
    print(f"git status {status:.3f} s; a snapshot after one edit {taking:.3f} s, {taking / status:.2f} times that")
    print(f"Sending it to a repository on disk adds {sending:.3f} s, {(taking + sending) / status:.2f} times in all")
    print(f"For a file of 20.0 KB that does not compress, it sends {sent / 1000:.1f} KB")


def replay(folder, repository, count=300):
    desk, held = code.Desk(Device(folder / "laptop").join(Repository(folder / "vault.git")), repository), 0
    commits = desk.git("rev-list", "--no-merges", "--min-parents=1", f"-{count}", "HEAD").split()
    for ref in desk.git("for-each-ref", "--format=%(refname)", "refs/remotes").split():
        desk.git("update-ref", "--no-deref", "-d", ref)
    for commit in commits:
        desk.git("add", "--all")
        desk.git("reset", "--hard", commit)
        desk.git("reset", f"{commit}^")
        desk.git("update-ref", "refs/remotes/origin/replayed", "HEAD")
        if staying := desk.device.snapshots.unsent()[0].left_behind:
            held += 1
            print(commit[:10], *(f"{file.path}: {file.reason}" for file in staying))
    print(f"{held} of {len(commits)} commits have a file held back")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--replay", type=lambda path: Path(path).resolve())
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        variables = environment(Path(scratch))
        os.environ.clear()
        os.environ.update(variables)
        replay(Path(scratch), options.replay) if options.replay else main(Path(scratch), options.files)
