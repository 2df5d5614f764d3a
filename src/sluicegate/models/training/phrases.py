"""Examples written for this project. A model wrote and labelled them; no person has.

A file in `written/` has sections (`## name`) with one pattern a line. In a pattern, `«a|b»`
is one of its choices, `«@name»` is any line of that section, and `\\n` is a line break.
Of a long section, every eighth line is held out for choosing the calibration.
"""

import re
from pathlib import Path
from random import Random

_CHOICE = re.compile("«([^«»]*)»")
_LONG_SECTION = 100


class Phrases:
    """Draws texts from the patterns."""

    def __init__(self) -> None:
        self.sections: dict[str, list[str]] = {}
        self.held_out: dict[str, list[str]] = {}
        for path in sorted((Path(__file__).parent / "written").glob("*.txt")):
            for section in path.read_text(encoding="utf-8").split("\n## ")[1:]:
                name, *lines = section.split("\n")
                lines = [line.replace("\\n", "\n") for line in lines if line]
                if len(lines) >= _LONG_SECTION:
                    self.held_out[name] = lines[::8]
                    del lines[::8]
                self.sections[name] = lines

    def draw(self, section: str, random: Random) -> str:
        return self.expand(random.choice(self.sections[section]), random)

    def expand(self, pattern: str, random: Random) -> str:
        def choose(match: re.Match[str]) -> str:
            choice = random.choice(match[1].split("|"))
            is_name = choice.startswith("@") and choice[1:] in self.sections
            return self.draw(choice[1:], random) if is_name else choice

        text, found = pattern, 1
        while found:
            text, found = _CHOICE.subn(choose, text)
        return text
