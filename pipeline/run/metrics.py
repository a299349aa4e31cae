"""`metrics.json`, as far as the program reads it back."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta

from noisyor import storage
from noisyor.outputs import Mark
from noisyor.paths import AnyPath
from noisyor.storage import Count

METRICS = Mark(rb'"test_elbo_(mp|vi)"')


@dataclass(frozen=True)
class _Layer:
    npmi: float
    in_use: float
    diversity: float


@dataclass(frozen=True, kw_only=True)
class _Scores:
    test_elbo: float
    test_elbo_mp: float
    test_elbo_vi: float
    test_independent: float
    test_topics_on: float
    test_coherence: float = 0.0


@dataclass(frozen=True, kw_only=True)
class _OfARun(_Scores):
    layer_quality: Annotated[list[_Layer], Meta(min_length=1)]
    layers: list[Count]
    steps: Count
    test_documents: Count
    devices: list[str]
    seconds: dict[str, float]
    evaluation: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class _OfASweep(_Scores):
    seeds: dict[str, float]
    stderr: dict[str, float | None]


def write_metrics(path: AnyPath, metrics: dict[str, Any]) -> None:
    METRICS.write(path, storage.as_json(metrics))


def read_metrics(path: AnyPath) -> dict[str, Any]:
    found = storage.read_json(path)
    storage.checked(
        found, _OfASweep if isinstance(found, dict) and "seeds" in found else _OfARun, path
    )
    return dict(found)


def are_whole(path: AnyPath) -> bool:
    try:
        return path.is_file() and bool(read_metrics(path))
    except storage.DamageError:
        return False
