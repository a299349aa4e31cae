"""A model's topics, for people and for programs."""

from typing import Any

import numpy as np

from noisyor.pipeline.model import TopicModel
from noisyor.pipeline.terminal import printable


def topic_records(model: TopicModel, n_words: int = 10) -> list[dict[str, Any]]:
    """Each topic's id, layer (1 is nearest the words) and top words."""
    widths = model.network_.structure.layers
    layers = np.repeat(np.arange(1, len(widths) + 1), widths).tolist()
    return [
        {"id": topic, "layer": layer, "words": words}
        for topic, (layer, words) in enumerate(zip(layers, model.top_words(n_words), strict=True))
    ]


def topics_as_text(records: list[dict[str, Any]]) -> str:
    lines, layer = [], None
    for record in records:
        if record["layer"] != layer:
            layer = record["layer"]
            lines.append(f"Layer {layer}")
        lines.append(f"{record['id']:>6}  {printable(' '.join(record['words']))}")
    return "\n".join(lines)
