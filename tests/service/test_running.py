"""The service over time: slow queries, appends, several workers and shutdown."""

import asyncio
import json
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
import uvicorn
from fastapi import FastAPI, HTTPException

import tallygram
from support import CASES, TOY, module, need, run
from tallygram.service import sources
from tallygram.service.catalog import Catalog
from tallygram.service.lanes import Lane
from tallygram.service.meter import Meter
from tallygram.store.queries import Query

ENDLESS = Query("endless", "SELECT sum(hash(range)) FROM range(1000000000000000)")


def test_a_slow_query_is_stopped_and_holds_up_no_other(toy_store):
    stopped = threading.Event()

    def endless(job):
        try:
            toy_store.query(ENDLESS, cursor_hook=job.watch).fetchall()
        finally:
            stopped.set()

    async def race():
        slow = asyncio.create_task(Lane("slow", 0.5).run(endless))
        assert await Lane("quick", 60).run(lambda _: toy_store.lookup("Let *", 1)) == [
            ("Let it", 3)
        ]
        with pytest.raises(HTTPException, match=r"422: cancelled at the time limit of 0\.5 s"):
            await slow
        assert await asyncio.to_thread(stopped.wait, 60)

    asyncio.run(race())


def test_work_stops_when_its_caller_goes_away(toy_store):
    app, lane, started, stopped = FastAPI(), Lane("slow", 600), [], threading.Semaphore(0)
    busy, waiting = threading.Semaphore(0), threading.Semaphore(0)

    def endless(job):
        started.append(job)
        busy.release()
        try:
            toy_store.query(ENDLESS, cursor_hook=job.watch).fetchall()
        finally:
            stopped.release()

    @app.get("/")
    async def route():
        waiting.release()
        try:
            await lane.run(endless)
        finally:
            waiting.release()

    def call(stack):
        caller = stack.enter_context(socket.create_connection(listener.getsockname()))
        caller.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert waiting.acquire(timeout=30)

    server = uvicorn.Server(
        uvicorn.Config(Meter(app), log_config=None, timeout_graceful_shutdown=1)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
        threads.submit(server.run, [listener])
        try:
            with ExitStack() as running:
                for _ in range(4):  # every thread of the lane
                    call(running)
                    assert busy.acquire(timeout=30)
                with ExitStack() as queued:
                    call(queued)
                assert waiting.acquire(timeout=30)
            assert all(stopped.acquire(timeout=30) for _ in range(4))
        finally:
            server.should_exit = True
    assert len(started) == 4


def test_work_that_never_got_a_thread_is_told_to_retry():
    release = threading.Event()

    async def crowd():
        lane = Lane("full", 0.2)
        calls = [lane.run(lambda _: release.wait()) for _ in range(9)]
        errors = await asyncio.gather(*calls, return_exceptions=True)
        release.set()
        return [error.status_code for error in errors]

    assert asyncio.run(crowd())[-1] == 429


def test_a_large_store_is_served_without_kneser_ney(toy_store, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MOST_COMPILED_ON_THE_SPOT", 10)
    catalog = Catalog(sources.prepare([toy_store.path], tmp_path, True))
    assert [offer.model.smoothing for offer in catalog.offers] == ["stupid-backoff", "mle"]


def test_a_given_model_is_the_default_and_like_names_are_kept_apart(toy_store, toy_model, tmp_path):
    other = tallygram.count_texts(["a b"], "counts", order=2)
    catalog = Catalog(sources.prepare([toy_store.path, other.path, toy_model.path], tmp_path, True))
    assert list(catalog.stores) == ["counts", "counts-2"]
    assert [offer.name for offer in catalog.offers if offer.model.predictor.is_instant] == [
        "toy.tgm"
    ]
    assert catalog.offer(None, None).name == "toy.tgm"


def test_an_arpa_file_is_compiled_once_for_all_workers(tmp_path):
    (source,) = sources.prepare([CASES / "clean.arpa"], tmp_path, True)
    assert source.compiled.startswith(str(tmp_path))
    served = Catalog([source]).offer("clean", None).model
    assert served.score("a b") == tallygram.load(CASES / "clean.arpa").score("a b")


def test_requests_go_on_through_appends(serve):
    tallygram.count_texts([TOY], "counts", order=3)

    def append():
        for number in range(4):
            tallygram.count_texts([f"Let zebras go {number}"], "counts", order=3, append=True)

    with serve("counts", "--no-compile") as service, ThreadPoolExecutor() as threads:

        def ask():
            service.get("/api/lookup", q="Let *")
            service.get("/api/queries/top", n=2)
            assert service.get("/api/next", context="Let", smoothing="mle")["results"]
            return service.post("/api/count", texts=["Let zebras"])["results"][0]["count"]

        counts, appending = [ask()], threads.submit(append)
        while not appending.done():
            counts.append(ask())
        appending.result()
        assert (counts[0], ask()) == (0, 4)
        assert counts == sorted(counts)


def maps(process, path):
    return path in {mapping.path for mapping in process.memory_maps()}


def test_workers_share_one_model_and_finish_requests_at_shutdown(serve, toy_store, tmp_path):
    need(sys.platform == "linux", "Linux's lists of mapped files")
    psutil, body = module("psutil"), json.dumps({"texts": ["Make it work"]}).encode()
    with serve(toy_store.path, "--workers=2", "--temp", tmp_path) as service:
        (compiled,) = map(str, tmp_path.rglob("*.tgm"))
        parent, deadline = psutil.Process(service.process.pid), time.monotonic() + 120
        while sum(maps(worker, compiled) for worker in parent.children()) < 2:
            assert time.monotonic() < deadline, "the second worker never mapped the model"
            time.sleep(0.1)
        address = urlsplit(service.url)
        with socket.create_connection((address.hostname, address.port), 60) as connection:
            connection.sendall(
                b"POST /api/score HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
                b"Content-Length: %d\r\n\r\n" % len(body)
            )
            assert b"100 Continue" in connection.recv(1000)  # so the request is under way
            service.process.terminate()
            with pytest.raises(subprocess.TimeoutExpired):
                service.process.wait(1.5)
            connection.sendall(body)
            assert b'"tokens":4' in connection.makefile("rb").read()
        assert service.process.wait(60) == 0
    assert not list(tmp_path.iterdir())


def test_a_kenlm_binary_is_served_with_the_tokenizer_named(toy_model, tmp_path):
    toy_model.export("a.bin", drop_tokenizer=True)
    (offer,) = Catalog(sources.prepare(["a.bin"], tmp_path, True, "words")).offers
    assert offer.model.score("Make it,go") == pytest.approx(toy_model.score("Make it,go"))


def test_a_kenlm_binary_without_its_words_does_not_stop_the_start(toy_model, tmp_path):
    toy_model.export("a.arpa")
    run("build_binary", "-v", "trie", "a.arpa", "a.bin")
    catalog = Catalog(sources.prepare(["a.bin"], tmp_path, True, "words"))
    assert catalog.offers[0].model.score("it go") == pytest.approx(toy_model.score("it go"))
