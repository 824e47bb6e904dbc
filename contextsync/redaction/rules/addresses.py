"""Passwords inside addresses, and addresses that are themselves secret."""

import re
from collections.abc import Iterable

from contextsync.redaction.engine import Rule, Span, decode, group_if
from contextsync.redaction.shapes import is_crossed_out, is_jumble, is_placeholder, is_random, is_wordy

_S = r"(?:\\?/|%2F)"  # JSON, or an address around this one, may escape a slash.
_HOST_START = r"[\w\[$({<%/\x{80}-\x{10ffff}]"
_PORT_AND_PATH = re.compile(r"(?:\d{1,5}|\$\{?\w+\}?|\{\w+\})\\?[/?#',)]")
_GENERIC = re.compile(r"(?:db_?)?(?:password|passwd|pass|pwd|token)|[A-Z_]+_(?:PASSWORD|PASS|TOKEN|KEY)", re.I)

_WEBHOOKS = [
    rf"hooks\.slack(?:-gov)?\.com{_S}(?:services|workflows|triggers){_S}((?:[\w-]|{_S}){{20,}})",
    rf"discord(?:app)?\.com{_S}api{_S}(?:v\d+{_S})?webhooks{_S}(\d+{_S}[\w-]{{20,}})",
    rf"office(?:365)?\.com{_S}webhook(?:b2)?{_S}((?:[\w@%-]|{_S}){{40,}})",
    rf"hooks\.zapier\.com{_S}hooks{_S}(?:catch|standard){_S}(\d+{_S}\w{{5,}})",
    rf"(?:feishu\.cn|larksuite\.com){_S}open-apis{_S}bot{_S}(?:v2{_S})?hook{_S}([\w-]{{20,}})",
    rf"weixin\.qq\.com{_S}cgi-bin{_S}webhook{_S}\w+\?key=([\w-]{{20,}})",
    rf"maker\.ifttt\.com{_S}(?:[\w-]|{_S})*?key{_S}([\w-]{{20,}})",
    rf"hook\.(?:\w+\.)?(?:make|integromat)\.com{_S}(\w{{20,}})",
    rf"(?:hc-ping\.com|events\.pagerduty\.com{_S}integration|api\.netlify\.com{_S}build_hooks){_S}([\w-]{{20,}})",
    rf"api\.vercel\.com{_S}v1{_S}integrations{_S}deploy{_S}(\w+{_S}\w+)",
    rf"\.[a-z]{{2,}}(?::\d+)?{_S}hooks{_S}([a-z0-9]{{26}})\b",
    rf"\.[a-z]{{2,}}(?::\d+)?{_S}(?:api{_S})?webhook(?:-test)?{_S}([\w-]{{32,}})",
]


def _is_password(text: str) -> bool:
    if is_jumble(text[:200]) and "\x1a" not in text and not re.match(r"\$?\{|\d{2,5}/", text):
        return True
    return not (_PORT_AND_PATH.match(text) or is_placeholder(text) or _GENERIC.fullmatch(text[:64]))


def _login(match: re.Match[bytes]) -> Iterable[Span]:
    is_image_tag = match.string.startswith(b"@sha256:", match.end(1))
    return [match.span(1)] if not is_image_tag and _is_password(decode(match[1])) else ()


def _is_issued(path: str) -> bool:
    last = path.replace("%2F", "/").rstrip("\\/").rpartition("/")[2][-200:]
    return not (is_crossed_out(last) or is_placeholder(last) or (len(last) > 12 and is_wordy(last)))


def _is_query_secret(value: str) -> bool:
    is_uuid = len(value) == 36 and value.count("-") == 4
    return not is_uuid and not re.search(r"\.[a-z]{2,4}$", value) and is_random(value[:200])


RULES = [
    *(Rule("webhook", pattern, group_if(_is_issued)) for pattern in _WEBHOOKS),
    # People do not escape their passwords, so one runs to the last "@" before the host.
    Rule(
        "password",
        rf""":{_S}{_S}[^\s/:"'`\[]*:(@*[^\s@"`]+(?:@[^\s@/"'`,;]*)*)@{_HOST_START}""",
        _login,
    ),
    Rule("password", r"%3A%2F%2F[\w.-]*%3A((?:[\w.~!*-]|%2[^F6]|%[35-9A-F].)+)%40\w", _login),
    Rule("password", r"""(?i:proxy)["']?[ =:]+["']?[\w.\\-]+:([^\s"'`/]+)@\w""", _login),
    # In a query, these names are a service's, and even a hexadecimal value is no hash.
    Rule("secret", r"[?&](?i:key|sig|appid|code)=([\w%+/=.~-]{30,})", group_if(_is_query_secret)),
    Rule("token", r"(?:infura\.io/(?:ws/)?v3|alchemy(?:api)?\.(?:com|io)/v2)/([\w-]{20,})", group_if(_is_issued)),
    Rule("token", rf":{_S}{_S}([\w.%-]{{20,}})(?::x-oauth-basic|:)?@\w", group_if(is_random)),
    Rule("password", r"""\w:([^\s:"'`]+)@(?:tcp|unix)\(""", group_if(_is_password), hint=r"@(tcp|unix)\("),
    Rule("password", r"""(?:oracle:(?:thin|oci):|sqlplus )\w+/([^\s@"'`]+)@""", group_if(_is_password)),
]
