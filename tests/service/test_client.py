"""`tallygram.connect` gives what the local calls give, from a real service."""

import inspect
import json
import math
import pickle
import socket
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

import tallygram
from tallygram import Client, Model, Store, TallygramError, connect
from tallygram.client import batches
from tallygram.client.connection import as_json
from tallygram.errors import collecting_warnings
from tallygram.service.limits import LIMITS

CALLS = dict.fromkeys(["count", "count_batch", "lookup"], Store) | dict.fromkeys(
    ["score", "score_batch", "next_words", "fill", "generate"], Model
)


def call(name, *arguments, **options):
    return pytest.param(name, arguments, options, id=name)


def outcome(target, name, *arguments, **options):
    with collecting_warnings() as messages:
        return getattr(target, name)(*arguments, **options), messages


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, np.ndarray):
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    elif isinstance(ours, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        assert ours == (pytest.approx(theirs) if isinstance(ours, float) else theirs)


@pytest.fixture(scope="module")
def toy(service):
    with connect(service.url) as client:
        yield client


@pytest.fixture
def proxy(service):
    """The service under /grams. `change` may alter each reply, and `seen` holds the routes."""
    state = SimpleNamespace(seen=[], change=lambda reply: None)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = self.path.removeprefix("/grams") if self.path[:7] == "/grams/" else "/none"
            real = service.client.request(self.command, path, content=body)
            state.seen.append(path)
            state.change(
                reply := SimpleNamespace(status=real.status_code, headers={}, **real.json())
            )
            self.send_response(reply.status)
            for header in reply.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(vars(reply)).encode())

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        state.url = f"http://127.0.0.1:{server.server_port}/grams"
        yield state
        server.shutdown()


@pytest.mark.parametrize("name", CALLS)
def test_signatures_are_the_local_ones(name):
    assert inspect.signature(getattr(Client, name)) == inspect.signature(getattr(CALLS[name], name))


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        call("count", "Let it"),
        call("count", "*"),
        call("count", ("<s>", "Make")),
        call("count_batch", ["it", ["é", "!"], ["it", "go"], "un seen", ["it", ","], "go </s>"]),
        call("count_batch", []),
        call("count_batch", Counter(["it", "me"]), workers=2),
        call("count_batch", pa.array(["it", "me"])),
        call("lookup", "Make *", np.int64(1)),
        call("lookup", "* *", None, words_only=True),
        call("lookup", "let IT|me", top=5000, ignore_case=True, min_range=0),
        call("lookup", "never & seen"),
        call("score", "Make it work"),
        call("score", "quite unknown words"),
        call("score", "it go", np.False_, False, "Let"),
        call("score_batch", ["Let it go", None, "", math.nan, "é\n\0"], eos=False),
        call("score_batch", pa.chunked_array([["Let me"], [None]]), context="Make"),
        call("score_batch", []),
        call("next_words"),
        call("next_words", "it", None, False, "w"),
        call("fill", "Let * go", 3),
        call("fill", "Let *", None, starts_with="m", words_only=True, bos=False, eos=False),
        call("fill", "Let * go", candidates=["it", 'no, "they"', "me"]),
        call("fill", "Let * go", candidates='it, me,"no, they"'),
        call("generate", "Let", seed=np.int64(3), temperature=np.float32(2), max_tokens=2),
        call("generate", sentences=4, seed=1, top_k=3, top_p=0.9, bos=False, separator=" / "),
    ],
)
def test_results_and_warnings_are_the_local_ones(
    toy, toy_store, toy_model, name, arguments, options
):
    local = toy_store if CALLS[name] is Store else toy_model
    assert_same(*(outcome(each, name, *arguments, **options) for each in (toy, local)))


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        call("count", ""),
        call("count", []),
        call("count", "a b c d"),
        call("count", "\udcff"),
        call("count", ["it", 1]),
        call("count_batch", "it"),
        call("count_batch", ["it", "a b c d"]),
        call("lookup", None),
        call("lookup", "*", -1),
        call("lookup", "*", where="author=Ash"),
        call("score", None),
        call("score_batch", [1]),
        call("score_batch", {"text": ["it"]}),
        call("next_words", "\udcff"),
        call("fill", "no blank"),
        call("fill", "Let *", candidates=[]),
        call("fill", "Let *", candidates=","),
        call("fill", "Let *", candidates="it", words_only=True),
        call("generate", sentences=0),
        call("generate", temperature=math.nan),
    ],
)
def test_what_is_refused_locally_is_refused(toy, toy_store, toy_model, name, arguments, options):
    for target in toy, toy_store if CALLS[name] is Store else toy_model:
        with pytest.raises(TallygramError):
            getattr(target, name)(*arguments, **options)


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        call("count", ["it go"]),
        call("count", ["go!"]),
        call("count", ["Make", "*"]),
        call("fill", "Let *", candidates=["it", ""]),
        call("generate", "Make it\nLet"),
        call("score", "a" * LIMITS.body_bytes),
    ],
)
def test_what_the_service_would_answer_otherwise_is_refused(toy, name, arguments, options):
    with pytest.raises(TallygramError, match="the service"):
        getattr(toy, name)(*arguments, **options)


