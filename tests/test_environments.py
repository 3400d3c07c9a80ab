"""Odd paths, other processes, other installs."""

import gc
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import tallygram
from support import COMMAND, ROOT, TOY, need, oldest_python, run
from tallygram.execution import budget

MAIN_JOB = [
    "count a.txt -o counts --order 3",
    "sql counts --query continuations --param prefix=Make",
    "build counts -o a.tgm",
    "export a.tgm -o a.arpa.zst",
    "score a.tgm a.txt",
    "generate a.arpa.zst Make --temperature 0",
]
# What shows that each extra has brought what it is for.
EXTRAS = {
    "ctc": "import tallygram.ctc as ctc; ctc.build_ctcdecoder(['', 'a'], 'a.tgm')",
    "dask": "import distributed",
    "hf": "import tokenizers",
    "neural": "import jax, optax, safetensors.numpy",
    "plot": "import matplotlib.figure",
    "spm": "import sentencepiece",
}


def check_main_job(command):
    """It runs on the kernels that users get, which check no bounds, and must agree with ours."""
    Path("a.txt").write_text(TOY)
    ours = {"NUMBA_BOUNDSCHECK", "PYTHONPATH"} if command != COMMAND else {"NUMBA_BOUNDSCHECK"}
    plain = {name: value for name, value in os.environ.items() if name not in ours}
    outputs = [
        subprocess.check_output([*command, *line.split()], text=True, env=plain)
        for line in MAIN_JOB
    ]
    model = tallygram.count("a.txt", order=3).build()
    assert outputs[1].split()[4:7] == ["things", "3", "0.600000"]
    assert outputs[-2] == run("score", "a.tgm", "a.txt").stdout
    assert tallygram.load("a.tgm").perplexity(TOY) == pytest.approx(model.perplexity(TOY))
    assert outputs[-1] == model.generate("Make", temperature=0) + "\n"


def test_the_main_job_on_kernels_without_bounds_checks():
    need(os.getenv("CI"), "CI set, as it compiles the kernels a second time")
    check_main_job(COMMAND)


def test_paths_with_spaces_quotes_brackets_and_other_scripts():
    folder = Path("""it's "a" [b]*? {c} %41 year=1 é中""")
    folder.mkdir()
    (folder / "a [1].txt").write_text(TOY)
    store = tallygram.count(folder / "a [1].txt", folder / "co*unts", temp=folder / "t'mp")
    assert store.sql("FROM ngrams2 WHERE w1 = 'me' ORDER BY w2").fetchall()[0] == ("me", "go", 1)
    store.export(folder / "a.tsv")
    cut = tallygram.import_counts(folder / "a.tsv", folder / "cut", min_count=2)
    assert cut.build(folder / "a.tgm").score("Let it go") == cut.build().score("Let it go")


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_models_and_stores_cross_to_other_processes(toy_model, toy_store, method):
    assert len(pickle.dumps(toy_model)) < 500
    rows, garbage = toy_store.lookup("Make *"), [tallygram.open(toy_store.path)]
    garbage += [garbage, garbage[0].sql("FROM totals")]
    del garbage
    with multiprocessing.get_context(method).Pool(1, gc.collect) as pool:
        assert pool.apply_async(toy_store.lookup, ["Make *"]).get(60) == rows
        score = pool.apply_async(toy_model.score_batch, [["Make it"] * 50_000, 2]).get(200)[0]
        count = pool.apply_async(toy_store.count, ["Make it"]).get(200)
    assert (score, count) == (pytest.approx(toy_model.score("Make it")), 2)


def test_closing(toy_model):
    with tallygram.load(toy_model.path) as model, tallygram.count_texts([TOY]) as store:
        assert "order 3" in repr(model)
        model.score("a")
    assert not os.path.exists(store.path)
    for call in model.score, store.count:
        with pytest.raises(tallygram.TallygramError, match="closed"):
            call("a")


def test_two_processes_compile_at_once_and_a_third_need_not(toy_model):
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": os.path.abspath("cache")}, "text": True}
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [*COMMAND, "next", toy_model.path, "Make"]
    pair = [subprocess.Popen(command, **options) for _ in range(2)]
    first, second = (process.communicate() for process in pair)
    third = subprocess.run(command, **options)
    assert "Compiling kernels" in first[1] + second[1]
    assert "things" in third.stdout
    assert (first[0], second[0], third.stderr) == (third.stdout, third.stdout, "")


