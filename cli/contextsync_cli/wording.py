"""How results are put into words, where several commands share that."""

from contextsync import Conversation, Hit
from contextsync_cli.output import line


def name_of(named: Conversation | Hit, width: int) -> str:
    return line(named.title or named.opening or "Untitled", width)


AFTER_A_REMOVAL = (
    "Other devices follow when they sync after this one. The vault keeps the encrypted text until "
    "`contextsync sync compact`, and its host may keep it longer."
)
