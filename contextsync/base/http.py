"""HTTP clients. They follow no redirect, which could carry a credential elsewhere."""

import ipaddress
from urllib.parse import urlsplit

import httpx2


def client_for(url: str, timeout: float) -> httpx2.Client:
    """Return a client for the URL. Requests to loopback bypass any proxy."""
    return httpx2.Client(timeout=timeout, trust_env=not is_loopback(url))


def is_loopback(url: str) -> bool:
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".endswith(".localhost")
    return address.is_loopback or address.is_unspecified
