"""Approve the projects that the person's other devices already sync.

Only a remote counts, since two machines may use one folder name for different things.
"""

from contextsync.importing.consent import synced_identity
from contextsync.library.device import approvals, invitation
from contextsync.library.device.approvals import ANY, SYNCED, USUAL_ROOTS, Approval
from contextsync.library.storage import state
from contextsync.library.storage.database import Library, transaction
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
