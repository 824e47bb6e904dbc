"""Gather every path and remote that a transcript names, without knowing the tool that named it.

An argument with an unfamiliar name is read as a shell command, so a new tool can only add evidence.
"""

import os
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

from contextsync.base.kinds import COMMAND, PATH
from contextsync.base.projects import claude_slug, is_path
from contextsync.base.shell import split_documents
from contextsync.base.sightings import SeenCall, Sightings
from sync_protocol.records import Message

_FIELDS = {
    "folder": re.compile(r"(?i)(?:^path|cwd|dir|directory|folder|root|dir_?path)$"),
    "path": re.compile(r"(?i)(?:path|file|filename|cwd|dir|directory|directorie|folder|root)s?$"),
    "prose": re.compile(
        r"(?i)^(?:(?:old|new)_?(?:str|string|text|source)|contents?|file_text|plan|prompt|description)$"
    ),
}

_URL = re.compile(r"(?:[a-z+]{2,12}://|\bgit@)[^\s\"'`<>()]+")
_LOCAL_URL = re.compile(r"\b[a-z0-9+]{2,20}:///(\S*)")
_API_ROUTE = re.compile(r"\brepos/([\w.-]+/[\w.-]+)")
_HOME = re.compile(r"\"?(?:\$\{?(?:env:)?(?:HOME|USERPROFILE)\b\}?|%USERPROFILE%)(?:\"(?=[/\\]))?", re.IGNORECASE)
_REDACTED_HOME = re.compile(r"(?:[A-Za-z]:)?[/\\](?:home|Users)[/\\]\[REDACTED:user\]")
_REDACTED_SLUG = re.compile(r"(?:[A-Za-z]-)?-(?:home|Users)-\[REDACTED:user\]")
_HERE = re.compile(r"\$\{?PWD\b\}?|\$\(pwd\)")
_ASSIGNED = re.compile(r"\b(\w{1,40})=[\"']?([~/.](?:(?<=[\"'].)[^\n\"']{0,300}|[^\s\"';&|]{0,300}))")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_ALTERNATIVES = re.compile(r"(?<!\S)([^\s{]{0,300}/)\{([^\s{}]{1,300})\}(\S*)")
_SHELL_WORD = r"(?:\\[ ()&'\[\]]|\"[^\"\n]*\"|'[^'\n]*'|[^\s\"';|&<>()`])+"
_MOVE = re.compile(
    rf"(?:\b(?:cd|pushd|chdir|sl|(?:Set|Push)-Location)(?: --| -(?:Literal)?Path| -P| /d)?"
    rf"|( -C| --(?:cwd|cd|prefix|directory)))[ =]+({_SHELL_WORD})"
)
_RETURNS = re.compile(r"\(\s*cd |\bpopd\b|\bcd -(?!\S)")
_WITH_SPACES = (re.compile(_SHELL_WORD), re.compile(r"\"[^\"\n]*\"|'[^'\n]*'"))
_SEPARATORS = str.maketrans(dict.fromkeys("\"'`;|&<>(),=", " "))
_WINDOWS_PATH = re.compile(r"\\[\w.]")
_COLON = re.compile(r"(?<!^[A-Za-z]):")
_ATTACHED_FLAG = re.compile(r"^(?:-[A-Za-z]|@)(?=[~./])|^@")
_ROOTED = re.compile(r"(?<![\w./:<*~-])(?:~|\.\.|[A-Za-z]:)?/[\w.@+/-]+")
_ATTACHED_FILE = re.compile(r"(?<!\S)@(\"[^\"\n]+\"|\S+)")
_SEARCH = re.compile(r"grep|glob|search|find|\b(?:rg|ag|ack|fd|select-string)\b")
_SWEEPS = re.compile(
    r"\bgrep\b(?=[^|]* -(?:[a-zA-Z]*[rR]|-recursive))[^|]* -(?:[a-zA-Z]*h|-no-filename)"
    r"|\brg\b[^|]* -(?:[a-zA-Z]*I|-no-filename)"
    r"|(?:-exec|\bxargs)\b[^|;&\n]* (?:cat|head|tail|grep|sed)\b"
)
_SHOWN_FILES = re.compile(
    r"<ide_selection>[^\n]*|\A# (?:Context from my IDE|Files mentioned).*## My request", re.DOTALL
)
_SHOWN_PATH = re.compile(r"(?:\sfrom |: )([^\n]{1,300}?):?$", re.MULTILINE)
_TRANSCRIPT = re.compile(r"(rollout-[\w-]*)?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.jsonl")
_HEADING = re.compile(r"- Provider: ([\w-]+)(?:\r?\n|\\n)- Conversation: ([^\s\\]+)")
_LISTED_FOLDER = re.compile(r"^(?:File: )?((?:[A-Za-z]:)?[^\n:]{1,300}[/\\])", re.MULTILINE)
_NEXT_COMMAND = re.compile(r"&&|\|\||[;\n]")
_OUR_ID = re.compile(r"\b(?:[0-9a-f]{20}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\b")
_MOST_FOLDERS, _LONGEST_PIPELINE, _MOST_PRINTED = 8, 2000, 500

