"""Open the profile that the command line chose."""

from contextsync.base.paths import DEFAULT_PROFILE
from contextsync.errors import NotFoundError
from contextsync.history import History
from contextsync.library.profile import Profile
from contextsync_cli import output, prompts

chosen_profile: str | None = None
"""Set by --profile, which may stand before or after the command's name."""
_created: set[str] = set()


def history(*, may_create: bool = False) -> History:
    """Open the chosen profile. An unknown name is an error, so that a typo does not look like an empty library."""
    opened = History(chosen_profile, ask_passphrase=prompts.passphrase if prompts.has_terminal() else None)
    paths = opened.paths
    if paths.profile not in (DEFAULT_PROFILE, *_created) and not paths.library.exists():
        others = ", ".join(dict.fromkeys([DEFAULT_PROFILE, *(other.profile for other in paths.all_profiles())]))
        if not may_create:
            raise NotFoundError(
                f"There is no profile {paths.profile!r}. The profiles are: {others}. "
                f"`contextsync --profile {paths.profile} import` would create it."
            )
        _created.add(paths.profile)
        output.warn(f"The profile {paths.profile!r} is new. The others are: {others}.")
    return opened


def profile(*, may_create: bool = False) -> Profile:
    return Profile(history(may_create=may_create).paths)
