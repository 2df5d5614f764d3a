"""The console's one document, with its style and script inline."""

import base64
import hashlib
from dataclasses import dataclass
from importlib.resources import files
from string import Template


@dataclass(frozen=True, slots=True)
class Page:
    """The HTML, and a content security policy that lets nothing else load or run."""

    html: str
    policy: str


def load_page() -> Page:
    template, style, script = (
        files("sluicegate.app.console").joinpath(name).read_text(encoding="utf-8")
        for name in ("console.html", "console.css", "console.js")
    )
    directives = (
        "default-src 'none'",
        f"script-src {_hash(script)}",
        f"style-src {_hash(style)}",
        "connect-src 'self'",
        "img-src data:",  # the empty icon, which stops browsers from asking for one
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
        "require-trusted-types-for 'script'",
        "trusted-types 'none'",
    )
    return Page(Template(template).substitute(style=style, script=script), "; ".join(directives))


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
