import csv
import gzip
import json
import re
from itertools import pairwise
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import reference
import tallygram
from support import TOY, module, need, rows_of, shared
from tallygram.text.inputs.cuts import find_cut
from tallygram.text.strings import Strings
from tallygram.text.tokenizers import google_spacer
from tallygram.text.tokenizers.tokenizer import Tokenizer

# Pieces of text that the rules treat specially.
TRICKY = st.lists(
    st.sampled_from(
        [
            *"aIZ19é_.,;:!'’\"“«»—-(İΣﬁ中ก🇩\u0301\u00ad\u200d\u00a0\n",
            *[" "] * 6,
            "No",
            "Mr",
            "l'",
            ". ",
        ]
    ),
    max_size=30,
).map("".join)


def sentences_of(text, language=""):
    return [
        s.strip()
        for s in Tokenizer(split="sentences", language=language)
        .sequences(Strings.of([text]))[0]
        .tolist()
    ]


@pytest.mark.parametrize(
    ("name", "text", "tokens"),
    [
        ("words", "Don’t stop, it's 3.5!", "Don't|stop|,|it's|3.5|!"),
        ("words", "1,200,000 at 9:30, U.S. a:b", "1,200,000|at|9|:|30|,|U.S|.|a|:|b"),
        (
            "words",
            "“com\u00admit\u200etee” „ﬁnal“ ‘o\u2011k’",
            '"|committee|"|"|final|"|\'|o|-|k|\'',
        ),
        ("words", "_very_ _Emma_'s a_b __init__ _1_", "very|Emma's|a_b|__init__|1"),
        ("words", "novel·la עו״ד oui\u202f!", "novel·la|עו״ד|oui|!"),
        ("words", "👩\u200d🚀🚀🇩🇪🇸🇪", "👩\u200d🚀|🚀|🇩🇪|🇸🇪"),
        ("words", "กินปลา カメラ", "กิ|น|ป|ล|า|カ|メ|ラ"),
        ("google", "Mr. J. Lee of the U.S., e.g. No. 5", "Mr.|J.|Lee|of|the|U.S.|,|e.g.|No.|5"),
        ("google", "No. She came in. So did I.", "No|.|She|came|in|.|So|did|I|."),
        ("google", "что-то l’homme o'clock D's isn't.", "что-то|l'|homme|o'clock|D|'s|is|not|."),
        ("google", "“It's.” Yes—no...", '"|It|\'s|.|"|Yes|--|no|...'),
        ("words", "cafe\u0301 'quoted'", "café|'|quoted|'"),
        ("words", "हिन्दी 日本語です", "हिन्दी|日|本|語|で|す"),
        ("words", "a <unk> b <s> c", "a|<unk>|b|<|s|>|c"),
        ("words", "<s> wrapped </s>", "wrapped"),
        ("whitespace", "a\u00a0b\tc,d\r", "a\u00a0b|c,d"),
        ("chars", "a b\n", "a|▁|b"),
        ("google", "don't cannot host's door-handle", "do|not|can|not|host|'s|door|-|handle"),
    ],
)
def test_tokens(name, text, tokens):
    assert Tokenizer(name).tokenize(text) == tokens.split("|")


@given(st.text("abZ_9é\u0301'’ ,.<中のж\n", max_size=40))
def test_words_of_version_1_equal_a_regular_expression(text):
    assert Tokenizer(rules=1).tokenize(text) == reference.words(text)


def test_words_follow_unicodes_own_test():
    path = Path("/usr/share/unicode/auxiliary/WordBreakTest.txt")
    need(path.exists(), "Debian's unicode-data")
    # The departures: the colon, katakana, and white space, which keeps no marks. Later versions
    # of Unicode give the last three characters another class.
    departs = re.compile("[:\u3031]| [\u0300-\u036f\u00ad\u200d\u2060]|[\u2701\u0600\u06dd]")
    tokenizer, checked = Tokenizer(), 0
    for line in path.read_text("utf-8").splitlines():
        parts = re.findall("[0-9A-F][^÷]*", line.partition("#")[0])
        words = ["".join(chr(int(code, 16)) for code in part.split("×")) for part in parts]
        text = "".join(words)
        if words and not departs.search(text) and "\x01" not in text:
            tokens = tokenizer.scan(Strings.of([text])).words.tolist()
            assert tokens == [word for word in words if word.strip()], line
            checked += 1
    assert checked > 1000


