"""A run's typical text for each topic. They quote documents, so no model holds them."""

from contextlib import suppress
from dataclasses import dataclass

from noisyor import storage
from noisyor.network.files import network_digest
from noisyor.outputs import Mark
from noisyor.paths import AnyPath
from noisyor.topics.model import TopicModel

TYPICAL_FILE = "typical-texts.json"
TYPICAL = Mark(rb'^\{\s*"format": "typical texts"')


@dataclass(frozen=True)
class _Stored:
    format_version: int
    network: str
    texts: list[str]


def write_typical(path: AnyPath, model: TopicModel, texts: list[str]) -> None:
    header = {"format": "typical texts", "format_version": 1}
    TYPICAL.write(
        path, storage.as_json(header | {"network": network_digest(model.network_), "texts": texts})
    )


def read_typical(folder: AnyPath, model: TopicModel) -> list[str] | None:
    """None unless the folder is a run whose report quotes documents for this very model."""
    path = folder / TYPICAL_FILE
    if folder.is_dir() and TYPICAL.is_on(path):
        with suppress(storage.DamageError):  # The topics can be listed without them.
            stored = storage.checked(storage.read_json(path), _Stored, path)
            own = 1, network_digest(model.network_), model.network_.structure.n_hidden
            if (stored.format_version, stored.network, len(stored.texts)) == own:
                return stored.texts
    return None
