"""Work out which places a rule's name, path or pattern means."""

import os
import re
import unicodedata
from collections.abc import Collection
from fnmatch import fnmatchcase

from contextsync.base.projects import is_path, portable_path
from contextsync.privacy.spelling import normal
from contextsync.privacy.verdict import CLAIM, PROJECT, SHARED_PROJECT, Place, Rule, key, key_as_spelt, keyed
from sync_protocol.merge import REDACTION_MARKER

FORGOTTEN = "…"
"""Stands in a label for text that was forgotten."""
_HIDDEN_PARTS = (FORGOTTEN, f"{REDACTION_MARKER}custom", f"{REDACTION_MARKER}forgotten")
WILDCARD = re.compile(r"[*?\[]")


def rule_key(value: str) -> str:
    return key("under", portable_path(normal(value))) if is_path(value) else key("name", value.strip("/"))


def resolved(rule: Rule, places: Collection[Place]) -> Rule:
    """Give a rule its keys. One that holds things back also reaches each covered project's worktrees and clones."""
    if rule.kind not in (PROJECT, SHARED_PROJECT, CLAIM):
        return rule
    surely = rule.kind == SHARED_PROJECT
    if rule.salt:
        labelled = frozenset(place for place in places if _fits_shared_pattern(rule, place))
    else:
        labelled = frozenset(place for place in places if fits(rule.value, place, surely=surely))
    rule = rule._replace(own_key=rule_key(rule.value), labelled=labelled)
    if not (surely or rule.value.isascii()):
        kind = "under" if is_path(rule.value) else "name"
        forms = (unicodedata.normalize(form, rule.value) for form in ("NFC", "NFD"))
        rule = rule._replace(reach=rule.reach.union(key_as_spelt(kind, form) for form in forms))
    waiting = set() if surely else {place for place in places if place.reach}
    while covered := set(filter(rule.covers, waiting)):
        waiting -= covered
        rule = rule._replace(reach=rule.reach.union(*(place.reach for place in covered)))
    return rule


def _fits_shared_pattern(rule: Rule, place: Place) -> bool:
    """A hashed pattern cannot be read, so try each that would fit: a start or an end of the name, with a `*`."""
    parts = "".join(place.labels[:1]).split("/")
    names = ("/".join(parts[start:]) for start in range(len(parts)))
    patterns = (form for name in names for cut in range(len(name) + 1) for form in (f"{name[:cut]}*", f"*{name[cut:]}"))
    return bool(place.labels) and any(keyed(rule.salt, rule_key(pattern)) in rule.keys for pattern in patterns)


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
    if not surely and any(mark in label for label in labels for mark in _HIDDEN_PARTS):
        return True
    return any(fnmatchcase(_folded(f"{label}/"), _folded(f"{pattern}/*")) for label in labels)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _below(folder: str, path: str) -> str:
    above, parts = (os.path.expanduser(text).replace("\\", "/").rstrip("/").split("/") for text in (folder, path))
    return "/".join(parts[len(above) :])
