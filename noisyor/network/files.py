"""A network in a folder: `weights.safetensors`, and a manifest that is written last."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from noisyor import storage
from noisyor.errors import InputError, require
from noisyor.network.exposure import PLAIN, Exposure
from noisyor.network.network import Network
from noisyor.network.structure import Structure
from noisyor.outputs import Format, checksummed
from noisyor.paths import AnyPath
from noisyor.storage import Count, Manifest, Positive

NAMES_FILE = "names.csv"
LANDMARKS_FILE = "landmarks.safetensors"
_WEIGHTS = "weights.safetensors"
# Only format 2 has the second file.
GRAPH = Format("graph", 3, (_WEIGHTS, "starts.safetensors"), listed=checksummed)
MODEL = Format(
    "model",
    3,
    (_WEIGHTS, NAMES_FILE, LANDMARKS_FILE),
    "model.json",
    lambda manifest: [_WEIGHTS, NAMES_FILE, *[LANDMARKS_FILE] * ("landmarks" in manifest)],
)
_THEME_WORDS = ("theme_excess", "theme_words", "theme_starts")
_STRUCTURE = ("parents", "children", "ties", "frozen")


@dataclass(frozen=True)
class _StoredExposure:
    levels: list[float]
    prior: list[float]
    mean_words: float
    power: float = 1.0  # Format 2 has none.
    n_landmarks: Count = 0


@dataclass(frozen=True, kw_only=True)
class _Header:
    n_visible: Positive
    layers: tuple[Positive, ...]
    exposure: _StoredExposure | None = None  # Format 1 has none.
    least_odds: float = 0.0  # Nor has format 2.
    seconds: float = 0.0
    floor: Count = 0
    absent: tuple[Count, ...] = ()
    topic_names: tuple[str, ...] | None = None


def network_parts(network: Network) -> tuple[dict[str, NDArray[Any]], Manifest]:
    """What goes into a file of arrays, and into the manifest beside it."""
    structure = network.structure
    arrays = {name: getattr(structure, name) for name in _STRUCTURE}
    header: Manifest = {
        "n_visible": structure.n_visible,
        "layers": list(structure.layers),
        "exposure": network.exposure.to_json(),
        "least_odds": network.least_odds,
    }
    if network.outline is not None:
        arrays["outline"] = network.outline
    if (shared := network.theme_words) is not None:
        arrays |= dict(zip(_THEME_WORDS, (shared.data, shared.indices, shared.indptr), strict=True))
    return arrays | {"parameters": network.parameters}, header


def network_digest(network: Network) -> str:
    """Of its edges and weights. It is the same before it is saved and after it is loaded."""
    structure, digest = network.structure, hashlib.sha256()
    for array in (structure.layers, structure.parents, structure.children, network.parameters):
        digest.update(np.asarray(array, "<f8").tobytes())
    return digest.hexdigest()


def network_from(arrays: dict[str, NDArray[Any]], manifest: Manifest, folder: AnyPath) -> Network:
    """Checked, since the kernels do not check indices."""
    header = storage.checked(manifest, _Header, folder)
    try:
        n_visible, layers = header.n_visible, header.layers
        require(
            n_visible + sum(layers) + np.size(arrays["parents"]) == np.size(arrays["ties"]),
            "The sizes in the manifest are not those of the weights.",
        )
        structure = Structure.build(n_visible, layers, *(arrays[name] for name in _STRUCTURE))
        is_format_1 = manifest.get("format_version") == 1
        exposure = PLAIN if is_format_1 else Exposure(**manifest["exposure"])
        shared, shape = None, (structure.n_hidden, n_visible)
        if _THEME_WORDS[0] in arrays:
            shared = sparse.csr_array(tuple(arrays[name] for name in _THEME_WORDS), shape)
        rest = exposure, arrays.get("outline"), shared, header.least_odds
        return Network(structure, arrays["parameters"], *rest)
    except (InputError, KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise storage.damaged(folder, cause) from error


def save_network(
    network: Network,
    folder: AnyPath,
    kind: Format,
    fields: Manifest,
    files: Mapping[str, bytes] | None = None,
) -> None:
    """Replace the folder's network, with `fields` in its manifest and `files` beside it."""
    kind.begin(folder)
    for name, content in (files or {}).items():
        storage.write_atomically(folder / name, content)
    arrays, header = network_parts(network)
    header["weights_sha256"] = storage.write_arrays(folder / _WEIGHTS, arrays)
    kind.finish(folder, header | fields)


def load_network(folder: AnyPath, kind: Format, *required: str) -> tuple[Network, Manifest]:
    """Read and check a network, and return its manifest too."""
    manifest = kind.read(folder, "n_visible", "layers", "weights_sha256", *required)
    arrays = storage.read_arrays(folder / _WEIGHTS, manifest["weights_sha256"])
    return network_from(arrays, manifest, folder), manifest
