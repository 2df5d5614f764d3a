"""Where an API lives, how it takes its key, and the HTTP client that reaches it."""

import ipaddress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Literal
from urllib.parse import urlsplit, urlunsplit

if TYPE_CHECKING:
    import httpx

KeyHeader = Literal["authorization", "api-key", "x-api-key"]

_CONNECT_TIMEOUT = 10.0


def check_url(url: str) -> str:
    """Return an API's base URL if it can be used. The error never repeats it."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or " " in url:
        raise ValueError("should be a URL such as https://api.openai.com/v1")
    if parts.username or parts.password:
        raise ValueError("must not hold a key; name its variable in `api_key_env`")
    return url


@lru_cache(maxsize=16)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A base URL and its key. A URL without a path gets `/v1`; a query, as Azure's, is kept."""

    url: str = field(repr=False)
    api_key: str | None = field(default=None, repr=False)
    key_header: KeyHeader | None = None

    @property
    def host(self) -> str:
        """Host and port: the part of the URL that is safe to show."""
        return urlsplit(self.url).netloc

    def address(self, route: str) -> str:
        scheme, host, path, query, _ = urlsplit(self.url)
        base = path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        return urlunsplit((scheme, host, f"{base}/{route}", query, ""))

    def credential(self) -> dict[str, str]:
        """The header that carries the key, chosen by host unless `key_header` says."""
        if not self.api_key:
            return {}
        header = self.key_header
        if header is None and self.host.endswith(".azure.com"):
            header = "api-key"
        elif header is None and self.host == "api.anthropic.com":
            header = "x-api-key"
        if header in ("api-key", "x-api-key"):
            return {header: self.api_key}
        return {"authorization": f"Bearer {self.api_key}"}

    def transport(self, connections: int) -> "httpx.AsyncBaseTransport":
        """httpx over aiohttp, whose pool stays cheap with hundreds of connections.

        It keeps no cookies, which would pass from one caller to the next, and follows no
        redirects, which would take the key to another host.
        """
        from urllib.request import getproxies, proxy_bypass

        import aiohttp
        import httpx
        from httpx_aiohttp import AiohttpTransport

        parts = urlsplit(self.url)
        direct = is_loopback(parts.hostname or "") or proxy_bypass(parts.netloc)
        proxy = None if direct else getproxies().get(parts.scheme)

        # Loading the trusted certificates takes a while, so plain HTTP goes without.
        tls = httpx.create_ssl_context() if parts.scheme == "https" else False

        def session() -> aiohttp.ClientSession:
            # Idle connections are dropped before the 5 s after which many servers close them.
            connector = aiohttp.TCPConnector(limit=connections, keepalive_timeout=4, ssl=tls)
            return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())

        return AiohttpTransport(
            client=session, verify=tls, proxy=httpx.Proxy(proxy) if proxy else None
        )


def timeouts(seconds: float) -> dict[str, dict[str, float]]:
    """The request extension that bounds connecting, and the silence between two reads."""
    connect = min(seconds, _CONNECT_TIMEOUT)
    return {"timeout": {"connect": connect, "read": seconds, "write": seconds, "pool": seconds}}
