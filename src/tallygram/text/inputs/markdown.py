"""Reads Markdown as the page that it makes, without its front matter."""

import re
from collections.abc import Iterator
from functools import cache

from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin

from tallygram.text.inputs.documents import Document, MarkedUp
from tallygram.text.inputs.markup import shown

# YAML or TOML. Its first line tells it from a rule above a paragraph.
_FRONT_MATTER = re.compile(
    r"(?ms)\A(---|\+\+\+)[ \t]*\r?\n(?:#|[^\s:=]+ *[:=]).*?^(?:\1|\.\.\.)[ \t]*\r?$"
)


def documents(file: MarkedUp) -> Iterator[Document]:
    yield Document(shown(_renderer().render(_FRONT_MATTER.sub("", file.text())), file))


@cache
def _renderer() -> MarkdownIt:
    renderer = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    renderer.use(footnote_plugin).render("a")  # its first use fills tables that threads then share
    return renderer
