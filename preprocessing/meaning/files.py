"""Landmarks in a folder of shards or of a model: a file of arrays, and a part of the manifest."""

import hashlib
from dataclasses import asdict, dataclass
from typing import Annotated

import numpy as np
import safetensors.numpy
from msgspec import Meta

from noisyor import storage
from noisyor.network.files import LANDMARKS_FILE
from noisyor.paths import AnyPath
from noisyor.preprocessing.meaning.encoders import Encoder
from noisyor.preprocessing.meaning.landmarks import Landmarks
from noisyor.storage import Manifest

_ARRAYS = ("mean", "axes", "centres")


@dataclass(frozen=True)
class _Encoder:
    name: str
    revision: str
    is_object: bool


@dataclass(frozen=True)
class _Header:
    encoder: _Encoder | None
    near: Annotated[int, Meta(ge=1, le=100)]
    pursuit: Annotated[float, Meta(ge=0, le=1)]
    sha256: str


def landmark_parts(landmarks: Landmarks | None) -> tuple[dict[str, bytes], Manifest]:
    """The files to write, by name, and the manifest's fields. Words alone have neither."""
    if landmarks is None:
        return {}, {}
    arrays, encoder = {name: getattr(landmarks, name) for name in _ARRAYS}, landmarks.encoder
    if encoder:
        arrays["probe"] = encoder.probe
    content = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()})
    named = None if encoder is None else _Encoder(encoder.name, encoder.revision, encoder.is_object)
    checksum = hashlib.sha256(content).hexdigest()
    header = _Header(named, landmarks.n_near, landmarks.pursuit, checksum)
    return {LANDMARKS_FILE: content}, {"landmarks": asdict(header)}


def read_landmarks(folder: AnyPath, manifest: Manifest) -> Landmarks | None:
    if "landmarks" not in manifest:
        return None
    header, path = storage.checked(manifest["landmarks"], _Header, folder), folder / LANDMARKS_FILE
    arrays, named = storage.read_arrays(path, header.sha256), header.encoder
    try:
        mean, axes, centres = (arrays[name] for name in _ARRAYS)
        encoder = None if named is None else Encoder(probe=arrays["probe"], **asdict(named))
    except KeyError as error:
        raise storage.damaged(path, f"it lacks {error}") from error
    if centres.ndim != 2 or axes.shape != (centres.shape[1], *mean.shape):
        raise storage.damaged(path, "its arrays do not fit each other")
    return Landmarks(mean, axes, centres, header.near, header.pursuit, encoder)
