"""Hand out a stored picture or file, typed by its content and never by its name."""

from contextsync.base.media import media_type
from contextsync.errors import ContextSyncError, NotFoundError
from contextsync.library.lookup import queries, transcripts
from contextsync.library.storage import assets
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import conversation_of
from contextsync.results import Asset


def fetch(db: Library, asset_id: str, max_mib: int) -> Asset:
    owner, _, own_id = asset_id.partition("/")
    row = transcripts.record_named(db, owner)
    listed = transcripts.attachments(queries.passages(db, [row])[row]) if row else ()
    name = next((attachment.name for attachment in listed if attachment.asset_id == asset_id), None)
    if row is None or name is None:
        raise NotFoundError(f"The library has no asset {asset_id!r}. Reading a passage lists its assets.")
    size = assets.size(db, owner, own_id)
    if size is None:
        devices = queries.describe(db, [conversation_of(row)])[conversation_of(row)].devices
        raise NotFoundError(
            f"{name!r} is not stored on this device. Files are not synced, and stay where their export was "
            f"imported: {', '.join(devices)}. An export may also lack a file, or hold one over the size limit."
        )
    if size > max_mib << 20:
        raise ContextSyncError(f"{name!r} is over {max_mib} MiB. Raise max_mib under [assets] in settings.toml.")
    data = assets.load(db, owner, own_id)
    return Asset(asset_id=asset_id, name=name, media_type=media_type(data), data=data)