def test_choosing_by_name(service, stores):
    client = connect(service.url, store="awkward", model="toy:mle")
    assert client.count(["star", "*"]) == stores["awkward"].count(["star", "*"]) == 1
    assert client.score("go Let") == stores["toy"].model("mle").score("go Let") == -math.inf
    assert client.fill("Let * go", candidates="it,see")[-1].log10 == -math.inf
    for kind in "store", "model":
        with pytest.raises(TallygramError, match=f"no {kind} 'other'.*toy"):
            connect(service.url, **{kind: "other"})


def test_a_long_batch_warns_once(shelf, shelf_stores):
    client, store = connect(shelf.url, store="cut"), tallygram.open(shelf_stores[2])
    ngrams = ["grey sea", "unseen", "a"] * (LIMITS.batch // 2)
    with pytest.warns(tallygram.TallygramWarning, match="below the cut") as caught:
        counts = client.count_batch(iter(ngrams))
    assert len(caught) == 1
    assert_same(counts, store.count_batch(ngrams))


def test_all_results_stop_at_the_limit_and_say_so(shelf, shelf_stores):
    client, store = connect(shelf.url), tallygram.open(shelf_stores[0])
    for top in None, LIMITS.results + 1:
        rows, (message,) = outcome(client, "lookup", "*", top)
        assert rows == store.lookup("*", LIMITS.results) and "more results" in message
    assert client.lookup("a *", where="author=Ash") == store.lookup("a *", where="author=Ash")


def test_a_batch_is_cut_by_bytes(toy, toy_model):
    texts = [f"Let {'é' * 100_000}{chr(1) * 50_000} {'go ' * n}" for n in range(6)]
    assert_same(toy.score_batch(texts), toy_model.score_batch(texts))


@pytest.mark.parametrize("most", range(40, 70))
def test_each_body_is_as_full_as_may_be(most):
    texts = ["é\n" * (n % 4) for n in range(40)]
    cut = list(batches.bodies(texts, {"bos": True}, {"batch": 5, "body_bytes": most}))
    assert [text for body in cut for text in body["texts"]] == texts
    for body, following in pairwise(cut):
        assert len(as_json(body)) <= most and len(body["texts"]) <= 5
        fuller = body | {"texts": body["texts"] + following["texts"][:1]}
        assert len(as_json(fuller)) > most or len(body["texts"]) == 5


def test_a_batch_starts_again_when_the_data_changes(proxy, monkeypatch):
    monkeypatch.setattr(batches, "_PAUSES", (0, 0, 0))
    proxy.change = lambda reply: reply.limits.update(batch=1)
    client = connect(f"{proxy.url}/#score")

    def of_versions(*versions):
        def change(reply, versions=iter(versions)):  # noqa: B008
            if version := next(versions):
                reply.headers["X-Data-Version"] = str(version)
            reply.results[0] |= {"count": version, "log10": version}
            reply.warnings = [f"of version {version}"]

        proxy.change = change

    for name in "count_batch", "score_batch":
        of_versions(1, 1, 2, 2, 2, 2)
        values, messages = outcome(client, name, ["a", "b", "c"])
        assert (values.tolist(), messages) == ([2, 2, 2], ["of version 2"])
    of_versions(1, 0, 1)
    assert client.count_batch(["a", "b", "c"]).tolist() == [1, 0, 1]
    of_versions(*range(1, 7))
    with pytest.raises(ConnectionError, match="data changed"):
        client.count_batch(["a", "b", "c"])


def test_a_null_count_is_an_error(proxy):
    client = connect(proxy.url)

    def change(reply):
        reply.results[1]["count"] = None
        reply.warnings = [
            "texts[1] is not of an order that the store has (1), so its count is null"
        ]

    proxy.change = change
    with pytest.raises(TallygramError, match=r"^'b' is not of an order"):
        client.count_batch(["a", "b"])


def test_a_busy_service_is_asked_again(proxy):
    client, statuses = connect(proxy.url), iter([429, 200, 500])
    proxy.change = lambda reply: setattr(reply, "status", next(statuses))
    assert client.count("Make") == 5
    with pytest.raises(ConnectionError, match="HTTP 500"):
        client.count("Make")


def test_a_url_that_is_too_long_for_a_proxy(proxy):
    with pytest.raises(TallygramError, match="too long for the service"):
        connect(proxy.url).fill(
            "Let *", candidates=[f"{n:100}".replace(" ", "a") for n in range(660)]
        )


def test_a_forked_process_has_its_own_connections(toy, monkeypatch):
    ours = toy._connection._session()
    monkeypatch.setattr("os.getpid", lambda: -1)
    assert toy._connection._session() is not ours


def test_wrong_addresses(proxy):
    with pytest.raises(TallygramError, match="no tallygram service"):
        connect(proxy.url.removesuffix("/grams"))
    with pytest.raises(TallygramError, match="such as http://"):
        connect(proxy.url.removeprefix("http://"))
    with pytest.raises(TallygramError, match="not a valid address"):
        connect("http://[")
    moved = {"status": 301, "headers": {"Location": "/moved/api/info"}}
    proxy.change = lambda reply: vars(reply).update(moved)
    with pytest.raises(TallygramError, match="redirects to /moved;"):
        connect(proxy.url)


def test_a_service_that_is_down_or_silent():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"no answer from {url} .*(refused|timed out)"):
            connect(url.replace("//", "//user:secret@"), timeout=1)
        ours.listen()
        with pytest.raises(ConnectionError, match="timed out"):
            connect(url, timeout=0.05)


def test_tokens(locked, toy_model, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login a password b")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    for token, reason in (None, "needs a token"), ("barley", "refused"), ("sesame\n", "ASCII"):
        with pytest.raises(TallygramError, match=reason):
            connect(locked.url, token)
    with pickle.loads(pickle.dumps(connect(locked.url, "sesame"))) as client:
        assert client.score("Let it") == pytest.approx(toy_model.score("Let it"))
        with pytest.raises(TallygramError, match="no store"):
            client.count(["it"])
    with pytest.raises(TallygramError, match="closed"):
        client.score("Let it")


def test_threads_share_a_client(toy, toy_store):
    ngrams = ["it", "me", "Make it", "well"] * 20
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(toy.count, ngrams)) == toy_store.count_batch(ngrams).tolist()


def test_the_client_imports_nothing_slow(service):
    code = (
        "import sys, tallygram; tallygram.connect(sys.argv[1]).fill('Let *');"
        "assert not {'numba', 'fastapi', 'pydantic', 'pyarrow', 'duckdb'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, service.url], check=True)
