"""What each element of HTML, TEI and other XML means for the text around it."""

from typing import NamedTuple


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


class Dialect(NamedTuple):
    blocks: frozenset[str]  # each is a paragraph of its own
    unseen: frozenset[str]
    spaced: frozenset[str]  # each parts its text from the word before it
    # If given, any other element is a block, unless it stands in a paragraph or amid text.
    inline: frozenset[str] | None = None
    closed: frozenset[str] = frozenset()  # each parts its text from the word after it
    lines: frozenset[str] = _names("br l")  # each begins a line


HTML = Dialect(
    _names(
        "address article aside blockquote body button caption center dd details dialog div dl dt "
        "fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main menu "
        "nav ol option p pre section summary table td textarea th tr ul"
    ),
    # Not "head": where <body> is left out, libxml2 takes <main> and its kin for part of the head.
    _names(
        "annotation audio canvas datalist iframe noembed noframes noscript rp rt script style svg "
        "template title video"
    ),
    _names("img input select"),
)
TEI = Dialect(
    _names(
        "ab argument back body byline castitem cell closer dateline div div1 div2 div3 div4 "
        "docauthor docimprint epigraph front head item lg list opener p row s salute signed sp "
        "stage surface text titlepart trailer u zone"
    ),
    _names("del facsimile figdesc fw gap incident kinesic speaker standoff teiheader vocal"),
    _names(
        "actor addrline bibl cit forename gap incident kinesic label lb pause role roledesc space "
        "speaker surname vocal w"
    ),
    closed=_names("bibl label line"),
    lines=_names("l line"),
)
XML = Dialect(
    _names("item li listitem p para s seg sentence td"),
    frozenset(),
    _names("gap img lb w"),
    _names("a b bold c em emph emphasis hi i italic pc span strong sub sup w"),
)
_TEI_ROOTS = "tei", "tei.2", "teicorpus", "bncdoc"


def dialect_of(root: str) -> Dialect:
    return TEI if root in _TEI_ROOTS else HTML if root == "html" else XML
