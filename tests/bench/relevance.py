"""Score search on LoCoMo and LongMemEval-S, imported as Claude Code transcripts and asked verbatim.

python -m bench.relevance --locomo locomo10.json --longmemeval longmemeval-s.jsonl.xz [--mode reranked]

LoCoMo is by Maharana et al. (2024) and LongMemEval by Wu et al. (2024). Neither is part of this project.
"""

import argparse
import json
import lzma
import os
import re
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from bench.measuring import milliseconds
from contextsync import History
from sync_protocol.records import ConversationKey, record_id


class Chat(NamedTuple):
    id: str
    start: datetime
    turns: list


class Question(NamedTuple):
    text: str
    asked: datetime
    evidence: set
    """Pairs of a chat's id and a turn's number, or None."""


def locomo(path):
    for number, dialogue in enumerate(json.loads(path.read_bytes())):
        talk, chats = dialogue["conversation"], []
        for name in filter(re.compile(r"session_\d+").fullmatch, talk):
            start = datetime.strptime(talk[f"{name}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
            turns = [
                ("user" if turn["speaker"] == talk["speaker_a"] else "assistant", turn["text"]) for turn in talk[name]
            ]
            chats.append(Chat(f"{number}-{name}", start, turns))
        asked = max(chat.start for chat in chats)
        cited = [(qa["question"], re.findall(r"D(\d+):(\d+)", " ".join(qa["evidence"]))) for qa in dialogue["qa"]]
        yield (
            chats,
            [
                Question(text, asked, {(f"{number}-session_{chat}", int(turn) - 1) for chat, turn in places})
                for text, places in cited
                if places
            ],
        )


def longmemeval(path):
    def moment(text):
        return datetime.strptime(re.sub(r"\(\w+\) ", "", text), "%Y/%m/%d %H:%M").replace(tzinfo=UTC)

    with lzma.open(path, "rt", encoding="utf-8") as lines:
        for case in map(json.loads, lines):
            sessions = list(
                zip(case["haystack_session_ids"], case["haystack_dates"], case["haystack_sessions"], strict=True)
            )
            chats = [
                Chat(name, moment(date), [(t["role"], t["content"]) for t in turns]) for name, date, turns in sessions
            ]
            evidence = {(name, None) for name in case["answer_session_ids"]}
            evidence |= {
                (name, n) for name, _, turns in sessions for n, turn in enumerate(turns) if turn.get("has_answer")
            }
            yield chats, [Question(case["question"], moment(case["question_date"]), evidence)]


def pooled(cases):
    cases = list(cases)
    yield (
        list({chat.id: chat for chats, _ in cases for chat in chats}.values()),
        [q for _, asked in cases for q in asked],
    )


def imported(chats, folder, mode, model=None):
    history = History(home=folder / "state")
    if not history.paths.library.exists():
        project = folder / ".claude" / "projects" / "bench"
        project.mkdir(parents=True)
        for chat in chats:
            records = (
                {"type": role, "uuid": str(n), "cwd": "/bench", "message": {"content": text}}
                | {"timestamp": (chat.start + timedelta(seconds=n)).isoformat()}
                for n, (role, text) in enumerate(chat.turns)
            )
            (project / f"{chat.id}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        history.imports.agents("claude-code", folder)
    if mode != "lexical":
        shared = folder.parents[1]
        if not history.paths.models.exists():
            shared.mkdir(parents=True, exist_ok=True)
            history.paths.models.symlink_to(shared)
        history.embed(model=model, rerank=mode == "reranked")
    return history


def score(name, cases, folder, mode, model=None):
    outcomes, seconds = [], []
    for number, (chats, questions) in enumerate(cases):
        history = imported(chats, folder / name / str(number), mode, model)
        for text, asked, evidence in questions:
            started = time.perf_counter()
            hits = history.search(text, limit=30, mode=mode.replace("reranked", "hybrid"), now=asked).results
            seconds.append(time.perf_counter() - started)
            right = [chat in dict(evidence) for chat in dict.fromkeys(hit.conversation_id for hit in hits)]
            records = {record_id(ConversationKey("claude-code", chat).digest(), str(turn)) for chat, turn in evidence}
            exact = [hit.record_id in records for hit in hits]
            outcomes.append([any(found[:k]) for found in (right, exact) for k in (1, 5)])
    rates = [f"{100 * sum(column) / len(outcomes):.1f}" for column in zip(*outcomes, strict=True)]
    print(
        f"{name:20} {len(outcomes):5} questions  conversation hit@1 {rates[0]} hit@5 {rates[1]}  "
        f"message hit@1 {rates[2]} hit@5 {rates[3]}  {milliseconds(seconds)}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--locomo", type=Path)
    parser.add_argument("--longmemeval", type=Path)
    parser.add_argument("--mode", choices=["lexical", "hybrid", "reranked"], default="lexical")
    parser.add_argument("--model", help="as for `contextsync embed`")
    parser.add_argument("--keep", type=Path, help="a folder in which the libraries are kept for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"HOME": scratch, "TZ": "UTC"}
        time.tzset()
        folder = (options.keep or Path(scratch)).absolute()
        if options.locomo:
            score("LoCoMo", locomo(options.locomo), folder, options.mode, options.model)
        if options.longmemeval:
            score("LongMemEval-S", longmemeval(options.longmemeval), folder, options.mode, options.model)
            score("LongMemEval-S pooled", pooled(longmemeval(options.longmemeval)), folder, options.mode, options.model)
