"""Devices with a Git of dictionaries, which put the pure decision through many more schedules than real Git could."""

from contextlib import suppress
from itertools import count
from typing import NamedTuple

from contextsync.snapshots import decision
from contextsync.snapshots.decision import ConflictError, Situation, State
from support.git_days import START, Outcome, Seen


def merged(base, ours, theirs):
    def pick(old, one, other):
        if old in (one, other) or one == other:
            return other if old == one else one
        if not all(isinstance(side, tuple) and side[0] == old[0] for side in (old, one, other) if old) or not old:
            raise ConflictError(["a.py"])
        return tuple(map(pick, old, one, other))

    files = {path: pick(base.get(path), ours.get(path), theirs.get(path)) for path in {*base, *ours, *theirs}}
    return {path: content for path, content in files.items() if content}


class Snapshot(NamedTuple):
    device: object
    state: State
    ancestors: frozenset
    is_empty: bool


class World:
    """Every commit, the project's remote and the vault. It also answers the decision's questions."""

    def __init__(self):
        self.commits, self.remote, self.vault, self.names = {"": ("", {}), "c": ("", START)}, {"main": "c"}, {}, count()
        self.once_pushed, self.unmerged = {"c"}, set()

    def commit(self, parent, files):
        self.commits[name := f"c{next(self.names)}"] = parent, dict(files)
        return name

    def line(self, commit):
        return [commit, *self.line(self.commits[commit][0])] if commit else []

    def files(self, commit):
        return self.commits[commit][1]

    def common(self, one, other):
        return next((commit for commit in self.line(one) if commit in self.line(other)), "")

    def merge(self, ours, theirs, bases):
        results = [merged(base.files, ours.files, theirs.files) for base in bases]
        if any(result != results[0] for result in results):
            raise ConflictError(["a.py"])
        return (
            results[0] if bases else merged(self.files(self.common(ours.head, theirs.head)), ours.files, theirs.files)
        )

    def renames(self, old, new):
        return {p: q for p in old.keys() - new.keys() for q in new.keys() - old.keys() if old[p][0] == new[q][0]}

    def keeps_change(self, base, own, new):
        if not (base and base[0] == own[0] == new[0]):
            return True
        cells = [(old, mine, now) for old, mine, now in zip(base, own, new, strict=True) if mine != old]
        return any(mine == now for _, mine, now in cells) or all(old != now for old, _, now in cells)

    def parents_of_dropped(self, old, new):
        return [self.commits[commit][0] for commit in self.line(old) if commit not in self.line(new)]

    def filtered(self, _):
        return set()


