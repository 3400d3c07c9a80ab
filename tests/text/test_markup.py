import shutil
import zipfile
from pathlib import Path

import pytest

import tallygram
from support import ROOT, shrunk
from tallygram import TallygramError
from tallygram.text.inputs.reader import Reader
from tallygram.text.token_lines import tokenized_lines
from tallygram.text.tokenizers.tokenizer import Tokenizer

SAID = (
    "1\n00:00:01,000 --> 00:00:02,000\nFrom 1:02:03.45 to 1:01:59.10, Mr.\n\n"
    "2\n00:00:02,000 --> 00:00:03,000\n{\\an8}X {x} < y > z\n7\n"
)


def read(name, content, tokenizer="words", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    reader = Reader.of(Tokenizer.named(tokenizer), **options)
    return "".join(tokenized_lines(reader, [name])).splitlines()


def test_html_is_what_a_browser_shows():
    page = """<!DOCTYPE html><title>Unseen</title><style>td {color: red}</style>
        <h1 class="big">The ferry</h1><p>It was <b>un</b>usually late&mdash;again. So
        we waited<br>and waited<script>if (a < b) run()</script><!-- no -->
        <table><tr><td>one<td>two</table><div hidden>no</div>caf&eacute;"""
    assert read("a.HTML", page) == [
        *["The ferry", "It was unusually late — again .", "So we waited and waited"],
        *["one", "two", "café"],
    ]
    assert read("old.htm", b'<meta charset="iso-8859-1"><p>caf\xe9') == ["café"]
    assert read("empty.html", "") == read("empty.xml", "") == []
    assert read("a.txt", "<p>a</p>", input_format="html") == ["a"]
    assert read("a.html", "<p>", input_format="text") == ["< p >"]


def test_tei_is_its_text_without_its_header():
    tei = """<?xml version="1.0" encoding="UTF-16"?><TEI xmlns="http://www.tei-c.org/ns/1.0">
        <teiHeader><title>Unseen</title></teiHeader><text><body><head>One</head>
        <p><persName>Ann</persName> was so <hi>very</hi> remark-
        <lb break="no"/>able<note>A note.</note> a <choice><sic>womn</sic><corr>woman</corr>
        </choice>.</p><s><w>It</w><w>ends</w><pc>.</pc></s></body></text></TEI>"""
    expected = ["One", "Ann was so very remarkable a woman .", "A note .", "It ends ."]
    assert read("a.xml", tei.encode("utf-16")) == expected


def test_other_xml_parts_its_fields_but_not_its_phrases():
    xml = "<doc><title>One</title><text>A <name>b</name>c&mdash;d &amp; <x>e</x></text></doc>"
    assert read("a.xml", xml) == ["One", "A bc — d & e"]


@pytest.mark.parametrize(
    "xml",
    [
        "<a><b>cut off",
        '<!DOCTYPE a SYSTEM "a.dtd"><a>lo&unheard;st</a>',
        '<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]><a>&e;</a>',
    ],
)
def test_xml_that_would_lose_text_or_read_another_file_is_refused(xml):
    Path("other.txt").write_text("private")
    with pytest.raises(TallygramError, match=r"a\.xml is not well-formed.*line 1"):
        read("a.xml", xml)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.html", "<!doctype html><title>T</title><main><p>No body</main>", ["No body"]),
        ("a.html", '<p>a<p style="top: 0; DISPLAY: none">b<video>c</video>', ["a"]),
        ("a.html", "\ufeff<meta charset=iso-8859-1><p>café", ["café"]),
        ("a.xhtml", b'<?xml version="1.0" encoding="latin1"?><p>caf\xe9</p>', ["café"]),
        ("a.html", "One<br><br>two<pre>a\nb\n\nc</pre>", ["One", "two", "a b", "c"]),
        ("a.html", "Name<input>Age", ["Name Age"]),
        ("a.xml", "<a><![CDATA[b &mdash; c]]></a>", ["b & mdash ; c"]),
        (
            "a.xml",
            "<rss><d><![CDATA[<p>a &amp; <b>b</b>]]></d><d>&lt;p>c</d></rss>",
            ["a & b", "c"],
        ),
        ("a.xml", "<p><name>Ann</name> <verb>ran</verb> off</p>", ["Ann ran off"]),
        ("a.xml", "<a>See <x>one</x><x>two</x></a>", ["See one two"]),
        ("a.xml", '<TEI><p>re¬<lb break="no"/>\n  mark</p></TEI>', ["remark"]),
        ("a.xml", "<TEI>a<choice> <sic>x</sic> <corr>b</corr> </choice>c</TEI>", ["abc"]),
        ("a.xml", "<TEI><u>a<pause/>b<vocal><desc>laughs</desc></vocal>c</u></TEI>", ["a b c"]),
        ("a.xml", "<TEI><p>a <figure><head>Map</head></figure> b</p></TEI>", ["a b", "Map"]),
        ("a.html", "<!-- <meta charset=koi8-r> --><meta charset=utf-8><p>é", ["é"]),
        ("a.html", "<meta charset=utf-8><meta charset=latin1><p>é", ["é"]),
        ("a.html", "<meta charset=gb2312><p>镕".encode("gbk"), ["镕"]),
        ("a.html", "<meta charset=shift_jis><p>髙".encode("cp932"), ["髙"]),
        ("a.html", "<meta charset=iso-8859-9><p>İzmir’de".encode("cp1254"), ["İzmir'de"]),
        ("a.html", "<p>né".encode("utf-16"), ["né"]),
        (
            "a.html",
            "So.<sup>[<a href=#n>1</a>]</sup> No<a href=#m><sup>b</sup></a>",
            ["So .", "No"],
        ),
        (
            "a.html",
            "a pact<sup>3</sup> of<a href=#x> note</a> it,<a href=#n>[4]</a>",
            ["a pact of note it ,"],
        ),
        (
            "a.html",
            "1<sup>st</sup> km<sup>2</sup> 10<sup>3</sup> see <a href=#p>4</a>",
            ["1st km 2 10 3 see 4"],
        ),
        ("a.html", "<font>a </b>" * 3000 + "<div hidden>" + "<i>b" * 3000, ["a " * 2999 + "a"]),
        ("a.xml", "<TEI><sp><speaker>Ann</speaker><l>Hi</l></sp></TEI>", ["Hi"]),
        ("a.xml", "<TEI>a<gap><desc>torn</desc></gap>b</TEI>", ["a b"]),
        ("a.xml", "<TEI><app><rdg/><rdg>a</rdg><rdg>b</rdg></app></TEI>", ["a"]),
        ("a.xml", "<TEI><app><rdg>a</rdg><rdgGrp><lem>b</lem></rdgGrp></app></TEI>", ["b"]),
        ("a.xml", "<TEI><choice><unclear>a</unclear><unclear>b</unclear></choice></TEI>", ["a"]),
        ("a.xml", '<TEI>a<pb break="yes"/>b<line>c</line>d<bibl>e</bibl>f</TEI>', ["a b c d e f"]),
        ("a.xml", '<!DOCTYPE a [<!ENTITY pound "lb">]><a>&pound; &eacute;</a>', ["lb é"]),
        ("a.md", "---\ra: b\r\n---\r\nSo[^1] it|is\n\n[^1]: Note", ["So it | is", "Note"]),
        ("a.md", "---\nNot matter\n\n---\n|a|b|\n|-|-|\n![x](y.png)", ["Not matter", "a", "b"]),
        ("a.md", "Add a <title> to<br>it.\n\nMore", ["Add a < title > to it .", "More"]),
        ("a.md", "---\nNote: one\n\nFirst it is\n\n---\nb", ["Note : one", "First it is", "b"]),
        ("a.html", "go<a href=n.html>7</a> word<sup>1</sup><sup>2</sup>next", ["go word next"]),
        (
            "a.xml",
            "<TEI>a<ref>1</ref> <bibl><date>b</date><title>c</title></bibl></TEI>",
            ["a b c"],
        ),
        ("a.srt", SAID, ["From 1 : 02 : 03.45 to 1 : 01 : 59.10 , Mr . X { x } < y > z 7"]),
        ("a.vert", "<doc>\n<p>\nA\tx\n<g/>\nb\n&amp;\n<\ty\n.\nGo\n</p>", ["Ab & < .", "Go"]),
        ("a.conllu", "1\ta" + "\t_" * 7 + "\tCorrectSpaceAfter=No\n2\tb" + "\t_" * 8, ["a b"]),
        ("a.conllup", "# global.columns = FORM X\n#\t1\nb\t2\n\nc\t3", ["# b", "c"]),
        ("a.conllu", "1\ta" + "\t_" * 7 + "\tGloss=a SpaceAfter=No\n2\tb" + "\t_" * 8, ["a b"]),
        ("a.conllu", "1\ta" + "\t_" * 8 + "\n\u3000\n2\tb" + "\t_" * 8, ["a", "b"]),
        ("a.conllu", "# a\r1\tGo" + "\t_" * 8 + "\r", ["Go"]),
        ("a.conllu", ("1\tGo" + "\t_" * 8 + "\n") * 2, ["Go", "Go"]),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_markup_neither_loses_nor_invents_words(name, content, expected):
    assert read(name, content) == expected


def test_conllu_is_its_sentences():
    rows = "1 We _|2-3 can't _|2 ca _|3 n't _|3.1 elided _|4 go SpaceAfter=No|5 . _||1 Stay _"
    lines = [
        row and "{}\t{}\t_\t_\t_\t_\t_\t_\t_\t{}".format(*row.split()) for row in rows.split("|")
    ]
    text = "\ufeff# text = ignored\r\n" + "\r\n".join(lines)
    assert read("a.conllu", text) == ["We can't go .", "Stay"]
    assert read("a.conllu", text, "whitespace") == ["We ca n't go .", "Stay"]
    with pytest.raises(TallygramError, match="line 2: not CoNLL-U"):
        read("a.conllu", "# a\n1 We we\n")


@pytest.mark.parametrize("block", [1, 50, 1 << 20])
def test_conllu_keeps_its_documents_ranges_and_line_numbers_across_blocks(block):
    rows = ["1-2 du _", "1 de de", "2 le le", "3-4 can't _", "3 ca can", "4 n't not"]
    rows += ["5 X New\xa0York", ""]
    lines = [row and "{}\t{}\t{}".format(*row.split(" ")) + "\t_" * 7 for row in rows]
    text = "".join(f"# newdoc id = d{n}\n" + "\n".join([*lines, *lines, ""]) for n in range(3))
    Path("a.conllu").write_text(text, "utf-8")
    with shrunk(passage=block):
        store = tallygram.count("a.conllu", layer="lemma", metadata_columns="id", index=True)
        with pytest.raises(TallygramError, match="line 52: not CoNLL-U"):
            read("b.conllu", f"{text}1 We\n")
    assert store.count("<s> de le can not") == store.count("not New_York </s>") == 6
    documents = store.sql("SELECT id, words FROM documents").fetchall()
    assert documents == [("d0", 10), ("d1", 10), ("d2", 10)]
    lines = store.concordance("can", width=2)
    assert [line[3:] for line in lines] == [("du", "ca", "n't X")] * 6


def test_include_and_exclude_choose_in_folders_and_archives():
    Path("in/drafts").mkdir(parents=True)
    for name in "a.txt", "b.PDF", "drafts/c.txt", "_common_metadata":
        Path("in", name).write_text("word")
    with pytest.raises(TallygramError, match=r"b\.PDF is not text.*--exclude '\*\.pdf'"):
        tallygram.count("in")
    assert tallygram.count("in", exclude="*.pdf").totals.words == 2
    assert tallygram.count("in", include="*.txt", exclude=["drafts/"]).totals.words == 1
    with zipfile.ZipFile("all.zip", "w") as archive:
        for path in Path("in").rglob("*"):
            archive.write(path)
    assert tallygram.count("all.zip", include="*.txt", exclude="drafts").totals.words == 1
    with pytest.raises(TallygramError, match="leave no file"):
        tallygram.count("in", include="*.md")


def test_a_version_1_store_reads_files_by_the_new_rules():
    shutil.copytree(ROOT / "tests/released/v1/store", "store")
    Path("1999.html").write_text("<blink>Hello. Again.</blink>")
    before = tallygram.open("store").totals.sentences
    store = tallygram.count("1999.html", "store", append=True, year_pattern=r"\d{4}")
    assert (store.count("blink"), store.totals.sentences) == (0, before + 1)


@pytest.mark.parametrize(
    ("declared", "real"), [("ISO-8859-1", "cp1252"), ("none", "utf-8"), ("hex", "utf-8")]
)
def test_a_pages_charset_is_taken_as_a_browser_takes_it(declared, real):
    Path("a.html").write_text(f"<meta charset={declared}><p>don’t café", real)
    assert tallygram.count("a.html", order=2).count("don't café") == 1


def test_a_named_encoding_overrules_a_stale_declaration():
    assert read("a.html", "<meta charset=latin1><p>né", encoding="utf-8") == ["né"]
    assert read("a.xml", '<?xml version="1.0" encoding="latin1"?><a>né</a>', encoding="utf-8") == [
        "né"
    ]
    with pytest.raises(TallygramError, match="line 2: not valid"):
        read("a.html", b"<meta charset=shift_jis>\n<p>\x81 ")


def test_a_long_list_under_a_rule_is_no_front_matter():
    text = "---\ntitle: x\n" + "- name: v\n" * 60 + "\nPlain prose follows here\n"
    assert read("a.md", text) == ["title : x", *["name : v"] * 60, "Plain prose follows here"]


def test_skipped_elements():
    tei = "<TEI><p>a<stage>Exit</stage>b<note>c</note> d</p></TEI>"
    assert read("a.xml", tei, skip_elements="Stage, tei:note") == ["a b d"]
    tei = "<TEI><app><lem>a</lem></app> <choice><abbr>Dr</abbr><expan>Doctor</expan></choice></TEI>"
    assert read("a.xml", tei, skip_elements="app,expan") == ["Dr"]
    assert read("a.html", "<nav>Home</nav>Text", skip_elements=["nav"]) == ["Text"]
