"""The service follows its data, and each reply comes from the one version that it names."""

import os
import shutil
import signal
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

import tallygram
import tallygram.index
from support import TOY, module, need

TEXTS = TOY, TOY + "\nLet zebras go\nLet zebras work\n"
PROBE = "Let zebras go"
PATIENCE_SECONDS = 90


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def ask(service, path, **body):
    """On a new connection, so that any worker may answer."""
    return service.client.post(path, json=body, headers={"Connection": "close"})


def scored(service, **choice):
    reply = ask(service, "/api/score", texts=[PROBE], **choice).raise_for_status()
    return reply.headers["X-Data-Version"], reply.json()["results"][0]["log10"]


def settles_on(service, model, **choice):
    wanted = pytest.approx(model.score(PROBE), abs=1e-4)
    until(lambda: all(scored(service, **choice)[1] == wanted for _ in range(20)))
    (version,) = {scored(service, **choice)[0] for _ in range(20)}
    return version


def health(service):
    return service.client.get("/healthz").json()["status"]


def logged(service, words):
    (alarm := threading.Timer(PATIENCE_SECONDS, service.process.terminate)).start()
    try:
        while words not in (line := service.process.stderr.readline()):
            assert line and "Traceback" not in line
    finally:
        alarm.cancel()


def metrics(service, **headers):
    reply = service.client.get("/metrics", headers=headers).raise_for_status()
    families = text_string_to_metric_families(reply.text)
    return {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}


def made(path, text):
    """A model of the kind that the name says, put in place as a user would."""
    Path("text.txt").write_text(text, "utf-8")
    if path.endswith(".index"):
        tallygram.index.build("text.txt", path, force=True)
    elif path.endswith(".elman"):
        for package in "jax", "optax", "safetensors":
            module(package)
        sizes = {"dimensions": 4, "hidden": 4, "epochs": 1}
        tallygram.train("text.txt", path, model="elman", validation="text.txt", force=True, **sizes)
    else:
        tallygram.count_texts([text], order=3, tokenizer="whitespace").build(path, force=True)
    return tallygram.load(path)


