"""What an agent saw or wrote that is not kept. It is searched for secrets that the talk may repeat."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from contextsync.redaction.secret_places import quotes_secret_file, writes_secrets

_LONGEST_LINE = 1000
_SHELL_BREAK = re.compile(r"\\n|[>|;&]+|/[gI]?['\"]")
# Whole files are too much to redact, so RE2 first picks the lines that assign something like a secret.
_LIKELY = (
    r"""(?i)(?:pass(?:word|wd|phrase)?|pwd|secret|token|(?:api|[_-])key)["']?[ \t]*[:=][ \t]*["']?[^\s"'(]{6}"""
    r"|://[^/\s:@]{1,40}:[^/\s@]{6,80}@|\.env[\w.]{0,20}[:-]"
)


@dataclass
class Overheard:
    secret: list[str] = field(default_factory=list)
    """From places for secrets, where a value may be one whatever its name."""
    other: list[str] = field(default_factory=list)

    def take(self, text: str, *, is_secret: bool = False) -> None:
        if is_secret:
            self.secret.append(text)
        elif ":" in text or "=" in text:
            data, end = text.encode(errors="replace"), 0
            while found := _likely().search(data, end):
                start = max(data.rfind(b"\n", end, found.start()) + 1, end, found.start() - _LONGEST_LINE)
                end = found.end() + len(data[found.end() : found.end() + _LONGEST_LINE].partition(b"\n")[0])
                line = data[start:end].decode(errors="replace")
                (self.secret if quotes_secret_file(line) else self.other).append(line)

    def take_writing_command(self, command: str) -> None:
        steps = [command] if "\n" in command else [step for step in re.split("&&|;", command) if writes_secrets(step)]
        self.take(command)
        for step in steps or [command]:
            self.secret += [step, _SHELL_BREAK.sub("\n", step)]


@cache
def _likely() -> Any:
    from contextsync.redaction.engine import compile_pattern

    return compile_pattern(_LIKELY)
