"""Score search on a user's own questions, and keep the scores so that a decline shows."""

import hashlib
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import msgspec

from contextsync import __version__
from contextsync.base.files import file_errors
from contextsync.errors import NotFoundError, SourceError
from contextsync.history import History
from contextsync.sources.json_files import parse_json, read_text

_DEPTH = 30


class _Question(msgspec.Struct):
    query: str
    expected: str | list[str]
    """Any of these conversations is right. Each is an id, a link or a record id."""
    asked: datetime | None = None
    """When the question was asked. Words such as "last week" count from this."""


@dataclass(frozen=True, kw_only=True)
class Score:
    time: datetime
    release: str
    question_set: str
    """A hash of the questions. Only scores of one set and one mode are compared."""
    mode: str
    ranks: tuple[int | None, ...]
    """For each question, the rank of the expected conversation."""
    hit_at_1: float
    hit_at_5: float
    median_ms: float


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    score: Score
    previous: Score | None
    declined: tuple[str, ...]
    """The questions whose answer ranks lower than before."""
    missing: tuple[str, ...]
    """Expected conversations that the library does not have."""


def evaluate(history: History, path: Path, mode: str) -> Evaluation:
    questions = _load(path)
    ranks, seconds, missing = [], [], []
    for question in questions:
        right = set()
        for name in [question.expected] if isinstance(question.expected, str) else question.expected:
            try:
                found = history.show(name, limit=1)
                right.add((found.provider, found.conversation_id))
            except NotFoundError:
                missing.append(name)
        started = time.perf_counter()
        hits = history.search(question.query, limit=_DEPTH, mode=mode, now=question.asked).results
        seconds.append(time.perf_counter() - started)
        order = dict.fromkeys((hit.provider, hit.conversation_id) for hit in hits)
        ranks.append(next((place for place, conversation in enumerate(order, 1) if conversation in right), None))

    score = Score(
        time=datetime.now(UTC),
        release=__version__,
        question_set=hashlib.sha256(msgspec.json.encode(questions)).hexdigest()[:12],
        mode=mode,
        ranks=tuple(ranks),
        hit_at_1=sum(rank == 1 for rank in ranks) / len(ranks),
        hit_at_5=sum((rank or _DEPTH) <= 5 for rank in ranks) / len(ranks),
        median_ms=round(median(seconds) * 1000, 1),
    )
    previous = _record(history.paths.folder / "evaluations.jsonl", score)
    compared = zip(questions, ranks, previous.ranks if previous else ranks, strict=True)
    declined = tuple(question.query for question, now, before in compared if before and (not now or now > before))
    return Evaluation(score=score, previous=previous, declined=declined, missing=tuple(missing))


def _load(path: Path) -> list[_Question]:
    text = read_text(path)
    whole = parse_json(text)
    entries = whole if isinstance(whole, list) else [parse_json(line) for line in text.split("\n") if line.strip()]
    shape = 'Write one {"query": "...", "expected": "conversation id"} to a line.'
    try:
        questions = msgspec.convert(entries, list[_Question])
    except msgspec.ValidationError as error:
        raise SourceError(f"{path} is not a question set: {error}. {shape}") from error
    if not questions:
        raise SourceError(f"{path} holds no questions. {shape}")
    return questions


def _record(log: Path, score: Score) -> Score | None:
    """Append the score, and return the last one that compares with it. No question's text is kept."""
    with file_errors(log), log.open("a+b") as file:
        file.seek(0)
        earlier = [msgspec.json.decode(line, type=Score) for line in file if parse_json(line)]
        file.write(b"\n" + msgspec.json.encode(score))
    return next(
        (old for old in reversed(earlier) if (old.question_set, old.mode) == (score.question_set, score.mode)), None
    )
