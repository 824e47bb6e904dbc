"""Tokens that their shape alone gives away.

Lengths are lower bounds wherever the prefix allows it: providers lengthen tokens, and chats cut them off.
"""

import base64
import re

from contextsync.redaction.engine import WORD_START, Rule, group_if
from contextsync.redaction.shapes import is_crossed_out, is_jumble, is_random, is_wordy

ALNUM = "[A-Za-z0-9]"
HEX = "[0-9a-fA-F]"
URLSAFE = "[A-Za-z0-9_-]"
BASE64 = "[A-Za-z0-9+/]"
ANY64 = "[A-Za-z0-9+/_-]"
DOTTED = f"(?:\\.{URLSAFE}+)*"
UUID = f"{HEX}{{8}}(?:-{HEX}{{4}}){{3}}-{HEX}{{12}}"

# These count even when glued to the end of a word.
UNMISTAKABLE = {
    "age": "AGE-SECRET-KEY-(?:PQ-)?1[A-Z0-9]{30,}",
    "anthropic": f"sk-ant-[a-z]{{3,8}}[0-9]{{2}}-{URLSAFE}{{16,}}",
    "contextsync-invitation": f"csinvite[0-9]_{URLSAFE}{{20,}}(?:\\r?\\n{URLSAFE}{{30,}})*",
    "github": f"gh[pousr]_{ALNUM}{{20,}}|github_pat_\\w{{30,}}",
    "gitlab": f"glpat-{URLSAFE}{{20,}}(?:\\.[0-9a-z]{{2}}\\.[0-9a-z]{{9}}|\\.[0-9a-z]{{9}}\\b)?",
    "google": f"AIzaSy{URLSAFE}{{30,}}|GOCSPX-{URLSAFE}{{20,}}|AQ\\.Ab8RN6{URLSAFE}{{30,}}",
    "openai": f"sk-(?:proj|svcacct|admin|None)-{URLSAFE}{{20,}}",
    "pypi": f"pypi-Ag{URLSAFE}{{40,}}",
    "slack": f"(?:xoxe\\.)?xox[abceoprs]-[0-9]{URLSAFE}{{9,}}|xapp-[0-9]-{URLSAFE}{{16,}}",
}

