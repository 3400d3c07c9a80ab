from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
import tallygram
from support import TOY, module, rows_of
from tallygram.text.strings import Strings
from tallygram.text.tokenizer import Tokenizer


def sentences_of(text):
    return [
        s.strip() for s in Tokenizer(split="sentences").sequences(Strings.of([text]))[0].tolist()
    ]


@pytest.mark.parametrize(
    ("name", "text", "tokens"),
    [
        ("words", "Don’t stop, it's 3.5!", "Don't|stop|,|it's|3|.|5|!"),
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
def test_words_equal_a_regular_expression(text):
    assert Tokenizer().tokenize(text) == reference.words(text)


@pytest.mark.parametrize("name", ["words", "whitespace", "chars", "google"])
@given(texts=st.lists(st.text(max_size=30), max_size=5), lowercase=st.booleans())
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
        ["all in lower case.", "and still two."],
    ],
)
def test_sentences_are_found_in_wrapped_prose(sentences):
    assert sentences_of(" ".join(sentences)) == sentences
    assert sentences_of(" ".join(sentences).replace(" ", "\r\n", 3)) == sentences


def test_a_blank_line_ends_a_sentence():
    assert sentences_of("CHAPTER I\n\nIt was\nlate") == ["CHAPTER I", "It was late"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("words", "“Well,” she said (twice), “it's 3.5 o'clock!”"),
        ("words", '"No," he said.'),
        ("google", "The host's door-handle cannot turn."),
        ("chars", "two words"),
    ],
)
def test_joining_restores_the_spacing(name, text):
    assert Tokenizer(name).join(Tokenizer(name).tokenize(text)) == text


def hugging_face():
    tokenizers = module("tokenizers")
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator(TOY.splitlines(), vocab_size=270, show_progress=False)
    trained.save("pieces")
    return lambda text: trained.encode(text).tokens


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