def test_it_runs_where_no_cache_can_be_written(toy_model):
    # A file in a folder's place stops root too, as permissions would not.
    shutil.copytree(ROOT / "src", "src", ignore=shutil.ignore_patterns("__pycache__"))
    for path in "src/tallygram/__pycache__", "home":
        Path(path).touch()
    environment = {"PYTHONPATH": "src", "HOME": os.path.abspath("home")}
    command = [*COMMAND, "next", toy_model.path, "Make"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "things" in result.stdout
    assert "set NUMBA_CACHE_DIR" in result.stderr


def test_help_imports_nothing_heavy():
    script = "import sys, tallygram.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "numba", "pyarrow", "duckdb", "fastapi"} & set(loaded)


def test_the_oldest_supported_dependencies():
    check_main_job([oldest_python(), "-m", "tallygram"])


def test_a_recent_python():
    need(os.getenv("TALLYGRAM_RECENT_PYTHON"), "TALLYGRAM_RECENT_PYTHON")
    check_main_job([os.environ["TALLYGRAM_RECENT_PYTHON"], "-m", "tallygram"])


def test_an_install_from_a_git_url_runs_outside_the_checkout():
    """pip builds the wheel and installs it, with only the declared dependencies."""
    need(os.getenv("CI"), "CI set, as it downloads every dependency")
    subprocess.run([sys.executable, "-m", "venv", "venv"], check=True)
    subprocess.run(["venv/bin/pip", "install", "--quiet", f"git+{ROOT.as_uri()}"], check=True)
    check_main_job(["venv/bin/tallygram"])
    assert list(Path("venv").glob("lib/*/site-packages/tallygram/service/page/index.html"))
    shutil.rmtree("venv")


def test_every_extra_for_users_is_installed_below():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"].keys() - {"test", "bench", "lint"} == EXTRAS.keys()


@pytest.mark.parametrize(
    ("installer", "extra", "held"),
    [
        *(("uv", extra, None) for extra in EXTRAS),
        ("uv", None, "numpy==1.26.*"),
        # Only where versions conflict might pip, which is slower, choose otherwise than uv.
        ("pip", "ctc", None),
        ("pip", None, "numpy==1.26.*"),
    ],
)
def test_an_unpinned_install_runs_the_main_job(installer, extra, held):
    need(os.getenv("CI"), "CI set, as it downloads every dependency")
    programs = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    uv, python = [shutil.which("uv", path=programs), "--quiet"], os.path.abspath("venv/bin/python")
    subprocess.run([*uv, "venv", "--python", sys.executable, "venv"], check=True)
    install = {
        "uv": [*uv, "pip", "install", "--python", python, "--refresh-package", "tallygram"],
        "pip": [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-compile"],
    }[installer]
    for wanted in filter(None, [held, f"{ROOT}[{extra}]" if extra else ROOT]):
        subprocess.run([*install, wanted], check=True)
    check_main_job(["venv/bin/tallygram"])
    script = EXTRAS[extra] if extra else "import numpy; assert numpy.__version__ < '2'"
    subprocess.run([python, "-c", script], check=True)
    shutil.rmtree("venv")


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/a/b",
            {"a/memory.max": "1073741824", "a/b/memory.max": "max", "a/b/cpu.max": "50 100"},
        ),
        (
            "2:cpu,cpuacct:/a\n1:memory:/a",
            {
                "memory/a/memory.limit_in_bytes": "1073741824",
                "cpu/a/cpu.cfs_quota_us": "100",
                "cpu/a/cpu.cfs_period_us": "100",
            },
        ),
    ],
)
def test_defaults_respect_a_containers_limits(monkeypatch, membership, files):
    for name, text in {"own": membership, **files}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(budget, "_CGROUP_ROOT", Path())
    monkeypatch.setattr(budget, "_OWN_CGROUPS", Path("own"))
    monkeypatch.setattr(budget, "_cgroup_values", budget._cgroup_values.__wrapped__)
    assert budget.Budget.of() == budget.Budget(768 << 20, 1)


def test_make_targets_do_nothing_when_up_to_date(make_venv):
    os.mkdir("text")
    Path("text/a: b.txt").write_text(TOY)
    places = [f"{name.upper()}={Path(name).absolute()}" for name in ("venv", "store")]

    def make(*arguments):
        command = ["make", "-C", ROOT, *places, f"INPUT={Path('text').absolute()}", *arguments]
        return subprocess.check_output(command, text=True)

    assert " build " in make("model")
    assert "tallygram" not in make("model").replace(str(ROOT), "")
    assert "things" in make("query", "QUERY=continuations", "PARAMS=prefix='<s> Make' top=1")
    assert " count " not in (changed := make("model", "BUILD_OPTIONS=--order 2"))
    assert " build " in changed
    Path("text/new.txt").write_text("more")
    assert " count " in make("counts")
