"""Leave out what contextsync itself gave an agent: the turns of a resumed conversation, and hooks' notes."""

import re

from msgspec.structs import replace

from contextsync.base.kinds import CONTINUES, CONTINUES_AFTER, QUOTE_TAG, WRITTEN_TITLE
from contextsync.sources.chat import without
from contextsync.sources.model import Conversation
from sync_protocol.records import TURN, Message

_OPENING = re.compile(rf'\s*<{QUOTE_TAG} continues="([0-9a-f]{{32}})" after="([0-9a-f]{{20}})">')
_CLOSING = f"</{QUOTE_TAG}>"


def own_part(conversation: Conversation) -> Conversation:
    if conversation.header.title.startswith(WRITTEN_TITLE):
        conversation = replace(conversation, header=replace(conversation.header, title=""))
    turns = [message for message in conversation.messages if message.kind == TURN]
    if not any(QUOTE_TAG in turn.text for turn in turns):
        return conversation
    header, inherited = conversation.header, list[Message]()
    opening = _OPENING.match(turns[1 if turns[1:] and turns[0].text.startswith(WRITTEN_TITLE) else 0].text)
    if opening:
        header = replace(header, details=header.details | {CONTINUES: opening[1], CONTINUES_AFTER: opening[2]})
    # A resumed reading can start at the last inherited turn, without seeing the opening tag.
    if opening or (conversation.is_partial and turns[0].text.endswith(_CLOSING)):
        end = next((place for place, turn in enumerate(turns) if _CLOSING in turn.text), len(turns))
        inherited = turns[:end] + [turn for turn in turns[end : end + 1] if turn.text.endswith(_CLOSING)]
    gone = {turn.key for turn in inherited}
    kept = []
    for message in conversation.messages:
        if message.kind == TURN and QUOTE_TAG in message.text:
            message = replace(message, text=without(_OPENING.sub(f"<{QUOTE_TAG}>", message.text), QUOTE_TAG))
        if message.key not in gone and message.text:
            kept.append(message)
    return replace(conversation, header=header, messages=tuple(kept))
