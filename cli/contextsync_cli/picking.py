"""Choose the thread to carry on: by id, by words, or from a list that can be searched."""

from dataclasses import dataclass
from pathlib import Path

from contextsync import Conversation, History, NotFoundError, UsageError
from contextsync.features.resume import choosing
from contextsync_cli import opening, output, prompts
from contextsync_cli.output import when
from contextsync_cli.wording import devices_of, name_of

_CHOICES = 9


@dataclass
class Picker:
    history: History
    folder: Path

    def choose(self, wanted: str, *, asks: bool) -> str:
        if not wanted:
            found = choosing.latest(opening.profile(), self.folder, _CHOICES, with_guests=asks)
        else:
            try:
                named = self.history.show(wanted, limit=1)
            except (NotFoundError, UsageError):
                if not (found := self._meant_by(wanted, asks=asks)):
                    raise
            else:
                # A guest may have chosen a word as its id.
                if not (named.guest and (found := self._meant_by(wanted, asks=asks))):
                    return named.key
        if wanted and not asks:
            output.warn(f'The best match is "{name_of(found[0], 60)}".')
        return (self._ask(found) if asks else found[0]).key

    def _meant_by(self, wanted: str, *, asks: bool) -> list[Conversation]:
        return self._matching(wanted, with_guests=asks) if choosing.could_be_words(wanted) else []

    def _matching(self, words: str, *, with_guests: bool = True) -> list[Conversation]:
        hits = self.history.search(words, limit=_CHOICES * 3, folder=self.folder, guests=with_guests).results
        return choosing.of_hits(opening.profile(), hits)[:_CHOICES]

    def _ask(self, found: list[Conversation]) -> Conversation:
        _list(found)
        while True:
            answer = prompts.ask("Carry on which? A number, or words to find [1]", otherwise="Give its id.") or "1"
            if answer.isdecimal() and 1 <= int(answer) <= len(found):
                return found[int(answer) - 1]
            if matching := self._matching(answer):
                _list(found := matching)
            else:
                output.warn(f"Nothing matches that. Give a number from 1 to {len(found)}, or other words.")


def _list(found: list[Conversation]) -> None:
    rows = [(n, when(c.updated), c.provider, devices_of(c), c.branch, name_of(c, 60)) for n, c in enumerate(found, 1)]
    output.warn(*output.table([("#", "LEFT", "AGENT", "DEVICE", "BRANCH", "TITLE"), *rows]))
