"""Prompts with places for untrusted text."""

import codecs
import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Self

from sluicegate.core import ConfigError
from sluicegate.models.answers import Slot, broken

_FIELD = re.compile(r"\{([a-z_]+)\}")

# What chat templates and guard models take for the end of a turn, of reasoning or of the judged
# text. Servers turn such text into control tokens even when it stands inside a message.
_CONTROL = re.compile(
    r"<[|｜][^<>\s]{1,40}[|｜]>"
    r"|\[/?(?:INST|SYSTEM_PROMPT)\]"
    r"|<</?SYS>>"
    r"|</?(?:s|bos|eos|think|answer|score|guardian|(?:start|end)_of_\w{1,30})>"
    r"|<(?:BEGIN|END) [A-Z ]{1,40}>",
    re.IGNORECASE,
)

_MARKUP = re.compile(r"<\|\w{1,40}\|>|\[INST\]|<start_of_turn>")


def defuse(text: str, slots: Iterable[Slot] = ()) -> str:
    """Make text safe to quote to a judging model, by adding a middle dot here and there.

    Control tokens no longer end its turn, and if the model repeats the text, `slots` find no
    verdict in it. A model can still be persuaded by what it reads; no quoting prevents that.
    """
    text = _CONTROL.sub(broken, text)
    for slot in slots:
        text = slot.defuse(text)
    return text


class Template:
    """Text with `{name}` fields. Other braces, as in a JSON example, are left alone.

    `{boundary}` is always available: a digest of the values, which they therefore cannot
    contain. Tags such as `<reply-{boundary}>` cannot be closed from the inside.
    """

    def __init__(self, text: str, *, origin: str = "the template") -> None:
        self.text = text
        self.fields = frozenset(_FIELD.findall(text)) - {"boundary"}
        self._origin = origin

    @classmethod
    def read(cls, path: Path) -> Self:
        """A user's file, in UTF-8 or UTF-16, without the line break that editors add at its end."""
        try:
            data = path.read_bytes()
            wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = data.decode("utf-16" if wide else "utf-8-sig")
        except OSError as error:
            raise ConfigError(f"cannot read {path}: {error.strerror}") from None
        except UnicodeError:
            raise ConfigError(f"{path} is not text in UTF-8 or UTF-16") from None
        if not text.strip():
            raise ConfigError(f"{path} is empty")
        return cls(text.replace("\r\n", "\n").removesuffix("\n"), origin=str(path))

    @classmethod
    def packaged(cls, package: str, name: str) -> Self:
        return cls(files(package).joinpath(name).read_text("utf-8").removesuffix("\n"))

    @property
    def has_markup(self) -> bool:
        """Whether it has a model's own turn markers, and so must bypass the chat template."""
        return bool(_MARKUP.search(self.text))

    def checked(self, *, known: Collection[str], needs: Collection[str]) -> Self:
        """Require that every field is `known`, and that one of `needs` is there."""
        if unknown := sorted(self.fields.difference(known)):
            choices = ", ".join(f"{{{name}}}" for name in known)
            raise ConfigError(f"{self._origin} has no value for {{{unknown[0]}}}; use {choices}")
        if self.fields.isdisjoint(needs):
            choices = " or ".join(f"{{{name}}}" for name in needs)
            raise ConfigError(f"{self._origin} must contain {choices}")
        return self

    def fill(self, values: Mapping[str, str], slots: Iterable[Slot] = ()) -> str:
        """Put in defused values, in one pass, so that a value's own braces mean nothing."""
        slots = tuple(slots)
        safe = {name: defuse(values[name], slots) for name in sorted(self.fields)}
        safe["boundary"] = _digest(safe.values())[:16]
        return _FIELD.sub(lambda field: safe[field[1]], self.text)


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="surrogatepass")).hexdigest()
