"""A Git host in memory, which can be told to misbehave."""

import hashlib

from contextsync.sync.remote import Remote
from support.devices import Repository


class CrashError(BaseException):
    """Like a kill, nothing in the product catches it."""


class Host:
    def __init__(self):
        self.commits = {}
        self.heads = {}
        self.past = {}
        self.side_refs = {}
        self.calls_until_crash = None
        self.before_publish = None

    def add(self, parent, files):
        name = f"commit-{len(self.commits)}"
        merged = (self.commits[parent] if parent else {}) | dict(files)
        self.commits[name] = {path: data for path, data in merged.items() if data is not None}
        return name

    def files(self, url):
        return self.commits.get(self.heads.get(url), {})

    def tick(self):
        if self.calls_until_crash is not None:
            self.calls_until_crash -= 1
            if self.calls_until_crash < 0:
                self.calls_until_crash = None
                raise CrashError


class MemorySideRefs:
    def __init__(self, host, place):
        self.host, self.files = host, host.side_refs.setdefault(place, {})

    def listed(self, *, afresh=False):
        return {name: hashlib.sha256(data).hexdigest() for name, data in self.files.items()}

    def read(self, names, max_bytes):
        for name in names:
            self.host.tick()
            data = self.files.get(name)
            yield name, data if data is not None and len(data) <= max_bytes else None

    def write(self, changes):
        for name, make in changes.items():
            self.host.tick()
            if make:
                self.files[name] = make()
            else:
                self.files.pop(name, None)


class MemoryRemote(Remote):
    is_distant = False

    def __init__(self, host, url):
        self.host, self.url = host, url

    def side_refs(self, kind):
        return MemorySideRefs(self.host, (self.url, kind))

    def fetch(self):
        self.host.tick()
        return self.host.heads.get(self.url)

    def read(self, commit, paths, max_bytes):
        for path in paths:
            self.host.tick()
            yield self.host.commits[commit].get(path)

    def paths(self, commit):
        return list(self.host.commits[commit])

    def has_changed(self, old, new, paths):
        return any(self.host.commits[old].get(path) != self.host.commits[new].get(path) for path in paths)

    def commit(self, parent, files):
        self.host.tick()
        return self.host.add(parent, files)

    def upload(self, files):
        return None

    def drop_uploads(self, *, of_others):
        pass

    def publish(self, commit, expected):
        host = self.host
        rival, host.before_publish = host.before_publish, None
        if rival:
            rival()
        host.tick()
        if host.heads.get(self.url) != expected:
            return False
        host.heads[self.url] = commit
        host.past.setdefault(self.url, []).append(commit)
        host.tick()
        return True

    def erase_all_but(self, commit):
        self.host.tick()

    def discard_if_broken(self):
        return False


class MemoryRepository(Repository):
    """What a test can see of a vault in memory, and do to it."""

    def __init__(self, host, url):
        self._host, self._url = host, url

    def __str__(self):
        return self._url

    def head(self):
        return self._host.heads.get(self._url, "")

    def reset(self, commit):
        self._host.heads[self._url] = commit

    def files(self, commit=None):
        return dict(sorted(self._host.commits[commit or self.head()].items()))

    def write(self, changes):
        self.reset(self._host.add(self.head(), changes))

    def side_files(self, kind):
        return dict(self._host.side_refs.get((self._url, kind), {}))

    def write_side_file(self, kind, name, data):
        self._host.side_refs.setdefault((self._url, kind), {})[name] = data
