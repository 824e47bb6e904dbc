"""Questions. They go to standard error, and without a terminal they fail and name the flag that answers them."""

import getpass
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import typer

from contextsync import PassphraseError, UsageError
from contextsync.base.programs import has_terminal as has_terminal
from contextsync_cli import output

T = TypeVar("T")
_ATTEMPTS = 3
_IF_FORGOTTEN = "If it is forgotten, `contextsync sync rotate` on a device that still syncs sets a new one."


def ask(question: str, *, otherwise: str) -> str:
    if not has_terminal():
        raise UsageError(f"This needs an answer, and there is no terminal to ask in. Nothing was changed. {otherwise}")
    print(output.safe(question), end=" ", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        raise UsageError(f"No answer was given, so nothing was changed. {otherwise}")
    return answer.strip()


def confirm(question: str, *, yes: bool, flag: str = "--yes", default: bool = False) -> bool:
    if yes:
        return True
    answer = ask(f"{question} [{'Y/n' if default else 'y/N'}]", otherwise=f"Pass {flag} to go ahead.")
    return answer.lower() in ("y", "yes") or (default and not answer)


def confirm_replacing(file: Path, *, yes: bool) -> None:
    """Exit unless the file is missing or empty, or may be replaced."""
    if file.is_file() and file.stat().st_size and not confirm(f"Replace {file}?", yes=yes):
        raise typer.Exit(1)


def secret_text() -> str:
    """Read a text that should stay out of the shell's history."""
    return _hidden("Text: ") if has_terminal() else sys.stdin.read().rstrip("\r\n")


def passphrase(is_new: bool) -> str:
    """Ask for a passphrase, and again if it is too weak or its repetition differs."""
    from contextsync.sync import passphrases

    for _ in range(_ATTEMPTS):
        if not is_new:
            if given := _hidden("Passphrase: "):
                return given
            output.warn(f"Nothing was typed. {_IF_FORGOTTEN}")
            continue
        if not (chosen := _hidden("New passphrase (leave it empty to have one generated): ")):
            chosen = passphrases.generate()
            output.warn("", f"    {chosen}", "", "Save it in your password manager. Nobody can recover it for you.")
        try:
            if passphrases.strong(chosen) == _hidden("Type it again: "):
                return chosen
            output.warn("The two passphrases differ.")
        except PassphraseError as weakness:
            output.warn(str(weakness))
    if not is_new:
        return ""
    raise PassphraseError("No passphrase was chosen, so nothing was changed. Run the command again.")


def with_retries(action: Callable[[], T]) -> T:
    """Run an action again when the passphrase that was typed for it turns out to be wrong."""
    for _ in range(_ATTEMPTS - 1 if has_terminal() and not os.environ.get("CONTEXTSYNC_PASSPHRASE") else 0):
        try:
            return action()
        except PassphraseError as error:
            if "does not open" not in str(error):
                raise
            output.warn(str(error))
    return action()


def _hidden(prompt: str) -> str:
    try:
        return getpass.getpass(prompt)
    except EOFError:
        raise PassphraseError("No passphrase was given, so nothing was changed. Run the command again.") from None
