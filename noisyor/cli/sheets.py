"""Tags as a workbook holds them: a column for each topic, on which one can filter and count."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from noisyor.topics.listing import marked_names
from noisyor.topics.model import TopicModel


class TopicColumns(NamedTuple):
    """They take the place of `probabilities`, and come after every other column."""

    headers: list[str]
    places: dict[int, int]  # By topic.

    @classmethod
    def of(cls, model: TopicModel) -> "TopicColumns":
        names = marked_names(model)
        topics = [topic for topic, kind in enumerate(model.kinds) if kind != "unused"]
        return cls([f"{t}: {names[t]}" for t in topics], {t: at for at, t in enumerate(topics)})

    def cells(self, tags: pa.Table) -> Iterator[list[tuple[int, float]]]:
        """For each row, the places of its topics and their probabilities."""
        lists = (tags[name].to_pylist() for name in ("topics", "probabilities"))
        for topics, chances in zip(*lists, strict=True):
            pairs = zip(topics, chances, strict=True)
            yield [(self.places[topic], chance) for topic, chance in pairs if topic in self.places]
