"""Writes Markdown from text that was written for a terminal or a doc comment."""

import re
import textwrap
from collections.abc import Iterable, Sequence


def escape(text: str) -> str:
    """Keeps `*`, `<` and `~` literal, except in code spans."""
    return re.sub(r"(`[^`]*`)|[*<~]", lambda found: found[1] or f"\\{found[0]}", text)


def wrap(markdown: str) -> str:
    """A link stays on one line."""
    words = re.sub(r"\[[^]]*\]\(", lambda link: link[0].replace(" ", "\0"), " ".join(markdown.split()))
    return textwrap.fill(words, 120, break_long_words=False, break_on_hyphens=False).replace("\0", " ")


def paragraphs(text: str) -> str:
    return "\n\n".join(wrap(sentence(part)) for part in escape(text).strip().split("\n\n"))


def sentence(text: str) -> str:
    """Adds the final full stop that clap removes."""
    return text if not text or text.endswith((".", ":")) else f"{text}."


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A column that is empty in every row is left out."""

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"

    columns = [column for column in zip(headings, *rows, strict=True) if any(map(str.strip, column[1:]))]
    head, *body = map(line, zip(*columns, strict=True))
    return "\n".join([head, "|---" * len(columns) + "|", *body])


def link(text: str, heading: str) -> str:
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[{text}](#{anchor})"