class Device:
    def __init__(self, world, name):
        self.world, self.name, self.branch, self.tips = world, name, "main", {"main": "c"}
        self.files, self.index, self.stashes = dict(START), dict(START), []
        self.latest, self.applied = {}, set()

    @property
    def head(self):
        return self.tips[self.branch]

    def seen(self):
        return Seen(self.branch, self.head, dict(self.files), dict(self.index))

    def files_at(self, commit):
        return self.world.files(commit)

    def tokens_of(self, commit):
        return {cell for content in self.files_at(commit).values() for cell in content}

    def contains(self, name, commit):
        return not commit or commit in self.world.line(self.tips.get(name, name))

    def pushed_part(self, commit):
        pushed = {name for tip in self.world.remote.values() for name in self.world.line(tip)}
        return next((name for name in self.world.line(commit) if name in pushed), "")

    def is_clean(self):
        return self.files == self.index == self.files_at(self.head)

    def move(self, commit):
        self.tips[self.branch], self.files, self.index = (
            commit,
            dict(self.files_at(commit)),
            dict(self.files_at(commit)),
        )

    def write(self, path, content):
        self.files = {name: value for name, value in (self.files | {path: content}).items() if value}

    def stage(self, _):
        self.index = dict(self.files)

    def commit(self, _):
        if not self.is_clean():
            self.move(self.world.commit(self.head, self.files))

    def amend(self, _):
        if parent := self.world.commits[self.head][0]:
            self.move(self.world.commit(parent, self.files))

    def replay(self, start, end, onto):
        with suppress(ConflictError):
            files = merged(self.files_at(start), self.files_at(onto), self.files_at(end))
            if self.is_clean():
                self.move(onto if files == self.files_at(onto) else self.world.commit(onto, files))

    def rebase(self, _):
        onto = self.world.remote["main"]
        if not self.contains(self.head, onto):
            self.replay(self.world.common(self.head, onto), self.head, onto)

    def cherry_pick(self, branch):
        if branch in self.tips and (parent := self.world.commits[self.tips[branch]][0]):
            self.replay(parent, self.tips[branch], self.head)

    def squash_merge(self, branch):
        if branch in self.tips:
            self.replay(self.world.common(self.head, self.tips[branch]), self.tips[branch], self.head)
            self.push(branch)

    def stash(self, _):
        self.stashes.append((self.files_at(self.head), self.files))
        self.move(self.head)

    def pop(self, _):
        if self.stashes and self.is_clean():
            with suppress(ConflictError):
                base, files = self.stashes.pop()
                self.files = merged(base, self.files, files)

    def discard(self, _):
        self.move(self.head)

    def reset(self, _):
        self.move(self.world.commits[self.head][0] or self.head)

    def switch(self, branch):
        if self.tips.setdefault(branch, self.head) == self.head:
            self.branch = branch
        elif self.is_clean():
            self.branch = branch
            self.move(self.head)

    def delete_branch(self, branch):
        if branch != self.branch:
            self.tips.pop(branch, None)

    def push(self, _):
        if self.contains(self.head, self.world.remote.get(self.branch, "")):
            self.force_push(_)

    def force_push(self, _):
        self.world.remote[self.branch] = self.head
        self.world.once_pushed |= set(self.world.line(self.head))

    def back_up(self):
        self.backup = dict(self.latest), set(self.applied)

    def restore(self):
        self.latest, self.applied = dict(self.backup[0]), set(self.backup[1])

    def state(self, branch):
        if branch == self.branch:
            return State(*self.seen())
        return State(branch, self.tips[branch], self.files_at(self.tips[branch]), self.files_at(self.tips[branch]))

    def descent(self, branch):
        return frozenset(n for name in self.latest.get(branch, ()) for n in (name, *self.world.vault[name].ancestors))

    def sync(self):
        vault, new = self.world.vault, []
        for branch in self.tips:
            state = self.state(branch)
            is_empty = (
                state.files == state.index == self.files_at(state.head) and self.pushed_part(state.head) == state.head
            )
            drafts = [vault[name].state for name in self.latest.get(branch, ()) if not vault[name].is_empty]
            is_known = any(vault[name].state == state for name in self.latest.get(branch, ()))
            if any(draft != state for draft in drafts) or not (is_known or is_empty):
                vault[name := f"s{next(self.world.names)}"] = Snapshot(self, state, self.descent(branch), is_empty)
                self.latest[branch] = (name,)
                new.append((name, branch))
        return new

    def newest(self, names):
        earlier = {ancestor for name in names for ancestor in self.world.vault[name].ancestors}
        return sorted(set(names) - earlier)

    def waiting(self):
        ends = ((name, self.world.vault[name].state.branch) for name in self.newest(self.world.vault))
        return [(name, branch) for name, branch in ends if name not in self.descent(branch)][::-1]

    def apply(self, name, way):
        vault, before = self.world.vault, self.seen()
        incoming, here = vault[name], self.state(self.branch)
        branch, tip = incoming.state.branch, self.tips.get(incoming.state.branch, "")
        held = next((latest for latest in self.latest.get(self.branch, ()) if vault[latest].state == here), None)
        is_handed_over = any(held in snapshot.ancestors for snapshot in vault.values())
        situation = Situation(
            here,
            incoming.state,
            tip,
            earlier=[vault[earlier].state for earlier in incoming.ancestors],
            shared=[vault[base].state for base in self.newest(incoming.ancestors & self.descent(branch))],
            unmerged=self.world.unmerged.intersection(self.world.line(tip)),
            pushed=list(filter(None, [self.pushed_part(tip)])),
            was_pushed=tip in self.world.once_pushed and self.pushed_part(tip) != tip,
            uncommitted="applied" if held in self.applied else "handed over" if is_handed_over else "own",
        )
        found = decision.decide(situation, self.world, keeps=way == "keep")
        result = found.result
        unmerged = (
            None
            if found.action == "worktree" or self.contains(result.head, incoming.state.head)
            else incoming.state.head
        )
        if found.action != "worktree" and (way == "force" or not found.takes_back):
            if result.branch != self.branch and not self.is_clean():
                self.latest.pop(self.branch, None)
            self.branch, self.tips[result.branch] = result.branch, result.head
            self.files, self.index = dict(result.files), dict(result.index)
            self.latest[branch] = tuple(self.newest([*self.latest.get(branch, ()), name]))
            self.applied.add(name)
            self.world.unmerged.add(unmerged)
        files = sorted(decision.changed(here.files, result.files))
        return Outcome(self.seen() != before, found.action, files, found.takes_back, result.branch, unmerged)


def devices():
    world = World()
    return [Device(world, name) for name in "ABC"]
