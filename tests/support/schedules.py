"""Random schedules of devices and a misbehaving host, checked against the model after every step.

The library, the cryptography and all of sync are real; only Git is replaced. The model is told which shards a
device merged and which copy id it chose, and works out everything else. For a long run, from tests/:

    python -m support.schedules --count 10000
"""

import argparse
import random
import re
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch

from contextsync import ContextSyncError, History, IntegrityError, NotFoundError, PassphraseError, RemoteError
from contextsync.base.sightings import Lineage
from contextsync.importing import storing
from contextsync.importing.redacting import Redacted
from contextsync.importing.reports import ImportReport
from contextsync.library.changes.writer import Writer, writing
from contextsync.library.profile import Profile
from contextsync.library.storage import state
from contextsync.privacy.verdict import Evidence
from contextsync.sync import pull, shard_chains
from support import guests, model
from support.host import CrashError, Host, MemoryRemote
from sync_protocol import records
from sync_protocol.guests import Invitation
from sync_protocol.records import ConversationKey, Header, Message
from sync_protocol.shards import Shard

CHATS = ("alpha", "beta")
STEPS = 28
FAILURES = (IntegrityError, PassphraseError, RemoteError)


def word(chat, message, edit):
    return f"{chat}{message}x{edit}"


class Device(History):
    def __init__(self, folder):
        super().__init__(home=folder)
        self.facts, self.backup = set(), None
        self.library = Profile(self.paths).library

    @property
    def id(self):
        with self.library() as db:
            return state.read(db).device

    def view(self):
        with self.library() as db:
            words = [text for (text,) in db.execute("SELECT text FROM messages WHERE shown AND text NOT GLOB 'guest*'")]
        shown = {(m[1], int(m[2])): int(m[3]) for m in (re.fullmatch(r"([a-z]+)(\d+)x(\d+)", text) for text in words)}
        assert len(shown) == len(words)
        return shown


class Excused(set):
    def add(self, _):
        pass


