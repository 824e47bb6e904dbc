"""Fake secrets, built at run time so that no scanner finds one in the repository."""

import base64
import json
import random
import string

ALNUM = string.ascii_letters + string.digits
HEX = "0123456789abcdef"


def noise(length, alphabet=ALNUM, seed=0):
    return "".join(random.Random(f"{length}{alphabet}{seed}").choices(alphabet, k=length))


def github_token(seed=0):
    return "gh" + "p_" + noise(36, seed=seed)


def jwt():
    parts = [{"alg": "HS256", "typ": "JWT"}, {"sub": noise(12)}]
    encoded = [base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts]
    return ".".join([*encoded, noise(43)])


def key_lines(count=6):
    return [noise(64, ALNUM + "+/", seed) for seed in range(count)] + [noise(10) + "=="]


def armour(word, kind="RSA "):
    return f"-----{word} {kind}PRIVATE" + " KEY-----"
