"""Every built-in rule."""

from functools import cache

from contextsync.redaction.engine import Prefilter
from contextsync.redaction.rules import (
    addresses,
    assignments,
    commands,
    cues,
    headers,
    homes,
    mentions,
    private_keys,
    providers,
)

# Where two rules find the same secret, the earlier names it: specific ones come first.
_GROUPS = [
    [*private_keys.RULES, *providers.RULES, *addresses.RULES],
    [*headers.RULES, *assignments.RULES, *commands.RULES, *mentions.RULES, *cues.RULES, *homes.RULES],
]
RULES = [rule for group in _GROUPS for rule in group]


@cache
def built_in_prefilter() -> Prefilter:
    return Prefilter(_GROUPS)
