"""What `factorize` and `deconvolve` write."""

import csv
import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from noisyor import __version__, storage
from noisyor.errors import require
from noisyor.matrices import pictures
from noisyor.matrices.features import Features
from noisyor.network.arrays import Bools
from noisyor.outputs import Format
from noisyor.topics.names import as_cell

_FACTORS = ("features.csv", "uses.csv")  # Only a matrix has them.
_OUTPUTS = ("features.png", "features.npz", *_FACTORS)
RESULT = Format("features", 1, _OUTPUTS, "result.json", lambda manifest: manifest["files"])


def check_folder(out: Path, source: Path, overwrite: bool, of_images: bool = False) -> None:
    for place in (out, *out.parents):
        require(not place.is_file(), f"{place} is a file; give --out a folder.")
    targets = [(out / name).resolve() for name in (RESULT.manifest, *_OUTPUTS)]
    require(
        source.resolve() not in (*targets, out.resolve()),
        f"The results would be written over or among {source}; choose another --out.",
    )
    RESULT.check(out, _FACTORS if of_images else ())
    require(
        overwrite or not RESULT.is_complete(out),
        f"{out} holds earlier results; add --overwrite to replace them.",
    )


def write_result(
    found: Features,
    labels: Mapping[str, Sequence[str]],
    out: Path,
    shape: tuple[int, int] | None,
    seed: int,
) -> str:
    """Returns a summary."""
    with warnings.catch_warnings(action="ignore"):  # A column's name may lack glyphs.
        files = {"features.png": pictures.as_png(found.picture(shape))}
    arrays = io.BytesIO()
    kept = ("features", "probabilities", "uses", "background")
    np.savez_compressed(arrays, **{name: getattr(found, name) for name in kept})
    files["features.npz"] = arrays.getvalue()
    facts = {"seed": seed, "error": found.error, "counts": found.counts.tolist()}
    if found.features.ndim == 2:
        files |= _factors(found, labels)
    elif labels:
        facts["images"] = labels["file"]
    RESULT.begin(out, set(_FACTORS) - set(files))
    for name, content in files.items():
        storage.write_atomically(out / name, content)
    RESULT.finish(out, {"noisyor_version": __version__, **facts, "files": [*files]})
    n_used, n_background = (found.counts > 0).sum(), found.background.sum()
    beside = f" beside a background of {n_background:,} cells" if n_background else ""
    advice = "" if n_used else " A feature must recur in many rows to be found."
    return (
        f"{n_used} of {len(found.counts)} features are used{beside}, and they get "
        f"{found.error:.2%} of the cells wrong.{advice} See {out / 'features.png'}."
    )


def _factors(found: Features, labels: Mapping[str, Sequence[str]]) -> dict[str, bytes]:
    """A background is one more feature, which every row uses, so that the product is whole."""
    columns = found.columns or [f"column_{index}" for index in range(found.shape[0])]
    names = [f"feature_{index}" for index in range(len(found.features))]
    features, uses = found.features, found.uses
    if found.background.any():
        names.append("background")
        features, uses = np.r_[features, [found.background]], np.c_[uses, np.ones(len(uses), bool)]
    return {
        "features.csv": _as_csv(columns, features),
        "uses.csv": _as_csv([*labels, *names], uses, labels.values()),
    }


def _as_csv(names: Sequence[str], rows: Bools, labels: Iterable[Sequence[str]] = ()) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(as_cell, names))
    for row, *cells in zip(rows, *labels, strict=True):
        writer.writerow([*map(as_cell, cells), *row.astype(int).tolist()])
    return text.getvalue().encode()
