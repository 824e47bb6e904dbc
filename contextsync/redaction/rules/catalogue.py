"""Every built-in rule."""

from functools import cache

from contextsync.redaction.engine import Prefilter
from contextsync.redaction.rules import homes, providers

# Where two rules find the same secret, the earlier names it: specific ones come first.
RULES = [*providers.RULES, *homes.RULES]


@cache
def built_in_prefilter() -> Prefilter:
    return Prefilter(RULES)
