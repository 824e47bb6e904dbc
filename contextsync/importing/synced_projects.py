"""Keep this device's projects in step with those that the person's other devices sync.

Only a remote counts, since two machines may use one folder name for different things.
"""

from msgspec.structs import replace

from contextsync.base.projects import ProjectId, project_of
from contextsync.library.changes import outbox
from contextsync.library.changes.writer import writing
from contextsync.library.device import approvals, invitation, verdicts
from contextsync.library.device.approvals import ANY, SYNCED, USUAL_ROOTS, Approval
from contextsync.library.lookup.projects import Projects, among
from contextsync.library.storage import state
from contextsync.library.storage.database import Library, transaction
from contextsync.library.storage.rows import copies_where
from contextsync.privacy.consent import synced_identity
from contextsync.privacy.placing import folder_of
from contextsync.sources import agents


def follow(db: Library) -> None:
    """Keep those approvals equal to what the vault holds. A guest, which cannot see that, approves every project."""
    if invitation.current(db) and (everything := Approval(ANY, ANY, "", allowed=True)) not in approvals.load(db):
        watch_every_agent(db)
        with transaction(db):
            approvals.save(db, [everything])
    if not state.has_vault(db):
        return
    given = approvals.load(db)
    wanted = {synced_identity(name) for name in approvals.projects_synced(db)}
    held = {row.identity for row in given if row.identity.startswith(SYNCED)}
    if wanted != held:
        with transaction(db):
            approvals.release(db, held - wanted)
            approvals.save(db, [Approval(ANY, identity, "", allowed=True) for identity in wanted])


def watch_every_agent(db: Library) -> None:
    """Have each session imported or said to wait, except those of an agent that the person has withdrawn."""
    withdrawn = {row.provider for row in approvals.load(db) if row.identity == ANY and not row.allowed}
    with transaction(db):
        for agent in agents.all_agents():
            if not (agent.on_request or agent.name in withdrawn):
                approvals.watch(db, agent.name, [USUAL_ROOTS])


def for_choosing(db: Library) -> list[Approval]:
    """Return the approvals that stand when the person is asked: a project that has yet to arrive can be declined."""
    unused = {synced_identity(name) for name, is_imported in approvals.projects_synced(db).items() if not is_imported}
    return [row for row in approvals.load(db) if row.identity not in unused]


def publish_renamed_remotes(db: Library) -> None:
    """Tell the other devices of a checkout's new remote, even if no session has run there since."""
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
