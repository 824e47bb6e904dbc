"""The lines of a program's output that report an error or a failed test."""

import re

_ERROR_LINE = re.compile(
    r"^[ \t]*(?:--- FAIL|FAIL(?:ED|URE)?\b|ERROR\b|E {3}|[✗✖×●] |not ok \d|npm (?:ERR!|error)|Traceback \("
    r"|thread '.*' panicked"
    r"|(?:[\w./-]{1,80}: )?(?:[Ee]rror(?:\[\w+\]| [A-Z]+\d+)?|[Ff]atal(?: error)?|panic):"
    r"|[\w.]{0,80}(?:Error|Exception)(?: \[\w+\])?(?::|$)|(?:vet: )?[^\s:(]{1,200}\.\w{1,5}(?::\d+:\d+"
    r"|\(\d+,\d+\)):? \S"
    r"|[^\s:]{1,200}:\d+: (?:fatal )?error\b|.{0,200}(?:command not found|No such file or directory"
    r"|Permission denied)).*",
    re.MULTILINE,
)
_FAILED_GO_TEST = re.compile(r"^[ \t]+\w+_test\.go:\d+: ")
# Nearly all output has none of these, and looking for them is far quicker than trying every line.
_SIGNS = ("rror", "FAIL", "ERR", "atal", "panic", "xception", "not ok", "not found", "No such", "denied", "✗", "✖", "●")
_POSITION = re.compile(r":\d+:\d+:? ")


def has_error_line(output: str) -> bool:
    return any(map(_ERROR_LINE.match, _likely_lines(output)))


def _likely_lines(output: str) -> list[str]:
    signs = [sign for sign in _SIGNS if sign in output]
    lines = [line for line in output.split("\n") for sign in signs if sign in line] if signs else []
    return lines + ([line for line in output.split("\n") if _POSITION.search(line)] if _POSITION.search(output) else [])


def error_lines(output: str) -> list[str]:
    has_failed_test = "--- FAIL" in output
    lines = output.split("\n")
    return [line for line in lines if _ERROR_LINE.match(line) or (has_failed_test and _FAILED_GO_TEST.match(line))]