@pytest.mark.parametrize(
    ("language", "text", "tokens"),
    [
        (None, "İnsan I l'homme", "insan|i|l'homme"),
        ("tr", "İnsan ISPARTA'da", "insan|ısparta'da"),
        (
            "fr-CA",
            "L’homme qu'il a aujourd'hui jusqu'à l'",
            "l'|homme|qu'|il|a|aujourd'hui|jusqu'|à|l'",
        ),
        ("it", "Dell'uomo c'è un po' di", "dell'|uomo|c'|è|un|po'|di"),
    ],
)
def test_a_language_brings_its_case_and_elisions(language, text, tokens):
    tokenizer = Tokenizer.named("words", lowercase=True, language=language)
    assert tokenizer.tokenize(text) == tokens.split("|")
    assert tokenizer.tokenize_each(Strings.of([text])).words.tolist() == tokens.split("|")


def test_stored_settings_keep_their_rules():
    stored = {"name": "words", "split": "lines", "lowercase": True, "definition": ""}
    old = Tokenizer.from_json(stored)
    assert old.tokenize("“İ ﬁ 3.5” _a_") == ["“", "i\u0307", "ﬁ", "3", ".", "5", "”", "_a_"]
    assert old.changed(tokenizer="words") == old
    assert not old.gives_same_tokens(Tokenizer(lowercase=True))
    assert Tokenizer("whitespace", rules=1).gives_same_tokens(Tokenizer("whitespace", "documents"))


@pytest.mark.parametrize("name", ["words", "whitespace", "chars", "google"])
@given(texts=st.lists(st.text(max_size=30) | TRICKY, max_size=5), lowercase=st.booleans())
def test_one_text_and_many_tokenize_alike(name, texts, lowercase):
    tokenizer = Tokenizer(name, lowercase=lowercase)
    words = tokenizer.tokenize_each(Strings.of(texts)).words.tolist()
    assert words == [token for text in texts for token in tokenizer.tokenize(text)]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Mr. Darcy bowed.", "She did not."],
        ["“Go!” she said.", "“Why?”", "He went."],
        ["J. R. Smith paid 3.5 pounds, etc. and left.", "So did I.", "Then it rained."],
        ["“Mr. Darcy!", "“J. Smith won’t.", "In the 1990s.", "А. Пушкин."],
        ["all in lower case.", "and still two."],
    ],
)
def test_sentences_are_found_in_wrapped_prose(sentences):
    assert sentences_of(" ".join(sentences)) == sentences
    assert sentences_of(" ".join(sentences).replace(" ", "\r\n", 3)) == sentences


@pytest.mark.parametrize(
    ("language", "text"),
    [
        (
            "de",
            "Am 3. Mai kam z. B. Dr. Weiß bzw. Roth.|Es war 1990.|»Gut.«|Nur 1.000.|Ja.",
        ),
        ("fr", "M. Roy vit av. Foch.|« Il y en a. »|Mme. Roy rit.|— Oui."),
        ("es", "La Sra. Gil y Dña. Ana, pág. 3.|¿Vino Ud. ayer?|Sí."),
        ("it", "Il dott. Neri e l'avv. Bo.|Non lo è.|Bene."),
        ("pt", "O Exmo. Sr. Dias mora na Av. Brasil.|Pois é.|Sim."),
        ("nl", "Dhr. Bos zag o.a. Mevr. Vos.|Goed."),
        ("pl", "Mieszka przy ul. Długiej, np. Św. Jana.|To był sen.|Tak."),
        ("ru", "Он жил в г. Москве на ул. Мира, т. е. дома.|— Это я.|И т. д.|Да."),
        ("tr", "Doç. Dr. Ak 2. Dünya Savaşı dedi.|Ya sen.|Evet."),
    ],
)
def test_a_language_brings_its_abbreviations_and_ordinals(language, text):
    assert sentences_of(text.replace("|", " "), language) == text.split("|")


