"""Reads a Word document as it stands with its changes accepted. Its notes follow its text."""

from collections.abc import Iterator

import mammoth

from tallygram.files.paths import as_damage
from tallygram.text.inputs.documents import Document, MarkedUp, package
from tallygram.text.inputs.markup import shown


def documents(file: MarkedUp) -> Iterator[Document]:
    with as_damage(file.name, (Exception,), "is not a Word document, or is damaged"):
        html = mammoth.convert_to_html(
            package(file.stream, file.name),
            convert_image=lambda _: [],
            include_embedded_style_map=False,
        ).value
    yield Document(shown(html, file))