AT_WORD_START = {
    # Models and machine learning
    "anthropic": f"sk-ant-{URLSAFE}{{20,}}",
    "cerebras": "csk-[a-z0-9]{40,}",
    "fireworks": f"fw_{ALNUM}{{24,}}",
    "groq": f"gsk_{ALNUM}{{40,}}",
    "huggingface": f"(?:hf|api_org)_{ALNUM}{{30,}}",
    "jina": f"jina_{HEX}{{32}}{URLSAFE}*",
    "langsmith": f"lsv2_(?:pt|sk)_\\w{{32,}}|ls__{HEX}{{32,}}",
    "llamaindex": f"llx-{ALNUM}{{40,}}",
    "nvidia": f"nvapi-{URLSAFE}{{40,}}",
    "openrouter": f"sk-or-v1-{ALNUM}{{32,}}",
    "openai": f"sk-(?:[a-z0-9]{{1,12}}-){{0,3}}(?:{ALNUM}{{20}}{URLSAFE}*|{UUID}|{URLSAFE}{{80,}})|sess-{ALNUM}{{40,}}",
    "perplexity": f"pplx-{ALNUM}{{40,}}",
    "pinecone": "pcsk_\\w{40,}",
    "replicate": f"r8_{ALNUM}{{30,}}",
    "tavily": f"tvly-{URLSAFE}{{24,}}",
    "together": f"tgp_v1_{URLSAFE}{{40,}}",
    "wandb": "wandb_v1_\\w{40,}",
    "xai": f"xai-{URLSAFE}{{40,}}",
    # Clouds and hosting
    "alibaba": f"LTAI{ALNUM}{{12,24}}\\b",
    "aws": "(?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16,}"
    f"|(?:ABSK|IQoJb3JpZ2lu|FwoGZXIvYXdz|FQoGZXIvYXdz|bedrock-api-key-){BASE64}{{60,}}=*"
    f"|amzn\\.mws\\.{UUID}|da2-[a-z0-9]{{26}}\\b",
    "cloudflare": f"v1\\.0-{HEX}{{24}}-{HEX}{{100,}}|cf(?:k|ut|at)_{ALNUM}{{40,}}",
    "digitalocean": f"do[opr]_v1_{ALNUM}{{40,}}",
    "fly": f"fo1_{URLSAFE}{{40,}}|fm[12][ar]?_{ANY64}{{60,}}=*",
    "google": f"AIza{URLSAFE}{{35,}}|ya29\\.(?:[a-z]\\.)?{URLSAFE}{{20,}}{DOTTED}|1//0{URLSAFE}{{30,}}"
    f"|AAAA{URLSAFE}{{7}}:APA91{URLSAFE}{{100,}}"
    f"|(?:ewogICJ0eXBlIjogInNlcnZpY2VfYWNjb3VudC|eyJ0eXBlIjoic2VydmljZV9hY2NvdW50){BASE64}{{100,}}=*",
    "heroku": f"HRKU-{URLSAFE}{{30,}}",
    "netlify": f"nf[pcoub]_{ALNUM}{{32,}}",
    "openshift": f"sha256~{URLSAFE}{{43,}}",
    "render": f"rnd_{ALNUM}{{24,}}",
    "scalingo": f"tk-us-{URLSAFE}{{48,}}",
    "tailscale": f"tskey-{URLSAFE}{{20,}}",
    "tencent": f"AKID{ALNUM}{{32,}}",
    "vercel": f"vc[pikar]_(?:{ALNUM}{{24}}|{URLSAFE}{{50}}){URLSAFE}*|vercel_blob_rw_\\w{{30,}}",
    "yandex": f"AQVN{URLSAFE}{{35,}}|y[0-3]_{URLSAFE}{{50,}}|YC[MNOP]{URLSAFE}{{37}}\\b",
    # Code, packages and builds
    "artifactory": f"AKCp{ALNUM}{{60,}}|cmVmdGtu{ALNUM}{{50,}}",
    "atlassian": f"AT[AC]TT3{URLSAFE}{{40,}}(?:={HEX}{{8}}|=)?|ATBB{ALNUM}{{28,}}|BBDC-{ANY64}{{40,}}",
    "buildkite": f"bk(?:ua|aa|ct|pt)_{ALNUM}{{40,}}",
    "circleci": "CCIP(?:AT|RJ)_\\w{40,}",
    "clojars": f"CLOJARS_{ALNUM}{{60,}}",
    "crates": f"cio{ALNUM}{{32}}\\b",
    "docker": f"dckr_[op]at_{URLSAFE}{{20,}}|SWM(?:TKN|KEY)-1-{ANY64}{{40,}}|eyJhdXRocyI6{BASE64}{{40,}}=*",
    "gitlab": f"(?:gl(?:ptt|rt|rtr|dt|ft|oas|soat|cbt|imt|agent|ffct|wt)-|GR1348941){URLSAFE}{{20,}}",
    "harness": f"[ps]at\\.{URLSAFE}{{22}}\\.{ALNUM}{{24}}\\.{ALNUM}{{20,}}",
    "npm": f"npm_{ALNUM}{{30,}}",
    "nuget": "oy2[a-z0-9]{43}\\b",
    "octopus": "API-[A-Z0-9]{26,}",
    "postman": f"PMAK-{URLSAFE}{{40,}}",
    "prefect": f"pn[ub]_{ALNUM}{{36,}}",
    "pulumi": f"pul-{HEX}{{40,}}",
    "readme": f"rdme_{ALNUM}{{60,}}",
    "rubygems": f"rubygems_{HEX}{{40,}}",
    "sonar": f"sq[apu]_{HEX}{{40,}}",
    "sourcegraph": f"sgp_(?:{HEX}{{16}}_|local_)?{HEX}{{40,}}",
    # Secret stores
    "doppler": f"dp\\.(?:pt|st|sa|ct|scim|audit)\\.(?:[a-z0-9_-]+\\.)?{ALNUM}{{40,}}",
    "onepassword": f"ops_eyJ{ANY64}{{60,}}=*|A3-[A-Z0-9]{{6}}(?:-[A-Z0-9]{{5,11}}){{4,5}}",
    "vault": f"hv[sbr]\\.{URLSAFE}{{24,}}",
    # Data and monitoring
    "airtable": f"pat{ALNUM}{{14}}\\.{HEX}{{64}}",
    "datastax": f"AstraCS:{ALNUM}{{20,}}(?::{HEX}{{64}})?",
    "databricks": f"(?:dapi|dose){HEX}{{32,}}(?:-[0-9])?",
    "dynatrace": f"dt0[cs][0-9]{{2}}\\.{ALNUM}{{8,}}\\.{ALNUM}{{64,}}",
    "elastic": f"essu_{ANY64}{{60,}}=*",
    "grafana": f"glc_{BASE64}{{32,}}=*|glsa_\\w{{32,}}|eyJrIjoi{BASE64}{{40,}}=*",
    "mongodb": f"mdb_sa_sk_{URLSAFE}{{40,}}",
    "neon": f"napi_{ALNUM}{{48,}}|npg_{ALNUM}{{12}}\\b",
    "newrelic": f"NR(?:AK|JS|II|AA|IQ|RA)-{URLSAFE}{{19,}}",
    "planetscale": f"pscale_(?:tkn|pw|oauth)_{URLSAFE}{{30,}}{DOTTED}",
    "posthog": f"phx_{URLSAFE}{{40,}}",
    "sentry": f"sntrys_{ANY64}{{40}}[\\w+/=-]*|sntry[uai]_{HEX}{{40,}}",
    "supabase": f"sbp_(?:oauth_|v0_)?{ALNUM}{{40,}}|sb_secret_{URLSAFE}{{20,}}",
    # Payments and commerce
    "braintree": f"access_token\\$(?:production|sandbox)\\$\\w{{16}}\\${HEX}{{32}}",
    "duffel": f"duffel_(?:test|live)_{URLSAFE}{{40,}}",
    "easypost": f"EZ[AT]K{ALNUM}{{54,}}",
    "flutterwave": f"FLWSECK(?:_TEST)?-{ALNUM}{{12,}}(?:-X)?",
    "paddle": "pdl_(?:live|sdbx)_apikey_\\w{40,}",
    "plaid": f"access-(?:sandbox|development|production)-{UUID}",
    "polar": f"polar_(?:[op]?at|rt)_{URLSAFE}{{30,}}",
    "razorpay": f"rzp_live_{ALNUM}{{14,}}",
    "shippo": f"shippo_(?:live|test)_{HEX}{{40,}}",
    "shopify": f"shp(?:at|ca|pa|ss)_{ALNUM}{{32,}}",
    "square": f"sq0(?:atp|csp|csb)-{URLSAFE}{{22,}}|EAAA{URLSAFE}{{60}}\\b",
    "stripe": f"[sr]k_(?:live|test|prod)_{ALNUM}{{10,}}|whsec_{BASE64}{{24,}}=*",
    # Messages and documents
    "brevo": f"x(?:key|smtp)sib-{URLSAFE}{{64,}}",
    "discord": f"[MNO][DTjz]{ALNUM}{{22,26}}\\.{URLSAFE}{{6}}\\.{URLSAFE}{{27,}}|mfa\\.{URLSAFE}{{80,}}",
    "dropbox": f"sl\\.(?:u\\.)?{URLSAFE}{{100,}}",
    "facebook": f"EAA[B-Z]{ALNUM}{{80,}}",
    "figma": f"fig[dur]_{URLSAFE}{{36,}}",
    "frameio": f"fio-u-{URLSAFE}{{60,}}",
    "hubspot": f"pat-(?:na|eu|ap)[0-9]-{UUID}",
    "linear": f"lin_(?:api|oauth)_{ALNUM}{{32,}}",
    "mailersend": f"mlsn\\.{ALNUM}{{30,}}",
    "mailgun": "key-[0-9a-z]{32}\\b",
    "notion": f"(?:ntn|secret)_{ALNUM}{{40,}}",
    "onesignal": "os_v2_(?:app|org)_[a-z2-7]{90,}",
    "resend": f"re_{ALNUM}{{8}}_{ALNUM}{{24,}}",
    "sendgrid": f"SG\\.{URLSAFE}{{16,}}\\.{URLSAFE}{{16,}}",
    "slack": f"xoxd-[\\w%+/=-]{{30,}}|xox[abceoprs]-{URLSAFE}{{16,}}",
    "twilio": f"SK{HEX}{{32}}\\b",
    "twitter": "A{21}[A-Za-z0-9]{10,20}%[A-Za-z0-9%]{50,}",
    "typeform": f"tfp_{URLSAFE}{{40,}}",
    # Others
    "adobe": f"p8e-{URLSAFE}{{32,}}",
    "apify": f"apify_api_{ALNUM}{{30,}}",
    "authress": f"(?:sc|ext|scauth|authress)_{ALNUM}{{5,}}\\.{ALNUM}{{4,6}}\\.acc[_-][\\w-]+\\.{ANY64}{{30,}}=*",
    "contentful": f"CFPAT-{URLSAFE}{{40,}}",
    "firecrawl": f"fc-{HEX}{{32}}\\b",
    "infracost": f"ico-{ALNUM}{{32,}}",
    "intra42": f"s-s4t2(?:ud|af)-{HEX}{{64}}",
    "mapbox": f"sk\\.eyJ{URLSAFE}{{20,}}{DOTTED}",
    "salesforce": f"00D{ALNUM}{{12,15}}![\\w.]{{60,}}",
    "settlemint": f"sm_[aps]at_{ALNUM}{{16,}}",
    "wakatime": f"waka_(?:{UUID}|{ALNUM}{{36,}})",
    "wallet": "[xyzt]prv[1-9A-HJ-NP-Za-km-z]{100,}",
    "api-key": f"(?:sk|ak|pat)_(?:[a-z]{{2,8}}_)?{ALNUM}{{32,}}",
    "paseto": f"v[1-4]\\.(?:local|public)\\.{URLSAFE}{{40,}}{DOTTED}",
}

