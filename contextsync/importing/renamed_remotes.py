"""Tell the other devices of a checkout's new remote, even if no session has run there since."""

from msgspec.structs import replace

from contextsync.base.projects import ProjectId, project_of
from contextsync.library.changes import outbox
from contextsync.library.changes.writer import writing
from contextsync.library.device import verdicts
from contextsync.library.lookup.projects import Projects, among
from contextsync.library.storage.database import Library
from contextsync.library.storage.rows import copies_where
from contextsync.privacy.placing import folder_of


def follow(db: Library) -> None:
    """Add the new keys to the checkout's latest shared conversation, which links them to the old ones."""
    folders = {folder for place in verdicts.all_places(db).values() if (folder := folder_of(place))}
    checkouts = {project for project in map(project_of, map(str, folders)) if project.git_folder and project.remote}
    if not checkouts:
        return
    projects = Projects(db)
    for checkout in checkouts:
        now = ProjectId.of(checkout)
        labels = [label for label in projects.labels_of(now) if label.id.checkout & now.checkout]
        if not labels or any(now.links <= label.id.links for label in labels):
            continue
        condition, value = among(labels)
        with writing(db) as writer:
            copies = copies_where(
                db,
                "device = ? AND header IS NOT NULL AND (pending IS NOT NULL OR generation IS NOT NULL)"
                f" AND conversation IN (SELECT id FROM conversations c WHERE {condition})",
                *(writer.device, value),
            )
            for copy in copies[-1:]:
                put = next(outbox.puts_of(db, copy))
                keys = tuple(now.joined(put.header.project_keys))
                header = replace(put.header, project_keys=keys, revision=put.header.revision + 1)
                writer.merge(replace(put, header=header, messages=()), writer.unpublished)
