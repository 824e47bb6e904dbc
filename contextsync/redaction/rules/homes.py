"""The user name in a home folder's path."""

import re
from collections.abc import Iterable

from contextsync.redaction.engine import Rule, Span, group_if

_SLASH = r"(?:\\*/|\\+|%2[Ff]|%5[Cc])"
# After a word, `/home/` is part of a web address or of some other folder.
_PATH_START = (
    r"(?:^|[^\w.)\]}#%\\@~-]|\.\.\.|(?:\.\./){2}\.\.|\\[nrt]|\[[0-9;]*m|%2[02]|%3[ADad]"
    r"""|(?:^|[\s"'])-(?:[A-Za-z]|isystem)?)"""
)
_MOUNT = (
    r"(?:/(?:var|usr|export|private|data|nfs|gpfs|scratch|@fs|host|host_mnt|mnt(?:/\w+)?|cygdrive/[a-z]|[a-zA-Z]"
    r"|System/Volumes/Data|Volumes/[\w-]+(?: HD)?))?"
)
_BEFORE_HOME = "|".join(
    [
        _PATH_START + _MOUNT,
        r"\b(?:file|ssh|sftp|scp|rsync|vscode|vscode-remote|cursor)://[\w.@:+%-]+",
        r"\bwsl(?:\$|\.localhost)[\\/]+[\w.-]+",
        r"/@fs|\\\\[\w.-]+",
        r"(?:---|\+\+\+) [ab]",
    ]
)
_NAME_START = r"[\w\x{c0}-\x{1fff}\x{3040}-\x{fdff}\x{20000}-\x{3ffff}]"

# In UTF-8: letters of alphabets, and those of scripts that put no space between a name and the next word.
_ALPHABETIC = rb"(?:\w|[\xc3-\xdf][\x80-\xbf]|[\xe0\xe1][\x80-\xbf]{2}|%[C-F89AB][0-9A-F])"
_UNSPACED = rb"(?:\xe3[\x81-\xbf][\x80-\xbf]|[\xe4-\xed][\x80-\xbf]{2}|\xf0[\xa0-\xbf][\x80-\xbf]{2})"
_WORD = rb"(?:%b|%b|[.@'-]){1,64}+" % (_ALPHABETIC, _UNSPACED)
_SURNAME = rb"(?: |\\ |%%20)(?:(?:van|von|de|der|da|la) ){0,2}(?![a-z.'-])%b" % _WORD
_NAME = re.compile(
    b"|".join(
        [
            rb"[\w.-]{1,64}+(?=/)",
            rb"%b(?:%b){0,3}?(?=/|\\(?! )|%%2F|%%5C)" % (_WORD, _SURNAME),
            rb"(?<=\\)%b(?: %b){1,2}(?=\\[A-Z.\\])" % (_WORD, _WORD),
            rb"%b(?:(?:%%20|\\ )%b){1,2}" % (_WORD, _WORD),
            rb"(?=[A-Z\xc3-\xdf])%b [A-Z\xc3-\xdf][a-z\x80-\xdf-]{1,40}+(?=[\"'`>\r\n]|$)" % _WORD,
            rb"%b(?:[.@-]?%b){0,63}" % (_ALPHABETIC, _ALPHABETIC),
            rb"%b{1,16}" % _UNSPACED,
        ]
    )
)
_NOBODY = re.compile(
    rb"shared|public|default(?: user)?|all users|all|guest|linuxbrew|user_?(?:name)?|you|name|x{3,}"
    rb"|(?:old|new)_?user(?:name)?|index|dashboard|settings|profile|components"
    rb"|(?:your|my)[_-]?(?:user)?[_-]?(?:name)?|.*\.(?:html?|php|aspx|[jt]sx?|css|png|jpg|svg|vue)"
    rb"|[0-9a-f]{8}-[0-9a-f-]{27}",
    re.IGNORECASE,
)
_ROUTE_INTRODUCTIONS = (b"GET ", b"POST ", b"PUT ", b"PATCH ", b"DELETE ", b'href="', b"href='", b' to="')


def _user_name(match: re.Match[bytes]) -> Iterable[Span]:
    text = match.string
    start, end = match.span()
    # The match ends with the name's first character.
    end -= 1
    while text[end] & 0xC0 == 0x80:
        end -= 1
    name = _NAME.match(text, end)
    if not name or _NOBODY.fullmatch(name[0]) or text.endswith(_ROUTE_INTRODUCTIONS, 0, start + 1):
        return ()
    return [name.span()]


RULES = [
    Rule(
        "user",
        rf"(?:(?:{_BEFORE_HOME}){_SLASH}(?:home[0-9]?|Users)|/run/media"
        rf"|(?:[A-Za-z](?::|%3[Aa]|\$)|/mnt/[a-z]){_SLASH}+(?i:users|documents and settings))"
        rf"{_SLASH}{_NAME_START}",
        _user_name,
    ),
    # Agents name a project's folder after its path, with dashes for slashes.
    Rule(
        "user",
        r"(?:(?:projects|sessions)[/\\]+-{0,2}(?:mnt-[a-z]-|[A-Za-z]--)?Users"
        r"|(?:[/\\]-|(?:^|[\s\"'`]))(?:-|\b[A-Za-z]--|-mnt-[a-z]-)Users"
        r"|(?:[/\\]-?|^|[\s\"'`])-home|[/\\]-Users|\.cursor/projects/home|/pytest-of)-([A-Za-z0-9][\w]*)",
        group_if(lambda name: name != "dir" and not _NOBODY.fullmatch(name.encode())),
    ),
]
