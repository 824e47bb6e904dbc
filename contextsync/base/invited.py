"""Where a guest's invitation is. Hooks ask, so this imports only what loads at once."""

import os

VARIABLE, FILE = "CONTEXTSYNC_INVITATION", "invitation"


def may_be_guest(profile_folder: str) -> bool:
    """An empty variable counts, since a missing secret gives one, and that must not pass unnoticed."""
    return VARIABLE in os.environ or os.path.exists(os.path.join(profile_folder, FILE))  # noqa: PTH110, PTH118
