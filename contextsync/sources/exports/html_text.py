"""Turn an answer's HTML into text."""


def text_of_html(html: str) -> str:
    from contextsync.sources.exports.html_converter import convert  # Slow to import, and few imports need it.

    return convert(html)