@pytest.mark.parametrize("name", ["words", "google"])
@pytest.mark.parametrize("split", ["lines", "sentences", "documents"])
@example(text="1,200 No. 5 b. - A", language="fr")
@example(text="\na\n_\nb", language="")
@given(text=TRICKY, language=st.sampled_from(["", "de", "fr"]))
def test_a_cut_changes_no_token_or_sequence(name, split, text, language):
    tokenizer, data = Tokenizer(name, split, True, language=language), text.encode()

    def read(piece):
        texts = tokenizer.sequences(Strings.of_bytes([piece])).texts.tolist()
        return list(filter(None, (tokenizer.scan(Strings.of([t])).words.tolist() for t in texts)))

    for start in range(len(data)):
        if cut := find_cut(data[start:], tokenizer):
            left, right = read(data[: start + cut.offset]), read(data[start + cut.offset :])
            if cut.soft:
                left[-1] += right.pop(0)
            assert left + right == read(data)


@pytest.mark.parametrize(
    "name", ["1grams_english", "1grams_italian", "1grams_russian", "3grams_english"]
)
def test_googles_rows_are_found_by_their_own_spelling(name):
    path = shared(f"google-books/top-ngrams/{name}_0_raw.csv.gz")
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = dict(list(csv.reader(file))[1:])
    plain = [row for row in rows if row.strip() and not re.search(r"_(?!START|END)[A-Z.]", row)]
    store = tallygram.import_counts(path, "store", tokenizer="google")
    assert store.count_batch(plain).tolist() == [int(rows[row]) for row in plain]
    for row in [row for row in plain if not re.fullmatch(r"[\w ]+|\*", row)][::12]:
        assert [count for _, count in store.lookup(row)] == [int(rows[row])], row
    with pytest.raises(tallygram.TallygramError, match="tags"):
        store.lookup("_NOUN_")


def test_one_text_and_many_score_alike():
    texts = ["L’homme a 1,5 “ﬁls”.", "_L'eau_ 👩\u200d🚀 İ"]
    model = tallygram.count_texts(texts, order=2, language="fr").build(smoothing="stupid-backoff")
    assert model.score_batch(texts).tolist() == pytest.approx([model.score(t) for t in texts])
    assert len(model.full_scores(texts[0])) == 9


def test_a_blank_line_ends_a_sentence():
    assert sentences_of("CHAPTER I\n\nIt was\nlate") == ["CHAPTER I", "It was late"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("words", '"Well," she said (twice), "it\'s 3.5 at 9:30!"'),
        ("words", 'It is better," he added.'),
        ("words", 'It is better," said he, "to go."'),
        ("words", "He said, \"go home.\" The boys' dog said 'no'."),
        ("words", 'He said, "Come in.'),
        ("words", "In 1815, 200 came."),
        ("words", "ฉันรักแมว"),
        ("google", "Mr. Lee saw l'homme."),
        ("words", '"No," he said.'),
        ("google", "The host's door-handle cannot turn."),
        ("chars", "two words"),
    ],
)
def test_joining_restores_the_spacing(name, text):
    assert Tokenizer(name).join(Tokenizer(name).tokenize(text)) == text


@pytest.mark.parametrize(
    ("typed", "token", "added"),
    [
        ("", '"', '"'),
        ('"', "Yes", "Yes"),
        ('"Yes', ",", ","),
        ('"Yes,', '"', '"'),
        ("“Don’t,", '"', "”"),
        ('"Yes,"', "said", " said"),
        ('"Yes," said he,', '"', ' "'),
        ('"Yes," said he, "', "go", "go"),
        ("the boys'", "dog", " dog"),
        ("said ", "he", "he"),
        ("‘Not at all’", "I", " I"),
        ("said,“Yes", '"', "”"),
        ('"But - " he said,', '"', ' "'),
    ],
)
def test_a_token_attaches_to_typed_text(typed, token, added):
    assert Tokenizer().continuation(typed, token) == added


def saved(model):
    tokenizers = module("tokenizers")
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(["[SEP]"])
    tokenizer.save("pieces")
    return "hf:pieces"


def test_stored_dropout_is_not_applied():
    model = module("tokenizers").models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")], dropout=0.5)
    assert Tokenizer.named(saved(model)).tokenize("ab " * 50) == ["ab"] * 50


