"""Tell what kind of file some bytes are."""

import re

UNKNOWN_TYPE = "application/octet-stream"
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "audio/wav": rb"RIFF....WAVE",
    "application/pdf": rb"%PDF-",
}


def media_type(data: bytes) -> str:
    """SVG and HTML count as plain text, so that nothing ever runs them."""
    for name, signature in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return name
    try:
        return UNKNOWN_TYPE if "\0" in data.decode() else "text/plain"
    except UnicodeDecodeError:
        return UNKNOWN_TYPE
