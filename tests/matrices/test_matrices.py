"""`factorize` and `deconvolve`, from Python and as commands."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from scipy import sparse

import noisyor
from noisyor.evaluation.recovery import count_recovered, feature_ious
from noisyor.experiments.deconvolution import plant
from noisyor.matrices import files
from noisyor.network.tied import boolean_product, word_weights
from noisyor.progress import SILENT
from noisyor.topics.inputs import as_rows
from tests import commands

RANDOM = np.random.default_rng(0)
FACTORS = RANDOM.random((4, 30)) < 0.3
MATRIX, NEW_ROWS = (boolean_product(RANDOM.random((n, 4)) < 0.3, FACTORS) for n in (90, 20))
PATTERNS = np.array([[[0, 1, 0], [1, 1, 1], [0, 1, 0]], [[1, 0, 1], [1, 0, 1], [1, 1, 1]]], bool)
IMAGES = plant(PATTERNS, (30, 11, 13), RANDOM)
FILES = ("features.csv", "uses.csv")
NAMES = [f"c{index}" for index in range(30)]


def as_set(rows):
    return {tuple(row) for row in rows.astype(int).tolist()}


def as_text(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def test_factorize_finds_the_factors_and_leaves_spare_ones_empty():
    table = pa.table(list(MATRIX.T), NAMES)
    found = noisyor.factorize(table, 6)
    assert as_set(found.features[:4]) == as_set(FACTORS)
    assert not found.features[4:].any()
    assert found.error == 0
    np.testing.assert_array_equal(boolean_product(found.uses, found.features), MATRIX)
    assert (len(found.picture().axes), len(found.picture((5, 6)).axes)) == (1, 4)
    reordered = pa.table(list(NEW_ROWS.T[::-1]), NAMES[::-1])
    for rows in (reordered, sparse.csr_array(NEW_ROWS)):
        np.testing.assert_array_equal(found.reconstruct(found.find_uses(rows)), NEW_ROWS)
    with pytest.raises(noisyor.InputError, match="shape"):
        found.find_uses(NEW_ROWS[:, 1:])


def test_the_command_writes_factors_and_keeps_what_is_there(tmp_path):
    source, out = tmp_path / "matrix.csv", tmp_path / "out"
    source.write_text(as_text([["id", *NAMES], *np.c_[100 + np.arange(90), MATRIX].tolist()]))
    flags = ["factorize", source, "--rank", 5, "--out", out]
    out.mkdir()
    (out / "uses.csv").write_text("mine")
    assert "uses.csv is in the way" in commands.refused(*flags, "--overwrite")
    assert (out / "uses.csv").read_text() == "mine"
    (out / "uses.csv").unlink()
    assert "does not hold" in commands.refused(*flags, "--shape", "4x4")
    assert "4 of 5 features" in commands.succeed(*flags, "--shape", "5x6").out
    assert "--overwrite" in commands.refused(*flags)
    features, uses = (np.loadtxt(out / name, delimiter=",", skiprows=1) for name in FILES)
    np.testing.assert_array_equal(boolean_product(uses[:, 1:], features), MATRIX)
    assert uses[:, 0].tolist() == list(range(100, 190))
    assert (out / "features.csv").read_text().startswith("c0,c1,")
    assert json.loads((out / "result.json").read_text())["error"] == 0
    assert (out / "features.png").read_bytes().startswith(b"\x89PNG")
    again = ["factorize", out / "uses.csv", "--rank", 2, "--out", out, "--overwrite"]
    assert "another --out" in commands.refused(*again)


def test_the_written_factors_keep_the_background_and_the_rows_names(tmp_path):
    frame = pd.DataFrame(MATRIX, [f"={row}" for row in range(90)], NAMES).assign(always=True)
    frame.to_parquet(tmp_path / "m.parquet")
    said = commands.succeed("factorize", tmp_path / "m.parquet", "--rank", 5, "--out", tmp_path).out
    assert "background" in said
    features, uses = (pd.read_csv(tmp_path / name) for name in FILES)
    assert uses.pop("index_level_0").tolist() == [f"'={row}" for row in range(90)]
    assert list(features) == list(frame)
    np.testing.assert_array_equal(boolean_product(uses.to_numpy(), features.to_numpy()), frame)


def test_deconvolve_finds_the_features_in_a_folder_of_pictures(tmp_path):
    (tmp_path / "in").mkdir()
    for index, image in enumerate(IMAGES):
        Image.fromarray(~image).save(tmp_path / "in" / f"{index:02}.png")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/uses.csv").write_text("mine")
    flags = ["--features", 3, "--size", 4, "--out", tmp_path / "out", "--overwrite"]
    assert "0.00% of the cells" in commands.succeed("deconvolve", tmp_path / "in", *flags).out
    assert (tmp_path / "out/uses.csv").read_text() == "mine"
    assert json.loads((tmp_path / "out/result.json").read_text())["images"][10] == "10.png"
    with np.load(tmp_path / "out/features.npz") as found:
        assert feature_ious(PATTERNS, found["features"]).tolist() == [1, 1]
        canvas = np.zeros((30, 13, 15), bool)  # A place is one more than the top left pixel.
        for image, feature, top, left in np.argwhere(found["uses"]):
            canvas[image, top : top + 4, left : left + 4] |= found["features"][feature]
    np.testing.assert_array_equal(canvas[:, 1:-1, 1:-1], IMAGES)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("m.npy", lambda path: np.save(path, MATRIX)),
        ("m.npz", lambda path: sparse.save_npz(path, sparse.csr_array(MATRIX))),
        ("m.txt", lambda path: np.savetxt(path, MATRIX)),
        ("m.tsv", lambda path: path.write_text(as_text(MATRIX.tolist(), "\t"))),
        ("m.csv", lambda path: path.write_text(as_text([NAMES, *(MATRIX * 1).tolist()], ";"))),
        (
            "m.parquet",
            lambda path: pd.DataFrame(MATRIX, np.arange(90) // 2, NAMES).to_parquet(path),
        ),
        ("m.parquet", lambda path: pq.write_table(pa.table(list(MATRIX.T), NAMES), path)),
    ],
)
def test_every_format_gives_the_same_matrix(tmp_path, name, write):
    write(tmp_path / name)
    table = as_rows(files.read_matrix(tmp_path / name, SILENT).cells)
    np.testing.assert_array_equal(table.present.toarray(), MATRIX)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1,0,0\n0,1,1\n1,1,0", None),
        ("1,0,0,\r\n\r\n0,1,1,\r\n1,1,0,\r\n,,,\r\n", None),
        ("# By savetxt, today\n1 0  0 \n0 1 1\n1 1 0\n", None),
        ("ann,1,0,0\nbob,0,1,1\ncy,1,1,0", None),
        ("0,1,2\n1,0,0\n0,1,1\n1,1,0", ("0", "1", "2")),
        (",0,1,2\n0,1,0,0\n1,0,1,1\n2,1,1,0", ("0", "1", "2")),
        ("sep=;\nSurvey;;\n\né; b ;c\nyes;no;no\nno;yes;yes\nyes;yes;no", ("é", "b", "c")),
        ('"a b" "c" "d"\n"1" 1 0 0\n"2" 0 1 1\n"3" 1 1 0', ("a b", "c", "d")),
        ("a\tid\tb\tc\n1\tann\t0\t0\n0\tbob\t1\t1\n1\tcy\t1\t0", ("a", "b", "c")),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_matrix_is_read_as_spreadsheets_pandas_and_r_write_it(tmp_path, text, names, encoding):
    (tmp_path / "m.csv").write_bytes(text.encode(encoding))
    table = as_rows(files.read_matrix(tmp_path / "m.csv", SILENT).cells)
    assert table.present.toarray().tolist() == [[1, 0, 0], [0, 1, 1], [1, 1, 0]]
    assert table.names == names


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.csv", b"", "empty"),
        ("m.csv", b"0,1\n1\n", "line 2, has 1 cells"),
        ("m.csv", b"a,b\n0,1\n1,\n", "empty or missing"),
        ("m.csv", b"a,b\n0,1\n1,x\n", "'x'"),
        ("m.csv", b"ann,0,1\nann,1,0\nbob,1,1", "must differ in every row"),
        ("m.csv", b"0,0\n0,0\n", "Every cell is 0"),
        ("m.csv", b"caf\xe9,b\n0,1", "--encoding"),
        ("m.csv", b"0,1\n1,0,1\n0,1,1", "line 1, has 2 cells"),
        ("m.csv", b"x,0,1\n1,0,1\n1,1,0\n1,1,1", "line 1, has 'x'"),
        ("m.csv", b"a,b\n", "no row of 0 and 1"),
        ("m.npy", b"no array", "cannot be read"),
        ("m.xlsx", b"", "must end in"),
    ],
)
def test_bad_files_are_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    flags = ["--rank", 1, "--out", tmp_path / "out"]
    assert cause in commands.refused("factorize", tmp_path / name, *flags)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("factorize", (MATRIX, 31), "rank"),
        ("factorize", (MATRIX, 2.5), "rank"),
        ("factorize", (MATRIX * -1.0, 2), "Negative"),
        ("factorize", (["a text", "another"], 2), "binary matrix"),
        ("factorize", (pd.DataFrame(MATRIX, columns=NAMES).reset_index(), 2), "'index' differs"),
        ("deconvolve", (IMAGES[:1], 2, 3), "2 images"),
        ("deconvolve", (MATRIX, 2, 3), "images, height, width"),
        ("deconvolve", (IMAGES, 0, 3), "number of features"),
        ("deconvolve", (IMAGES, 2, (12, 3)), "fit images of 11 by 13"),
        ("deconvolve", (IMAGES * np.arange(1, 14), 2, 3), "shades of grey"),
        ("deconvolve", (IMAGES, 10**6, 3), "limit"),
    ],
)
def test_bad_arguments_are_refused(name, arguments, cause):
    with pytest.raises(noisyor.InputError, match=cause):
        getattr(noisyor, name)(*arguments)


def test_columns_that_are_always_on_are_background():
    with pytest.warns(UserWarning, match="75% of the cells are on"):
        found = noisyor.factorize(np.tile([1, 0, 1, 1], (8, 1)), 1)
    assert (found.background.tolist(), found.error) == ([True, False, True, True], 0)
    assert found.picture().axes


def test_spare_features_do_not_split_small_noisy_ones():
    random, weights = np.random.default_rng(0), np.zeros((4, 24))
    for feature, size in enumerate((3, 3, 4, 5)):
        weights[feature, 5 * feature :][:size] = [2.5, *random.uniform(0.7, 1.5, size - 1)]
    drives = (random.random((4000, 4)) < 0.15) @ weights + random.uniform(0.005, 0.1, 24)
    found = noisyor.factorize(random.exponential(size=drives.shape) < drives, 10)
    assert (found.counts > 0).sum() == 4
    assert count_recovered(weights, word_weights(found.network)) == 4
