"""Who is calling, and whether they may."""

import base64
import hashlib
import hmac
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

from sluicegate.app.proxy.call import Refusal
from sluicegate.config import Config
from sluicegate.core import ConfigError
from sluicegate.models.endpoint import is_loopback

KEY_HEADERS = ("authorization", "x-api-key", "api-key")


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    policy: str = "default"
    admin: bool = False
    requests_per_minute: int | None = None


_OPERATOR = Caller("", admin=True)


class Access:
    """Checks keys in constant time. Without keys, only this machine's own programs get in."""

    def __init__(self, config: Config) -> None:
        self.secrets = [config.secret(key.key_env) for key in config.keys]
        if len(set(self.secrets)) < len(self.secrets):
            raise ConfigError("keys: two keys have the same value")
        self._callers = [
            (_digest(secret), Caller(key.name, key.policy, key.admin, key.requests_per_minute))
            for secret, key in zip(self.secrets, config.keys, strict=True)
        ]
        self._any_host = config.allow_keyless
        if not (config.keys or config.allow_keyless or is_loopback(config.host)):
            raise ConfigError(
                f"listening on {config.host} without `keys` would let anyone use the upstream and "
                "read the console; add keys, or pass --allow-keyless"
            )

    @property
    def policies(self) -> set[str]:
        return {caller.policy for _, caller in self._callers} or {_OPERATOR.policy}

    def check_origin(self, headers: Mapping[str, str]) -> None:
        """Keep web pages away from a keyless proxy, also after DNS rebinding."""
        if self._callers:
            return
        host, origin = _authority(f"//{headers.get('host', '')}"), headers.get("origin")
        if not (self._any_host or is_loopback(host[0])):
            raise Refusal(403, "forbidden", "Without keys, the Host header must name loopback.")
        if origin is not None and not _same_site(_authority(origin), host):
            raise Refusal(403, "forbidden", "Without keys, other sites' pages are refused.")

    def caller(self, headers: Mapping[str, str], *, basic: bool = False) -> Caller:
        """With `basic`, the key may be a Basic password. Only the console takes that: browsers
        send it again unasked, also from other sites' forms."""
        if not self._callers:
            return _OPERATOR
        found = None
        for presented in map(_digest, _presented(headers, basic)):
            for digest, caller in self._callers:
                if hmac.compare_digest(digest, presented):
                    found = found or caller
        if found is None:
            text = "The API key is missing or wrong."
            raise Refusal(401, "invalid_api_key", text, headers={"www-authenticate": "Bearer"})
        return found

    def foreign_credentials(self, headers: Mapping[str, str]) -> dict[str, str]:
        """The caller's headers that carry some credential other than one of our keys."""
        return {
            name: headers[name]
            for name in KEY_HEADERS
            if name in headers
            and not any(secret in headers[name] for secret in self.secrets)
            and not (self.secrets and headers[name].lower().startswith("basic "))
        }


def _digest(key: str) -> bytes:
    # Digests all have one length, so that comparing them tells nothing of a key's.
    return hashlib.sha256(key.encode()).digest()


def _presented(headers: Mapping[str, str], basic: bool) -> Iterator[str]:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        yield value.strip()
    elif basic and scheme.lower() == "basic":
        try:
            yield base64.b64decode(value).decode().partition(":")[2]
        except ValueError:
            return
    yield from (headers[name] for name in KEY_HEADERS[1:] if name in headers)


@lru_cache(maxsize=16)
def _authority(url: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(url)
        return ("", None) if "@" in parts.netloc else (parts.hostname or "", parts.port)
    except ValueError:
        return "", None


def _same_site(origin: tuple[str, int | None], host: tuple[str, int | None]) -> bool:
    both_here = is_loopback(origin[0]) and is_loopback(host[0])
    return bool(origin[0]) and origin[1] == host[1] and (both_here or origin[0] == host[0])
