"""What `factorize` and `deconvolve` read and write."""

import csv
import io
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from noisyor import __version__, storage
from noisyor.errors import InputError, require
from noisyor.network.arrays import Bools
from noisyor.pipeline.matrices import pictures
from noisyor.pipeline.matrices.features import Features
from noisyor.pipeline.matrices.text_files import read_text_matrix
from noisyor.pipeline.names import as_cell
from noisyor.progress import Progress

RESULT = storage.Format("features", 1, "result.json")
_OUTPUTS = (RESULT.manifest, "features.png", "features.npz", "features.csv", "uses.csv")
_PICTURES = (".png", ".bmp", ".gif", ".jpg", ".jpeg", ".pbm", ".pgm", ".tif", ".tiff")
_UNREADABLE = (OSError, ValueError, EOFError, KeyError, csv.Error, zipfile.BadZipFile)


def read_matrix(path: Path, progress: Progress, encoding: str = "utf-8") -> Any:
    require(path.is_file(), f"There is no file {path}.")
    ending = path.suffix.lower()
    require(
        ending in (".npy", ".npz", ".parquet", ".csv", ".tsv", ".txt", ""),
        f"{path} must end in .csv, .tsv, .txt, .parquet, .npy or .npz.",
    )
    try:
        if ending in (".npy", ".npz"):
            return _read_array(path)
        if ending == ".parquet":
            return _without_row_names(pq.read_table(path), progress)
        return read_text_matrix(path, encoding, progress)
    except InputError:
        raise
    except _UNREADABLE as error:
        raise InputError(f"{path} cannot be read ({error}); check its format.") from error


def _read_array(path: Path) -> Any:
    loaded = np.load(path)
    if isinstance(loaded, np.ndarray):
        return loaded
    with loaded:
        if {"format", "shape", "data"} <= set(loaded.files):
            return sparse.load_npz(path)
        require(
            len(loaded.files) == 1 or "X" in loaded.files,
            f"{path} must hold one array, or one named X.",
        )
        return loaded["X" if "X" in loaded.files else loaded.files[0]]


def _without_row_names(table: pa.Table, progress: Progress) -> pa.Table:
    if table.num_columns and len(table) > 2:
        first = table.column(0).to_pylist()
        if len(set(map(str, first))) == len(first):
            progress.note(f"Leaving out {table.column_names[0]!r}, which differs in every row.")
            return table.remove_column(0)
    return table


def read_images(path: Path, progress: Progress) -> Any:
    """An array, or a folder of pictures in the order of their names."""
    require(path.exists(), f"There is no file or folder {path}.")
    if path.is_file():
        require(
            path.suffix.lower() in (".npy", ".npz"),
            f"{path} must be a folder of pictures, or end in .npy or .npz.",
        )
        values = read_matrix(path, progress)
        return values[:, 0] if values.ndim == 4 and values.shape[1] == 1 else values
    files = sorted(f for f in path.iterdir() if f.suffix.lower() in _PICTURES and f.name[0] != ".")
    require(files, f"{path} has no pictures ({', '.join(_PICTURES)}).")
    dark = [_dark_pixels(file) for file in files]
    for file, image in zip(files, dark, strict=True):
        require(
            image.shape == dark[0].shape,
            f"{file} and {files[0]} differ in size; crop or pad them to one.",
        )
    is_dark = np.mean(dark) <= 0.5
    progress.note(f"Taking the {'dark' if is_dark else 'light'} pixels, the rarer kind, as ink.")
    return np.stack(dark) == is_dark


def _dark_pixels(path: Path) -> Bools:
    from PIL import Image  # Matplotlib depends on it.

    try:
        with Image.open(path) as image:
            if image.mode.startswith("I"):  # Sixteen bits, which `convert` would clip.
                return np.asarray(image) < 2**15
            paper = Image.new("RGBA", image.size, "white")
            return (
                np.asarray(Image.alpha_composite(paper, image.convert("RGBA")).convert("L")) < 128
            )
    except (*_UNREADABLE, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as a picture ({error}).") from error


def check_folder(out: Path, source: Path, overwrite: bool) -> None:
    for place in (out, *out.parents):
        require(not place.is_file(), f"{place} is a file; give --out a folder.")
    targets = [(out / name).resolve() for name in _OUTPUTS]
    require(
        source.resolve() not in (*targets, out.resolve()),
        f"The results would be written over or among {source}; choose another --out.",
    )
    for target in targets:
        require(
            overwrite or not target.exists(), f"{target} exists; add --overwrite to replace it."
        )


def write_result(found: Features, out: Path, shape: tuple[int, int] | None, seed: int) -> str:
    """Returns a summary."""
    with warnings.catch_warnings(action="ignore"):  # A column's name may lack glyphs.
        files = {"features.png": pictures.as_png(found.picture(shape))}
    arrays = io.BytesIO()
    kept = ("features", "probabilities", "uses", "background")
    np.savez_compressed(arrays, **{name: getattr(found, name) for name in kept})
    files["features.npz"] = arrays.getvalue()
    if found.features.ndim == 2:
        columns = found.columns or [f"column_{index}" for index in range(found.shape[0])]
        names = [f"feature_{index}" for index in range(len(found.features))]
        files["features.csv"] = _as_csv(columns, found.features)
        files["uses.csv"] = _as_csv(names, found.uses)
    out.mkdir(parents=True, exist_ok=True)
    (out / RESULT.manifest).unlink(missing_ok=True)
    for name, content in files.items():
        storage.write_atomically(out / name, content)
    facts = {"seed": seed, "error": found.error, "uses": found.counts.tolist(), "files": [*files]}
    RESULT.finish(out, {"noisyor_version": __version__} | facts)
    return (
        f"{(found.counts > 0).sum()} of {len(found.counts)} features are used, and they get "
        f"{found.error:.2%} of the cells wrong. See {out / 'features.png'}."
    )


def _as_csv(names: Sequence[str], rows: Bools) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(as_cell, names))
    writer.writerows(row.astype(int).tolist() for row in rows)
    return text.getvalue().encode()