# These prefixes also begin ordinary words, so each has a more distinctive hint.
MARKED_INSIDE = [
    ("azure", "[0-9]Q~", "[\\w~.-]{3}[0-9]Q~[\\w~.-]{30,}[\\w~-]"),
    ("azure", "JQQJ9", f"{ALNUM}{{52}}JQQJ9{ALNUM}{{27,}}"),
    ("azure", "\\+ASt|ACDb|\\+ABa|APIM", f"{BASE64}{{76}}(?:\\+ASt|ACDb|\\+ABa|APIM){BASE64}{{6}}=="),
    ("facebook", "[0-9]\\|", f"[0-9]{{15,16}}\\|{URLSAFE}{{27,}}"),
    ("mailchimp", "-us[0-9]", f"{HEX}{{32}}-us[0-9]{{1,2}}\\b"),
    ("mailgun", f"-{HEX}{{8}}-", f"{HEX}{{32}}-{HEX}{{8}}-{HEX}{{8}}\\b"),
    ("maxmind", "_mmk", f"{ALNUM}{{6}}_{ALNUM}{{29}}_mmk"),
    ("newrelic", "NRAL", f"{HEX}{{32,36}}(?:FFFF)?NRAL"),
    ("telegram", "[0-9]:[A-Z]", f"[0-9]{{6,12}}:A{URLSAFE}{{33,}}|[0-9]{{8,10}}:[B-Z]{URLSAFE}{{34}}\\b"),
    ("terraform", "\\.atlasv1", f"{ALNUM}{{14}}\\.atlasv1\\.{URLSAFE}{{40,}}=*"),
]

