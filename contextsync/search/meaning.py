"""What models add to a hybrid search. Whatever is missing or fails, the ranking stands, with a note."""

from dataclasses import dataclass, field
from pathlib import Path

from contextsync.errors import ContextSyncError
from contextsync.library.fulltext.matching import Matcher
from contextsync.library.lookup.filters import Filters
from contextsync.library.lookup.queries import Passage
from contextsync.library.storage import vectors
from contextsync.library.storage.database import Library
from contextsync.search import snippets
from contextsync.search.lexical import Words
from contextsync.search.query import Query, any_of
from contextsync.search.ranking import Closeness
from contextsync.search.semantic import choice

_EXCERPT_CHARACTERS = 700
_LEAD_CHARACTERS = 200


@dataclass
class Meaning:
    db: Library
    models: Path
    text: str
    query: Query
    words: Words
    notes: list[str] = field(default_factory=list)

    def closeness(self, filters: Filters, matched: set[int]) -> Closeness:
        """Score the rows that the words matched, and the nearest others."""
        chosen, count, turns = choice.recall(self.db), vectors.count(self.db), self.words.turns
        if chosen is None or not count:
            self.notes.append("This search was lexical, because there are no vectors yet. Run `contextsync embed`.")
            return Closeness({}, {})
        try:
            choice.require_extra()
            from contextsync.search.semantic import hybrid

            closeness = hybrid.closeness(self.db, self.models, chosen, self.text, filters, matched)
        except ContextSyncError as error:
            self.notes.append(f"This search was lexical. {error}")
            return Closeness({}, {})
        if count < turns:
            self.notes.append(
                f"{turns - count:,} of {turns:,} messages have no vector yet, and match only by their words."
            )
        barred = closeness.turns.keys() - matched if self.query.phrases else set()
        if self.query.exclusions:
            barred |= Matcher(self.db, filters).among(any_of(self.query.exclusions), closeness.turns)
        return closeness._replace(turns={row: score for row, score in closeness.turns.items() if row not in barred})

    def verdicts(self, passages: list[Passage]) -> list[float] | None:
        """Have the reranker read each passage around its match. It knows only English."""
        is_latin = all(letter.isascii() for letter in snippets.plain(self.text) if letter.isalpha())
        if len(passages) < 2 or not is_latin or not choice.reranks(self.db):
            return None
        try:
            choice.require_extra()
            from contextsync.search.semantic.cross_encoder import reranker

            model = reranker(self.models)
        except ContextSyncError as error:
            self.notes.append(f"The results were not reranked. {error}")
            return None
        texts = [passage.text for passage in passages]
        cuts = snippets.cut(texts, self.words.rarities(), self.query.exact_text)
        return [model.score(self.text, _excerpt(text, cut.offset)) for text, cut in zip(texts, cuts, strict=True)]


def _excerpt(text: str, match: int) -> str:
    start = max(min(match - _LEAD_CHARACTERS, len(text) - _EXCERPT_CHARACTERS), 0)
    return text[start : start + _EXCERPT_CHARACTERS]
