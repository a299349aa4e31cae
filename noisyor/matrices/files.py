"""What `factorize` and `deconvolve` read."""

import csv
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from noisyor.errors import InputError, require
from noisyor.matrices.labels import Labelled, are_names, split_labels
from noisyor.network.arrays import Bools
from noisyor.preprocessing import cells
from noisyor.preprocessing.reading.files import find_files
from noisyor.preprocessing.reading.matrices import read_text_matrix
from noisyor.preprocessing.reading.settings import DataSettings
from noisyor.progress import Progress

_PICTURES = (".png", ".bmp", ".gif", ".jpg", ".jpeg", ".pbm", ".pgm", ".tif", ".tiff")
_UNREADABLE = (OSError, ValueError, EOFError, KeyError, csv.Error, zipfile.BadZipFile)
_FOR_GAPS = " For cells that are empty or missing, use `noisyor run --unobserved`."
_FOR_NAMES = " A column of the rows' names must differ in every row."


def read_matrix(path: Path, progress: Progress, encoding: str = "utf-8") -> Labelled:
    require(path.is_file(), f"There is no file {path}.")
    ending = path.suffix.lower()
    require(
        ending in (".npy", ".npz", ".parquet", ".csv", ".tsv", ".txt", ""),
        f"{path} must end in .csv, .tsv, .txt, .parquet, .npy or .npz.",
    )
    try:
        if ending in (".npy", ".npz"):
            found = Labelled(_read_array(path))
        elif ending == ".parquet":
            found = split_labels(pq.read_table(path))
        else:
            found = _read_text(path, encoding, progress)
    except InputError:
        raise
    except _UNREADABLE as error:
        raise InputError(f"{path} cannot be read ({error}); check its format.") from error
    for name in found.labels:
        progress.note(f"Taking {name!r} as the rows' names.")
    return found


def _read_text(path: Path, encoding: str, progress: Progress) -> Labelled:
    """The cells are a table if the columns have names, and otherwise an array."""
    (file,) = find_files(str(path.absolute()), "csv")
    header, columns, lines, has_titles = read_text_matrix(file, DataSettings(encoding=encoding))
    if has_titles:
        progress.note(f"The matrix starts on line {lines[0]}; titles above it are left out.")
    names = header or [str(number) for number in range(1, len(columns) + 1)]
    kept, labels = {}, {}
    for index, column in enumerate(columns):
        states = cells.states_of(column)
        if are_names(column):
            labels[(header and header[index]) or f"column_{index + 1}"] = column.to_pylist()
        elif (states < cells.EMPTY).all():
            kept[index] = states > 0
        elif any(column.to_pylist()):
            bad, is_text = int(np.argmax(states >= cells.EMPTY)), states == cells.UNREADABLE
            advice = _FOR_NAMES if is_text.all() else "" if is_text[bad] else _FOR_GAPS
            raise InputError(
                f"{path}, line {lines[bad]}, has {str(column[bad])[:40]!r} in column "
                f"{names[index]!r}; each cell must be 0 or 1, true or false, or yes or no.{advice}"
            )
        elif index < len(columns) - 1:  # Else the lines end in a separator.
            progress.note(f"Leaving out column {names[index]!r}, which is empty.")
    require(kept, f"{path} has no column of 0 and 1.")
    if header is None:
        return Labelled(np.stack(list(kept.values()), axis=1), labels)
    return Labelled(pa.table(list(kept.values()), [names[index] for index in kept]), labels)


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


def read_images(path: Path, progress: Progress) -> Labelled:
    """An array, or a folder of pictures in the order of their names."""
    require(path.exists(), f"There is no file or folder {path}.")
    if path.is_file():
        require(
            path.suffix.lower() in (".npy", ".npz"),
            f"{path} must be a folder of pictures, or end in .npy or .npz.",
        )
        values = read_matrix(path, progress).cells
        return Labelled(values[:, 0] if values.ndim == 4 and values.shape[1] == 1 else values)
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
    return Labelled(np.stack(dark) == is_dark, {"file": [file.name for file in files]})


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
