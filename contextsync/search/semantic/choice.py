"""Which model a library's vectors come from, and whether a second one reranks."""

from importlib.util import find_spec

import msgspec

from contextsync.errors import ContextSyncError
from contextsync.library.fulltext import matching
from contextsync.library.profile import Profile
from contextsync.library.storage import state, vectors
from contextsync.library.storage.database import Library

_STATIC_MODEL = "wordllama"
RECOMMENDED_MODEL = "Xenova/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"


class Choice(msgspec.Struct, frozen=True):
    model: str
    """A folder, the name on a model hub, or the endpoint's own name for it."""
    endpoint: str = ""

    @property
    def is_static(self) -> bool:
        """Whether it is WordLlama, which needs no download and is quick enough to embed every passage of a turn."""
        return self.model == _STATIC_MODEL and not self.endpoint


def recall(db: Library) -> Choice | None:
    return state.load(db, "embedding", Choice)


def remember(db: Library, choice: Choice) -> None:
    state.save(db, "embedding", choice)


def forget(db: Library) -> None:
    state.erase(db, "embedding")
    state.erase(db, "rerank")


def reranks(db: Library) -> bool:
    return bool(state.load(db, "rerank", bool))


def set_reranking(db: Library, *, wanted: bool) -> None:
    state.save(db, "rerank", wanted)


def default_model() -> str:
    """WordLlama has no wheels for Python 3.14 or later."""
    return _STATIC_MODEL if find_spec(_STATIC_MODEL) else RECOMMENDED_MODEL


def has_extra() -> bool:
    return all(map(find_spec, ("huggingface_hub", "numpy", "onnxruntime", "safetensors", "tokenizers")))


def require_extra() -> None:
    if not has_extra():
        raise ContextSyncError("Search by meaning needs an extra. In a clone, run `pip install '.[semantic]'`.")


def catch_up(profile: Profile, seconds: float) -> None:
    """Give new turns their vectors, if the library has any, for about so long."""
    with profile.library() as db:
        if (chosen := recall(db)) and vectors.count(db) < matching.totals(db)[1]:
            require_extra()
            from contextsync.search.semantic import embedding

            embedding.fill(db, profile.paths.models, chosen, None, seconds)
