"""Open the profile that the command line chose."""

from contextsync.history import History
from contextsync.library.profile import Profile
from contextsync_cli import prompts

chosen_profile: str | None = None
"""Set by --profile, which may stand before or after the command's name."""


def history() -> History:
    """It can ask for a passphrase if there is a terminal."""
    return History(chosen_profile, ask_passphrase=prompts.passphrase if prompts.has_terminal() else None)


def profile() -> Profile:
    return Profile(history().paths)
