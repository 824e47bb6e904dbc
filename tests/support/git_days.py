"""Three devices do random everyday Git, and an oracle written from the manual's rules checks every apply.

A file is an id and three cells, and every edit puts a new token into a cell. The oracle sees only that, and imports
nothing from the product. `toy_git` and `real_git` supply the devices.

    python -m support.git_days --count 20000
    SCHEDULES=300 pytest -m long snapshots/test_git_days.py
"""

import argparse
import random
from collections import Counter, defaultdict
from itertools import count
from typing import NamedTuple

PATHS, BRANCHES = ("a.py", "b.py", "c.py", "d.py"), ("main", "one", "two")
START = {"a.py": ("a", "", "", ""), "b.py": ("b", "", "", "")}
HABITS = {
    "edit": 9, "stage": 2, "commit": 4, "amend": 2, "rebase": 1, "stash": 2, "pop": 1, "discard": 1, "reset": 1,
    "switch": 2, "cherry_pick": 1, "rename": 1, "delete_file": 1, "delete_branch": 1, "squash_merge": 1, "push": 2,
    "force_push": 1, "back_up": 1, "restore": 1,
}  # fmt: skip


class Seen(NamedTuple):
    branch: str
    head: str
    files: dict
    index: dict


class Outcome(NamedTuple):
    applied: bool
    action: str
    files: list
    takes_back: list
    branch: str
    unmerged_commit: str | None


class Sent(NamedTuple):
    state: Seen | None
    """None for the snapshot of a branch that is not checked out."""
    ancestors: frozenset
    known: frozenset
    """Every token that its author could have known of."""


def tokens(*trees):
    return {cell for files in trees for content in files.values() for cell in content[1:] if cell}


def wholly_undone(base, before, after):
    """List the files whose change since the base is gone, with nothing in its place."""
    by_id = {content[0]: content for content in after.values()}
    for path in before.keys() | base.keys():
        old, own = base.get(path), before.get(path)
        new = after.get(path) or (own and by_id.get(own[0]))
        if own == old or own == after.get(path):
            continue
        if not (own and new) or (
            old and old[0] == own[0] == new[0] and all(n == o for o, w, n in zip(old, own, new, strict=True) if w != o)
        ):
            yield path


