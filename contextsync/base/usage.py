"""The text of a usage record: a line for each reply, with a short hash of its id and its tokens."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Tokens(NamedTuple):
    """No token is in two of the first four."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_for_an_hour: int = 0
    """The part of `cache_write` that costs more."""


def line_of(name: str, counts: Sequence[int]) -> str:
    """The counts are in the order of Tokens, and may stop early."""
    fresh, output, read, written, for_an_hour, *_ = *counts, 0, 0, 0, 0, 0
    return f"{name} {fresh} {output} {read} {written} {for_an_hour}"


def replies_in(text: str) -> Iterator[tuple[str, Tokens]]:
    for name, *numbers in (line.split() for line in text.split("\n") if line.strip()):
        if len(numbers) == len(Tokens._fields) and all(n.isascii() and n.isdigit() and len(n) < 13 for n in numbers):
            yield name, Tokens._make(map(int, numbers))