def damage(path):
    content = bytearray(Path(path).read_bytes())
    Path("damaged").write_bytes(content[: len(content) // 2])
    os.replace("damaged", path)


def workers_of(service):
    children = module("psutil").Process(service.process.pid).children()
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


def have_mapped(service, name):
    need(sys.platform == "linux", "Linux's lists of mapped files")
    maps = [" ".join(m.path for m in worker.memory_maps()) for worker in workers_of(service)]
    return sum(name in paths for paths in maps)


@pytest.mark.parametrize("path", ["m.tgm", "m.binary", "m.arpa", "m.index", "m.elman"])
def test_a_replaced_model_is_followed_and_a_damaged_one_is_not(serve, path):
    first = made(path, TEXTS[0])
    with serve(path) as service:
        old = settles_on(service, first)
        new = settles_on(service, made(path, TEXTS[1]))
        assert new != old
        answer = scored(service)
        damage(f"{path}/shards.bin" if os.path.isdir(path) else path)
        logged(service, f"Keeping the old model of {path}")
        reply = until(lambda: "no usable" in (r := service.client.get("/healthz")).text and r)
        assert (reply.status_code, reply.json()["status"]) == (200, "stale")
        assert path not in reply.text and scored(service) == answer
        assert metrics(service)["tallygram_data_stale", path] == 1
        shutil.rmtree(path) if os.path.isdir(path) else os.remove(path)
        settles_on(service, made(path, TEXTS[0]))
        until(lambda: health(service) == "ok")


def test_a_link_is_followed(serve):
    first, second = made("a.tgm", TEXTS[0]), made("b.tgm", TEXTS[1])
    os.symlink("a.tgm", "live.tgm")
    with serve("live.tgm") as service:
        settles_on(service, first)
        os.symlink("b.tgm", "next")
        os.replace("next", "live.tgm")
        settles_on(service, second)


def test_every_worker_follows_and_lets_the_old_file_go(serve):
    first = made("m.tgm", TEXTS[0])
    with serve("m.tgm", "--workers=2") as service:
        until(lambda: have_mapped(service, "m.tgm") == 2)
        settles_on(service, first)
        settles_on(service, made("m.tgm", TEXTS[1]))
        until(lambda: not have_mapped(service, "m.tgm (deleted)"))
        # One that restarts beside a damaged file must neither stop the service nor answer.
        answer = scored(service)
        damage("m.tgm")
        workers_of(service)[0].kill()
        logged(service, "A worker is waiting")
        assert {scored(service) for _ in range(20)} == {answer}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_hangup_looks_again_and_ends_nothing(serve, workers):
    made("m.tgm", TOY)
    with serve("m.tgm", f"--workers={workers}") as service:
        until(lambda: workers == 1 or have_mapped(service, "m.tgm") == workers)
        damage("m.tgm")
        logged(service, "Keeping the old model")
        children = workers_of(service)
        for process in *children, service.process:
            process.send_signal(signal.SIGHUP)
        logged(service, "Keeping the old model")  # nothing else would try the same file again
        assert scored(service) and workers_of(service) == children


def test_a_model_overwritten_in_place_is_refused_until_it_is_whole(serve):
    made("served.tgm", TEXTS[0])
    second = made("other.tgm", TEXTS[1])
    with serve("served.tgm") as service:
        Path("served.tgm").write_bytes(bytes(os.path.getsize("served.tgm")))
        until(lambda: health(service) == "unreadable")
        reply = ask(service, "/api/score", texts=["a"])
        assert reply.status_code == 503 and "served.tgm" not in reply.text
        shutil.copyfile("other.tgm", "served.tgm")
        until(lambda: health(service) == "ok")
        settles_on(service, second)


def test_kneser_ney_is_compiled_again_once_for_all_workers(serve, tmp_path):
    store = tallygram.count_texts([TOY], "counts", order=3)
    (scratch := tmp_path / "scratch").mkdir()
    with serve("counts", "--workers=2", "--temp", scratch) as service:
        until(lambda: have_mapped(service, ".tgm") == 2)
        old = settles_on(service, store.build())
        tallygram.count_texts([PROBE], "counts", order=3, append=True)
        assert settles_on(service, store.build()) != old
        until(lambda: health(service) == "ok" and len([*scratch.rglob("*.tgm")]) == 1)
        tallygram.count_texts(["More"], "counts", order=3, append=True)
        until(lambda: health(service) == "stale")  # so it is stopped while it compiles
    assert not [*scratch.iterdir()]


def test_kneser_ney_follows_batches_and_outlasts_a_broken_one(serve):
    tallygram.count_texts([TOY], "corpus/a", order=3)
    tallygram.count_texts([PROBE], "b", order=3)
    with serve("corpus") as service:
        shutil.copytree("b", "corpus/b")
        version = settles_on(service, tallygram.count_texts([TOY, PROBE], order=3).build())
        tallygram.count_texts([PROBE], "c", order=2)
        os.rename("c", "corpus/c")
        logged(service, "Keeping the old model of corpus")
        until(lambda: health(service) == "unreadable")
        assert scored(service)[0] == version
        shutil.rmtree("corpus/c")
        until(lambda: health(service) == "ok")


def test_a_store_counted_another_way_is_read_that_way(serve):
    tallygram.count_texts([TOY], "counts", order=3)
    with serve("counts", "--no-compile") as service:
        store = tallygram.count_texts([TEXTS[1]], "counts", order=2, lowercase=True, force=True)
        assert settles_on(service, store.model()) == store.manifest.generation


def test_an_unreadable_store_is_reported_and_hides_no_other(serve, toy_store, tmp_path):
    tallygram.count_texts([TOY], "private", order=3)
    with serve("private", toy_store.path, "--no-compile") as service:
        os.rename("private", "away")
        reply = until(lambda: (r := service.client.get("/healthz")).is_error and r)
        assert (reply.status_code, reply.json()["status"]) == (503, "unreadable")
        assert "private" not in reply.text
        refused = ask(service, "/api/count", texts=["Let"])
        assert refused.status_code == 503 and str(tmp_path) not in refused.text
        assert metrics(service)["tallygram_data_unreadable", "private"] == 1
        assert [store["name"] for store in service.get("/api/info")["stores"]] == ["counts"]
        os.rename("away", "private")
        until(lambda: health(service) == "ok")


def test_no_reply_mixes_versions_of_a_store(serve):
    def replace(times):
        store = tallygram.count_texts(["A b Z"] * times, "counts", order=2, force=True)
        truth[store.manifest.generation] = times, store.model().score("A b A")

    def keep_asking(path, body, field):
        while not is_over:
            reply = ask(service, path, **body).raise_for_status()
            rows = reply.json()["results"]
            seen[field].add((reply.headers["X-Data-Version"], rows[0][field], rows[-1][field]))

    truth, seen, is_over = {}, defaultdict(set), False
    replace(1)
    # Each takes many calls on the store.
    counts = "/api/count", {"texts": ["A", *(f"M{n}" for n in range(9000)), "Z"]}, "count"
    scores = "/api/score", {"texts": ["A b A"] * 50, "split": True}, "log10"
    with serve("counts", "--no-compile") as service, ThreadPoolExecutor() as threads:
        asking = [threads.submit(keep_asking, *call) for call in (counts, scores)]
        try:
            for times in range(2, 12):
                until(lambda: len(seen["count"]) >= len(truth) or any(a.done() for a in asking))
                replace(times)
        finally:
            is_over = True
        for each in asking:
            each.result()
    for place, field in enumerate(["count", "log10"]):
        for version, *values in seen[field]:
            assert values == pytest.approx([truth[version][place]] * 2, abs=1e-4)


def test_a_reply_names_all_the_data_that_it_used(service):
    info = service.get("/api/info")
    toy, _, dated = (store["data_version"] for store in info["stores"])
    reply = service.client.get("/api/queries/keyness?reference=dated")
    assert reply.headers["X-Data-Version"] == f"{toy}, {dated}"
    for model in info["models"]:
        assert scored(service, model=model["name"])[0] == model["data_version"]


def test_metrics_sum_the_workers_and_hold_nothing_of_a_callers(serve, toy_model):
    shutil.copy(toy_model.path, "m.tgm")
    os.utime("m.tgm", (written := time.time() - 5000, written))
    with serve("m.tgm", "--workers=2", "--token=sesame") as service:
        until(lambda: have_mapped(service, "m.tgm") == 2)
        service.client.headers["Connection"] = "close"
        assert service.client.get("/metrics").status_code == 401
        service.client.headers["Authorization"] = "Bearer sesame"
        for worker in workers_of(service):  # with one paused, the other must answer
            worker.suspend()
            try:
                for _ in range(5):
                    ask(service, "/api/score", texts=["secret"]).raise_for_status()
            finally:
                worker.resume()
        for path in "/api/queries/secret", "/secret", "/page/secret", "/api/next?model=secret":
            assert service.client.get(path).status_code == 404
        until(lambda: metrics(service).get(("tallygram_request_seconds_count", "/api/score")) == 10)
        found = until(
            lambda: (
                (m := metrics(service)).get(("tallygram_refusals_total", "not_found")) == 4 and m
            )
        )
    assert found["tallygram_requests_total", "/api/score", "200"] == 10
    assert found["tallygram_requests_total", "/api/queries/{name}", "404"] == 1
    assert found["tallygram_refusals_total", "token"] == 1
    assert 5000 <= found["tallygram_data_age_seconds", "m.tgm"] < 6000
    assert "secret" not in repr(found)