class Days:
    def __init__(self, devices, seed):
        self.devices, self.dice, self.tally, self.log = devices, random.Random(seed), Counter(), []
        self.numbers, self.once_pushed, self.unmerged = count(), set(), set()
        self.sent, self.descent, self.known, self.backups = {}, defaultdict(frozenset), defaultdict(frozenset), {}

    def run(self, steps):
        for _ in range(steps):
            device = self.dice.choice(self.devices)
            if self.dice.random() < 0.8:
                self.apply(device)
            for _ in range(self.dice.choice([0, 1, 1, 2, 3, 4])):
                self.work(device)
            if self.dice.random() < 0.9:
                self.sync(device)
        return self.tally

    def work(self, device):
        [habit] = self.dice.choices(list(HABITS), list(HABITS.values()))
        token, path, branch = f"t{next(self.numbers)}", self.dice.choice(PATHS), self.dice.choice(BRANCHES)
        self.log.append((device.name, habit, path, branch))
        files = device.seen().files
        if habit == "edit":
            content = list(files.get(path, (f"file-{token}", "", "", "")))
            content[self.dice.randint(1, 3)] = token
            device.write(path, tuple(content))
        elif habit in ("rename", "delete_file"):
            if path in files and len(files) > 1:
                for free in [name for name in PATHS if name not in files][: habit == "rename"]:
                    device.write(free, files[path])
                device.write(path, None)
        elif habit == "back_up":
            self.backups[device] = {key: names for key, names in self.descent.items() if key[0] is device}
            device.back_up()
        elif habit == "restore":
            if device in self.backups:
                self.descent.update({(device, name): frozenset() for name in BRANCHES} | self.backups[device])
                device.restore()
        else:
            getattr(device, habit)(branch)
        self.notice(device)

    def notice(self, device):
        now = device.seen()
        self.known[device] |= tokens(now.files, now.index, device.files_at(now.head))
        self.once_pushed |= tokens(device.files_at(device.pushed_part(now.head)))

    def sync(self, device):
        self.log.append((device.name, "sync"))
        before = device.seen()
        for name, branch in (new := device.sync()):
            if name not in self.sent:  # A restored backup may send a deleted one again.
                state = before if branch == before.branch else None
                self.sent[name] = Sent(state, self.descent[device, branch], self.known[device])
                self.descent[device, branch] |= {name}
        assert device.seen() == before, "taking a snapshot changed the checkout"
        assert not device.sync(), "an idle device published"
        return new

    def apply(self, device):
        if not (offers := device.waiting()):
            return
        name, branch = self.dice.choice(offers[:2])
        sent, before, way = self.sent[name], device.seen(), self.dice.choice(["", "", "", "force", "keep"])
        self.log.append((device.name, "apply", name, branch, way))
        outcome = device.apply(name, "")
        if outcome.takes_back:
            assert not outcome.applied, "work was taken back unasked"
            assert device.seen() == before
            asked, outcome = outcome, device.apply(name, way) if way else outcome
            assert way != "force" or (outcome.applied and outcome.takes_back == asked.takes_back)
            self.tally[f"asked, {way or 'nothing'}"] += 1
        after = device.seen()
        self.tally[outcome.action] += 1
        self.log.append((before, sent.state, after, outcome))
        self.check_messages(before, after, sent, outcome)
        self.check_nothing_lost(device, before, after, sent, outcome)
        if outcome.action == "worktree" or (outcome.takes_back and not outcome.applied):
            assert outcome.action != "worktree" or not self.must_become(device, before, sent), "a hand-over failed"
            return
        if self.must_become(device, before, sent) and way != "keep":
            assert after == sent.state, "a hand-over did not end identical"
            self.tally["hand-over"] += 1
        if after.branch != before.branch and before[2:] != (device.files_at(before.head),) * 2:
            self.descent[device, before.branch] = frozenset()
        self.descent[device, branch] |= {name, *sent.ancestors}
        self.known[device] |= sent.known
        self.unmerged |= {outcome.unmerged_commit} - {None}
        self.notice(device)
        if after == sent.state and self.dice.random() < 0.5:
            self.check_silence(device, after, name)

    def must_become(self, device, before, sent):
        """Whether the checkout is exactly the latest snapshot that both share, with no commit that must stay."""
        if not sent.state or before.branch != sent.state.branch:
            return False
        shared = sent.ancestors & self.descent[device, before.branch]
        latest = shared - {name for later in shared for name in self.sent[later].ancestors}
        commits = [device.pushed_part(before.head), *(c for c in self.unmerged if device.contains(before.head, c))]
        is_earlier = any(self.sent[name].state == before for name in latest)
        return is_earlier and all(device.contains(sent.state.head, commit) for commit in commits)

    def check_messages(self, before, after, sent, outcome):
        if not outcome.applied:
            assert after == before, "an apply that did nothing changed the checkout"
            assert outcome.action != "same" or sent.state in (None, before), "it is not in that state"
            return
        differing = [path for path in PATHS if before.files.get(path) != after.files.get(path)]
        assert (outcome.files, outcome.branch) == (differing, after.branch), "the question was not what happened"
        assert outcome.action != "replace" or sent.state in (None, after), "a replacement was not exact"

    def check_nothing_lost(self, device, before, after, sent, outcome):
        committed, pushed = device.files_at(before.head), device.files_at(device.pushed_part(before.head))
        if after.branch != before.branch:
            uncommitted = tokens(before.files, before.index) - tokens(committed)
            assert uncommitted & tokens(after.files) <= sent.known | device.tokens_of(after.head), (
                "work crossed branches"
            )
            is_elsewhere = any(other.state and other.state[1:] == before[1:] for other in self.sent.values())
            assert not uncommitted or is_elsewhere, "work that is in no snapshot was put away"
            assert device.contains(before.branch, before.head), "the branch that was left has moved"
            return
        for base in (committed, pushed):
            undone = set(wholly_undone(base, before.files, after.files))
            undone -= {path for path in undone if base is pushed and before.files.get(path) == pushed.get(path)}
            assert undone <= set(outcome.takes_back), f"{undone} was undone without a word"
        rest = {path: content for path, content in before.files.items() if path not in outcome.takes_back}
        # Whoever force-pushes over a commit has asked to replace it.
        unknown = tokens(rest) - tokens(pushed) - self.once_pushed - sent.known
        assert unknown <= tokens(after.files), f"{unknown} was lost, and the other device never saw it"

    def check_silence(self, device, state, name):
        """Only work that has ended since, here or by a push, may be published."""
        others = self.descent[device, state.branch] - {name, *self.sent[name].ancestors}
        is_pushed = device.pushed_part(state.head) == state.head
        published = [branch for _, branch in self.sync(device)]
        assert others or is_pushed or state.branch not in published, "a checkout published what it had applied"


def play(devices, seed, steps):
    days = Days(devices, seed)
    try:
        return days.run(steps)
    except AssertionError as failure:
        failure.add_note("\n".join([f"Seed {seed}:", *map(str, days.log)]))
        raise


if __name__ == "__main__":
    from support import toy_git

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=1000)
    print(dict(sum((play(toy_git.devices(), seed, 30) for seed in range(parser.parse_args().count)), Counter())))
