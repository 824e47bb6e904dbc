"""Find the sessions that wrote a memory file's new version, so that it stays on this device if any of them must."""

from collections.abc import Mapping

from msgspec.structs import replace

from contextsync.base.kinds import ATTEMPT, COMMAND, EDIT, MEMORY, PATH, USER_WIDE, WITH_AGENT
from contextsync.base.memory_files import memory_hash
from contextsync.base.projects import portable_path, project_of
from contextsync.library.changes.writer import Writer
from contextsync.library.device import origins, rules, turns, verdicts
from contextsync.library.storage import state
from contextsync.library.storage.database import Library
from contextsync.library.storage.schema import SLOT_BITS
from contextsync.privacy.verdict import key
from contextsync.redaction import Redactor
from contextsync.sources.memory import MemoryFile
from sync_protocol.records import ConversationKey

# A command that names the file may only have read it. Before the work was kept, so may a path.
_STEPS = f"""
    SELECT digest, project, iif(kind = '{COMMAND}', text, substr(text, 1, instr(text || char(10), char(10)))), max(time)
    FROM conversations c CROSS JOIN messages m
        ON m.id BETWEEN c.id << {SLOT_BITS} AND ((c.id + 1) << {SLOT_BITS}) - 1
    WHERE (c.id > :row OR updated_at > :time) AND provider != '{MEMORY}' AND instr(text, '.md')
        AND (kind IN ('{EDIT}', '{ATTEMPT}', '{COMMAND}') OR kind = '{PATH}' AND :talk_only)
        AND EXISTS (SELECT 1 FROM copies WHERE conversation = c.id AND device = :device)
    GROUP BY 1, 2, 3
"""
_Step = tuple[str, str, str, int | None]


def link(writer: Writer, files: Mapping[str, MemoryFile], redactor: Redactor) -> None:
    """A writer was in a turn when the file changed, or has named it since its last version.

    The earlier writers stop counting only once a turn that may leave has changed the file.
    """
    db, own = writer.db, rules.profile_of(writer.db)
    digests = {name: ConversationKey(MEMORY, name).digest() for name in files}
    evidence = {name: verdicts.evidence_on(db, digest) for name, digest in digests.items()}
    since = min(facts.written_at for facts in evidence.values())
    found: dict[str, dict[tuple[str, str], tuple[int, bool]]] = {name: {} for name in files}
    for profile, library in rules.libraries(db):
        steps = _steps(library, state.read(db).writers_seen_row if profile == own else 1 << 62, since)
        for name, file in files.items():
            changed, last = file.path.stat().st_mtime_ns // 1_000_000, evidence[name].written_at
            writers = _naming(file, steps, redactor) | (_unimported(db, file) if profile == own else {})
            is_new = {session for session in writers if not last or session not in origins.ancestors(db, digests[name])}
            for session, time in writers.items():
                if time > last or session in is_new:
                    found[name][profile, session] = max(time, changed), False
            for turn in turns.in_places(library, _keys_of(file), changed):
                if turn.start <= changed <= turn.end:
                    found[name][profile, turn.session] = (
                        max(changed, writers.get(turn.session, 0)),
                        not turn.is_private_at(changed),
                    )
    for name, sessions in found.items():
        hold = evidence[name].hold
        # An earlier release noted no time for the stored version, which may be this one.
        is_dated = evidence[name].written_at or not evidence[name].provider
        if is_dated and any(may_leave and profile == own for (profile, _), (_, may_leave) in sessions.items()):
            origins.remove_quoted(db, digests[name])
            hold = ""
        for (profile, session), (time, _) in sessions.items():
            if profile == own:
                origins.add(db, digests[name], session, origins.Basis.QUOTED, time)
            else:
                hold = f"was written to by a session of the profile {profile}"
        verdicts.save_evidence(db, digests[name], replace(evidence[name], provider=MEMORY, hold=hold))
    [(latest,)] = db.execute("SELECT ifnull(max(id), 0) FROM conversations")
    state.update(db, writers_seen_row=latest)


def _keys_of(file: MemoryFile) -> list[str] | None:
    """Any session may write a user-wide file."""
    folders = (key("under", portable_path(folder)) for folder in file.folders)
    return None if file.scope == USER_WIDE else [key("memory", memory_hash(file.path)), *folders]


def _steps(db: Library, row: int, time: int) -> list[_Step]:
    values = {"row": row, "time": time, "device": state.read(db).device, "talk_only": bool(state.read(db).keep)}
    return db.execute(_STEPS, values).fetchall()


def _naming(file: MemoryFile, steps: list[_Step], redactor: Redactor) -> dict[str, int]:
    """A step counts if it names the file and its folder, or names the file from within the same project."""
    *_, project_folder, folder, name = ["", "", *redactor.redact(file.path.as_posix()).split("/")]
    folder = project_folder if file.scope == WITH_AGENT and folder == "memory" else folder
    projects = {folder, *(redactor.redact(project_of(home).name) for home in file.folders)}
    named = (step for step in steps if name in step[2] and (folder in step[2] or step[1] in projects))
    return {digest: time or 0 for digest, _, _, time in sorted(named, key=lambda step: step[3] or 0)}


def _unimported(db: Library, file: MemoryFile) -> dict[str, int]:
    """A private session that is not imported leaves only evidence, which does not tell reading from writing."""
    rows = db.execute(
        "SELECT conversation, ifnull(json_extract(evidence, '$.span[1]'), 0) FROM verdicts"
        f" WHERE NOT may_leave AND instr(evidence, ?) AND json_extract(evidence, '$.provider') != '{MEMORY}'"
        " AND conversation NOT IN (SELECT digest FROM conversations)",
        (key("memory", memory_hash(file.path)),),
    )
    return dict(rows)


def link_copy(db: Library, digest: str, text: str) -> None:
    """A file with the very text of another has that one's writers too."""
    originals = db.execute(
        "SELECT digest FROM conversations c CROSS JOIN messages m"
        f" ON m.id BETWEEN c.id << {SLOT_BITS} AND ((c.id + 1) << {SLOT_BITS}) - 1"
        f" WHERE provider = '{MEMORY}' AND digest != ? AND shown AND text = ?",
        (digest, text),
    )
    for (original,) in originals.fetchall():
        origins.share_quoted(db, digest, original)
