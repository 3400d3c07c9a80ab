import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import tallygram
import tallygram.index
from support import ROOT, rows_of
from tallygram.model.smoothing import registry
from tallygram.options import Estimating

# Each may import only from the layers below it.
LAYERS = [
    {"arrays", "errors", "libraries", "options"},
    {"execution"},
    {"files"},
    {"kernels", "kinds"},
    {"columns"},
    {"text"},
    {"store"},
    {"model"},
    {"formats", "text_index", "elman"},
    {"counting", "filters", "vectors"},
    {"building"},
    {"api"},
    {"client", "index", "kenlm", "neural", "service"},
    {"ctc"},
    {"cli"},
    {"__main__", "__init__"},
]
HEIGHTS = {name: height for height, names in enumerate(LAYERS) for name in names}
PACKAGE = ROOT / "src" / "tallygram"
RELEASED = Path(__file__).with_name("released")


def imports():
    """For each module, those that it imports: at its top, in functions, or only for types."""
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in PACKAGE.rglob("*.py")
    }
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                names = [f"{node.module}.{alias.name}" for alias in node.names]
                if names == ["tallygram.__version__"]:  # a constant, set before any layer is loaded
                    continue
                graph[module] |= {name if name in paths else node.module for name in names}
    return {module: imported & paths.keys() for module, imported in graph.items()}


def height(module):
    return HEIGHTS[layer(module)]


def layer(module):
    return [*module.split("."), "__init__"][1]


def test_imports_point_one_way():
    edges = {(a, b) for a, imported in imports().items() for b in imported if layer(a) != layer(b)}
    assert ("tallygram", "tallygram.api.train") in edges
    # The command line uses the public names, as any program does.
    edges -= {(a, "tallygram") for a, _ in edges if layer(a) == "cli"}
    assert [(a, b) for a, b in edges if height(a) <= height(b)] == []


def test_the_models_packages_import_in_their_order():
    rooms = ["trie", "smoothing", "file", "query", "from_store"]
    edges = {
        (rooms.index(a.split(".")[2]), rooms.index(b.split(".")[2]))
        for a, imported in imports().items()
        for b in imported
        if a.startswith("tallygram.model.") and b.startswith("tallygram.model.")
    }
    assert len(edges) > len(rooms) and all(a >= b for a, b in edges)


def test_no_modules_import_each_other():
    TopologicalSorter(imports()).prepare()  # its error lists the cycle


def test_only_these_modules_import_by_a_name_that_the_graph_cannot_see():
    calls = re.compile(r"\b(import_module|__import__|resolve_name)\(")
    found = {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*.py")
        if calls.search(path.read_text("utf-8"))
    }
    assert found == {
        "__init__.py",  # the public names, which the next test ties to its visible imports
        "errors.py",  # extras
        "libraries.py",  # Arrow and DuckDB
        "kernels/cache_worker.py",  # any module with kernels, in a process of its own
        "building/estimation.py",  # a smoothing method's module
    }


def test_the_public_names_come_from_where_the_package_says():
    declared = {
        alias.name: node.module
        for node in ast.walk(ast.parse((PACKAGE / "__init__.py").read_bytes()))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    for name in tallygram.__all__:
        assert getattr(tallygram, name).__module__ == declared[name]


def test_every_smoothing_option_is_a_keyword():
    assert registry.OPTIONS.keys() <= Estimating.__annotations__.keys()


@pytest.mark.parametrize("version", sorted(RELEASED.glob("v*")), ids=lambda path: path.name)
def test_what_earlier_releases_wrote_still_opens_whole(version):
    """These files are never rewritten. A new format version adds a folder."""
    fresh = tallygram.count(RELEASED / "text.jsonl", order=3, year_column="year")
    for name in "store", "model.tgm", "quantized.tgm", "index", "network.elman":
        tallygram.verify(version / name)
    store = tallygram.open(version / "store")
    for table in "ngrams", "years":
        assert rows_of(store, table) == rows_of(fresh, table)
    assert store.trend("the store") == fresh.trend("the store")
    assert (
        store.count("the store") == tallygram.index.open(version / "index").count("the store") > 0
    )
    model, texts = fresh.build(), [" ".join(ngram) + " unseen" for ngram in rows_of(fresh)]
    for old in store.build(), *map(tallygram.load, version.glob("*.tgm")):
        assert old.score_batch(texts) == pytest.approx(model.score_batch(texts), abs=1e-5)


def test_a_released_store_keeps_its_documents_index_and_prepared_file():
    tallygram.verify(RELEASED / "v2/study")
    store = tallygram.open(RELEASED / "v2/study")
    assert store.info()["prepared_bytes"]
    assert store.count("the store") == len(store.concordance("the store")) == 2
    assert store.lookup("the store", where="year=2001") == [("the store", 1)]
