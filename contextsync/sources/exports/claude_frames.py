"""claude.ai's newest artifacts, which a chat only names. Their text is in the export's `frames` ZIP."""

from contextsync.base.text import decode, storable
from contextsync.sources.exports.companions import Companions
from contextsync.sources.exports.html_text import text_of_html
from contextsync.sources.exports.web import labelled
from contextsync.sources.json_files import parse_json
from contextsync.sources.values import dig, objects_in, text_of

_MAX_BYTES = 32 << 20


def artifact_text(companions: Companions, artifact_id: str) -> str:
    """Return the active version, labelled; or nothing, rather than a guess at which version that is."""

    def text_in(name: str) -> str:
        file = companions.artifact_file(artifact_id, name)
        data = file.contents(_MAX_BYTES) if file else None
        return storable(decode(data)) if data else ""

    about = parse_json(text_in("artifact.json"))
    active = text_of(dig(about, "active_version"))
    if not (page := text_in(f"versions/{active}.html")):
        return ""
    titles = (version.get("title") for version in objects_in(dig(about, "versions")) if version.get("id") == active)
    return labelled("artifact", text_of(next(titles, None) or dig(about, "title")), text_of_html(page))
