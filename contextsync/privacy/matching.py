"""Work out which places a rule's name, path or pattern means."""

import os
import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from contextsync.base.projects import is_path, portable_path
from contextsync.privacy.verdict import CLAIM, PROJECT, SHARED_PROJECT, Place, Rule, key
from sync_protocol.merge import REDACTION_MARKER

FORGOTTEN = "…"
"""Stands in a label for text that was forgotten."""
WILDCARD = re.compile(r"[*?\[]")


def rule_key(value: str) -> str:
    return key("under", portable_path(value)) if is_path(value) else key("name", value.strip("/"))


def resolved(rule: Rule, places: Collection[Place]) -> Rule:
    """Give a rule its keys. One that holds things back also reaches each covered project's worktrees and clones."""
    if rule.kind not in (PROJECT, SHARED_PROJECT, CLAIM):
        return rule
    surely = rule.kind == SHARED_PROJECT
    labelled = frozenset(place for place in places if fits(rule.value, place, surely=surely))
    rule = rule._replace(own_key=rule_key(rule.value), labelled=labelled)
    waiting = set() if surely else {place for place in places if place.reach}
    while covered := set(filter(rule.covers, waiting)):
        waiting -= covered
        rule = rule._replace(reach=rule.reach.union(*(place.reach for place in covered)))
    return rule


def fits(pattern: str, place: Place, *, surely: bool) -> bool:
    """Tell whether a pattern matches a place's labels. Unless `surely`, a label with a hidden part may match."""
    if not (wildcard := WILDCARD.search(pattern)) or (surely and not place.names):
        return False
    if is_path(pattern):
        # A label may be redacted, so the folders before the first wildcard are compared by their key.
        above = pattern[: wildcard.start()].replace("\\", "/").rpartition("/")[0]
        if rule_key(f"{above}/") not in (*place.names, *place.hints):
            return False
        pattern, *labels = (_below(above, text) for text in (pattern, *place.labels[1:]))
    else:
        pattern, labels = f"*/{pattern.strip('/')}", [f"/{label}" for label in place.labels[: 1 if surely else None]]
    if not surely and any(f"{REDACTION_MARKER}custom" in label or FORGOTTEN in label for label in labels):
        return True
    return any(fnmatchcase(f"{label}/".casefold(), f"{pattern}/*".casefold()) for label in labels)


def _below(folder: str, path: str) -> str:
    above, parts = (os.path.expanduser(text).replace("\\", "/").rstrip("/").split("/") for text in (folder, path))
    return "/".join(parts[len(above) :])
