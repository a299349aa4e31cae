"""What `factorize` and `deconvolve` read."""

import csv
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse

from noisyor.errors import InputError, require
from noisyor.matrices.labels import Labelled, split_labels
from noisyor.matrices.text_files import read_text_matrix
from noisyor.network.arrays import Bools
from noisyor.progress import Progress

_PICTURES = (".png", ".bmp", ".gif", ".jpg", ".jpeg", ".pbm", ".pgm", ".tif", ".tiff")
_UNREADABLE = (OSError, ValueError, EOFError, KeyError, csv.Error, zipfile.BadZipFile)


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
            found = read_text_matrix(path, encoding, progress)
    except InputError:
        raise
    except _UNREADABLE as error:
        raise InputError(f"{path} cannot be read ({error}); check its format.") from error
    for name in found.labels:
        progress.note(f"Taking {name!r} as the rows' names.")
    return found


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
