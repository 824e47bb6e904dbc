"""Questions. They go to standard error, and without a terminal they fail and name the flag that answers them."""

import getpass
import sys

from contextsync import PassphraseError, UsageError
from contextsync_cli import output


def has_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty()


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


def secret_text() -> str:
    """Read a text that should stay out of the shell's history."""
    return _hidden("Text: ") if has_terminal() else sys.stdin.read().rstrip("\r\n")


def passphrase(is_new: bool) -> str:
    if not is_new:
        return _hidden("Passphrase: ")
    from contextsync.sync import passphrases

    chosen = _hidden("New passphrase (leave it empty to have one generated): ")
    if not chosen:
        chosen = passphrases.generate()
        output.warn("", f"    {chosen}", "", "Save it in your password manager. Nobody can recover it for you.")
    if _hidden("Type it again: ") != passphrases.strong(chosen):
        raise PassphraseError("The two passphrases differ, so nothing was changed. Run the command again.")
    return chosen


def _hidden(prompt: str) -> str:
    try:
        return getpass.getpass(prompt)
    except EOFError:
        raise PassphraseError("No passphrase was given, so nothing was changed. Run the command again.") from None
