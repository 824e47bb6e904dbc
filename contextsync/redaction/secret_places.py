"""Files and commands that exist to hold secrets. What comes from or goes to one is withheld whole."""

import re

WITHHELD = "[REDACTED:withheld]"

_FILES = (
    r"[\w.-]*\.env(?:rc)?(?![\w-]*\()(?:[._-](?!(?:[\w-]+\.)*(?:example|sample|template|dist|defaults|d\.ts)\b)[\w-]+)*",
    r"id_(?:rsa|dsa|ecdsa|ed25519)[\w-]*",
    r"[\w.-]+\.(?:pem|key|p8|p12|pfx|jks|keystore|ppk|kdbx|tfvars|tfstate)(?:\.json|\.backup)?",
    r"[._]netrc|\.(?:dev\.vars|npmrc|pypirc|pgpass|htpasswd|git-credentials|my\.cnf|vault-token|s3cfg|boto|secrets?)",
    r"(?:[\w-]*[._-])?(?:credentials?|secrets?|kubeconfig|service[_-]?account[\w-]*|client_secret[\w.-]*)"
    r"(?:\.[\w-]+)?\.(?:json|ya?ml|toml|ini|txt|conf|properties|enc|xml|csv)",
    r"kubeconfig|auth\.json|oauth_creds\.json|gh[/\\]hosts\.yml|etc/g?shadow|proc/[^/\s]+/environ",
    r"(?:\.(?:aws|kube|docker|gnupg|password-store|azure)|gcloud)[/\\]\S+|\.ssh[/\\](?!known_hosts|config\b)\S+",
    r"\.?secrets[/\\](?:[\w-]+[/\\])*[\w-]+(?:\.(?:txt|json|ya?ml))?",
)
_FILE = rf"(?:{'|'.join(_FILES)})(?:~|\.(?:bak|old|orig))?"
# process.env, import.meta.env and event.key are code.
_NOT_CODE = r"(?!(?:process|import\.meta|os|Deno|Bun|self|this|c|ctx|e|event|item)\.(?:env|key)\b)"
_IN_PATH = re.compile(rf"(?:^|[/\\]){_FILE}$", re.IGNORECASE)
_NAMED = rf"(?<![\w.-]){_NOT_CODE}{_FILE}(?![\w./\\(-])"
_IN_COMMAND = re.compile(_NAMED, re.IGNORECASE)
_QUOTED_FILE = re.compile(
    r"^(?:diff --git |\+\+\+ |==> )(.{1,300}?)(?: <==)?\s*$|^([^\n:]{1,300}?)(?::|-\d+-)", re.MULTILINE
)
_ASSIGNMENT = re.compile(r"(?:^\s{0,8}|:)(?:export )?[A-Z][A-Z0-9_]{2,80}=\S", re.MULTILINE)
_OPTIONS = r"\b[^|;&\n]{0,200}?\s"
_READS = re.compile(
    r"(?:^|[;&|(`'\"]|\s--|\b(?:sudo|exec(?: -\w+)* \S+|run(?: -\S+)* \S+|ssh \S+))\s*(?:/usr/bin/)?"
    r"(?:env(?: -0)?|set|export(?: -p)?|declare -[px]+)\s*(?:$|[;&|)`'\">]|\d>)"
    r"|\bprintenv\b|\b(?:Get-ChildItem|gci|dir|ls)\s+env:|\bGet-Secret\b|\bos\.environ\s*\)|\(process\.env\)"
    r"|\b(?:echo|printf)\b[^|;&\n]{0,200}\$\{?\w*(?:KEY|TOKEN|SECRET|PASS)"
    rf"|\b(?:kubectl|oc|gcloud|az|doppler|infisical|fly|flyctl|gh|wrangler|docker|supabase){_OPTIONS}secrets?\b"
    rf"|\bkubectl{_OPTIONS}config view"
    r"|\baws iam create-access"
    rf"|\baws{_OPTIONS}(?:secretsmanager|ssm get-param|configure|sts|ecr get-login)"
    rf"|\b(?:gh|gcloud|az|heroku){_OPTIONS}\S*(?:token|config\b)|\bdocker{_OPTIONS}(?:inspect|config)\b"
    r"|\b(?:vault (?:kv|read|write|token|login)|op (?:read|item|inject)|bw (?:get|list)|(?:go)?pass show|sops)\b"
    r"|\b(?:secret-tool|security (?:find|dump)-|git credential|gpg (?:-d|--decrypt|--export-secret)|age -d"
    r"|ansible-vault)"
    r"|\b(?:terraform (?:output|state)|vercel env|netlify env|railway variables|helm get|openssl (?:gen|rsa"
    r"|pkey|rand))",
    re.MULTILINE,
)
_WRITES = re.compile(
    rf">\|?\s*(?:\"[^\"\n]{{0,300}}?|'[^'\n]{{0,300}}?|(?:\\ |[^\s>;|&]){{0,300}}?){_NAMED}"
    rf"|\b(?:tee|sponge|dd|Set-Content|Add-Content|Out-File)\s[^|;&\n]{{0,300}}?{_NAMED}"
    rf"|\b(?:(?:write|append)File\w*|File\.write|set_key)\(.{{0,300}}?{_NAMED}"
    rf"|\b(?:open|Path)\(.{{0,300}}?{_NAMED}.{{0,40}}?(?:write|[\"'][wa][b+]?[\"'])"
    rf"|\b(?:sed|perl|yq)(?:\s+-\S+){{0,6}}?\s+(?:-\w*i|--in-?place).{{0,2000}}?{_NAMED}|\*\*\* (?:Add"
    rf"|Update) File: .{{0,300}}?{_NAMED}"
    rf"|\b(?:kubectl|oc){_OPTIONS}create secret|\bsecrets? (?:set|put|create)\b|\bvault (?:kv p|write)"
    r"|\b(?:put-secret-value|create-secret|put-parameter|add-generic-password|dotenv set)\b"
    r"|\b(?:heroku config:set|vercel env add|netlify env:set)\b|^kind: Secret\b",
    re.IGNORECASE | re.MULTILINE,
)


def is_secret_file(path: str) -> bool:
    return _IN_PATH.search(path[-400:]) is not None


def may_print_secrets(command: str) -> bool:
    return any(pattern.search(command) for pattern in (_IN_COMMAND, _READS, _WRITES))


def quotes_secret_file(output: str) -> bool:
    """Whether a search or a diff over many files has shown the inside of one."""
    return any(is_secret_file(header or prefix) for header, prefix in _QUOTED_FILE.findall(output))


def lists_secret_file(report: str) -> bool:
    """Prose may name such a file. It is withheld only if it also holds what looks like the file's lines."""
    return bool(_ASSIGNMENT.search(report)) and any(_IN_COMMAND.search(line[:400]) for line in report.splitlines())


def without_stored_secrets(command: str) -> str:
    """A command that fills such a place holds the secrets itself, under any name."""
    if not (found := _WRITES.search(command)) or WITHHELD in command:
        return command
    place = _IN_COMMAND.search(found[0])
    return f"{WITHHELD} > {place[0]}" if place else f"{WITHHELD} ({found[0].split()[-1]})"
