"""Where passphrases come from, and which are good enough. The Git host can try guesses offline."""

import os
import secrets
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from contextsync.errors import PassphraseError

CURRENT_VARIABLE = "CONTEXTSYNC_PASSPHRASE"
NEW_VARIABLE = "CONTEXTSYNC_NEW_PASSPHRASE"

Ask = Callable[[bool], str]
"""Returns a passphrase. Its argument says whether a new one is being chosen."""

_SHORTEST, _LONGEST_JUDGED, _FEWEST_GUESSES_LOG10 = 16, 72, 11
_UNMISTAKABLE_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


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
    from zxcvbn import zxcvbn

    text = unicodedata.normalize("NFKC", passphrase).casefold().strip()
    if len(text) < _SHORTEST:
        fault = f"has fewer than {_SHORTEST} characters"
    elif zxcvbn(text[:_LONGEST_JUDGED])["guesses_log10"] < _FEWEST_GUESSES_LOG10:
        fault = "is repetitive, or made of common parts"
    else:
        return passphrase
    raise PassphraseError(
        f"This passphrase {fault}, so the host could guess it. Nothing was changed. "
        "Use five or more unrelated words, or leave it empty at the prompt to have one generated."
    )
