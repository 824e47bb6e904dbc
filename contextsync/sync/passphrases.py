"""Where passphrases come from, and which are good enough. The Git host can try guesses offline."""

import os
import secrets
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from contextsync.errors import PassphraseError

CURRENT_VARIABLE = "CONTEXTSYNC_PASSPHRASE"
NEW_VARIABLE = "CONTEXTSYNC_NEW_PASSPHRASE"

Ask = Callable[[bool], str]
"""Returns a passphrase. Its argument says whether a new one is being chosen."""

_SHORTEST = 16
_UNMISTAKABLE_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"
_ROWS = "01234567890 abcdefghijklmnopqrstuvwxyz qwertyuiopasdfghjklzxcvbnm"


@dataclass(frozen=True)
class Passphrases:
    ask: Ask | None

    def current(self, given: str | None = None) -> str:
        return given or os.environ.get(CURRENT_VARIABLE) or self._asked(CURRENT_VARIABLE, is_new=False)

    def new(self, given: str | None, variable: str) -> str:
        return strong(given or os.environ.get(variable) or self._asked(variable, is_new=True))

    def _asked(self, variable: str, *, is_new: bool) -> str:
        if self.ask and (answer := self.ask(is_new)):
            return answer
        raise PassphraseError(
            f"{'A new' if is_new else 'The'} passphrase is needed, and nothing was changed. "
            f"Run the command in a terminal, or set {variable}."
        )


def generate() -> str:
    """About 118 bits."""
    return "-".join("".join(secrets.choice(_UNMISTAKABLE_LETTERS) for _ in range(4)) for _ in range(6))


def strong(passphrase: str) -> str:
    text = unicodedata.normalize("NFKC", passphrase).casefold().strip()
    if len(text) < _SHORTEST:
        fault = f"has fewer than {_SHORTEST} characters"
    elif _is_repetitive(text):
        fault = "is repetitive"
    else:
        return passphrase
    raise PassphraseError(
        f"This passphrase {fault}, so the host could guess it. Nothing was changed. "
        "Use five or more unrelated words, or leave it empty at the prompt to have one generated."
    )


def _is_repetitive(text: str) -> bool:
    letters = "".join(filter(str.isalnum, text)) or text
    pairs = ["".join(pair) for pair in pairwise(letters)]
    surprises = {pair for pair in pairs if pair[0] != pair[1] and pair not in _ROWS and pair[::-1] not in _ROWS}
    return len(surprises) < 5 or len(set(pairs)) <= min(len(pairs) * 0.6, 12)
