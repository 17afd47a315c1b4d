"""The pages of the manual, and their fenced blocks."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/*.md", "spec/*.md", "examples/*/README.md")
    for path in sorted(ROOT.glob(pattern))
]
FENCE = re.compile(r"^```(\w*) ?(.*?)\n(.*?)^```\n+", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    line: int
    language: str
    mark: str  # what follows the language, such as "fragment"
    text: str
    shown: dict[str, str]  # the block straight after it, if there is one, by its language


def read(page):
    return (ROOT / page).read_text("utf-8")


def blocks(page, language=None):
    text = read(page)
    return [
        Block(text.count("\n", 0, fence.start()) + 1, *fence.groups(), _block_at(text, fence.end()))
        for fence in FENCE.finditer(text)
        if language in (None, fence[1])
    ]


def texts(page, language):
    return [block.text for block in blocks(page, language)]


def _block_at(text, position):
    fence = FENCE.match(text, position)
    return {fence[1]: fence[3]} if fence else {}
