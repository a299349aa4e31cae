"""noisyor deletes and replaces only what it wrote."""

import itertools
import os
import random
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
import typer
from matplotlib.figure import Figure

import noisyor
from noisyor import storage
from noisyor.cli import demo, writers
from noisyor.cli.main import app
from noisyor.experiments import runner as experiments
from noisyor.experiments.shape import Outcome
from noisyor.matrices import features
from tests import commands, corpora
from tests.commands import UNTRACKED, call, refused, sets, succeed

FIXTURES = Path(__file__).parent / "fixtures"
STEPS = {"train__max_product_steps": 2, "train__variational_steps": 1}
BRIEF = [*UNTRACKED, *sets(train__search__rounds=1, **STEPS)]
TYPED = "topic,name\n0,Typed by hand\n"


def plant(path, content="the user's own"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


def contents(folder):
    """With hidden files, but for the empty lock."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.stat().st_size)
    return {path: path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    rows = (f"{2000 + row % 2},{text}" for row, text in enumerate(corpora.themed(60)))
    return corpora.write_lines(tmp_path_factory.mktemp("table") / "a.csv", ["year,text", *rows])


@pytest.fixture(params=["today", "format-1", "format-2"])
def run(request, tmp_path):
    if request.param == "today":
        return shutil.copytree(request.getfixturevalue("themed_run"), tmp_path / "run")
    return shutil.copytree(FIXTURES / request.param / "finished", tmp_path / "run")


@pytest.mark.parametrize("name", ["names.csv", "weights.safetensors", "model.json", "Names.CSV"])
def test_a_model_is_not_saved_over_the_users_files(tmp_path, themed_run, name):
    plant(tmp_path / name, '{"format": "layers-model"}' if name == "model.json" else TYPED)
    before = contents(tmp_path)
    for overwrite in (False, True):
        flags = ["--out", tmp_path, "--remove", 0, *["--overwrite"] * overwrite]
        assert f"{name} is in the way" in refused("edit", themed_run, *flags)
        with pytest.raises(noisyor.InputError, match="is in the way"):
            noisyor.load(themed_run).save(tmp_path, overwrite)
    assert contents(tmp_path) == before


def test_a_first_run_is_refused_where_the_user_has_kept_columns(tmp_path, table):
    mine = plant(tmp_path / "kept-columns/mine.csv")
    assert "not written by a run" in refused("prepare", table, "--out", tmp_path)
    assert list(contents(tmp_path)) == [mine]


def test_overwriting_a_run_deletes_only_what_it_wrote(run, table):
    names = ["model/notes.txt", "seeds/list.txt", "seeds/3/a.txt", "checkpoints/step-by-step/a"]
    for name in (*names, "kept-columns/mine.csv", "shards/train/mine.parquet", "graph/a.png"):
        plant(run / name, name)
    source = plant(run / "examples/mine.csv", table.read_text())
    mine = {
        path: text for path, text in contents(run).items() if text.decode("latin-1") in str(path)
    }
    plant(run / "model/names.csv", TYPED)
    said = succeed("prepare", source, "--out", run, "--overwrite", *BRIEF).err
    assert len(mine) == 7
    assert mine.items() <= contents(run).items()
    assert source.read_text() == table.read_text()
    assert (run / "model/names-earlier-1.csv").read_text() == TYPED
    assert "names-earlier-1.csv" in said
    assert {str(path.relative_to(run)) for path in contents(run).keys() - mine.keys()} == {
        *("config.yaml", "model/names-earlier-1.csv", "examples/mine.csv"),
        *("examples/manifest.json", "examples/texts.parquet"),
        *("shards/manifest.json", "shards/vocabulary.json", "shards/originals.safetensors"),
        *("shards/train/00000.parquet", "shards/test/00000.parquet"),
    }


def test_a_run_neither_reads_its_own_files_nor_deletes_through_a_link(run, tmp_path, table):
    (run / "model").rename(tmp_path / "elsewhere")
    (run / "model").symlink_to(tmp_path / "elsewhere")
    before, flags = contents(tmp_path), ["--out", run, "--overwrite"]
    assert "a file of the run" in refused("prepare", run / "examples/texts.parquet", *flags)
    assert "is a link" in refused("prepare", table, *flags)
    assert contents(tmp_path) == before


def test_names_are_kept_aside_only_if_something_typed_would_be_lost(tmp_path, themed_run):
    def kept(*flags):
        succeed("edit", tmp_path, "--out", tmp_path, "--overwrite", *flags)
        return [path.read_text() for path in sorted(tmp_path.glob("names-*"))]

    noisyor.load(themed_run).save(tmp_path)
    plant(tmp_path / "names.csv", TYPED)
    assert kept("--remove", 3) == []
    plant(tmp_path / "names.csv", noted := "topic,name,note\n0,Typed by hand,ask Ada\n")
    assert kept("--remove", 2) == [noted]
    assert "Typed by hand" in kept("--remove", 0)[1]


def test_a_report_replaces_only_a_report(tmp_path, dated):
    model, texts, _ = dated
    with pytest.raises(noisyor.InputError, match="is in the way"):
        model.report(texts, plant(tmp_path / "keep.csv", "a,b\n"))
    assert (tmp_path / "keep.csv").read_text() == "a,b\n"
    page = shutil.copy(FIXTURES / "format-1/finished/report.html", tmp_path)
    model.report(texts[:50], page, title="Second thoughts")
    assert "Second thoughts" in Path(page).read_text()


def test_what_a_killed_release_left_unlisted_is_made_again(tmp_path, table):
    run = shutil.copytree(FIXTURES / "format-2/finished", tmp_path / "run")
    for manifest in (*run.rglob("manifest.json"), run / "model/model.json"):
        manifest.unlink()
    spills = [
        plant(run / name) for name in (".noisyor-scratch/0-0-0.texts", "shards/spills/0-0.0.rows")
    ]
    succeed("run", table, "--out", run, *BRIEF)
    assert not any(path.exists() for path in (*spills, run / "graph/starts.safetensors"))


def test_a_save_that_fails_at_any_write_leaves_a_model_and_can_be_repeated(tmp_path, themed_run):
    old = noisyor.load(themed_run)
    new = old.remove_topics([0])
    for allowed in itertools.count():
        old.save(out := tmp_path / str(allowed))
        failing = mock.Mock(side_effect=[*[None] * allowed, OSError("full")])
        with mock.patch.object(storage, "sync", failing), suppress(OSError):
            new.save(out, overwrite=True)
        assert noisyor.load(out).topic_names_ in (old.topic_names_, new.topic_names_)
        new.save(out, overwrite=True)
        assert {path.name for path in out.iterdir()} == {
            "model.json",
            "names.csv",
            "weights.safetensors",
        }
        if failing.call_count <= allowed:
            break
    assert allowed > 10


EXPORT = """
import resource, signal, sys
import pyarrow as pa
from pathlib import Path
from noisyor.cli import writers
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
out, table = Path(sys.argv[1]), pa.table({"text": [f"row {row}" for row in range(2000)]})
for name in ("a.xlsx", "a.csv", "a.jsonl", "a.parquet"):
    for room, rows in ((100, 2000), (5000, 1)):  # A workbook fails amid its rows, or in packing.
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        try:
            writers.write_tables(out / f"{room}{name}", [table[:rows]])
        except OSError as error:
            print(error)

resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

def tables():
    yield table
    print("writing", flush=True)
    sys.stdin.read()

writers.write_tables(out / "killed.csv", tables())
"""


def test_a_full_disk_gives_one_line_and_a_killed_export_is_cleared_by_the_next(tmp_path):
    def export():
        writers.write_tables(tmp_path / "next.csv", [pa.table({"a": [1]})])
        return list(tmp_path.glob(".*"))

    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with commands.started([sys.executable, "-c", EXPORT, tmp_path], **pipes) as process:
        said = list(itertools.takewhile("writing\n".__ne__, process.stdout))
        assert len(export()) == 1  # A live command's folder stays.
        process.kill()
        assert process.stderr.read() == ""
        process.wait()
    assert export() == []
    failed = [re.fullmatch(r"\[Errno 27\] File too large: '(.*)'\n", line)[1] for line in said]
    assert {str(tmp_path / f"{room}a.xlsx") for room in (100, 5000)} <= set(failed)
    assert {Path(name).suffix for name in failed} == {".xlsx", ".csv", ".jsonl", ".parquet"}
    assert not any(map(os.path.exists, failed))


def test_a_run_is_refused_where_ray_would_delete_it(tmp_path, table):
    out = tmp_path / "runtime_resources/working_dir_files/_ray_pkg_0/run"
    assert "which Ray deletes" in refused("run", table, "--out", out)


def failure_of(method, *arguments, **keywords):
    try:
        method(*arguments, **keywords)
    except noisyor.InputError as error:
        return str(error)
    return None


def command(*arguments):
    result = call(*arguments)
    assert result.status in (0, 2), result.err
    return result.err.splitlines()[-1] if result.status else None


@pytest.fixture(scope="module")
def every_writer(table, themed_run):
    """By name, functions of a folder that return why they were refused, if they were."""
    model, anew = noisyor.load(themed_run), ["--overwrite", *BRIEF]
    np.save(matrix := table.with_name("matrix.npy"), np.tile(np.eye(2), (6, 2)))
    np.save(images := table.with_name("images.npy"), np.tile(np.eye(2), (4, 2, 2)))
    into_a_folder = {
        "run": ["run", table, "--keep", "year", *anew],
        "run, privately": ["run", table, *anew, *sets(report__examples=False)],
        "run, as a sweep": ["run", table, "--seeds", 0, "--workers", 1, *anew],
        "prepare": ["prepare", table, "--keep", "year", "--seed", 1, *anew],
        "demo": ["demo", *anew],
        "graph": ["graph", "--topics", 2, *anew],
        "train": ["train", *anew],
        "evaluate": ["evaluate", *UNTRACKED, *sets(evaluation__likelihood_rows=1)],
        "report": ["report", *UNTRACKED, *sets(report__examples=False)],
        "edit": ["edit", themed_run, "--remove", 0, "--overwrite"],
        "factorize": ["factorize", matrix, "--rank", 2, "--overwrite"],
        "deconvolve": ["deconvolve", images, "--features", 1, "--size", 2, "--overwrite"],
        "reproduce": ["reproduce", "bmf", "--cases", "n30_r3", "--seeds", 1, "--no-tracking"],
    }
    into_a_file = {
        "transform": ("tags.xlsx", "transform", themed_run, table),
        "compare": ("groups.csv", "compare", themed_run, table, "--by", "year"),
        "find": ("found.jsonl", "find", themed_run, "--like", "bear"),
        "topics": ("topics.parquet", "topics", themed_run),
        "report, of an input": ("page.html", "report", themed_run, table),
    }
    return {
        **{k: lambda out, a=a: command(*a, "--out", out) for k, a in into_a_folder.items()},
        **{
            k: lambda out, a=a: command(*a[1:], "--out", out / a[0]) for k, a in into_a_file.items()
        },
        "save": lambda out: failure_of(model.save, out, overwrite=True),
        "model.report": lambda out: failure_of(model.report, ["bear wolf"], out / "report.html"),
    }


@pytest.fixture
def _without_slow_work(monkeypatch):
    """Only what is written matters here."""

    def write_corpus(path):
        rows = (f"1900,Ada,Whig,{row},{text}" for row, text in enumerate(corpora.themed(60)))
        plant(path, "\n".join(["year,president,party,speech,text", *rows]))

    def perform(tasks, *_):
        return [(task.trial, Outcome({"cpu_seconds": 1})) for task in tasks]

    def once(name):
        work, results = getattr(features, name), []

        def remembered(*arguments, **keywords):
            results[:] = results or [work(*arguments, **keywords)]
            return results[0]

        monkeypatch.setattr(features, name, remembered)

    once("factorize")
    once("deconvolve")
    monkeypatch.setattr(demo, "write_paragraphs", write_corpus)
    monkeypatch.setattr(experiments, "perform_all", perform)
    monkeypatch.setattr(Figure, "savefig", lambda _, file, **__: file.write(b"a picture"))


WRITERS = [
    *("run", "run, privately", "run, as a sweep", "prepare", "demo", "graph", "train", "evaluate"),
    *("report", "edit", "factorize", "deconvolve", "reproduce", "transform", "compare", "find"),
    *("topics", "report, of an input", "save", "model.report"),
]
NEED_A_RUN = ("graph", "train", "evaluate", "report")
# Names that are ours only for a while, were ours once, or lie just beside ours.
OTHER_NAMES = [
    *(".lock", ".noisyor-scratch/a.txt", ".noisyor-abcd1234/tags.csv", ".noisyor-unfinished.json"),
    *(".replacement/names.csv", "model/.replacement/a.txt", "mlflow.json", "bmf/mlflow.json"),
    *("shards/spills/a.txt", "shards/train/00001.parquet", "kept-columns/2024-01.parquet"),
    *("graph/starts.safetensors", "checkpoints/step-000000007/state.safetensors", "uses.csv"),
    *("seeds/5/config.yaml", "seeds/5/model/names.csv", "model/names-earlier-1.csv"),
]


def test_the_property_covers_every_command_that_writes(every_writer):
    found = typer.main.get_command(app).commands
    writing = {name for name in found if any("--out" in each.opts for each in found[name].params)}
    assert "run" in writing
    assert writing <= set(WRITERS) == set(every_writer)


@pytest.mark.usefixtures("_without_slow_work")
@pytest.mark.parametrize("writer", WRITERS)
def test_no_byte_of_a_strangers_changes(tmp_path, every_writer, writer):
    """Each refusal must name a stranger. The user takes that one away, until the writer is done."""
    write, chance = every_writer[writer], random.Random(writer)
    is_of_a_run = writer in NEED_A_RUN or writer.startswith(("run", "prepare", "demo"))
    earlier = FIXTURES / "format-2/finished" if is_of_a_run else tmp_path / "nothing"
    (tmp_path / "nothing").mkdir()
    clean = shutil.copytree(earlier, tmp_path / "clean")
    assert write(clean) is None
    ours = {path.relative_to(top) for top in (clean, earlier) for path in contents(top)}
    assert ours
    beside = {name.with_name("mine.txt") for name in ours}
    names = sorted(ours | beside | set(map(Path, OTHER_NAMES)))
    starts = [earlier]
    if writer == "prepare":  # Every run begins as it does.
        starts.append(tmp_path / "nothing")
    elif not is_of_a_run and len(ours) > 1:  # A single file is replaced only if it is named.
        starts.append(clean)
    for number, start in enumerate(starts):
        out = shutil.copytree(start, tmp_path / str(number))
        texts = ["mine", TYPED, '{"format": "mine", "version": 1}', "<html>mine</html>"]
        free = [out / name for name in names if not (out / name).exists()]
        if is_of_a_run:
            free.append(out / "report.html")  # In place of the run's own.
        strangers = {path: plant(path, chance.choice(texts)).read_bytes() for path in free}
        while True:
            refusal = write(out)
            assert strangers.items() <= contents(out).items(), refusal
            if refusal is None:
                break
            named = Path(re.search(rf"{re.escape(str(out))}[^\s;,]*", refusal)[0])
            moved = [path for path in strangers if path.is_relative_to(named)]
            assert moved or not contents(named), refusal
            assert named.exists(), refusal
            shutil.rmtree(named) if named.is_dir() else named.unlink()
            strangers = {path: strangers[path] for path in strangers if path not in moved}
        assert strangers
