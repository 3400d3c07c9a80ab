"""Takes one of the readings that a <choice> or an <app> of TEI offers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

OFFERING = "choice", "app", "rdggrp"
# An editor's reading comes before the source's, and a remark is no reading at all.
_RANKS = {"lem": 0, "sic": 2, "orig": 2, "abbr": 2, "am": 2}
_REMARKS = "note", "wit", "witdetail"


class _Node(NamedTuple):
    name: str
    attributes: Mapping[str, str]
    children: list[Any]  # nodes and texts


class Alternatives:
    """Holds a parser's events until the element ends, since the best reading may come last."""

    def __init__(self, skipped: frozenset[str]) -> None:
        self._open, self._skipped = [_Node("", {}, [])], skipped

    def start(self, name: str, attributes: Mapping[str, str]) -> None:
        node = _Node(name, attributes, [])
        if name not in self._skipped:
            self._open[-1].children.append(node)
        self._open.append(node)

    def data(self, text: str) -> None:
        self._open[-1].children.append(text)

    def end(self) -> bool:
        """Whether that was the end of the outermost."""
        self._open.pop()
        return len(self._open) == 1

    def replay(self, target: Any) -> None:
        _replay(self._open[0].children, target)


def _replay(nodes: list[Any], target: Any) -> None:
    for node in nodes:
        if isinstance(node, str):
            target.data(node)
        elif node.name in OFFERING:
            _replay(sorted(_readings(node), key=_rank)[:1], target)
        else:
            target.start(node.name, node.attributes)
            _replay(node.children, target)
            target.end(node.name)


def _readings(node: _Node) -> list[_Node]:
    children = (c for c in node.children if not isinstance(c, str) and c.name not in _REMARKS)
    return [each for c in children for each in (_readings(c) if c.name == "rdggrp" else [c])]


def _rank(node: _Node) -> tuple[int, bool]:
    return _RANKS.get(node.name, 1), not node.children
