"""Passwords recognised by their position: in a program's arguments, an SQL statement or a call."""

import re
from collections.abc import Iterable

from contextsync.redaction.engine import Rule, Span, group_if
from contextsync.redaction.names import Sensitivity
from contextsync.redaction.secret_values import is_secret, span_of, value_at
from contextsync.redaction.shapes import is_random

# A command may go on in the next line, as the shells of all three systems write it.
_BLANK = r"(?:[ \t]|[\\`^]\r?\n)+"
# Or it may be a list, in code or in YAML. The next argument's opening quote is left for that argument.
_GAP = rf"""(?:{_BLANK}|\\?["'],\s*|["']?\r?\n[ \t]*- )"""
_SPACE = rf"""{_GAP}(?:\\?["'])?"""
_ARGUMENTS = rf"(?:\.exe)?(?:{_SPACE}[^\s|;&](?:\S*[^\s;])?)*?{_SPACE}"
_USER = r"""(?:\\?["'])?[\w.@\\/-]+"""
_PASSWORD_FLAGS = {
    "mysql|mysqldump|mysqladmin|mariadb|mariadb-dump|7za?|unrar": "-p",
    "(?:docker|podman|registry|az|oc) login|mongo(?:sh|dump|restore|export|import)": f"-p{_GAP}",
    "redis-cli|valkey-cli": f"-a{_GAP}",
    "sqlcmd|bcp|zip|unzip|mosquitto_[ps]ub|ipmitool": f"-P{_GAP}",
    "ldap[a-z]+": f"-w{_GAP}",
    "smbclient": f"-U{_GAP}?{_USER}%",
    "curl|xh|https?": f"(?:-[fsSLkiv]*[uU]{_GAP}?|(?:--user|--proxy-user|-a|--auth)(?:=|{_GAP})){_USER}:",
}
_BEFORE_A_PASSWORD = [
    rf"\bsshpass{_SPACE}-p{_GAP}?",
    r"-pass(?:in|out|word)? pass:",
    r"(?m)^ *(?:requirepass|masterauth|enable secret(?: 0)?) +",
    r"(?m)^ *username \S+ (?:privilege \d+ )?(?:password|secret) [07] ",
    r"(?m)^[\w.*-]+:(?:[56]43[23]|\*):[\w*-]+:[\w.-]+:",  # .pgpass
    r"\bIDENTIFIED BY +",
    r"ConvertTo-SecureString +(?:-String +)?",
    r"\bnet user +[\w.-]+ +",
    r"\bhtpasswd +(?:-[a-zA-Z]*(?:nb|bn|nBb|Bbn)[a-zA-Z]*|-[cBm]*b[cBm]* +\S+) +[\w.@-]+ +",
    r"""(?:_AUTH=["']?\w+[:/]|(?i:creds|credentials): \w+:)""",
]
_ARGUMENT = r"""(?:"[^"\n]*"|'[^'\n]*'|[\w$.]+), *"""
_BEFORE_A_STRING = [
    r"(?:(?i:identified(?: with \w+)? by|(?:with|encrypted|login) password)|PASSWORD(?: FOR \S+ =)?) +",
    rf"(?:\.login|\bauth ?= ?|(?:Basic|Digest)Auth|(?:Network|Password)Credentials?|WiFi\.begin)\({_ARGUMENT}",
    rf"(?:getConnection|mysqli?_connect|new mysqli|new PDO)\({_ARGUMENT}{_ARGUMENT}",
]
_ECHOED = (
    r"""\becho (?:-n )?(?:["']?\w+:([^\s"']+)["']? *\| *(?:sudo )?chpasswd"""
    r"""|["']?([^\s"']+)["']? *\| *(?:sudo -S|\w+ login [^\n|]*--password-stdin))"""
)


def _password_after(match: re.Match[bytes]) -> Iterable[Span]:
    return _password_at(match.string, match.end())


def _password_at(text: bytes, start: int) -> Iterable[Span]:
    value = value_at(text, start)
    is_flag = value.text.startswith(("-", "/")) and not value.quote
    if not is_flag and is_secret(value, "--password", Sensitivity.PASSWORD, is_literal=True):
        return [span_of(text, value)]
    return ()


def _string_after(match: re.Match[bytes]) -> Iterable[Span]:
    is_string = match.string.startswith((b"'", b'"'), match.end())
    return _password_after(match) if is_string else ()


def _echoed(match: re.Match[bytes]) -> Iterable[Span]:
    return _password_at(match.string, match.start(1 if match[1] else 2))


RULES = [
    *(
        Rule("password", rf"\b(?:{program}){_ARGUMENTS}{flag}", _password_after, hint=rf"(?:{program})(?:\.exe)?{_GAP}")
        for program, flag in _PASSWORD_FLAGS.items()
    ),
    *(Rule("password", place, _password_after) for place in _BEFORE_A_PASSWORD),
    *(Rule("password", place, _string_after) for place in _BEFORE_A_STRING),
    Rule("secret", r"""(?:\blogin(?: |\(["'])|Fernet\(b?["'])([\w.-]{24,}=*)""", group_if(is_random)),
    Rule("password", _ECHOED, _echoed, hint="chpasswd|sudo -S|--password-stdin"),
]
