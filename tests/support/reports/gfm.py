"""Renders Markdown files with GitHub's own cmark-gfm, and prints what each became, as a line of JSON."""

import json
import sys
from html.parser import HTMLParser
from pathlib import Path

import cmarkgfm


class Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tags: list[str] = []
        self.code = ""
        self.prose = ""
        self.in_code = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append(tag)
        self.in_code |= tag == "code"

    def handle_endtag(self, tag: str) -> None:
        self.in_code &= tag != "code"

    def handle_data(self, data: str) -> None:
        if self.in_code:
            self.code += data
        else:
            self.prose += data


for path in sys.argv[1:]:
    # Raw HTML is passed on, as GitHub passes on the tags that it allows.
    options = cmarkgfm.Options.CMARK_OPT_UNSAFE | cmarkgfm.Options.CMARK_OPT_FOOTNOTES
    page = Page()
    page.feed(cmarkgfm.github_flavored_markdown_to_html(Path(path).read_text("utf-8"), options))
    print(json.dumps({"tags": page.tags, "code": page.code, "prose": page.prose}))
