"""Passwords that only their place gives away: a program's short flag, a statement, or another language."""

import re
from collections.abc import Iterable
from functools import partial

from contextsync.redaction.engine import Rule, Span
from contextsync.redaction.names import Promise
from contextsync.redaction.values import is_secret, span_of, value_at

_ARGUMENTS = r"(?: +[^\s|;&]+| \\\n)*? +"
_PASSWORD_FLAGS = {
    "mysql|mysqldump|mysqladmin|mariadb": "-p",
    "(?:docker|podman|registry|az|oc) login|mongo(?:sh|dump|restore)": "-p +",
    "redis-cli": "-a +",
    "sqlcmd": "-P +",
    "ldap[a-z]+": "-w +",
    "curl|xh|https?": r"""(?:-[uU] ?|(?:--user|--proxy-user|-a|--auth)[ =])["']?[\w.@\\-]+:""",
}
_BEFORE_A_PASSWORD = [
    r"\bsshpass +-p *",
    r"-pass(?:in|out|word)? pass:",
    r"(?m)^ *(?:requirepass|masterauth) +",
]
_SQL = r"(?:(?i:identified(?: with \w+)? by|(?:with|encrypted|login) password)|PASSWORD) +"
_PASSWORD_IN_OTHER_LANGUAGES = (
    "密码|密碼|口令|密钥|密鑰|秘钥|令牌|パスワード|トークン|비밀번호|암호|[Пп]арол[ья]|[Тт]окен|[Cc]ontraseña|[Ss]enha"
    "|[Mm]ot de passe|[Kk]ennwort|[Hh]asło|รหัสผ่าน|كلمة المرور"
)


def _password_after(match: re.Match[bytes], *, is_literal: bool) -> Iterable[Span]:
    value = value_at(match.string, match.end())
    is_flag = value.text.startswith("-") and not value.quote
    if not is_flag and is_secret(value, "password", Promise.PASSWORD, is_literal=is_literal):
        return [span_of(match.string, value)]
    return ()


def _string_after(match: re.Match[bytes]) -> Iterable[Span]:
    is_string = match.string.startswith((b"'", b'"'), match.end())
    return _password_after(match, is_literal=True) if is_string else ()


_argument_after = partial(_password_after, is_literal=True)

RULES = [
    *(
        Rule("password", rf"\b(?:{program}){_ARGUMENTS}{flag}", _argument_after, hint=f"(?:{program}) ")
        for program, flag in _PASSWORD_FLAGS.items()
    ),
    *(Rule("password", place, _argument_after) for place in _BEFORE_A_PASSWORD),
    Rule("password", _SQL, _string_after),
    Rule(
        "password",
        rf"(?:{_PASSWORD_IN_OTHER_LANGUAGES}) ?(?:[:=：]|是|为|為|は|는|—)[:：]? *",
        partial(_password_after, is_literal=False),
    ),
]
