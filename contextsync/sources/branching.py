"""Follow the rewinds of a log in which each record names its parent.

Tool results and notices hang off almost anything, so only a request can begin a branch. It does if the nearest request
above it is not the latest one.
"""

from contextsync.sources.timeline import NeedsEverythingError, Timeline

_BEFORE_ANY = ""


class Branching:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._is_resumed = False
        self._latest = _BEFORE_ANY
        """The latest request of this reading."""
        self._request_above: dict[str, str] = {}
        self._ends: dict[str, tuple[str | None, int]] = {}
        """The leaf and the depth at which each request's exchange ended."""

    def follow(self, name: str, parent: object, *, is_request: bool) -> None:
        """Call it before the record's turn is added. A parent of None means that the record says it has none."""
        timeline, counts = self._timeline, self._timeline.counts
        if timeline.is_partial and not self._is_resumed:  # What came so far was only replayed for its labels.
            self._latest, self._request_above, self._ends, self._is_resumed = _BEFORE_ANY, {}, {}, True
        if parent is None and is_request and counts.is_linked and counts.turns:
            if timeline.is_partial:
                raise NeedsEverythingError
            above = _BEFORE_ANY
        elif parent and parent == counts.tip:
            above = self._latest
        else:
            timeline.depend_on(str(parent))
            above = self._request_above.get(str(parent), self._latest)
        counts.is_linked |= bool(parent)
        if is_request:
            self._ends[self._latest] = counts.leaf, counts.depth
            if above != self._latest:
                timeline.go_back_to(*self._ends[above])
            above = self._latest = name
        self._request_above[name] = above
        counts.tip = name if above == self._latest else ""
