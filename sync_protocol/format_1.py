"""Read what format 1 stored. Its records are valid in format 2, so shards are never converted."""

from typing import Any

from sync_protocol.errors import DamageError
from sync_protocol.records import Header

_GUEST_MARK = 2**52


def manifest_fields(fields: dict[str, Any], key_tag: str) -> dict[str, Any]:
    """Format 1 listed an invitation as a device, with 2^52 plus its expiry as `pushed_version`."""
    devices, guests = {}, {}
    try:
        for entry_id, log in fields["devices"].items():
            if log.get("pushed_version", 0) < _GUEST_MARK:
                devices[entry_id] = log
                continue
            name, _, repo = log["name"].partition(" via ")
            guests[entry_id] = {
                "name": name,
                "repo": repo,
                "expires": log["pushed_version"] - _GUEST_MARK,
                # The id ends like the tag of its key, and a rotation by release 0.1 or 0.2 did not retire it.
                "retired": log.get("retired", False) or not entry_id.endswith(key_tag[:8]),
                "withdrawn": log.get("pushed_at") == 0,
            }
    except (AttributeError, KeyError, TypeError) as error:
        raise DamageError("the manifest's devices are malformed") from error
    return fields | {"format": 2, "devices": devices, "guests": guests}


def project_of(header: Header) -> str:
    """Format 1 kept the project of a memory file or of a guest's session among the details."""
    return header.project or header.details.get("project", "")