T = TypeVar("T")


@dataclass
class Traces:
    """Each trace with the time of its first sighting. None is redacted, or stored as it is.

    A relative path starts from the session's working folder.
    """

    paths: dict[str, int] = field(default_factory=dict)
    mentions: dict[str, int] = field(default_factory=dict)
    """Paths in prose, file contents and search results. Most are not paths at all, so they count if they exist."""
    printed: dict[str, int] = field(default_factory=dict)
    """Folders that any tool's output names. They count only against a rule that covers them."""
    words: dict[str, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    """The words of commands, by the folder that they ran in. One counts if that folder has an entry of its name."""
    swept: dict[str, int] = field(default_factory=dict)
    """Folders whose files were shown without their names, so that everything below counts."""
    remotes: dict[str, int] = field(default_factory=dict)
    quoted: set[tuple[str, str, int]] = field(default_factory=set)
    """Every showing of another conversation, since one after a release counts afresh."""
    now: int = field(default=0, compare=False)
    """The time of the sighting that is being noted. Note the latest first, so that the earliest time stands."""

    def add(self, traces: dict[T, int], found: Iterable[T]) -> None:
        traces.update(dict.fromkeys(found, self.now))

    def _quote(self, found: Iterable[tuple[str, str]]) -> None:
        self.quoted.update((provider, name, self.now) for provider, name in found)

    def note_path(self, path: object, here: str = "") -> None:
        if isinstance(path, str) and path:
            self.paths[_joined(here, _with_tilde(path.removeprefix("file://")))] = self.now

    def note_call(self, arguments: object, here: str = "") -> list[str]:
        """Return the folders that the call's relative paths may start from."""
        strings, folders = _strings("", arguments), [here]
        for held, text in strings:
            if held == "folder":
                folders.append(_joined(here, text))
        if isinstance(arguments, dict) and "owner" in arguments and "repo" in arguments:
            self.remotes[f"{arguments['owner']}/{arguments['repo']}"] = self.now
        visited = []
        for held, text in strings:
            self._note_transcripts(text if held != "prose" else "")
            if held == "prose":
                self._note_prose(text, here)
            elif held and "\n" not in text and "://" not in text:
                for folder in [here] if held == "folder" else folders:
                    self.note_path(text, folder)
            else:
                visited += self._note_command(text, folders)
        return [*folders, *visited[:_MOST_FOLDERS]]

    def note_result(self, tool: str, arguments: object, folders: Sequence[str], output: str) -> None:
        """A search from above a private folder reads it without naming it, but its results do."""
        self._note_handoffs(output)
        commands = [text[:2000] for held, text in _strings("", arguments) if not held]
        if "record_id" in output or any("contextsync" in text for text in (tool, *commands)):
            self._quote(("", name) for name in _OUR_ID.findall(output))
        if any(_SEARCH.search(text.lower()) for text in (tool, *commands)):
            listed = set(_LISTED_FOLDER.findall(output))
            self.add(self.mentions, (_joined(folder, path) for path in listed for folder in folders))

    def note_request(self, text: str, here: str = "") -> None:
        """Agents read the files that a request names with @, or that an editor attaches, and record no call for it."""
        if "@" in text:
            for path in _ATTACHED_FILE.findall(text):
                self.mentions[_joined(here, path.strip('"').rstrip(",;:?!)"))] = self.now
        for shown in _SHOWN_FILES.findall(text) if "<ide_selection>" in text or text.startswith("# ") else ():
            self.add(self.mentions, (_joined(here, found) for found in _SHOWN_PATH.findall(shown)))
        self._note_transcripts(text)
        self._note_handoffs(text)

    def _note_transcripts(self, text: str) -> None:
        if ".jsonl" in text:
            for is_codex, name in _TRANSCRIPT.findall(text):
                self._quote((agent, name) for agent in (["codex"] if is_codex else ["claude-code", "pi"]))

    def _note_handoffs(self, text: str) -> None:
        self._quote(_HEADING.findall(text) if "- Provider: " in text else ())

    def _note_prose(self, text: str, here: str) -> None:
        if "/" in text:
            for word in text.split():
                if "/" in word:
                    self.add(self.mentions, (_joined(here, path) for path in _ROOTED.findall(_with_tilde(word))))

    def _note_command(self, command: str, folders: Sequence[str]) -> list[str]:
        """Return the folders that it moves to."""
        command, documents = split_documents(command)
        for document in documents:
            self._note_prose(document, folders[-1])
            self.add(self.remotes, _URL.findall(document))
        visited = self._note_steps(_expanded(command), folders)
        # A command inside a program's string has escapes, and `..\newco` has none, so both readings count.
        if "\\n" in command or '\\"' in command:
            visited += self._note_steps(_expanded(command.replace("\\n", "\n").replace('\\"', '"')), folders)
        return visited

    def _note_steps(self, command: str, folders: Sequence[str]) -> list[str]:
        self.add(self.remotes, _API_ROUTE.findall(command) if "repos/" in command else ())
        if ":" in command:
            # After `sqlite:///` a path is relative, and after `file:///` it is not.
            self.add(
                self.remotes,
                _URL.findall(command := _LOCAL_URL.sub(r"/\1 \1", command) if ":///" in command else command),
            )
            command = _URL.sub(" ", command)
        start, current, visited = 0, set(folders), list[str]()
        for move in _MOVE.finditer(command):
            self._note_words(command[start : move.start()], current)
            targets = {_joined(folder, _unquoted(move[2])) for folder in current}
            self.add(self.paths, targets)
            visited += targets
            may_return = move[1] or _RETURNS.search(command)
            start, current = move.end(), {*folders, *sorted(targets)[:_MOST_FOLDERS]} if may_return else targets
        self._note_words(command[start:], current)
        return visited

    def _note_words(self, text: str, folders: set[str]) -> None:
        words = set(text.translate(_SEPARATORS).split())
        if "\\" in text or ("/" in text and ('"' in text or "'" in text)):
            quoted = (word for form in _WITH_SPACES for word in form.findall(text))
            words.update(_unquoted(word) for word in quoted if "/" in word or "\\" in word)
        paths = {
            _ATTACHED_FLAG.sub("", part) for word in words if "/" in word or "\\" in word for part in _COLON.split(word)
        }
        # As in `gh --repo acme/payroll`.
        self.add(self.remotes, (path for path in paths if path.count("/") == 1 and "." not in path))
        for folder in folders:
            self.add(self.words[folder], words)
            self.add(self.paths, (_joined(folder, path) for path in paths))
        if "grep" in text or "rg " in text or "find" in text or "xargs" in text:
            for pipeline in _NEXT_COMMAND.split(text):
                if _SWEEPS.search(pipeline := pipeline[:_LONGEST_PIPELINE]):
                    self.add(self.swept, (_joined(folder, path) for folder in folders for path in _operands(pipeline)))


def traces_of(sightings: Sightings, folder: str) -> Traces:
    traces, elsewhere = Traces(), _paths_beside(folder)

    def note_call(call: SeenCall) -> None:
        folders = traces.note_call(call.arguments, call.here)
        for output in call.outputs:
            traces.note_result(call.tool, call.arguments, folders, output)
            traces.add(
                traces.printed, (path for pattern in elsewhere for path in pattern.findall(output)[:_MOST_PRINTED])
            )

    steps = [
        *((time, partial(traces.add, traces.remotes, [remote])) for remote, time in sightings.remotes),
        *((time, partial(traces.note_path, path, here)) for path, here, time in sightings.paths),
        *((time, partial(traces.note_request, text, here)) for text, here, time in sightings.requests),
        *((call.time, partial(note_call, call)) for call in sightings.calls),
    ]
    for time, note in sorted(steps, key=itemgetter(0), reverse=True):
        traces.now = time
        note()
    return traces


@lru_cache(64)
def _paths_beside(folder: str) -> list[re.Pattern[str]]:
    """Match the paths in the home folder, or beside the working folder, that are outside the working folder."""
    folder, home = folder.replace("\\", "/"), Path.home().as_posix()
    tops = {home} if folder.startswith(f"{home}/") else {home, posixpath.dirname(folder)}
    starts = {f"{top}/": folder.removeprefix(f"{top}/") for top in tops if top.strip("/")}
    starts["~/"] = starts.get(f"{home}/", folder)
    if os.sep != "/":
        starts |= {start.replace("/", os.sep): own.replace("/", os.sep) for start, own in starts.items()}
    return [
        re.compile(rf"{re.escape(start)}(?!{re.escape(own)}(?![\w.-]))[\w.@+/\\-]*\w") for start, own in starts.items()
    ]


def traces_in(messages: Iterable[Message]) -> Traces:
    """Gather what the kept paths and commands show, where the calls themselves are not to be had."""
    traces = Traces()
    for step in sorted(messages, key=lambda step: step.time or 1, reverse=True):
        if step.kind in (PATH, COMMAND):
            traces.now = step.time or 1
            traces.note_call({step.kind: with_own_home(step.text)})
    return traces


def with_own_home(stored: str) -> str:
    """Redaction hides whose home folder a path is in. Take it to be this user's."""
    stored = _REDACTED_SLUG.sub(lambda _: claude_slug(str(Path.home())), stored)
    return _REDACTED_HOME.sub("~", stored)


@lru_cache(1024)
def _holds(field_name: str) -> str:
    """Guess from an argument's name what it holds."""
    return next((kind for kind, pattern in _FIELDS.items() if pattern.search(field_name)), "")


def _strings(name: str, value: object) -> list[tuple[str, str]]:
    """List every string in a JSON value, after what its field seems to hold."""
    if isinstance(value, str):
        return [(_holds(name), value)]
    found = []
    if isinstance(value, dict):
        for inner_name, inner in value.items():
            found += _strings(inner_name, inner)
            if "/" in inner_name:
                found.append(("path", inner_name))
    elif isinstance(value, list):
        for inner in value:
            found += _strings(name, inner)
    return found


def _expanded(command: str) -> str:
    """Do as much of a shell's expansion as can be done without running anything."""
    if "$" in command or "%" in command:
        command = _HERE.sub(".", _HOME.sub(lambda home: '"~' if home[0].count('"') == 1 else "~", command))
        values = dict(_ASSIGNED.findall(command))
        command = _VARIABLE.sub(lambda variable: values.get(variable[1], variable[0]), command)
    if "/{" in command:
        command = _ALTERNATIVES.sub(lambda m: " ".join(m[1] + choice + m[3] for choice in m[2].split(",")), command)
    return command


def _operands(pipeline: str) -> list[str]:
    """List where a search may look. With nothing after its program and its pattern, that is the current folder."""
    words = [_unquoted(word) for word in _WITH_SPACES[0].findall(pipeline.partition("|")[0]) if word[0] != "-"]
    return words if len(words) > 2 and (words[0] != "find" or " -" not in pipeline.lstrip()[:6]) else [*words, "."]


def _with_tilde(path: str) -> str:
    return _HOME.sub("~", path) if "$" in path or "%" in path else path


def _unquoted(word: str) -> str:
    if not _WINDOWS_PATH.search(word):
        with suppress(ValueError):
            return " ".join(shlex.split(word)) if "\\" in word or "'" in word else word.replace('"', "")
    return word.replace('"', "").replace("'", "")


def _joined(folder: str, path: str) -> str:
    path = "~/" if path == "~" else path.replace("\\", "/")
    return path if is_path(path) else posixpath.join(folder, path)
