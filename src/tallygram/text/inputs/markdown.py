"""Reads Markdown as the page that it makes, without its front matter."""

import html
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin

from tallygram.text.inputs.documents import Document, MarkedUp
from tallygram.text.inputs.markup import shown

# YAML or TOML, in which every line opens as a setting or a part of one does.
# A line such as "- name: x" fits two ways, and trying both for each would never end.
_FRONT_MATTER = re.compile(
    r"\A(---|\+\+\+)[ \t]*\n(?:#.*\n)*+(?=[^\s:=]+ *[:=])"
    r"(?:(?>[^\s:=]+(?: [^\s:=]+)? *[:=]|[ \t#[\]]|- ).*\n|\n)*?(?:\1|\.\.\.)[ \t]*(?:\n|\Z)"
)
# Within a paragraph any other tag is being spoken of, as in List<String> or "add a <title>".
_LAYOUT = re.compile(
    r"<(?:!--|/?(?:a|abbr|b|br|cite|code|del|details|div|em|font|h\d|i|img|ins|kbd|li|mark|ol|p|pre"
    r"|q|r[pt]|ruby|s|samp|small|span|strong|su[bp]|summary|t[dhrt]|table|u|ul|var|wbr)[\s/>])",
    re.IGNORECASE,
).match


def documents(file: MarkedUp) -> Iterator[Document]:
    yield Document(shown(_renderer().render(_FRONT_MATTER.sub("", file.text())), file))


@cache
def _renderer() -> MarkdownIt:
    renderer = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    renderer.add_render_rule("html_inline", _inline_tag)
    renderer.use(footnote_plugin).render("a")  # its first use fills tables that threads then share
    return renderer


def _inline_tag(_renderer: Any, tokens: Any, place: int, *_: Any) -> str:
    tag = tokens[place].content
    return tag if _LAYOUT(tag) else html.escape(tag)
