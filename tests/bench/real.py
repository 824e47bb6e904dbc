"""Measure on real coding sessions: what the work costs, and how often blame and search are right.

    python -m bench.real DATA [--before CHECKOUT] [--only cost blame search]

DATA holds sessions.tar.xz (a home folder), code.bundle (the repository that they built), and commits.jsonl and
questions.jsonl (labels). CHECKOUT is the source of an earlier release, to compare the cost with.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from statistics import median

from contextsync import History

QUESTIONS = Path(__file__).with_name("questions.jsonl")
LINES_PER_COMMIT = 3


def git(repository, *arguments):
    return subprocess.run(["git", "-C", repository, *arguments], capture_output=True, check=True).stdout.decode(
        errors="replace"
    )


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def cost(home, scratch, source):
    """Return the seconds of the quickest of three imports, and the vault's size."""
    timings = []
    for _ in range(3):
        state = Path(tempfile.mkdtemp(dir=scratch))
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "CONTEXTSYNC_HOME": str(state)}
        env |= {
            "CONTEXTSYNC_PASSPHRASE": "plum kettle violin harbour moss",
            "PYTHONPATH": f"{source}{os.pathsep}{source}/cli",
        }

        def run(*arguments, env=env):
            subprocess.run(
                [sys.executable, "-P", "-m", "contextsync", *arguments], env=env, capture_output=True, check=True
            )

        started = time.perf_counter()
        run("import", "--yes")
        timings.append(time.perf_counter() - started)
    git(state, "init", "--bare", "vault.git")
    run("sync", "init", "--repo", str(state / "vault.git"), "--key-store", "file")
    run("sync")
    return min(timings), sum(
        int(line.split()[3]) for line in git(state / "vault.git", "ls-tree", "-rl", "contextsync").splitlines()
    )


def added_lines(repository, commit):
    path, number = None, 0
    for line in git(repository, "show", "--format=", "-U0", "--no-prefix", commit).split("\n"):
        if line.startswith("+++ "):
            path = line[4:]
        elif hunk := re.match(r"@@ \S+ \+(\d+)", line):
            number = int(hunk[1])
        elif line.startswith("+"):
            if len(line[1:].strip()) >= 30:
                yield f"{path}:{number}"
            number += 1


def blame(history, repository, commits):
    """Each commit is checked out, and a few of the lines that it added are asked about."""
    scores, picker = {"lines": [], "commits": []}, random.Random(1)
    for commit in commits:
        git(repository, "checkout", "--quiet", commit["commit"])
        lines = list(added_lines(repository, commit["commit"]))
        for kind, targets in (
            ("lines", picker.sample(lines, min(len(lines), LINES_PER_COMMIT))),
            ("commits", [commit["commit"]]),
        ):
            for target in targets:
                found = history.blame(target, folder=repository)
                scores[kind].append(found[0].conversation_id in commit["sessions"] if found else None)
    for kind, outcomes in scores.items():
        right, wrong = outcomes.count(True), outcomes.count(False)
        print(
            f"blame, {len(outcomes)} {kind}: {right / len(outcomes):.1%} right; {wrong / (right + wrong):.1%} "
            f"of answers wrong"
        )


def question_sets(data):
    own = rows(QUESTIONS)
    held_out = [question for question in own if question.get("held_out")]
    hard = [question for question in held_out if question.get("hard")]
    return {
        "given questions": rows(data / "questions.jsonl"),
        "tuning questions": [question for question in own if not question.get("held_out")],
        "held-out questions": held_out,
        "of those, the usual ones": [question for question in held_out if not question.get("hard")],
        "of those, the hard ones": hard,
        "the hard ones, with phrasings": [question | {"also": question["phrasings"]} for question in hard],
        "commit subjects": [{"query": c["subject"], "expected": c["sessions"]} for c in rows(data / "commits.jsonl")],
    }


def rank(history, question, **options):
    hits = history.search(question["query"], limit=30, phrasings=question.get("also", ()), **options).results
    expected = question["expected"] if isinstance(question["expected"], list) else [question["expected"]]
    order = dict.fromkeys(hit.conversation_id for hit in hits)
    return next((place for place, name in enumerate(order, 1) if name in expected), 99)


def search(history, data, mode, repository):
    sets = question_sets(data)
    runs = [(name, questions, None) for name, questions in sets.items()]
    for name, questions, folder in [*runs, ("commit subjects, in the checkout", sets["commit subjects"], repository)]:
        ranks, seconds = [], []
        for question in questions:
            started = time.perf_counter()
            ranks.append(rank(history, question, mode=mode, folder=folder))
            seconds.append(time.perf_counter() - started)
        first, five = (100 * sum(place <= depth for place in ranks) / len(ranks) for depth in (1, 5))
        print(f"{mode}, {len(ranks)} {name}: hit@1 {first:.1f}, hit@5 {five:.1f}, median {median(seconds):.3f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--before", type=Path)
    parser.add_argument("--only", nargs="+", default=["cost", "blame", "search"])
    parser.add_argument("--model", action="append", default=[], help="also search by meaning, with this model")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch, home = Path(folder), Path(folder, "home")
        os.environ |= {"HOME": str(home), "USERPROFILE": str(home)}
        with tarfile.open(options.data / "sessions.tar.xz") as archive:
            archive.extractall(home, filter="data")
        history = History(home=scratch / "state")
        history.imports.agents("claude-code", home)
        if "cost" in options.only:
            for source in filter(None, [Path(__file__).parents[2], options.before]):
                seconds, size = cost(home, scratch, source.absolute())
                print(f"{source}: import {seconds:.2f} s, vault {size / 1e6:.2f} MB")
        git(scratch, "clone", "--quiet", (options.data / "code.bundle").absolute(), "code")
        if "blame" in options.only:
            blame(history, scratch / "code", rows(options.data / "commits.jsonl"))
        if "search" in options.only:
            search(history, options.data, "lexical", scratch / "code")
            for model in options.model:
                started = time.perf_counter()
                print(f"{history.embed(model=model)} in {time.perf_counter() - started:.0f} s")
                search(history, options.data, "hybrid", scratch / "code")


if __name__ == "__main__":
    main()
