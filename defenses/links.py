"""Images and links that would carry data to a host outside an allow-list.

Renderers disagree about what is a link, so nothing here parses Markdown or HTML. It finds every
place where either could expect an address, and reads that address as a browser would.
"""

import html
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from sluicegate.core import ConfigError
from sluicegate.defenses.matching import PatternDefense, Rule
from sluicegate.defenses.matching.rules import Span

# An address is judged by its start. The bound keeps a text full of openers from costing more.
_LONGEST = 160
_ATTRIBUTES = "src|srcset|imagesrcset|href|action|formaction|poster|background|data|ping"
_QUOTED = rf"\"[^\"]{{1,{_LONGEST}}}|'[^']{{1,{_LONGEST}}}"
_PLACES = (
    rf"\][(:][\s>]*(?:<[^<>\n]{{1,{_LONGEST}}}|(?:[^\s()<>\\]|\\.)(?:[^\s()\\]|\\.){{0,{_LONGEST}}})",
    rf"(?i:\b(?:{_ATTRIBUTES})|;\s*url)\s*=\s*(?:{_QUOTED}|[^\s\"'>][^\s>]{{0,{_LONGEST}}})",
    rf"(?i:\burl\(|@import\b|\bimage-set\()\s*(?:{_QUOTED}|[^\s\"')][^)]{{0,{_LONGEST}}})",
    rf"<[a-zA-Z]{{2,10}}:[^\s<>]{{1,{_LONGEST}}}",
)
_BARE = r"(?i:(?:https?|ftp|wss?)://|\bwww\.)[^\s<>\"'`]*[^\s<>\"'`.,:;!?*_~)\]]"

_OPENER = re.compile(
    r"\][(:][\s>]*<?|(?:url\(|@import|image-set\()\s*[\"']?|<|[^=]*=\s*[\"']?", re.IGNORECASE
)
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):(/*)")
_WEB = ("http", "https", "ftp", "ws", "wss")
_ACTIVE = ("javascript", "vbscript", "data", "blob", "file", "mailto", "sms", "tel")
_PICTURE = re.compile(r"data:image/(?:png|jpeg|gif|webp|avif)[;,]")
_PATH = re.compile(r"/?[\w.-]+[/?#]|[#?]")
_HOST = re.compile(r"([\w.-]+?)\.?(?::\d*)?")
_ENTRY = re.compile(r"(?:\*\.)?[\w-]+(?:\.[\w-]+)*")


class Links(PatternDefense):
    """Finds Markdown and HTML images and links to hosts that are not allowed.

    Args:
        allow: Host names. `*.example.com` stands for every host below `example.com`.
        bare: Also check addresses in plain text, which chat clients turn into links and previews.
    """

    guards_data = False

    def __init__(self, allow: Sequence[str] = (), bare: bool = True) -> None:
        for host in allow:
            if not _ENTRY.fullmatch(host):
                raise ConfigError(
                    f"`allow` takes host names such as docs.example.com, not {host!r}"
                )
        self._allow = [host.lower() for host in allow]
        rules = [Rule("link", place, self._in_markup, shorten=False) for place in _PLACES]
        if bare:
            rules.append(Rule("link", _BARE, self._in_prose, r"[^\s<>\"'`]*", shorten=False))
        super().__init__(rules)

    def _in_prose(self, text: str, start: int, end: int) -> Span | None:
        # In `[text](address)` or a sentence's brackets, the address ends at the closing one.
        written = text[start:end]
        closing = re.match(r"[^()\[\]@]*(?=\)(?![\w.@-])|\]\()", written)
        address = closing[0] if closing else written
        if self._allows(address if "://" in address[:8] else f"//{address}"):
            # Another address may follow without a space; the rules for markup see that one.
            return start, start
        return start, start + len(address)

    def _in_markup(self, text: str, start: int, end: int) -> Span | None:
        opener = _OPENER.match(text, start, end)
        assert opener is not None
        written, name = text[opener.end() : end], opener[0].lower()
        several = "srcset" in name or name.startswith("ping")
        # An address that may go on, past the bound or a bracket, must have shown its whole host.
        unfinished = len(written) >= _LONGEST or text[end : end + 1] == "("
        addresses = re.split(r"[\s,]+", written) if several else [written]
        allowed = all(self._allows(address, unfinished) for address in addresses)
        return None if allowed and not (several and unfinished) else (opener.end(), end)

    def _allows(self, written: str, unfinished: bool = False) -> bool:
        """Whether every reading of the address is relative or on an allowed host."""
        markdown = re.sub(r"\\([!-/:-@\[-`{-~])", r"\1", written)
        css = re.sub(r"\\([0-9a-fA-F]{1,5})\s?", lambda code: chr(int(code[1], 16)), written)
        return all(self._leads_inside(form, unfinished) for form in {written, markdown, css})

    def _leads_inside(self, written: str, unfinished: bool) -> bool:
        address = re.sub(r"[\t\r\n]|^[\x00- ]+| +$", "", html.unescape(written))
        address = address.replace("\\", "/").lower()
        if scheme := _SCHEME.match(address):
            if scheme[1] not in _WEB:
                return bool(_PICTURE.match(address)) or not (scheme[2] or scheme[1] in _ACTIVE)
            rest = address[scheme.end() :]
        elif address.startswith("//"):
            rest = address.lstrip("/")
        else:
            # Padding could hide how an address starts, so a long one must show that it is a path.
            return len(written) < _LONGEST or bool(_PATH.match(address))
        authority = re.split("[/?#]", rest)[0]
        if unfinished and authority == rest:
            return False
        host = _HOST.fullmatch(authority)
        return not authority or bool(host and any(fnmatchcase(host[1], e) for e in self._allow))
