"""Layers flags over `SLUICEGATE_*` variables and `.env`, and those over the file."""

import io
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dotenv import dotenv_values
from pydantic import AliasChoices, Field
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from sluicegate.config.parsing import read_text, read_yaml, validate
from sluicegate.config.schema import Config, Upstream
from sluicegate.core.errors import ConfigError

_OPENAI_URL = "https://api.openai.com/v1"
_OPENAI_KEY = "OPENAI_API_KEY"
# Credentials that were configured for one host do not follow the URL to another.
_FOR_ONE_HOST = ("api_key_env", "key_header", "headers", "pass_credentials")

Layer = dict[str, Any]


def _named(*names: str) -> Any:
    return Field(None, validation_alias=AliasChoices(*(f"SLUICEGATE_{name}" for name in names)))


class _Variables(BaseSettings):
    """The variables that stand for keys. They stay text here; `Config` validates them."""

    model_config = SettingsConfigDict(
        env_prefix="SLUICEGATE_", env_nested_delimiter="__", env_ignore_empty=True, extra="ignore"
    )

    config: str | None = None
    host: str | None = None
    port: str | None = None
    workers: str | None = None
    allow_keyless: str | None = None
    drain_timeout: str | None = None
    log_level: str | None = None
    data_dir: str | None = None
    local: str | None = _named("LOCAL", "LOCAL__MODEL")
    local_engine: str | None = _named("LOCAL__ENGINE")
    redis: str | None = _named("REDIS", "REDIS_URL")
    upstream_url: str | None = _named("UPSTREAM", "UPSTREAM_URL", "UPSTREAM__URL")
    upstream_api_key_env: str | None = _named("UPSTREAM_API_KEY_ENV", "UPSTREAM__API_KEY_ENV")
    limits: Layer | None = None
    records: Layer | None = None
    judging: Layer | None = None


def load_config(path: Path | str | None = None, **flags: Any) -> Config:
    """Read a configuration. `flags` are top-level keys that override it; None means not given."""
    dotenv = _read_dotenv()
    layers = [
        _variables(dotenv),
        _variables(None),
        {k: v for k, v in flags.items() if v is not None},
    ]
    for named in [layer.pop("config", None) for layer in reversed(layers)]:
        path = path or named
    file = Path(path).expanduser() if path else None
    data: Layer = {}
    for layer in [_read_file(file) if file else {}, *layers]:
        data = _overlay(data, _spelled_out(layer))
    try:
        config = validate(Config, data)
    except ConfigError as error:
        from_file = file and not any(str(error).startswith(key) for each in layers for key in each)
        raise ConfigError(f"{file}: {error}" if from_file else str(error)) from None
    config._path, config._dotenv = file, dotenv
    return config.model_copy(
        update={"upstreams": _upstreams(config), "data_dir": config.data_dir.expanduser()}
    )


def _read_dotenv() -> dict[str, str | None]:
    path = Path(".env")
    return dotenv_values(stream=io.StringIO(read_text(path))) if path.is_file() else {}


def _variables(values: dict[str, str | None] | None) -> Layer:
    """The keys that the given variables set, or with None, that the environment sets."""
    source = EnvSettingsSource(_Variables)
    if values is not None:
        source.env_vars = {name.lower(): value for name, value in values.items() if value}
    try:
        found = source()
    except SettingsError as error:
        raise ConfigError(f"a SLUICEGATE_* variable cannot be read: {error}") from None
    # The source reports an aliased field under its first alias.
    layer = {name.lower().removeprefix("sluicegate_"): value for name, value in found.items()}
    if "log_level" in layer:
        layer["log_level"] = layer["log_level"].lower()
    if key_env := layer.pop("upstream_api_key_env", None):
        url = {"url": layer["upstream"]} if "upstream" in layer else {}
        layer["upstream"] = {**url, "api_key_env": key_env}
    if engine := layer.pop("local__engine", None):
        layer = _spelled_out({"local": True, **layer})
        if layer["local"] is not None:
            layer["local"]["engine"] = engine
    return layer


def _read_file(path: Path) -> Layer:
    data = read_yaml(path)
    if not isinstance(data, dict | None):
        raise ConfigError(f"{path}: should be a mapping of keys to values")
    # A key with nothing after it counts as left out, unless it is misspelt.
    layer = {k: v for k, v in (data or {}).items() if v is not None or k not in Config.model_fields}
    if layer.get("policies") == {}:
        del layer["policies"]
    if isinstance(layer.get("data_dir"), str):
        layer["data_dir"] = path.parent / Path(layer["data_dir"]).expanduser()
    return layer


def _spelled_out(layer: Layer) -> Layer:
    """Expand the short forms `upstream: URL`, `local: MODEL` and `local: true`."""
    layer = dict(layer)
    if isinstance(layer.get("upstream"), str):
        layer["upstream"] = {"url": layer["upstream"]}
    if isinstance(local := layer.get("local"), str | bool):
        if str(local).lower() in ("false", "0"):
            layer["local"] = None
        else:
            layer["local"] = {} if str(local).lower() in ("true", "1", "") else {"model": local}
    return layer


def _overlay(below: Layer, above: Layer) -> Layer:
    below = dict(below)
    url = _url(above)
    if url or above.get("local") is not None:
        # A layer that says where requests go says all of it.
        below.pop("upstreams", None)
        below.pop("local" if url else "upstream", None)
    if url and _url(below) and _host(url) != _host(_url(below)):
        below["upstream"] = {k: v for k, v in below["upstream"].items() if k not in _FOR_ONE_HOST}
    for key, value in above.items():
        both = isinstance(value, dict) and isinstance(below.get(key), dict) and key != "policies"
        below[key] = {**below[key], **value} if both else value
    return below


def _url(layer: Layer) -> str:
    upstream = layer.get("upstream")
    return str(upstream.get("url") or "") if isinstance(upstream, dict) else ""


def _host(url: str) -> tuple[str, str]:
    try:
        return urlsplit(url)[:2]
    except ValueError:
        return url, ""


def _upstreams(config: Config) -> tuple[Upstream, ...]:
    """Every remote upstream in the order of matching, with OpenAI's key only for OpenAI."""
    listed = (*config.upstreams, *([config.upstream] if config.upstream else []))
    if not config.variable(_OPENAI_KEY):
        return listed
    if not listed and config.local is None:
        listed = (Upstream(url=_OPENAI_URL),)
    return tuple(
        upstream.model_copy(update={"api_key_env": _OPENAI_KEY})
        if _host(upstream.url) == _host(_OPENAI_URL)
        and not (upstream.api_key_env or upstream.pass_credentials)
        else upstream
        for upstream in listed
    )
