"""The least that a plain script could do. Every figure is given as a ratio to it, since machines are noisy."""

import json
import re
import sqlite3
import statistics
import time
from contextlib import closing

from contextsync.search.english import STOP_WORDS


def measure(home, database, questions):
    """Return the seconds to build the index, and the median seconds of a question."""
    with closing(sqlite3.connect(database)) as db:
        started = time.perf_counter()
        db.execute("CREATE VIRTUAL TABLE messages USING fts5 (text, tokenize = 'porter unicode61')")
        for transcript in home.glob(".claude/projects/*/*.jsonl"):
            with transcript.open(encoding="utf-8") as lines:
                contents = [json.loads(line)["message"]["content"] for line in lines]
            texts = [content if isinstance(content, str) else content[0].get("text") for content in contents]
            db.executemany("INSERT INTO messages VALUES (?)", [(text,) for text in texts if text])
        db.commit()
        build = time.perf_counter() - started

        answers = []
        for question in questions:
            terms = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question) if word not in STOP_WORDS)
            started = time.perf_counter()
            db.execute(
                "SELECT rowid, text FROM messages WHERE messages MATCH ? ORDER BY rank LIMIT 100", [terms]
            ).fetchall()
            answers.append(time.perf_counter() - started)
    database.unlink()
    return build, statistics.median(answers)