class World:
    def __init__(self, seed, folder):
        self.random, self.folder, self.host = random.Random(seed), folder, Host()
        self.trace, self.seen = [], Counter()
        self.shard_facts, self.head_facts, self.authored = {}, {}, []
        self.exports = {chat: [(0,)] for chat in CHATS}
        self.passphrases = ["first quite unguessable phrase"]
        self.actor = None
        self.has_hidden_rotation = False
        self.devices = []
        self.era, self.invitations = 0, []
        self.acknowledged, self.too_late = {}, set()
        """Guests' words: those that must arrive, by invitation, and those that must not."""
        self.retired, self.has_been_rough = set(), False

    # What the model is told

    def observe(self, stack):
        seal, merge_shard, merge_record, commit = (
            shard_chains.seal_shard,
            pull._merge,
            Writer.merge,
            MemoryRemote.commit,
        )
        frames, frame_of, records_of = [], {}, Shard.records

        def sealing(frame, *arguments, **options):
            frames.append(frame)
            return seal(frame, *arguments, **options)

        def committing(remote, parent, files):
            name = commit(remote, parent, files)
            before = self.head_facts.get(parent, set())
            sent = model.live(self.actor.facts) - before if frames else set()
            self.head_facts[name] = before | sent
            self.shard_facts.update(dict.fromkeys(frames, sent))
            frames.clear()
            return name

        def decoding(shard):
            frame_of[id(records := records_of(shard))] = shard.frame
            return records

        def merging(link, writer, records, marks):
            self.actor.facts |= self.shard_facts[frame_of.pop(id(records))]
            merge_shard(link, writer, records, marks)

        def authoring(writer, record, marks):
            self.authored.append(record)
            return merge_record(writer, record, marks)

        for target, replacement in {
            "contextsync.sync.shard_chains.seal_shard": sealing,
            "support.host.MemoryRemote.commit": committing,
            "sync_protocol.shards.Shard.records": decoding,
            "contextsync.sync.pull._merge": merging,
            "contextsync.library.changes.writer.Writer.merge": authoring,
            "contextsync.sync.runner.Runner.remote": lambda _, url, branch, device="": MemoryRemote(self.host, url),
            "contextsync.base.times.now": lambda: self.era + self.random.randrange(2**31),  # Every clock is wrong.
            "contextsync.sync.session.time.sleep": lambda _: None,
            "sync_protocol.vault.SCRYPT_N": 2,
        }.items():
            stack.enter_context(patch(target, replacement))

    # Local steps

    def edit(self, device):
        chat = self.random.choice(CHATS)
        edits = list(self.exports[chat][-1])
        if self.random.random() < 0.5:
            edits.append(0)
        else:
            edits[self.random.randrange(len(edits))] += 1
        self.exports[chat].append(tuple(edits))
        self.load(device, chat)

    def load(self, device, chat=None):
        chat = chat or self.random.choice(CHATS)
        edits = self.exports[chat][-1]
        messages = tuple(
            Message(f"m{n}", "user", word(chat, n, edit), n, f"m{n - 1}" if n else None, revision=edit)
            for n, edit in enumerate(edits)
        )
        header = Header(leaf=messages[-1].key, revision=len(self.exports[chat]))
        safe = Redacted(ConversationKey("test", chat), header, messages, Evidence("test"), Lineage(), set())
        with device.library() as db, writing(db) as writer:
            storing.store(writer, safe, ImportReport())

        banned = {forget.message for forget in model.standing(device.facts) if forget.chat == chat}
        if None in banned:
            assert not self.authored
            return
        forgets = {forget.id for forget in model.only(model.Forget, device.facts) if forget.chat == chat}
        cleared = frozenset(forgets & model.cleared_ids(device.facts))
        for put in self.authored:
            assert not any(drop.copy == put.copy for drop in model.only(model.Drop, device.facts))
            copy = model.Copy(put.copy, device.id, chat, cleared)
            device.facts |= {copy, *(model.Put(copy, n, edit) for n, edit in enumerate(edits) if n not in banned)}
        assert all(device.view()[chat, n] == edit for n, edit in enumerate(edits) if n not in banned)

    def forget(self, device):
        if shown := sorted(device.view()):
            chat, message = self.random.choice(shown)
            if self.random.random() < 0.5:
                message = None
                device.removals.forget_conversation(chat)
            else:
                device.removals.forget_message(records.record_id(ConversationKey("test", chat).digest(), f"m{message}"))
            device.facts.add(model.Forget(self.authored[0].id, chat, message))

    def clear(self, device):
        device.removals.clear_exclusions()
        if forgets := frozenset(forget.id for forget in model.standing(device.facts)):
            device.facts.add(model.Clear(forgets))

    def drop(self, device):
        with suppress(NotFoundError):
            device.removals.withdraw(provider="test")
        device.facts |= model.drops_of(device.facts, device.id)

    def clone(self, device):
        if len(self.devices) < 5:
            twin = Device(self.folder / str(len(self.devices)))
            shutil.copytree(device.paths.home, twin.paths.home)
            twin.facts = set(device.facts)
            self.devices.append(twin)

    def restore(self, device):
        """The first time, take the backup."""
        saved = device.paths.home.with_suffix(".backup")
        if device.backup is None:
            shutil.copytree(device.paths.home, saved)
            device.backup = set(device.facts)
        else:
            shutil.rmtree(device.paths.home)
            shutil.copytree(saved, device.paths.home)
            device.facts = set(device.backup)

    # Steps with the remote

    def pull(self, device):
        device.sync.pull()
        held = self.head_facts[self.host.heads[device.sync.status().repo]]
        assert model.view(device.facts | held) == model.view(device.facts), "a pull left something unread"

    def push(self, device):
        device.sync.push()
        held = self.head_facts[self.host.heads[device.sync.status().repo]]
        assert model.live(held) == model.live(device.facts), "the vault and the library differ after a push"

    def compact(self, device):
        device.sync.compact()

    def repair(self, device):
        device.sync.repair()

    def rotate(self, device, force=False):
        self.passphrases.append(f"unguessable phrase, number {len(self.passphrases)}")
        with patch.dict("os.environ", CONTEXTSYNC_PASSPHRASE=self.passphrase_of(device.sync.status().repo)):
            device.sync.rotate(self.passphrases[-1], force=force)

    def move(self, device):
        if not self.has_hidden_rotation:  # A host that hides a rotation can split a moved vault.
            device.sync.move(f"/vault-{len(self.trace)}")

    def invite(self, device):
        self.invitations.append(device.sync.invite(f"guest{len(self.invitations)}").invitation)

    def visit(self, device):
        """A guest reuses the devices' own ids. If it is told to stop, it uploads all the same."""
        line, text = self.random.choice(self.invitations), f"guest{len(self.trace)}"
        invitation, chat = Invitation.parse(line), self.random.choice(CHATS)
        record = guests.put(chat, provider="test", messages=(Message(text, "user", text, 0),))
        if invitation.name in self.retired:
            self.too_late.add(text)
        guests.upload(device, line, record)
        markers = MemoryRemote(self.host, invitation.repo).side_refs("guests").listed()
        if f"{invitation.id}/ended" not in markers and self.era + 2**31 < invitation.expires:
            self.acknowledged.setdefault(invitation.name, set()).add(text)

    def expire(self, _):
        self.era += 60 * 86_400_000

    def retire(self, device):
        name = Invitation.parse(self.random.choice(self.invitations)).name
        self.acknowledged[name] = Excused()
        with suppress(NotFoundError):
            device.sync.retire(name)
            self.retired.add(name)

    def recover(self, device):
        """Push, doing what each failure says to do. Tell whether nothing was wrong."""
        step, failures = self.push, 0
        while failures < 8:
            try:
                step(device)
            except FAILURES as error:
                self.trace.append(f"  {step.__name__}: {error}")
                step, failures = self.advised(str(error)), failures + 1
                continue
            if step == self.push:
                return not failures
            step = self.push
        raise AssertionError("the advice led nowhere")

    def advised(self, message):
        assert "library is safe" in message
        command = re.search(r"`contextsync sync ([^`]+)`", message)[1]
        self.seen[command.partition(" --repo")[0]] += 1
        if url := command.partition("init --repo ")[2]:
            return lambda device: self.follow(device, url)
        return {
            "repair": self.repair,
            "rotate --force": lambda device: self.rotate(device, force=True),
            "unlock": self.unlock,
        }[command]

    def unlock(self, device):
        device.sync.unlock(self.passphrase_of(device.sync.status().repo))

    def follow(self, device, url):
        device.sync.init(url, passphrase=self.passphrase_of(url))

    def passphrase_of(self, url):
        from contextsync.sync.unlocking import opens
        from sync_protocol.errors import ProtocolError
        from sync_protocol.vault import VaultFile

        with suppress(ProtocolError, StopIteration):
            vault = VaultFile.parse(self.host.files(url).get("vault.json", b""))
            return next(phrase for phrase in self.passphrases if opens(vault, phrase))
        return "a phrase that opens nothing"

    # The host's steps

    def roll_back(self, device):
        if url := self.current_remote():
            before = self.host.files(url).get("vault.json")
            self.host.heads[url] = self.random.choice(self.host.past[url])
            self.has_hidden_rotation |= before != self.host.files(url)["vault.json"]

    def damage(self, device):
        if (url := self.current_remote()) and (files := self.host.files(url)):
            path = self.random.choice(list(files))
            older = [self.host.commits[commit].get(path) for commit in self.host.commits]
            data = self.random.choice([None, files[path][:-9], self.random.choice(older)])
            self.has_hidden_rotation |= path == "vault.json" or (path == "manifest" and len(self.passphrases) > 1)
            head = self.host.heads[url]
            self.host.heads[url] = self.host.add(head, {path: data})
            self.head_facts[self.host.heads[url]] = self.facts_under(url, path, data, head)

    def facts_under(self, url, path, data, head):
        """A replayed manifest hides the shards that came after it."""
        sources = (name for name, files in self.host.commits.items() if path == "manifest" and files.get(path) == data)
        return self.head_facts.get(next(sources, head), self.head_facts[head])

    def current_remote(self):
        """The host leaves a vault alone once a move has begun, since hiding a move is out of scope."""
        return next(iter(self.host.heads)) if len(self.host.heads) == 1 else None

    # The schedule

    def run(self):
        for number in range(3):
            self.actor = Device(self.folder / str(number))
            self.actor.sync.init("/vault", passphrase=self.passphrases[0], device=str(number), key_store="file")
            self.devices.append(self.actor)
        self.take(self.invite, self.actor)
        weights = {self.edit: 10, self.load: 4, self.forget: 3, self.clear: 3, self.drop: 2, self.clone: 1}
        weights |= {self.restore: 2, self.pull: 4, self.push: 10, self.recover: 4, self.compact: 2, self.repair: 1}
        weights |= {self.rotate: 2, self.move: 0.5, self.roll_back: 1.5, self.damage: 1.5}
        weights |= {self.invite: 1, self.visit: 8, self.expire: 0.5, self.retire: 0.7}
        for step in self.random.choices(list(weights), list(weights.values()), k=STEPS):
            device, rival = self.random.sample(self.devices, 2)
            self.host.calls_until_crash = self.random.randrange(14) if self.random.random() < 0.2 else None
            is_race = self.random.random() < 0.25
            self.host.before_publish = (lambda rival=rival: self.take(self.push, rival)) if is_race else None
            self.take(step, device)
        self.host.calls_until_crash = self.host.before_publish = None
        self.settle()

    def take(self, step, device):
        self.trace.append(f"{self.devices.index(device)} {step.__name__}")
        interrupted, self.actor, self.authored = self.actor, device, []
        try:
            outcome = step(device)
        except (CrashError, *FAILURES) as error:
            outcome = None
            self.trace[-1] += f" -> {type(error).__name__} {error}"
            self.seen[type(error).__name__] += 1
        self.has_been_rough |= step in (self.roll_back, self.damage)
        self.actor = interrupted
        assert device.view() == model.view(device.facts), "the library differs from the model"
        return outcome

    def settle(self):
        quiet_rounds = 0
        for _ in range(12):
            is_quiet = [self.take(self.recover, device) for device in self.devices]
            quiet_rounds = quiet_rounds + 1 if all(is_quiet) else 0
            if quiet_rounds == 2:
                break
        else:
            raise AssertionError("the devices never settled")
        expected = model.view(set().union(*(device.facts for device in self.devices)))
        words = {word(*place, edit) for place, edit in expected.items()}
        readings = []
        for device in self.devices:
            assert device.view() == expected, "the devices did not converge"
            assert {hit.snippet for hit in device.search("alpha* beta*", limit=99).results} == words
            readings.append({c.key: [m.text for m in device.show(c.key).messages] for c in device.conversations()})
        assert all(reading == readings[0] for reading in readings)
        with self.devices[0].library() as db:
            arrived = {text for (text,) in db.execute("SELECT text FROM messages WHERE text GLOB 'guest*'")}
        self.seen["guests' uploads"] += len(arrived)
        if not self.has_been_rough:
            assert arrived.issuperset(set().union(*self.acknowledged.values())), "a guest's upload was lost"
            assert arrived.isdisjoint(self.too_late), "a retired guest's upload was taken in"


def run(seed):
    """Return how often each failure and each remedy came up."""
    in_memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    with tempfile.TemporaryDirectory(dir=in_memory) as folder, ExitStack() as stack:
        world = World(seed, Path(folder))
        world.observe(stack)
        try:
            world.run()
        except (AssertionError, ContextSyncError) as error:
            raise AssertionError("\n".join([f"schedule {seed}: {error}", *world.trace])) from error
        return world.seen


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    seen = sum(map(run, range(options.first, options.first + options.count)), Counter())
    print(f"{options.count} schedules held. Failures met, and remedies followed: {dict(seen)}")
