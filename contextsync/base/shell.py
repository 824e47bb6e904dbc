"""Tell the parts of a shell command that run from those that are only text."""

import re

HERE_DOCUMENT = re.compile(
    r"((?<!<)<<-?[ \t]*[\"']?([\w.-]+)[\"']?[^\n]*\n)(.*?)(?=^[ \t]*\2\r?$)", re.DOTALL | re.MULTILINE
)
_TARGET = re.compile(r"(?:>|\btee(?: -a)?)\s*[\"']?\S*?([\w.-]+)[\"']?(?:\s|$)")
_TAKES_TEXT = re.compile(r"\b(?:cat|tee|git|gh)\b")
_MAY_RUN_IT = re.compile(r"sh\b|\b(?:python[\d.]*|node|ruby|perl|xargs|eval|source)\b")


def split_documents(command: str) -> tuple[str, list[str]]:
    """Take out the here-documents that only go into a file or a message, and return them apart."""
    documents = []

    def take(match: re.Match[str]) -> str:
        line = command[command.rfind("\n", 0, match.start()) + 1 : match.end(1)]
        is_expanded = "$(" in match[3] and not re.match(r"<<-?\s*[\"']", match[1])
        is_used_later = any(name in command[match.end() :] for name in _TARGET.findall(line))
        if is_expanded or is_used_later or _MAY_RUN_IT.search(line) or not _TAKES_TEXT.search(line):
            return match[0]
        documents.append(match[3])
        return match[1]

    return HERE_DOCUMENT.sub(take, command) if "<<" in command else command, documents
