"""The estimator's methods that edit topics. Each leaves the estimator as it was."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from noisyor.topics import editing
from noisyor.topics.fitted import Fitted
from noisyor.topics.inputs import row_batches


class Edits(Fitted):
    @property
    def previous_ids_(self) -> list[list[int]]:
        """For each topic of an edited or grown model, its earlier ids. A new topic has none."""
        origin = self._fitted().origin
        if "previous_ids" not in origin:
            raise AttributeError("Only a model that was edited or has grown has previous_ids_.")
        return [list(ids) for ids in origin["previous_ids"]]

    def merge_topics(self, groups: Sequence[Sequence[int]]) -> Self:
        """Join topics into one, which a document has if it has any of them.

        Parameters
        ----------
        groups : list of lists of int
            Each list holds topics of one layer, and the merged topic takes the first one's place.

        Returns
        -------
        NoisyOR
            This is a new model, and the original is unchanged.

        Examples
        --------
        >>> model.merge_topics([[0, 2]]).previous_ids_
        [[0, 2], [1], [3]]
        """
        return self._with_model(editing.merge_topics(self._fitted(), groups))

    def remove_topics(self, topics: Sequence[int]) -> Self:
        """Remove topics. The model then treats their words as noise.

        Parameters
        ----------
        topics : list of int

        Returns
        -------
        NoisyOR
            This is a new model, and the original is unchanged.

        Examples
        --------
        >>> model.remove_topics([1]).previous_ids_
        [[0], [2], [3]]
        """
        return self._with_model(editing.remove_topics(self._fitted(), topics))

    def split_topic(self, topic: int, texts: Any) -> Self:
        """Split a topic of the first layer in two, by clustering the texts that have it.

        Parameters
        ----------
        topic : int
            The larger half keeps this id, and the other comes last in the first layer.
        texts : iterable of str, or any other `X`
            These may be the training texts. A sample of 20,000 is used.

        Returns
        -------
        NoisyOR
            This is a new model, and the original is unchanged.

        Examples
        --------
        >>> model.merge_topics([[0, 1]]).split_topic(0, texts).previous_ids_
        [[0], [1], [2], [0]]
        """
        fitted = self._fitted()
        batches = map(fitted.documents, row_batches(texts, self.unobserved))
        return self._with_model(editing.split_topic(fitted, topic, batches, self._engine()))

    def rename_topics(self, names: Mapping[int, str]) -> Self:
        """Give topics names of your own.

        Parameters
        ----------
        names : dict of int to str
            The new name for each topic id.

        Returns
        -------
        NoisyOR
            This is a new model, and the original is unchanged.

        Examples
        --------
        >>> model.rename_topics({2: "Music"}).topic_names_[2]
        'Music'
        """
        return self._with_model(editing.rename_topics(self._fitted(), names))
