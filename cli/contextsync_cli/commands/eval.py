"""`eval`: score search on one's own questions."""

from pathlib import Path
from typing import Annotated

import typer

from contextsync import evaluation
from contextsync_cli import opening, output
from contextsync_cli.options import Json, Profile, examples
from contextsync_cli.output import line, when

app = typer.Typer()


@app.command("eval", epilog=examples("eval questions.jsonl --mode hybrid"))
def evaluate(
    questions: Annotated[Path, typer.Argument(help='JSON Lines of {"query": ..., "expected": conversation id}.')],
    mode: Annotated[str, typer.Option(metavar="lexical|hybrid", help="How to search.")] = "lexical",
    as_json: Json = False,
    _profile: Profile = None,
) -> None:
    """Score search on your own questions, and compare with the last time."""

    outcome = evaluation.evaluate(opening.history(), questions, mode)
    output.warn(*(f"The library has no conversation {line(name)}." for name in outcome.missing))
    rows = [
        (when(score.time), score.release, f"{score.hit_at_1:.1%}", f"{score.hit_at_5:.1%}", f"{score.median_ms:.0f} ms")
        for score in (outcome.previous, outcome.score)
        if score
    ]
    lines = output.table([("WHEN", "RELEASE", "HIT@1", "HIT@5", "MEDIAN"), *rows])
    output.report(outcome, *lines, *(f"Declined: {line(query)}" for query in outcome.declined), as_json=as_json)