_DIGITS_INSIDE = "[A-Za-z][0-9]+[A-Za-z]"
_JWT = f"(ey[JA]{URLSAFE}{{8,}}=*\\.(?:{URLSAFE}{{2,}}=*|\\.{URLSAFE}+)(?:\\.{URLSAFE}+){{0,3}})"


def _is_issued(token: str) -> bool:
    """Whether a token looks real. Documentation shows a real prefix followed by "xxx" or by words."""
    body = re.sub(r"^(?:[A-Za-z0-9]{1,8}[_.-]){1,3}", "", token[:200])
    in_words = len(re.findall("[_-]", token[:200])) >= 2 and is_wordy(body) and body in (body.lower(), body.upper())
    return not (is_crossed_out(body) or in_words or re.search("YOUR|[Yy]our_?(?:[Aa]pi|[Tt]oken|[Kk]ey)", body))


def _is_prefixed_secret(token: str) -> bool:
    """Match the `prefix_random` form of most new services. Ids have it too, but are shorter or in one letter case."""
    body = token.rpartition("_")[2]
    is_public = re.match(r"(?:pk|pub|public|phc|cs|sha\d+)_", token) or "_id_" in token
    return not is_public and _is_mixed(body)


def _is_mixed(body: str) -> bool:
    return body not in (body.lower(), body.upper()) and is_random(body[:200]) and bool(re.search(_DIGITS_INSIDE, body))


