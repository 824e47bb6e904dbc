"""Every built-in rule."""

from functools import cache

from contextsync.redaction.engine import Prefilter
from contextsync.redaction.rules import (
    addresses,
    assignments,
    commands,
    headers,
    homes,
    private_keys,
    providers,
)

# Where two rules find the same secret, the earlier names it: specific ones come first.
RULES = [
    *private_keys.RULES,
    *providers.RULES,
    *addresses.RULES,
    *headers.RULES,
    *assignments.RULES,
    *commands.RULES,
    *homes.RULES,
]


@cache
def built_in_prefilter() -> Prefilter:
    return Prefilter(RULES)
