"""Pictures that a person pasted into a request."""

import base64
from contextlib import suppress

from contextsync.base.media import media_type
from contextsync.sources.values import dig, first_text, objects_in, text_of


def pictures_in(content: object) -> list[bytes]:
    """Each model's API has its own block for one, but all hold it in base64."""
    found = []
    for block in objects_in(content):
        holder = block.get("source") if dig(block, "source", "data") else block.get("inlineData") or block
        address = first_text(block, "image_url", "url") or text_of(dig(block, "image_url", "url"))
        encoded = address.partition(";base64,")[2] or text_of(dig(holder, "data"))
        with suppress(ValueError):
            if encoded and media_type(data := base64.b64decode(encoded)).startswith("image/"):
                found.append(data)
    return found