def test_a_subword_tokenizers_unknown_token_is_unknown():
    name = saved(module("tokenizers").models.WordPiece({"[UNK]": 0, "a": 1}, unk_token="[UNK]"))
    model = tallygram.count_texts(["a a b"], order=2, tokenizer=name).build(
        smoothing="stupid-backoff"
    )
    assert model.token_scores("a z", eos=False)[2] == [False, True]


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [("WordLevel", [{"a": 0}]), ("BPE", [{"a": 0}, []]), ("Unigram", [[("a", -1.0)]])],
)
def test_a_subword_tokenizer_with_no_unknown_token_loses_nothing(kind, arguments):
    name = saved(getattr(module("tokenizers").models, kind)(*arguments))
    assert Tokenizer.named(name).tokenize("a z [SEP] a") == ["a", "<unk>", "[SEP]", "a"]


def hugging_face():
    tokenizers = module("tokenizers")
    pieces = ["Ma", "ke", "Make", *sorted(set(TOY) - set(" \n")), "Ġ"]
    model = {"type": "BPE", "merges": ["M a", "k e", "Ma ke"]}
    model["vocab"] = {piece: number for number, piece in enumerate(pieces)}
    on_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    settings = {"version": "1.0", "model": model, "pre_tokenizer": on_bytes, "decoder": on_bytes}
    Path("pieces").write_text(json.dumps(settings))
    library = tokenizers.Tokenizer.from_file("pieces")
    encoder = library.compile() if hasattr(library, "compile") else library
    return lambda text: [pieces[number] for number in encoder.encode(text).ids]


def sentence_piece():
    library = module("sentencepiece")
    with open("pieces", "wb") as file:
        lines = iter(TOY.splitlines())
        library.SentencePieceTrainer.train(
            sentence_iterator=lines, model_writer=file, vocab_size=21, minloglevel=2
        )
    processor = library.SentencePieceProcessor("pieces")
    return lambda text: processor.encode(text, out_type=str)


@pytest.mark.parametrize(("kind", "train"), [("hf", hugging_face), ("spm", sentence_piece)])
def test_a_subword_tokenizer_travels_inside_the_store_and_the_model(kind, train):
    pieces = train()
    store = tallygram.count_texts([TOY], "counts", order=6, tokenizer=f"{kind}:pieces")
    Path("pieces").unlink()
    assert rows_of(store) == reference.count(map(pieces, TOY.splitlines()), 6)
    store.build("model.tgm", smoothing="mle")
    model = tallygram.load("model.tgm")
    assert model.tokenize("Make it work") == pieces("Make it work")
    assert model.generate(temperature=0) in TOY.splitlines()


@pytest.mark.parametrize(("kind", "package"), [("hf", "tokenizers"), ("spm", "sentencepiece")])
def test_a_file_that_is_no_tokenizer_is_refused(kind, package):
    module(package)
    Path("pieces").write_text("not one")
    with pytest.raises(tallygram.TallygramError, match="pieces is not a"):
        tallygram.count_texts([TOY], tokenizer=f"{kind}:pieces")


def test_only_a_language_with_elision_joins_a_word_to_an_apostrophe():
    assert Tokenizer(language="fr").continuation("c’est l’", "eau") == "eau"
    assert Tokenizer(language="it").continuation("‘Not at all’", "I") == " I"


AROUND_SPACES = ["No", "no.", "Fig. ", "5", "٣", "\u2003", "\t", "'s", "n't", "CANnot", "я", "ст."]
AROUND_SPACES += [*',;:!?")', "a,5", "l'"]


@pytest.mark.parametrize("rules", [1, 2])
@given(st.lists(st.lists(TRICKY | st.sampled_from([*AROUND_SPACES, " ", " "])).map("".join)))
@example(["No. 5 No.  \u2003 5 No. \t٣ No. x no.", "5", "", " "])
def test_googles_tokens_are_the_same_when_remembered(rules, texts):
    tokenizer = Tokenizer("google", rules=rules)
    expected = [tokenizer.scan(Strings.of([text[:999]])).words.tolist() for text in texts]
    with mock.patch.multiple(google_spacer, _WORTH_REMEMBERING=0, _MOST_STRETCHES=60):
        words, bounds = tokenizer.scan(Strings.of(text[:999] for text in texts))
    assert [words.slice(*edges).tolist() for edges in pairwise(bounds)] == expected
