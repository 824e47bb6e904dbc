"""Keep vectors current in the background."""

from contextsync.library import matching, vectors
from contextsync.library.profile import Profile
from contextsync.search.semantic import choice


def catch_up(profile: Profile, seconds: float) -> None:
    """Give new turns their vectors, if the library has any, for about so long."""
    with profile.library() as db:
        if (chosen := choice.recall(db)) and vectors.count(db) < matching.totals(db)[1]:
            choice.require_extra()
            from contextsync.search.semantic import embedding

            embedding.fill(db, profile.paths.models, chosen, None, seconds)
