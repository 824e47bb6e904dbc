"""Gather evidence from the library itself, for conversations whose transcripts may be gone."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from contextsync.base.kinds import COMMAND, PATH
from contextsync.library.device import origins, verdicts
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import rows_of
from contextsync.privacy.placing import Placer, without_folder
from contextsync.privacy.traces import traces_in, with_own_home
from sync_protocol.records import Message


def gather(db: Library, device: str, patterns: Sequence[str]) -> None:
    """Add what each of this device's conversations shows by its project, its origin, its paths and its commands."""
    placer = Placer(str, patterns)
    own = db.execute(
        "SELECT id, digest, provider, project, branch, continues FROM conversations"
        " WHERE id IN (SELECT conversation FROM copies WHERE device = ?)",
        (device,),
    )
    for row, digest, provider, project, branch, continues in own.fetchall():
        evidence = verdicts.evidence_on(db, digest)
        if not evidence.homes:
            verdicts.add_places(db, digest, [without_folder(project, project)])
        if continues:
            origins.add(db, digest, continues)
        steps = db.execute(
            "SELECT kind, text, min(time) FROM messages WHERE id BETWEEN ? AND ? AND kind IN (?, ?) GROUP BY 1, 2",
            (*rows_of(row), PATH, COMMAND),
        )
        traces = traces_in(Message("", "", text, 0, time=time, kind=kind) for kind, text, time in steps)
        origins.add_quoted(db, digest, traces.quoted)
        folders = [with_own_home(home.labels[1]) for home in evidence.homes if home.names and len(home.labels) > 1]
        touched = placer.touched(traces, os.path.expanduser(min(folders, default="")), branch)  # noqa: PTH111
        is_upgraded = evidence.is_upgraded or not evidence.provider
        verdicts.save_evidence(
            db,
            digest,
            replace(
                evidence, provider=provider, touches=evidence.with_touches(touched.items()), is_upgraded=is_upgraded
            ),
        )
