"""Reads README.md and docs/*.md."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]

FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
SHELLS = ("", "sh", "bash", "shell", "console")
# The program as a word, wherever it stands in a line, and then a command or a flag.
CALL = re.compile(r"(?<![\w\"'.-])landrace +[a-z-]")


@dataclass
class Block:
    place: str
    line: int
    language: str
    text: str


@dataclass
class Command:
    place: str
    text: str
    words: list[str]  # After `landrace`, without the brackets of optional ones.
    comment: str


def blocks(page):
    text = (ROOT / page).read_text()
    for found in FENCED.finditer(text):
        line = text.count("\n", 0, found.start(2)) + 1
        yield Block(f"{page}:{line}", line, found[1], found[2])


def prose(page):
    """The page with its blocks blanked, so that lines keep their numbers."""
    return FENCED.sub(lambda found: "\n" * found[0].count("\n"), (ROOT / page).read_text())


def shell_steps(page):
    """Each `landrace` command as a Command, and each `for` loop as its text, in order."""
    for block in blocks(page):
        if block.language not in SHELLS:
            continue
        for found in re.finditer(r"^for .*\n(?:.*\n)*?done$|^(?:.*\\\n)*.+", block.text, re.M):
            line = block.line + block.text.count("\n", 0, found.start())
            text, _, comment = found[0].replace("\\\n", " ").strip().partition(" # ")
            text = text.removeprefix("$ ")
            if not CALL.search(text):
                if text.startswith("for "):
                    yield text
                continue
            words = shlex.split(re.sub(r"\[(--[^]]*)\]", r"\1", text))
            plain = words[0] == "landrace" and not re.search(r"[|;&$`<]", text)
            assert plain, f"{page}:{line}: only a plain command on a line of its own can be tested"
            yield Command(f"{page}:{line}", shlex.join(words), words[1:], comment)


def commands(page):
    return [step for step in shell_steps(page) if isinstance(step, Command)]


def anchors(page):
    """As GitHub makes them of headings."""
    made = []
    for heading in re.findall(r"^#+ +(.*)", prose(page), re.M):
        words = re.sub(r"\]\([^)]*\)", "", heading)
        anchor = first = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
        repeats = 0
        while anchor in made:
            repeats += 1
            anchor = f"{first}-{repeats}"
        made.append(anchor)
    return made
