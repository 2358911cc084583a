"""Reads the commands and the examples out of the README and docs/."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.S | re.M)
SHELLS = ("sh", "bash", "shell", "console")


@dataclass
class Command:
    page: str
    line: int
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}: {self.text}"

    def words(self):
        """From the program on, without the variables and the sudo before it."""
        words = shlex.split(self.text, comments=True)
        while words[0] == "sudo" or (re.match(r"\w+=", words[0]) and len(words) > 1):
            del words[0]
        return words


def blocks(page):
    """The language, first line and text of each."""
    text = page.read_text()
    return [(found[1], text.count("\n", 0, found.start(2)) + 1, found[2]) for found in BLOCK.finditer(text)]


def commands(page):
    """Of its shell blocks, other than whole scripts, with continued lines joined."""
    found = []
    for language, first, text in blocks(page):
        if language in SHELLS and not text.startswith("#!"):
            for line in re.finditer(r"^ *(?:\$ )?([^#\s](?:.*\\\n)*.*)", text, re.M):
                found.append(Command(page.name, first + text.count("\n", 0, line.start()), line[1].replace("\\\n", "")))
    return found


def mentions(page):
    """The calls of gpuvet in its sentences and tables."""
    prose = BLOCK.sub(lambda block: "\n" * block[0].count("\n"), page.read_text())
    spans = [span for span in re.finditer(r"`([^`]+)`", prose) if span[1].startswith("gpuvet ")]
    return [Command(page.name, prose.count("\n", 0, span.start()) + 1, " ".join(span[1].split())) for span in spans]


def example(name, containing):
    """The first block of a page that has this text."""
    return next(text for _, _, text in blocks(REPOSITORY / "docs" / name) if containing in text)