def _has_json_header(token: str) -> bool:
    header = base64.urlsafe_b64decode(token[:8])
    return header[1:].lstrip().startswith(b'"') and not is_crossed_out(token)


RULES = [
    *(Rule(kind, f"({shape})", group_if(_is_issued)) for kind, shape in UNMISTAKABLE.items()),
    *(Rule(kind, f"{WORD_START}({shape})", group_if(_is_issued), hint=shape) for kind, shape in AT_WORD_START.items()),
    *(Rule(kind, f"{WORD_START}({shape})", group_if(_is_issued), hint=mark) for kind, mark, shape in MARKED_INSIDE),
    Rule("telegram", f"\\bbot([0-9]{{6,12}}:{URLSAFE}{{34,}})", group_if(_is_issued)),
    Rule("jwt", _JWT, group_if(_has_json_header)),
    # These have no distinctive prefix, so their characters or nearby words must identify them.
    Rule(
        "vault",
        f"(?:^|[\\s\"'`=])([sb]\\.{ALNUM}{{24}})\\b",
        group_if(lambda token: is_jumble(token[2:])),
        hint=f"\\b[sb]\\.{ALNUM}{{24}}",
    ),
    Rule("clickhouse", f"\\b(4b1d{ALNUM}{{38}})\\b", group_if(_is_mixed)),
    Rule(
        "aws",
        f"(?:AKIA|ASIA)[A-Z0-9]{{16}}[\\s\"'`,:|/]+({BASE64}{{40}})(?:[^\\w+/]|$)",
        group_if(is_random),
    ),
    Rule(
        "api-key",
        f"(?:^|[^\\w=/+.\\\\-]|[A-Za-z]=|\\\\[nrt])((?:[A-Za-z][A-Za-z0-9]{{1,11}}_){{1,3}}{ALNUM}{{36,}})(?:[^\\w-]|$)",
        group_if(_is_prefixed_secret),
        hint=_DIGITS_INSIDE,
    ),
]
