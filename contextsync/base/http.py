"""HTTP clients. They follow no redirect, which could carry a credential elsewhere."""

import ipaddress
from functools import cache
from urllib.parse import urlsplit

import httpx2

_ssl_context = cache(httpx2.create_ssl_context)
"""Loading the certificates takes longer than most requests."""


def client_for(url: str, timeout: float) -> httpx2.Client:
    """Return a client for the URL. Requests to loopback bypass any proxy."""
    trust_env = not is_loopback(url)
    return httpx2.Client(timeout=timeout, trust_env=trust_env, verify=_ssl_context(trust_env=trust_env))


def is_loopback(url: str) -> bool:
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".endswith(".localhost")
    return address.is_loopback or address.is_unspecified
