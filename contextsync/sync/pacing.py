"""How many pieces to send or fetch at once, over a link that may drop."""

from dataclasses import dataclass

_TRIES_OF_ONE_PIECE = 2
_STEADY_ROUNDS = 8


@dataclass
class Pace:
    """Grows quickly until the first failure, and only now and then after it."""

    most: int
    count: int = 1
    _failures: int = 0
    _rounds_until_growth: int = 0
    _factor: int = 4

    def succeeded(self) -> None:
        self._failures = 0
        if self._rounds_until_growth:
            self._rounds_until_growth -= 1
        else:
            self.count = min(self.count * self._factor, self.most)

    def slow_down(self) -> None:
        self._failures = 0
        self.count, self._factor, self._rounds_until_growth = max(self.count // 2, 1), 2, _STEADY_ROUNDS

    def may_retry(self) -> bool:
        """Record a failure. Give up once single pieces fail too."""
        failures = self._failures + (self.count == 1)
        self.slow_down()
        self._failures = failures
        return failures < _TRIES_OF_ONE_PIECE
