"""Apply rules to a text until none finds anything.

Markers are masked while rules run, so nothing matches inside one. The result is a text in which no rule
finds a secret, which makes redaction idempotent whatever the rules are.
"""

import re
from collections.abc import Callable, Sequence
from operator import itemgetter

from contextsync.redaction.engine import MASK, Rule

# A MASK byte in the input stands for itself, which keeps masks and markers paired.
_MARKER = re.compile(rb"\[REDACTED:[a-z-]{1,32}\]|" + MASK)

# A replacement can expose a neighbour to a rule, and that one the next. Following such a chain to its end
# would take quadratic time, so late passes take all that lies between their finds, and the last takes all.
_EXACT_PASSES = 8
_GREEDY_PASSES = 4
_EVERYTHING = "[REDACTED:text]"

_Find = tuple[int, int, bytes]


class Scanner:
    def __init__(self, select_rules: Callable[[bytes], Sequence[Rule]]) -> None:
        self._select_rules = select_rules

    def redact(self, text: str, found: dict[bytes, bytes] | None = None) -> str:
        """Each value that is replaced is added to `found`, with its marker."""
        masked = text.encode("utf-8", "surrogatepass")
        markers: list[bytes] = []
        if "[REDACTED:" in text or "\x1a" in text:
            markers = _MARKER.findall(masked)
            masked = _MARKER.sub(MASK, masked)

        passes = 0
        while (rules := self._select_rules(masked)) and (
            finds := [(start, end, rule.marker) for rule in rules for start, end in rule.find(masked)]
        ):
            passes += 1
            if passes > _EXACT_PASSES + _GREEDY_PASSES:
                return _EVERYTHING
            if found is not None:
                found |= {masked[start:end]: marker for start, end, marker in reversed(finds)}
            if passes > _EXACT_PASSES:
                finds = [_around(finds, masked)]
            masked, markers = _replace(masked, markers, finds)
        return _unmask(masked, markers) if passes else text


def _around(finds: list[_Find], masked: bytes) -> _Find:
    """Return one find that spans all the lines with any find."""
    start = masked.rfind(b"\n", 0, min(start for start, _, _ in finds)) + 1
    end = masked.find(b"\n", max(end for _, end, _ in finds))
    return start, len(masked) if end < 0 else end, finds[0][2]


def _replace(masked: bytes, markers: list[bytes], finds: list[_Find]) -> tuple[bytes, list[bytes]]:
    """Mask each find. Overlapping ones merge, under the kind of the leftmost and then the earliest rule."""
    kept: list[bytes] = []
    new_markers: list[bytes] = []
    position = passed = 0
    for start, end, marker in sorted(finds, key=itemgetter(0)):
        if start >= position:
            kept.append(masked[position:start])
            if markers:
                count = kept[-1].count(MASK)
                new_markers += markers[passed : passed + count]
                passed += count
            new_markers.append(marker)
            position = start
        if end > position:
            if markers:
                passed += masked.count(MASK, position, end)
            position = end
    kept.append(masked[position:])
    return MASK.join(kept), new_markers + markers[passed:]


def _unmask(masked: bytes, markers: list[bytes]) -> str:
    pieces = [b""] * (2 * len(markers) + 1)
    pieces[::2] = masked.split(MASK)
    pieces[1::2] = markers
    return b"".join(pieces).decode("utf-8", "surrogatepass")
