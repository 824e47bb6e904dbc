"""Find the sessions that wrote to a memory file, so that it stays on this device if any of them must."""

from collections.abc import Iterator, Mapping

from contextsync.base import times
from contextsync.base.kinds import ATTEMPT, COMMAND, EDIT, MEMORY, PATH, WITH_AGENT
from contextsync.base.memory_files import memory_hash
from contextsync.base.projects import project_of
from contextsync.library.changes import judging
from contextsync.library.changes.writer import Writer
from contextsync.library.device import origins, rules
from contextsync.library.storage import state
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import SLOT_BITS
from contextsync.privacy.verdict import Evidence, key
from contextsync.redaction import Redactor
from contextsync.sources.memory import MemoryFile
from sync_protocol.records import ConversationKey

# A command that names the file may only have read it. Before the work was kept, so may a path.
_STEPS = f"""
    SELECT DISTINCT digest, project, iif(kind = '{COMMAND}', text, substr(text, 1, instr(text || char(10), char(10))))
    FROM conversations c CROSS JOIN messages m
        ON m.id BETWEEN c.id << {SLOT_BITS} AND ((c.id + 1) << {SLOT_BITS}) - 1
    WHERE (c.id > :row OR updated_at > :time) AND provider != '{MEMORY}' AND instr(text, '.md')
        AND (kind IN ('{EDIT}', '{ATTEMPT}', '{COMMAND}') OR kind = '{PATH}' AND :talk_only)
        AND EXISTS (SELECT 1 FROM copies WHERE conversation = c.id AND device = :device)
"""


def link(writer: Writer, files: Mapping[str, MemoryFile], redactor: Redactor, *, are_new: bool) -> None:
    """Only sessions that have changed since the last look are searched, unless some of the files are new."""
    db, own = writer.db, rules.profile_of(writer.db)
    row, time = (0, 0) if are_new else (state.read(db).writers_seen_row, state.read(db).writers_seen_time)
    if files:
        for profile, library in rules.libraries(db):
            steps = list(_steps(library, row if profile == own else 1 << 62, time))
            for name, file in files.items():
                digest = ConversationKey(MEMORY, name).digest()
                writers = _writers(file, steps, redactor) | (_unimported_writers(db, file) if profile == own else set())
                writers -= set(origins.ancestors(db, digest))
                if profile == own:
                    for session in writers:
                        origins.add(db, digest, session, origins.Basis.QUOTED)
                if writers:
                    hold = "" if profile == own else f"was written to by a session of the profile {profile}"
                    judging.take_evidence(writer, digest, Evidence(MEMORY, hold=hold))
    [(latest,)] = db.execute("SELECT ifnull(max(id), 0) FROM conversations")
    state.update(db, writers_seen_row=latest, writers_seen_time=(times.now() // times.DAY - 1) * times.DAY)


def _steps(db: Library, row: int, time: int) -> Iterator[tuple[str, str, str]]:
    values = {"row": row, "time": time, "device": state.read(db).device, "talk_only": bool(state.read(db).keep)}
    return iter(db.execute(_STEPS, values))


def _writers(file: MemoryFile, steps: list[tuple[str, str, str]], redactor: Redactor) -> set[str]:
    """A step counts if it names the file and its folder, or names the file from within the same project."""
    *_, project_folder, folder, name = ["", "", *redactor.redact(file.path.as_posix()).split("/")]
    folder = project_folder if file.scope == WITH_AGENT and folder == "memory" else folder
    projects = {folder, *(redactor.redact(project_of(home).name) for home in file.folders)}
    return {digest for digest, project, text in steps if name in text and (folder in text or project in projects)}


def _unimported_writers(db: Library, file: MemoryFile) -> set[str]:
    """A private session that is not imported leaves only evidence, which does not tell reading from writing."""
    rows = db.execute(
        "SELECT conversation FROM verdicts WHERE NOT may_leave AND instr(evidence, ?)"
        f" AND json_extract(evidence, '$.provider') != '{MEMORY}'"
        " AND conversation NOT IN (SELECT digest FROM conversations)",
        (key("memory", memory_hash(file.path)),),
    )
    return {digest for (digest,) in rows}
